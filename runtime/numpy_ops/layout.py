"""Memory order. The graph's fresh arrays are C-contiguous, while NumPy's follow the order of their operands.

Where that order is known while tracing, we compute the transposed problem and transpose its result back.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import DType
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.tracing import constants
from autograph.runtime.tracing.context import NotNative, builder

Order = Sequence[int]
"""Axes, from the one with the largest stride to the one with the smallest."""


def _depths(array: Value) -> list[int | None]:
    """For each axis, a number that is larger where the stride is smaller; `None` if it takes no steps."""
    node = array.node
    if node and node.op == "part":
        return _depths(node.inputs[0])
    depths: list[int | None] = list(range(len(array.shape)))
    if node and node.op == "view":
        below = _depths(node.inputs[0])
        moved = [[depth for axis in axes if (depth := below[axis]) is not None] for axes in node.attrs["axes"]]
        depths = [min(each, default=None) for each in moved]
    return [None if size == 1 else depth for size, depth in zip(array.shape, depths, strict=True)]


def shared_order(operands: Sequence[Value]) -> Order:
    """NumPy's order 'K' for operands of one shape: where they disagree, C order wins."""
    depths = [_depths(each) for each in operands if each.is_array]
    inner_first: list[int] = []
    for axis in reversed(range(len(depths[0]) if depths else 0)):
        place = len(inner_first)
        for earlier in reversed(range(place)):
            pairs = [(each[axis], each[inner_first[earlier]]) for each in depths]
            votes = [own > other for own, other in pairs if own is not None and other is not None]
            if not all(votes):
                break
            place = earlier if votes else place
        inner_first.insert(place, axis)
    return inner_first[::-1]


def restored(array: Value, order: Order) -> Value:
    """The reverse of transposing by `order`."""
    return ops.transposed(array, [order.index(axis) for axis in range(len(order))])


def in_order(compute: Callable[..., Value], operands: Sequence[Value], order: Order | None = None) -> Value:
    """An elementwise computation on scalars and arrays of one shape."""
    order = shared_order(operands) if order is None else order
    return restored(compute(*(ops.transposed(each, order) if each.is_array else each for each in operands)), order)


def requested(order: Any, rank: int, model: Value | None = None) -> Order:
    """What an `order` argument asks for."""
    letter = constants.static(order, "`order`")
    if letter in ("K", None) and model is not None and len(model.shape) == rank:
        return shared_order([model])
    if letter not in ("C", "F", None) and (letter != "K" or model is None):
        raise NotNative("in this order")
    return range(rank)[:: -1 if letter == "F" else 1]


def copy(value: Value, dtype: DType, order: Any = "K") -> Value:
    converted = functools.partial(builder().map, "cast", dtype=dtype)
    return in_order(converted, [value], requested(order, len(value.shape), value))


def cast(value: Value, dtype: DType) -> Value:
    return value if value.dtype == dtype else copy(value, dtype)
