"""`array[key]` and assignment to it: basic, fancy and by mask."""

from typing import Any, NamedTuple, TypeGuard

import numpy as np

from autograph.runtime.graph.builder import Operand, as_value
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.orders import positions
from autograph.runtime.graph.types import BOOL, INT, DType
from autograph.runtime.numpy_ops import creation, layout, real_sequences
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.ufuncs import any_true
from autograph.runtime.python_ops.numbers import float_to_int
from autograph.runtime.tracing import counts, exceptions, items, kinds
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import Array, Boxed, Number, class_of, wrap

_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or boolean arrays "
    "are valid indices"
)
_BAD_SOURCE = "could not broadcast input array from shape {} into shape {}"


class Selection(NamedTuple):
    """A key's basic part, as a view whose leading axes are those that `indices` index."""

    array: Value
    offsets: list[Operand]
    axes: list[ops.Axis]
    indices: list[Value]
    position: int  # where the indices' axes go in the result
    is_element: bool

    def view(self) -> Value:
        return builder().view(self.array, self.offsets, self.axes)

    def order(self) -> list[int]:
        """The result's axes, in terms of those that `gather` gives."""
        rank, others = len(self.indices[0].shape), len(self.axes) - len(self.indices)
        rest = list(range(rank, rank + others))
        return [*rest[: self.position], *range(rank), *rest[self.position :]]


def _member(member: Any) -> Any:
    """A slice, `None`, an ellipsis, or a graph value of integers or booleans."""
    if member is None or member is Ellipsis or isinstance(member, slice):
        return member
    if isinstance(member, Boxed) and member.cls is list and member.sites:
        return _member(_list_as_index(member))
    if isinstance(member, str | float):
        exceptions.fail(IndexError(_BAD_INDEX))
    value = ops.element_or_array(ops.numeric(member).value)
    if 0 in value.shape and class_of(member) is not np.ndarray:
        value = builder().cast(value, INT.dtype)
    if value.type == BOOL:
        raise NotNative("for a boolean scalar")
    if value.dtype.kind not in "iub":
        exceptions.fail(IndexError(_BAD_INDEX))
    return value


def _list_as_index(members: Boxed) -> Any:
    found = real_sequences.element_types(kinds.stored_kind(members))
    if not all(dtype.kind in "iu" and rank == 1 for dtype, rank in found):
        raise NotNative("for this list")
    return creation.array(members, np.int64)


def _is_mask(member: Any) -> TypeGuard[Value]:
    return isinstance(member, Value) and member.dtype == BOOL.dtype


def _width(member: Any) -> int:
    return len(member.shape) if _is_mask(member) else int(member is not None and member is not Ellipsis)


def slice_axis(key: slice, size: Value) -> tuple[Value, Value, Value]:
    """(first index, count, step), as `slice.indices` finds them."""
    b = builder()
    step = as_value(1) if key.step is None else counts.as_index(key.step)
    b.check(b.negate(b.equal(step, 0)), ValueError, "slice step cannot be zero")
    forward = b.less(0, step)
    low, high = b.where(forward, 0, -1), b.where(forward, size, b.subtract(size, 1))

    def clamped(bound: Any, default: Value) -> Value:
        if bound is None:
            return default
        index = counts.as_index(bound)
        is_negative = b.less(index, 0)
        if isinstance(is_negative, Const):
            return b.map("maximum", b.add(index, size), low) if is_negative.value else b.map("minimum", index, high)
        return b.map("minimum", b.map("maximum", b.map("add", index, b.where(is_negative, size, 0)), low), high)

    start, stop = clamped(key.start, b.where(forward, low, high)), clamped(key.stop, b.where(forward, high, low))
    count = counts.count_steps(start, stop, step)
    if not (isinstance(step, Const) and abs(step.value) < 2**16):
        step = b.where(b.less(1, count), step, 1)  # a huge step that is never taken must not overflow a stride
    return start, count, step


