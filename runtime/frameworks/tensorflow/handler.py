"""TensorFlow's types and operations, as the shared handler needs them."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.arithmetic import COMPARISONS
from autograph.runtime.frameworks.array_type import ArrayType, Shape, promoted, relaxed_shape
from autograph.runtime.frameworks.bounds import NOT_NEGATIVE, Interval
from autograph.runtime.frameworks.callbacks import ResultType
from autograph.runtime.frameworks.framework import Arrays
from autograph.runtime.frameworks.handler import FrameworkHandler
from autograph.runtime.frameworks.layout import Mismatch
from autograph.runtime.frameworks.loops import HasEffects
from autograph.runtime.frameworks.messages import Message
from autograph.runtime.frameworks.places import StagedList
from autograph.runtime.frameworks.sequences import StagedSequence, rows_of
from autograph.runtime.frameworks.tensorflow import datasets
from autograph.runtime.frameworks.tensorflow.items import with_item
from autograph.runtime.frameworks.tensorflow.lists import TensorList
from autograph.runtime.frameworks.tensorflow.numbers import OPERATORS, Number, is_compiled, kind_of
from autograph.runtime.state import UNBOUND, Block, State

_NUMBER_DTYPES = {bool: tf.bool, int: tf.int64, float: tf.float64, complex: tf.complex128}
_READS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"})
_TENSORS = (tf.Tensor, tf.Variable, tf.__internal__.types.Tensor)  # the last covers Keras's variables


class TensorFlowHandler(FrameworkHandler):
    """A `TensorArray`, or a composite such as a ragged tensor, counts as one array whose dtype is its `TypeSpec`."""

    name = "TensorFlow"
    array_classes = (*_TENSORS, tf.RaggedTensor, Number, TensorList, *datasets.ITERABLES)
    outside_state_advice = ", or in a `tf.Variable`"
    has_growing_lists = True

    def is_staged(self, value: Any) -> bool:
        return not tf.executing_eagerly()

    def array_type(self, value: Any) -> ArrayType | None:
        if isinstance(value, Number):
            return self.number_type(value.kind)
        if isinstance(value, _TENSORS):
            dtype, shape = tf.as_dtype(value.dtype), tf.TensorShape(value.shape)
            return ArrayType(dtype, None if shape.rank is None else tuple(shape), kind_of(dtype))
        if isinstance(value, tf.TensorArray):
            return ArrayType(tf.TensorArraySpec(None, value.dtype, value.dynamic_size), (), None)
        if isinstance(value, tf.__internal__.CompositeTensor):
            return ArrayType(tf.type_spec_from_value(value), (), None)
        return None

    def dtype_for(self, source: type | np.dtype[Any]) -> Any:
        return _NUMBER_DTYPES[source] if isinstance(source, type) else tf.as_dtype(source)

    def kind_of(self, dtype: Any) -> type | None:
        return kind_of(dtype)

    def integer_range(self, dtype: Any) -> Interval:
        return Interval(int(dtype.min), int(dtype.max))

    def join_types(self, first: ArrayType, second: ArrayType, in_loop: bool) -> ArrayType:
        specs = [found.dtype for found in (first, second) if isinstance(found.dtype, tf.TypeSpec)]
        if not specs:
            joined = super().join_types(first, second, in_loop)
            return dataclasses.replace(joined, weak=joined.weak and joined.shape == ())
        if len(specs) == 1 or (common := specs[0].most_specific_common_supertype(specs[1:])) is None:
            raise Mismatch(str(first), str(second), "give it one structure and dtype")
        return ArrayType(common, (), None)

    def join_shapes(self, first: ArrayType, second: ArrayType, in_loop: bool) -> Shape:
        return relaxed_shape(first.shape, second.shape)

    def convert(self, value: Any, target: ArrayType) -> Any:
        if isinstance(target.dtype, tf.TypeSpec):
            return value
        if isinstance(value, _TENSORS):
            tensor = value.tensor if isinstance(value, Number) else tf.convert_to_tensor(value)
            return tensor if tensor.dtype == target.dtype else tf.cast(tensor, target.dtype)
        return tf.constant(np.asarray(value, target.dtype.as_numpy_dtype))

    def placeholder(self, target: ArrayType) -> Any:
        spec = target.dtype
        if isinstance(spec, tf.TensorArraySpec):
            return tf.TensorArray(spec._dtype, size=0, dynamic_size=spec._dynamic_size)
        if isinstance(spec, tf.TypeSpec):
            return tf.nest.map_structure(lambda part: _zeros(part.shape, part.dtype), spec, expand_composites=True)
        return _zeros(tf.TensorShape(target.shape), target.dtype)

    def wrap(self, array: Any, source: ArrayType) -> Any:
        return Number(array, source.kind) if source.weak and source.kind else array

    def promote(self, number: Any, other: ArrayType) -> Any:
        takes_its_dtype = other.holds_kind_of(self.number_type(number.kind))
        return tf.convert_to_tensor(number, other.dtype if takes_its_dtype else None)

    def beside_array(self, name: str, operands: Sequence[Any], types: Sequence[ArrayType]) -> Any:
        if name in COMPARISONS and all(found.kind is int and found.dtype != tf.uint64 for found in types):
            # Widening the tensor needs no check, where narrowing the number would.
            return self.operate(name, *(self.convert(operand, self.number_type(int)) for operand in operands))
        return super().beside_array(name, operands, types)

    def operate(self, name: str, *arrays: Any) -> Any:
        own = OPERATORS.get((name, kind_of(arrays[0].dtype)))
        return own(*arrays) if own else super().operate(name, *arrays)

    def attribute_of(self, owner: Any, name: str) -> Any:
        """A Keras layer makes its weights on its first call, wherever that is, and TensorFlow lifts them out."""
        found = super().attribute_of(owner, name)
        is_weight = isinstance(found, _TENSORS) and hasattr(found, "assign")
        return UNBOUND if is_weight else found

    def cond(self, predicate: Any, body: Callable[[], Arrays], orelse: Callable[[], Arrays]) -> Arrays:
        # A bare list of one tensor would come back as the tensor.
        return list(tf.cond(predicate, lambda: {"arrays": body()}, lambda: {"arrays": orelse()})["arrays"])

    def loop(
        self,
        test: Callable[[Arrays], Any],
        step: Callable[[Arrays], Arrays],
        initial: Arrays,
        types: list[ArrayType],
        bound: Callable[[], int | None],
    ) -> Arrays:
        invariants = [_invariant(found) for found in types]
        # XLA needs the bound to keep the values that a gradient uses. Elsewhere it would only add a test to each trip.
        (final,) = tf.while_loop(
            test,
            lambda arrays: [step(arrays)],
            [initial],
            shape_invariants=[invariants],
            maximum_iterations=bound() if is_compiled() else None,
        )
        return list(final)

    def without_effects(self, compute: Callable[[], Any]) -> Any:
        result = compute()
        if any(op._is_stateful and op.type not in _READS for op in tf.compat.v1.get_default_graph().get_operations()):
            raise HasEffects
        return result

    def for_stmt(self, iterable: Any, body: Block, stopped: Block | None, state: State) -> None:
        if not isinstance(iterable, datasets.ITERABLES):
            return super().for_stmt(iterable, body, stopped, state)
        with self.failing_for_good():
            datasets.stage_for(self, iterable, body, stopped, state)

    def call_builtin(self, builtin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        result = datasets.call_builtin(self, builtin, args, kwargs)
        return super().call_builtin(builtin, args, kwargs) if result is NotImplemented else result

    def items_of(self, iterable: Any) -> Iterable[Any]:
        if isinstance(iterable, datasets.ITERABLES):
            raise self._unsupported("going through a dataset in this way; write a `for` statement")
        return super().items_of(iterable)

    def sequence_of(self, iterable: Any) -> StagedSequence | None:
        if isinstance(iterable, TensorList):
            array, size = iterable.contents
            item_type = iterable.item_type

            def read(position: Any, _: Sequence[Any]) -> Any:
                return self.wrap(array.read(tf.cast(position, tf.int32)), item_type)

            return self.sequence_type(self, self.as_number(size, int, NOT_NEGATIVE), read)
        if isinstance(iterable, datasets.ITERABLES):
            return None
        if isinstance(iterable, tf.RaggedTensor):
            return rows_of(self, iterable)
        return self._range_of(iterable) or super().sequence_of(iterable)

    def _range_of(self, tensor: Any) -> StagedSequence | None:
        """Counts through an integer `tf.range`, which is then never built."""
        if not tf.is_symbolic_tensor(tensor) or tensor.op.type != "Range" or not tensor.dtype.is_integer:
            return None
        bounds = [bound if (known := tf.get_static_value(bound)) is None else int(known) for bound in tensor.op.inputs]
        items: StagedSequence = self.call_builtin(range, bounds, {})
        item_type = ArrayType(tensor.dtype, (), int)
        return self.sequence_type(self, items.length, lambda i, rows: self.convert(items.item(i, rows), item_type))

    def growing_list(self, items: list[Any], item_type: ArrayType) -> StagedList:
        return TensorList(self, items, item_type)

    def item_type(self, items: list[Any] | StagedList) -> ArrayType | None:
        if isinstance(items, StagedList):
            return items.item_type if isinstance(items, TensorList) else None
        common = None
        for item in items:
            found = self.type_of(item)
            if found is None or isinstance(found.dtype, tf.TypeSpec) or (common and not promoted(common, found)):
                return None
            common = self.join_types(common or found, found, in_loop=True)
        return common

    def check(self, test: Any, message: Message) -> None:
        holds = self.predicate(test)
        if is_compiled():
            if not tf.get_static_value(holds):
                raise StagingError(
                    f"{message.without_values()}\nThat would need a check, which XLA drops; rule the failure out "
                    "(`max(count, 1)`), use TensorFlow's own operation (`tf.cast`), or do without `jit_compile`"
                )
            return
        if not message.arrays:
            tf.debugging.Assert(holds, [message.text(())])
            return

        def fail() -> Arrays:
            text = tf.py_function(lambda *real: message.text([x.numpy() for x in real]), message.arrays, tf.string)
            tf.debugging.Assert(False, [text])
            return []

        self.cond(holds, list, fail)

    def fail_always(self, message: Message) -> None:
        if is_compiled():  # XLA refuses to compile this, and quotes its name
            tf.py_function(lambda: None, [], [], name="autograph_StagingError_was_caught")
        else:
            super().fail_always(message)

    def call_for_effect(self, function: Callable[[Sequence[Any]], object], arrays: Arrays) -> None:
        def call(*real: Any) -> None:
            function(real)

        tf.py_function(call, arrays, [])

    def call_for_results(
        self, function: Callable[[Sequence[Any]], Arrays], arrays: Arrays, types: list[ResultType]
    ) -> Arrays:
        def call(*real: Any) -> Any:
            results = function(real)
            return results if len(results) > 1 else results[0]

        results = tf.nest.flatten(tf.numpy_function(call, arrays, [declared.dtype for declared in types]))
        return [tf.ensure_shape(result, declared.shape) for result, declared in zip(results, types, strict=True)]

    def set_item(self, target: Any, key: Any, value: Any, name: str, may_be_aliased: bool) -> Any:
        if not isinstance(target, tf.Tensor):
            return super().set_item(target, key, value, name, may_be_aliased)
        self.refuse_if_aliased(name, may_be_aliased)
        return with_item(target, key, self.convert(value, ArrayType(target.dtype, None, kind_of(target.dtype))))

    def where(self, predicate: Any, first: Any, second: Any) -> Any:
        if first.shape.is_fully_defined() and first.shape == second.shape:
            return tf.where(predicate, first, second)
        return tf.cond(predicate, lambda: first, lambda: second)  # `tf.where` would broadcast them

    def reshape_to_scalar(self, array: Any) -> Any:
        return tf.reshape(array, [])

    def round(self, array: Any) -> Any:
        return tf.round(array)

    def length(self, array: Any) -> Any:
        if array.shape.rank is not None and array.shape[0] is not None:
            return int(array.shape[0])
        size = array.nrows() if isinstance(array, tf.RaggedTensor) else tf.shape(array)[0]
        return self.as_number(size, int, NOT_NEGATIVE)

    def row(self, array: Any, position: Any) -> Any:
        index = self.convert(position, self.number_type(int))
        return array[index] if isinstance(array, tf.RaggedTensor) else tf.gather(array, index)

    def reverse(self, array: Any) -> Any:
        return array[::-1]


def _zeros(shape: Any, dtype: Any) -> Any:
    return tf.zeros([] if shape.rank is None else [size or 0 for size in shape], dtype)


def _invariant(found: ArrayType) -> Any:
    if isinstance(found.dtype, tf.TensorArraySpec):
        return tf.TensorShape(None)
    return found.dtype if isinstance(found.dtype, tf.TypeSpec) else tf.TensorShape(found.shape)


HANDLER = Number.handler = TensorFlowHandler()
