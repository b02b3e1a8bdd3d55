"""Brings the arguments of NumPy functions into the graph: conversion, axes, shapes and broadcasting."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import Operand, as_value, scalar
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import FLOAT, INT, MAX_SIZE, PYTHON_TYPE_OF, DType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.numpy_ops import real_sequences
from autograph.runtime.tracing import calls, constants, counts, kinds, unpacking
from autograph.runtime.tracing.context import NeedsConversion, NotNative, builder
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.registry import decline as decline
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import Array, Boxed, Number, as_number, class_of, wrap

Axis = tuple[tuple[int, ...], Operand, Operand]

_MOST_ELEMENTS = 2**60 - 1  # as in NumPy, for elements of 8 bytes


def native_dtype(dtype: Any) -> DType:
    resolved: DType = constants.evaluate(np.dtype, constants.static(dtype, "the dtype"))
    if not is_native_dtype(resolved):
        raise NotNative(f"for {resolved}")
    return resolved


def numeric(value: Any) -> Array | Number:
    """An array or a number; a sequence becomes an array."""
    if isinstance(value, Array):
        return value
    if (number := as_number(value)) is not None:
        return number
    if isinstance(value, Boxed) and isinstance(real_sequences.array_kind(value), kinds.UnionKind):
        raise NeedsConversion(value, np.array)
    if class_of(value) is range:
        return numeric(calls.call_implementation(np.array, [value, int]))
    if class_of(value) is list or isinstance(value, tuple) or (isinstance(value, Boxed) and value.sites):
        return numeric(calls.call_implementation(np.array, [value]))
    raise NotNative("on a Python object")


def listed(value: Any) -> list[Any] | None:
    """The members of a tuple, or of a list whose length is known."""
    if isinstance(value, tuple):
        return list(value)
    return list(value.values()) if isinstance(value, Record) and value.cls is list else None


@primitive()
def operand(value: Any) -> Any:
    """For a composite: a number stays as it is, and so stays weak, while a sequence becomes an array."""
    return value if as_number(value) is not None else numeric(value)


def as_array(value: Any) -> Value:
    """A number becomes a 0-d array."""
    graph_value = numeric(value).value
    return graph_value if graph_value.is_array else builder().emit("fill", graph_value)


def element_or_array(value: Value) -> Value:
    """A 0-d array becomes its element."""
    return builder().emit("load", value) if value.is_array and not value.shape else value


def convert(operand: Array | Number, dtype: DType) -> Value:
    """Casts an operand. A Python int must fit, as NumPy requires."""
    b, value = builder(), operand.value
    if isinstance(operand, Number) and value.type == INT and dtype.kind in "iu" and dtype != INT.dtype:
        limits = np.iinfo(dtype)
        fits = b.all(b.at_most(limits.min, value), limits.max >= 2**63 or b.at_most(value, limits.max))
        message = f"Python integer {{}} out of bounds for {dtype}"
        b.check(b.any(b.negate(operand.python), fits), OverflowError, message, value)
    return b.cast(value, dtype)


def promotion_type(operand: Array | Number) -> Any:
    """What `resolve_dtypes` takes: a Python number is weak."""
    is_weak = isinstance(operand, Number) and operand.python is True and operand.value.dtype.kind != "b"
    return PYTHON_TYPE_OF[operand.value.dtype] if is_weak else operand.value.dtype


def promotion_example(operand: Array | Number) -> Any:
    """What `np.result_type` takes: there, only a Python number's value is weak, not its class."""
    weak = promotion_type(operand)
    return weak() if isinstance(weak, type) else weak


def common_dtype(operands: Sequence[Array | Number]) -> DType:
    return native_dtype(np.result_type(*map(promotion_example, operands)))


@primitive()
def axis_index(axis: Any, rank: int) -> int:
    index: int = constants.evaluate(np.lib.array_utils.normalize_axis_index, constants.static(axis, "the axis"), rank)
    return index


@primitive()
def axis_tuple(axis: Any, rank: int) -> tuple[int, ...]:
    """`None` is every axis."""
    if axis is None:
        return tuple(range(rank))
    return tuple(constants.evaluate(np.lib.array_utils.normalize_axis_tuple, constants.static(axis, "the axis"), rank))


def sizes_of(shape: Any) -> list[Value]:
    """A shape argument: one integer, or a sequence of them."""
    if as_number(shape) is not None or (isinstance(shape, Array) and not shape.value.shape):
        return [counts.as_index(shape)]
    members = None if isinstance(shape, Boxed) or shape is None else unpacking.known_members(shape)
    if members is None:
        raise NotNative("when the rank is known only at run time")
    return [counts.as_index(member) for member in members]


def new_sizes(shape: Any) -> list[Value]:
    b, sizes = builder(), sizes_of(shape)
    for size in sizes:
        b.check(b.at_most(0, size), ValueError, "negative dimensions are not allowed")
    # Sizes that come from other arrays are common, and need no test: an allocation makes its own.
    varying = [size for size in sizes if not isinstance(size, Const)]
    if not (varying and all(_is_known(b.at_most(size, MAX_SIZE)) for size in varying)):
        check_product(sizes)
    for size in sizes:
        b.check(b.at_most(size, MAX_SIZE), MemoryError, "Unable to allocate an array with {} elements", size)
    return sizes