def _out_of_bounds(axis: int) -> str:
    return f"index {{}} is out of bounds for axis {axis} with size {{}}"


def checked_indices(indices: Value, size: Value, axis: int) -> Value:
    """In range and non-negative."""
    b = builder()
    indices = layout.cast(indices, INT.dtype)
    is_bad = b.map("logical_or", b.less(indices, b.subtract(0, size)), b.at_most(size, indices))

    def report() -> None:
        bad = b.emit("compress", indices, is_bad, count_true(is_bad))
        b.emit("check", False, b.emit("load", bad, 0), size, error=IndexError, message=_out_of_bounds(axis))
        b.terminate("unreachable")

    b.branch(any_true(is_bad), report)
    return layout.in_order(lambda each: b.where(b.less(each, 0), b.map("add", each, size), each), [indices])


def count_true(mask: Value) -> Value:
    b = builder()
    count = b.emit("reduce", b.cast(mask, INT.dtype), name="add", axes=tuple(range(len(mask.shape))))
    b.assume(b.all(b.at_most(0, count), b.at_most(count, b.product(*b.dims(mask)))), True)
    return count


def true_positions(mask: Value) -> list[Value]:
    b, count = builder(), count_true(mask)
    sizes = b.dims(mask)
    grids = [
        ops.rearranged(b.emit("iota", size), [((0,), s, 1) if i == axis else ((), s, 0) for i, s in enumerate(sizes)])
        for axis, size in enumerate(sizes)
    ]
    return [b.emit("compress", grid, mask, count) for grid in grids]


def _check_mask(mask: Value, sizes: tuple[Value, ...], first_axis: int) -> None:
    b = builder()
    for axis, (own, size) in enumerate(zip(b.dims(mask), sizes[first_axis:], strict=False), first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; size of axis is {{}} "
            "but size of corresponding boolean axis is {}"
        )
        b.check(b.equal(own, size), IndexError, message, size, own)


def _members(array: Value, key: Any) -> list[Any]:
    members, rank = [_member(each) for each in (key if isinstance(key, tuple) else (key,))], len(array.shape)
    used = sum(map(_width, members))
    if sum(member is Ellipsis for member in members) > 1:
        exceptions.fail(IndexError("an index can only have a single ellipsis ('...')"))
    if used > rank:
        exceptions.fail(IndexError(f"too many indices for array: array is {rank}-dimensional, but {used} were indexed"))
    return members


def select(array: Value, members: list[Any]) -> Selection:
    sizes = builder().dims(array)
    skipped = len(sizes) - sum(map(_width, members))
    is_element = not skipped and all(isinstance(each, Value) and not each.is_array for each in members)
    advanced = [position for position, member in enumerate(members) if isinstance(member, Value)]
    offsets: list[Operand] = []
    leading: list[ops.Axis] = []
    axes: list[ops.Axis] = []
    indices, position = [], 0
    for place, member in enumerate(members if any(each is Ellipsis for each in members) else [*members, Ellipsis]):
        axis = len(offsets)
        if advanced and place == advanced[0] and advanced[-1] - place == len(advanced) - 1:
            position = len(axes)
        if member is None:
            axes.append(((), 1, 0))
        elif isinstance(member, slice):
            start, count, step = slice_axis(member, sizes[axis])
            offsets.append(start)
            axes.append(((axis,), count, step))
        elif member is Ellipsis or member.is_array:
            width = skipped if member is Ellipsis else _width(member)
            (axes if member is Ellipsis else leading).extend(ops.axes_of(array)[axis : axis + width])
            offsets += [0] * width
            if _is_mask(member):
                _check_mask(member, sizes, axis)
                indices += true_positions(member)
            elif member is not Ellipsis:
                indices.append(checked_indices(member, sizes[axis], axis))
        else:
            offsets.append(items.position_in(sizes[axis], wrap(member), _out_of_bounds(axis)))
    return Selection(array, offsets, leading + axes, ops.broadcast_together(indices, IndexError), position, is_element)


