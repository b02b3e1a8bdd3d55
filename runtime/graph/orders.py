"""Memory order. A graph's fresh arrays are C-contiguous, while NumPy's follow the order of their operands.

So an array in another order is made by computing the transposed problem, and transposing its result back.
"""

from collections.abc import Callable, Sequence
from typing import Any

from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.ir import Value

Order = Sequence[int]
"""Axes, from the one with the largest stride to the one with the smallest."""

Depths = tuple[int | None, ...]
"""For each axis, a number that is larger where the stride is smaller; `None` if the axis takes no steps."""


def is_plain(order: Order) -> bool:
    return list(order) == sorted(order)


def positions(order: Order) -> tuple[int, ...]:
    """Where each axis comes in an order. Transposing by this undoes transposing by `order`."""
    return tuple(order.index(axis) for axis in sorted(order))


def depths_of_real(array: Any) -> Depths:
    return depths_of_strides(array.shape, array.strides)


def depths_of_strides(shape: Sequence[int | None], strides: Sequence[int]) -> Depths:
    steps = [0 if size == 1 else abs(stride) for size, stride in zip(shape, strides, strict=True)]
    descending = sorted(set(steps), reverse=True)
    return tuple(descending.index(step) if step else None for step in steps)


def depths_of(array: Value, of_base: Callable[[Value], Depths | None] = lambda base: None) -> Depths:
    """`of_base` knows those of an array that is no view, or gives `None` for C order."""
    node = array.node
    if node and node.op == "part":
        return depths_of(node.inputs[0], of_base)
    if node and node.op == "view":
        below = depths_of(node.inputs[0], of_base)
        moved = [[depth for axis in axes if (depth := below[axis]) is not None] for axes in node.attrs["axes"]]
        depths = tuple(min(each, default=None) for each in moved)
    else:
        depths = of_base(array) or tuple(range(len(array.shape)))
    return tuple(None if size == 1 else depth for size, depth in zip(array.shape, depths, strict=True))


def shared_order(operands: Sequence[Depths]) -> Order:
    """NumPy's order 'K' for operands of one shape: where they disagree, C order wins."""
    inner_first: list[int] = []
    for axis in reversed(range(len(operands[0]) if operands else 0)):
        place = len(inner_first)
        for earlier in reversed(range(place)):
            pairs = [(each[axis], each[inner_first[earlier]]) for each in operands]
            votes = [own > other for own, other in pairs if own is not None and other is not None]
            if not all(votes):
                break
            place = earlier if votes else place
        inner_first.insert(place, axis)
    return inner_first[::-1]


def is_contiguous(b: Builder, array: Value) -> Value:
    """In C order."""
    expected, is_dense = as_value(array.dtype.itemsize), as_value(True)
    for axis, size in reversed(list(enumerate(b.dims(array)))):
        is_dense = b.all(is_dense, b.any(b.equal(size, 1), b.equal(b.emit("stride", array, axis=axis), expected)))
        expected = b.product(expected, size)
    return is_dense


def reduce_in_order(b: Builder, array: Value, order: Order, name: str, axes: Sequence[int]) -> tuple[Value, Order]:
    """Reduces the array as transposed by `order`. Also says which of its axes those of the result stand for."""
    moved = tuple(position for position, axis in enumerate(order) if axis in axes)
    total = b.emit("reduce", b.transposed(array, order), name=name, axes=moved)
    return total, [axis for axis in order if axis not in axes]
