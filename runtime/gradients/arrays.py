"""Small pieces of graph that several steps emit."""

from collections.abc import Sequence

from autograph.runtime.graph.builder import Builder, Operand, scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import ObjectType


def is_inexact(value: Value) -> bool:
    return not isinstance(value.type, ObjectType) and value.dtype.kind in "fc"


def zero(like: Value) -> Value:
    return scalar(0, like.dtype)


def resized(b: Builder, array: Value, sizes: Sequence[Operand]) -> Value:
    """A view of an array's leading corner."""
    return b.view(array, [0] * len(sizes), [((axis,), size, 1) for axis, size in enumerate(sizes)])


def row_of(b: Builder, array: Value, row: Operand) -> Value:
    sizes = b.dims(array)[1:]
    return b.view(array, [row, *[0] * len(sizes)], [((axis,), size, 1) for axis, size in enumerate(sizes, 1)])


def spread(b: Builder, value: Value, sizes: Sequence[Value], new_axes: Sequence[int]) -> Value:
    """Broadcasts along axes that the value lacks."""
    if not value.is_array:
        return b.emit("fill", value, *sizes)
    own = iter(range(len(value.shape)))
    axes = [((), size, 0) if axis in new_axes else ((next(own),), size, 1) for axis, size in enumerate(sizes)]
    return b.view(value, [0] * len(value.shape), axes, readonly=True)


def reduced(b: Builder, value: Value, name: str = "add", axes: Sequence[int] | None = None) -> Value:
    """Over every axis by default, which gives a scalar."""
    if not value.shape:
        return b.emit("load", value) if value.is_array else value
    return b.emit("reduce", value, name=name, axes=tuple(range(len(value.shape)) if axes is None else axes))


def same_elements(b: Builder, first: Value, second: Value) -> Value:
    """Elementwise, with NaN equal to itself."""
    return b.any(b.equal(first, second), b.map("logical_and", b.map("isnan", first), b.map("isnan", second)))