@primitive()
def lengths(shape: Any) -> tuple[Any, ...]:
    """For a composite: a shape argument as a tuple of ints."""
    return tuple(wrap(size, python=True) for size in new_sizes(shape))


def check_product(sizes: Sequence[Value]) -> None:
    """That a product of some of the sizes cannot overflow."""
    b, varying = builder(), [size for size in sizes if not isinstance(size, Const)]
    fixed = math.prod(max(size.value, 1) for size in sizes if isinstance(size, Const))
    fits = as_value(fixed <= _MOST_ELEMENTS)
    if len(sizes) > 1 and len(varying) == 1:
        fits = b.at_most(varying[0], _MOST_ELEMENTS // fixed)
    elif len(varying) > 1:
        total: Value = scalar(min(fixed, 2 * _MOST_ELEMENTS), FLOAT.dtype)
        for size in varying:
            total = b.map("multiply", total, b.cast(b.map("maximum", size, 1), FLOAT.dtype))
        fits = b.at_most(total, scalar(_MOST_ELEMENTS, FLOAT.dtype))
    b.check(fits, ValueError, "array is too big")


def axes_of(array: Value) -> list[Axis]:
    """The axes of a view of all of an array, for the caller to rearrange."""
    return [((axis,), size, 1) for axis, size in enumerate(builder().dims(array))]


def rearranged(array: Value, axes: Sequence[Axis], readonly: bool = False) -> Value:
    return builder().view(array, [0] * len(array.shape), axes, readonly)


def shape_text(rank: int) -> str:
    return "({},)" if rank == 1 else f"({','.join(['{}'] * rank)})"


def broadcast_sizes(shapes: Sequence[Sequence[Value]], error: type[Exception] = ValueError) -> list[Value]:
    b = builder()
    message = "operands could not be broadcast together with shapes " + " ".join(shape_text(len(s)) for s in shapes)
    result: list[Value] = []
    for position in range(-max(map(len, shapes)), 0):
        size = as_value(1)
        for other in (shape[position] for shape in shapes if len(shape) >= -position):
            if _is_known(b.equal(size, 1)):
                size = other
            elif not _is_known(b.any(b.equal(other, 1), b.equal(size, other))):
                fits = b.any(b.equal(size, other), b.equal(size, 1), b.equal(other, 1))
                b.check(fits, error, message, *(each for shape in shapes for each in shape))
                size = other if isinstance(other, Const) else b.where(b.equal(size, 1), other, size)
        result.append(size)
    return result


@primitive(np.broadcast_shapes)
def broadcast_shapes(*shapes: Any) -> tuple[Any, ...]:
    return tuple(wrap(size, python=True) for size in broadcast_sizes([[], *map(new_sizes, shapes)]))


def _is_known(test: Value) -> bool:
    return isinstance(test, Const) and bool(test.value)


def stretched(value: Value, sizes: Sequence[Value], readonly: bool = False) -> Value:
    """An array, viewed with sizes that it is known to broadcast to. A scalar stays a scalar."""
    if not value.is_array:
        return value
    b, own = builder(), builder().dims(value)
    extra = len(sizes) - len(own)
    axes: list[Axis] = [((), size, 0) for size in sizes[:extra]]
    for axis, (size, wanted) in enumerate(zip(own, sizes[extra:], strict=True)):
        if _is_known(b.equal(size, wanted)):
            axes.append(((axis,), wanted, 1))
        elif _is_known(b.equal(size, 1)):
            axes.append(((), wanted, 0))
        else:
            axes.append(((axis,), wanted, b.where(b.equal(size, 1), 0, 1)))
    is_whole = not extra and all(moved and step == 1 for moved, _, step in axes)
    return value if is_whole and not readonly else rearranged(value, axes, readonly)


def stretched_to(value: Value, sizes: Sequence[Value], message: str, readonly: bool = False) -> Value:
    """Checks that an array broadcasts to the sizes. The message has a `{}` for each of the two shapes."""
    if not value.is_array:
        return value
    b, own = builder(), builder().dims(value)
    surplus = max(len(own) - len(sizes), 0)
    wanted = [*[as_value(1)] * surplus, *sizes[len(sizes) - len(own) + surplus :]]
    fits = b.all(*(b.any(b.equal(size, 1), b.equal(size, goal)) for size, goal in zip(own, wanted, strict=True)))
    b.check(fits, ValueError, message.format(shape_text(len(own)), shape_text(len(sizes))), *own, *sizes)
    return stretched(rearranged(value, axes_of(value)[surplus:]) if surplus else value, sizes, readonly)


def broadcast_together(values: Sequence[Value], error: type[Exception] = ValueError) -> list[Value]:
    shapes = [builder().dims(value) for value in values if value.is_array]
    sizes = broadcast_sizes(shapes, error) if shapes else []
    return [stretched(value, sizes) for value in values]


def check_writeable(array: Value, message: str = "assignment destination is read-only") -> None:
    builder().check(builder().emit("writeable", array), ValueError, message)


def zero(dtype: DType) -> Value:
    return scalar(0, dtype)


def result(value: Value) -> Any:
    """As ufuncs and reductions return it: a scalar, never a 0-d array."""
    return wrap(element_or_array(value))
