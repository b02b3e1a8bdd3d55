"""A list whose length depends on the data, kept in a `TensorArray`."""

from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.util.dispatch import register_dispatchable_type

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.array_type import ArrayType
from autograph.runtime.frameworks.handler import FrameworkHandler
from autograph.runtime.frameworks.matching import Matchable
from autograph.runtime.frameworks.places import StagedList
from autograph.runtime.state import user_location


@register_dispatchable_type
class TensorList(StagedList, Matchable):
    """Converts to a tensor by stacking. `contents` is the `TensorArray` and how many of its items count."""

    python_types = (list,)

    def __init__(self, handler: FrameworkHandler, origin: list[Any], item_type: ArrayType) -> None:
        self._handler, self.origin, self.item_type = handler, origin, item_type
        array = tf.TensorArray(
            item_type.dtype,
            size=0,
            dynamic_size=True,
            clear_after_read=False,
            element_shape=item_type.shape,
            infer_shape=False,
        )
        self.contents = array, tf.constant(0)
        self.extend(origin)

    def append(self, item: Any) -> None:
        if not self._handler.fits(item, self.item_type):
            raise StagingError(
                f"{user_location()}: this list holds {self.item_type}, and its length depends on the data, so it "
                f"cannot also take {self._handler.type_of(item) or type(item).__name__}; use a list for each"
            )
        array, size = self.contents
        self.contents = array.write(size, self._handler.convert(item, self.item_type)), size + 1

    def extend(self, items: Iterable[Any]) -> None:
        for item in items:
            self.append(item)

    def pop(self) -> Any:
        item, (array, size) = self[-1], self.contents
        self.contents = array, size - 1
        return item

    def stack(self) -> Any:
        array, size = self.contents
        stacked = array.gather(tf.range(size))
        # Python numbers come out in the dtype that TensorFlow would give them.
        return tf.cast(stacked, self._handler.wrap(stacked, self.item_type).dtype)

    def concatenate(self) -> Any:
        """Unlike `stack`, this allows items of different lengths."""
        array, size = self.contents
        kept = tf.raw_ops.TensorListResize(input_handle=array.flow, size=size)
        shape = [-1 if size is None else size for size in (None, *(self.item_type.shape or ())[1:])]
        return tf.raw_ops.TensorListConcatV2(
            input_handle=kept, element_shape=shape, leading_dims=tf.zeros([0], tf.int64), element_dtype=array.dtype
        ).tensor

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.stack()[index]
        array, size = self.contents
        index = tf.cast(index, tf.int32)
        self._handler.check_that((-size <= index) & (index < size), IndexError("list index out of range"))
        return self._handler.wrap(array.read(tf.where(index < 0, index + size, index)), self.item_type)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._handler.sequence_of(self) or ())


def _to_tensor(items: TensorList, dtype: Any = None, name: str | None = None, as_ref: bool = False) -> Any:
    return tf.convert_to_tensor(items.stack(), dtype, name=name)


tf.register_tensor_conversion_function(TensorList, _to_tensor)


@tf.experimental.dispatch_for_api(tf.stack, {"values": TensorList})
def _stack(values: TensorList, axis: int = 0, name: str = "stack") -> Any:
    return tf.experimental.numpy.moveaxis(values.stack(), 0, axis) if axis else values.stack()


@tf.experimental.dispatch_for_api(tf.concat, {"values": TensorList})
def _concat(values: TensorList, axis: int, name: str = "concat") -> Any:
    if axis == 0:
        return values.concatenate()
    axis %= len(values.item_type.shape or ())
    stacked = _stack(values, axis)
    shape = tf.shape(stacked)
    return tf.reshape(stacked, tf.concat([shape[:axis], [shape[axis] * shape[axis + 1]], shape[axis + 2 :]], 0))