def _whole_mask(array: Value, members: list[Any]) -> Value | None:
    if len(members) == 1 and _is_mask(members[0]) and len(members[0].shape) == len(array.shape):
        _check_mask(members[0], builder().dims(array), 0)
        mask: Value = members[0]
        return mask
    return None


@primitive(np.ndarray.__getitem__)
def get_item(a: Array, key: Any, /) -> Any:
    b, array = builder(), a.value
    members = _members(array, key)
    if (mask := _whole_mask(array, members)) is not None:
        return Array(b.emit("compress", array, mask, count_true(mask)))
    chosen = select(array, members)
    if chosen.is_element:
        return wrap(b.emit("load", array, *chosen.offsets))
    if not chosen.indices:
        return Array(chosen.view())
    return Array(b.transposed(layout.gather(chosen.view(), chosen.indices), chosen.order()))


def stored(source: Any, dtype: DType) -> Value:
    """A value as assignment converts it: a lone number must fit an integer dtype, while arrays are cast."""
    operand = ops.numeric(source)
    if isinstance(operand, Number):
        if operand.value.dtype.kind == "c" and dtype.kind != "c":
            raise NotNative("for a complex number")
        if dtype.kind == "i" or (dtype.kind == "u" and operand.python is not False):
            if operand.value.dtype.kind == "f":
                operand = Number(float_to_int(operand.value), True)
            elif dtype.kind == "i" and operand.value.dtype.kind == "i" and not np.can_cast(operand.value.dtype, dtype):
                operand = Number(builder().cast(operand.value, INT.dtype), True)
    return ops.element_or_array(ops.convert(operand, dtype))


@primitive(np.ndarray.__setitem__)
def set_item(a: Array, key: Any, source: Any, /) -> None:
    b, array = builder(), a.value
    members, value = _members(array, key), stored(source, array.dtype)
    ops.check_writeable(array)
    if (mask := _whole_mask(array, members)) is not None:
        if len(value.shape) > 1:
            raise NotNative("for this value")
        if value.is_array:
            b.emit("place", array, ops.stretched_to(value, [count_true(mask)], _BAD_SOURCE), mask)
        else:
            b.emit("assign", array, b.where(mask, value, array))
        return
    chosen = select(array, members)
    if chosen.is_element:
        b.check(not value.is_array, ValueError, "setting an array element with a sequence.")
        b.emit("store", array, value, *chosen.offsets)
    elif chosen.indices:
        scatter(chosen, value, None)
    elif (target := chosen.view()) is not value:  # `a[i:j] += b` assigns the view to itself
        b.emit("assign", target, ops.stretched_to(value, b.dims(target), _BAD_SOURCE), exact=True)


def scatter(chosen: Selection, value: Value, combine: str | None) -> None:
    b, target, order = builder(), chosen.view(), chosen.order()
    sizes = b.dims(chosen.indices[0]) + b.dims(target)[len(chosen.indices) :]
    if value.is_array:
        value = ops.stretched_to(value, [sizes[axis] for axis in order], _BAD_SOURCE)
        value = b.transposed(value, positions(order))
    else:
        value = b.emit("fill", value, *sizes)
    b.emit("scatter", target, value, *chosen.indices, combine=combine)


def update_at(a: Array, key: Any, value: Value, combine: str) -> None:
    """For `ufunc.at`."""
    chosen = select(a.value, _members(a.value, key))
    if not chosen.indices:
        raise NotNative("without an array of indices")
    ops.check_writeable(a.value)
    scatter(chosen, value, combine)


@primitive(np.nonzero, np.ndarray.nonzero)
def nonzero(a: Any) -> Any:
    array = ops.as_array(a)
    if not array.shape:
        raise NotNative("on a 0-d array")
    return tuple(map(Array, true_positions(builder().cast(array, BOOL.dtype))))
