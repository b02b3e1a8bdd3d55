"""Lays out results as NumPy does, in the order of their operands.

What is known of that order while tracing is used at once. Each such node also records what it follows, so that
`calling/ordering.py` can finish the work when the order of the inputs is known.
"""

from collections.abc import Callable, Sequence
from typing import Any

from autograph.runtime.graph import orders
from autograph.runtime.graph.ir import Following, Value
from autograph.runtime.graph.orders import Order
from autograph.runtime.graph.types import DType
from autograph.runtime.passes.aliases import base_of, is_fresh
from autograph.runtime.tracing import constants
from autograph.runtime.tracing.context import NotNative, builder, current
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import Array


def shared_order(models: Sequence[Value]) -> Order:
    return orders.shared_order([orders.depths_of(each) for each in models])


def _is_pinned() -> bool:
    # A gradient is built on the graph as traced, and relies on which of its reshapes are views.
    return current().interceptor is not None


def restored(made: Value, order: Order, models: Sequence[Value], is_like: bool = False) -> Value:
    """Transposes back a new array, whose axes stand for the models' axes in `order`."""
    if made.node and models and len(models[0].shape) > 1:
        made.node.following = Following(models, order, is_like=is_like, is_pinned=_is_pinned())
    return builder().transposed(made, orders.positions(order))


def gather(array: Value, indices: Sequence[Value]) -> Value:
    made = builder().emit("gather", array, *indices)
    if made.node and len(made.shape) > 1:
        made.node.following = Following(indices, (), is_pinned=_is_pinned())
    return made


def pin(made: Value, models: Sequence[Value], axes: Sequence[int]) -> None:
    """For a new array, or a view of all of one, that is not worth copying into the order that NumPy's would have."""
    if len(axes) > 1 and (node := base_of(made).node):
        node.following = Following(models, axes, is_pinned=True)


def in_order(compute: Callable[..., Value], operands: Sequence[Value]) -> Value:
    """An elementwise computation on scalars and arrays of one shape."""
    models = [each for each in operands if each.is_array]
    order = shared_order(models)
    return restored(compute(*(builder().transposed(each, order) for each in operands)), order, models)


def reduce(array: Value, name: str, axes: Sequence[int]) -> Value:
    return restored(*orders.reduce_in_order(builder(), array, shared_order([array]), name, axes), [array])


def requested(order: Any, rank: int, model: Value | None = None) -> tuple[Order, list[Value]]:
    """What an `order` argument asks for, and the models that this follows."""
    letter = constants.static(order, "`order`")
    if letter in ("K", None) and model is not None and len(model.shape) == rank:
        return shared_order([model]), [model]
    if letter not in ("C", "F", None) and (letter != "K" or model is None):
        raise NotNative("in this order")
    return range(rank)[:: -1 if letter == "F" else 1], []


def copy(value: Value, dtype: DType, order: Any = "K", is_like: bool = True) -> Value:
    b, (axes, models) = builder(), requested(order, len(value.shape), value)
    return restored(b.map("cast", b.transposed(value, axes), dtype=dtype), axes, models, is_like)


def cast(value: Value, dtype: DType) -> Value:
    return value if value.dtype == dtype else copy(value, dtype, is_like=False)


@primitive()
def ordered_like(result: Any, model: Any, only_fortran: bool = False, is_like: bool = False) -> Any:
    """For a composite's fresh, C-contiguous result, which is copied only if the model has another order."""
    b, same, is_pinned = builder(), result.value, _is_pinned()
    if len(model.value.shape) < 2:
        return result
    if not (is_pinned and is_fresh(same) and same.node and not same.node.following):
        same = b.emit("reshape", same, *b.dims(same))
    assert same.node
    same.node.following = Following([model.value], range(len(same.shape)), only_fortran, is_like, is_pinned)
    return Array(same)
