"""What the builder folds away, and what it learns from each node that stays."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from autograph.runtime.graph import affine
from autograph.runtime.graph.affine import Sum, as_sum
from autograph.runtime.graph.ir import Block, Const, Node, Value
from autograph.runtime.graph.ops import OPS, Effect, split_view
from autograph.runtime.graph.types import BOOL, INT, INT_MAX, INT_MIN, MAX_SIZE, OBJECT, DType, ScalarType

if TYPE_CHECKING:
    from autograph.runtime.graph.builder import Builder

# (sign, offset): the test holds when sign * (first - second) + offset >= 0
_ORDERINGS = {"less": (-1, -1), "less_equal": (-1, 0), "greater": (1, -1), "greater_equal": (1, 0)}
_MOST_TERMS = 8  # of a sum that is remembered; or a long chain of additions would cost the square of its length


def _is_constant(value: Value, number: object) -> bool:
    return isinstance(value, Const) and bool(value.value == number)


def _fits(bounds: tuple[int, int]) -> bool:
    return INT_MIN <= bounds[0] and bounds[1] <= INT_MAX


def _exact_sum(block: Block, name: str, operands: tuple[Value, ...]) -> Sum | None:
    sums = [as_sum(block, operand) for operand in operands]
    if name in ("add", "subtract"):
        return sums[0].plus(sums[1], 1 if name == "add" else -1)
    if name == "negative":
        return sums[0].times(-1)
    if name == "multiply" and not (sums[0].terms and sums[1].terms):
        return sums[0].times(sums[1].constant) if sums[0].terms else sums[1].times(sums[0].constant)
    return None


def _exact_interval(block: Block, name: str, operands: tuple[Value, ...]) -> tuple[int, int] | None:
    """Bounds on an operation's result, were there no wrapping."""
    if (total := _exact_sum(block, name, operands)) is not None:
        return affine.interval(block, total)
    if len(operands) != 2:
        return None
    (low, high), (other_low, other_high) = (affine.interval(block, as_sum(block, operand)) for operand in operands)
    if name == "multiply":
        corners = [a * b for a in (low, high) for b in (other_low, other_high)]
    elif name == "floor_divide" and other_low > 0:
        corners = [a // b for a in (low, high) for b in (other_low, other_high)]
    elif name == "remainder" and other_low >= 0:
        corners = [0, max(other_high - 1, 0)]
    elif name == "bitwise_and" and max(low, other_low) >= 0:
        corners = [0, min(top for bottom, top in ((low, high), (other_low, other_high)) if bottom >= 0)]
    elif name in ("minimum", "maximum"):
        pick = min if name == "minimum" else max
        corners = [pick(low, other_low), pick(high, other_high)]
    else:
        return None
    return min(corners), max(corners)


def _margin(block: Block, name: str, first: Value, second: Value) -> Sum:
    sign, offset = _ORDERINGS[name]
    return Sum(offset).plus(as_sum(block, first).plus(as_sum(block, second), -1), sign)


def _fold_integers(block: Block, name: str, operands: tuple[Value, ...], exact: bool) -> Value | None:
    if (total := _exact_sum(block, name, operands)) is not None:
        if not (exact or _fits(affine.interval(block, total))):
            return None
        if not total.terms:
            return Const(INT, total.constant) if _fits((total.constant, total.constant)) else None
        if total.constant == 0 and len(total.terms) == 1 and total.terms[0][1] == 1:
            return total.terms[0][0]
        older: Value | None = block.recall(total)
        return older
    if name.endswith("_overflows"):
        bounds = _exact_interval(block, name.removesuffix("_overflows"), operands)
        return Const(BOOL, False) if bounds and _fits(bounds) else None
    if name in _ORDERINGS:
        low, high = affine.interval(block, _margin(block, name, *operands))
        return Const(BOOL, low >= 0) if low >= 0 or high < 0 else None
    if name in ("equal", "not_equal", "minimum", "maximum"):
        difference = _margin(block, "greater_equal", *operands)
        low, high = affine.interval(block, difference)
        if name.endswith("equal") and block.recall(("non-zero", difference)):
            return Const(BOOL, name == "not_equal")
        if name.endswith("equal"):
            return Const(BOOL, (low == 0) == (name == "equal")) if low == high == 0 or low > 0 or high < 0 else None
        return operands[(low >= 0) == (name == "minimum")] if low >= 0 or high <= 0 else None
    return operands[0] if name == "floor_divide" and _is_constant(operands[1], 1) else None


def _computed(name: str, dtype: DType, *dtypes_and_numbers: Any) -> Any:
    with np.errstate(all="ignore"):
        numbers = [
            own.type(number) for own, number in zip(dtypes_and_numbers[::2], dtypes_and_numbers[1::2], strict=True)
        ]
        return OPS["map"].run(*numbers, name=name, dtype=dtype).item()


_recalled = lru_cache(1024)(_computed)  # every view repeats the same few sums of sizes


def _fold_map(b: Builder, *operands: Value, name: str, dtype: DType, exact: bool = False) -> Value | None:
    if any(operand.is_array for operand in operands):
        return None
    operands = tuple(map(b.refined, operands))
    if all(isinstance(operand, Const) for operand in operands):
        numbers = [part for each in operands if isinstance(each, Const) for part in (each.dtype, each.value)]
        is_whole = all(operand.dtype.kind in "biu" for operand in operands)  # -0.0 would be taken for 0.0
        return Const(ScalarType(dtype), (_recalled if is_whole else _computed)(name, dtype, *numbers))
    first = operands[0]
    if name == "cast":
        return first if first.dtype == dtype else None
    if name == "where":
        if isinstance(first, Const):
            return operands[1] if first.value else operands[2]
        if dtype == BOOL.dtype and _is_constant(operands[1], True) and _is_constant(operands[2], False):
            return first
        return operands[1] if operands[1] is operands[2] else None
    if first.type == INT and operands[-1].type == INT:
        return _fold_integers(b.block, name, operands, exact)
    if first.type == BOOL and name in ("logical_and", "logical_or"):
        for known, other in (operands, operands[::-1]):
            if isinstance(known, Const):
                return other if known.value == (name == "logical_and") else known
    if name == "logical_not" and first.node and first.node.attrs.get("name") == name and first.node.op == "map":
        return first.node.inputs[0] if first.node.inputs[0].type == BOOL else None
    return None


def _fold_view(b: Builder, array: Value, *rest: Value, axes: Any, readonly: bool) -> Value | None:
    """A view of a view is one view."""
    if not (array.node and array.node.op == "view"):
        return None
    offsets, sizes, steps = split_view(rest, axes)
    inner_axes = array.node.attrs["axes"]
    inner_offsets, _, inner_steps = split_view(array.node.inputs[1:], inner_axes)
    if any(len(moved) > 1 for moved in axes):
        return None
    composed = [
        (inner_axes[moved[0]], size, b.product(step, inner_steps[moved[0]])) if moved else ((), size, step)
        for moved, size, step in zip(axes, sizes, steps, strict=True)
    ]
    starts = _through_view(b, inner_offsets, inner_axes, inner_steps, offsets)
    return b.view(array.node.inputs[0], starts, composed, readonly or array.node.attrs["readonly"])


def _through_view(b: Builder, offsets: Any, axes: Any, steps: Any, index: Any) -> list[Value]:
    """The index in an array of the element at `index` in a view of it."""
    starts = list(offsets)
    for moved, step, position in zip(axes, steps, index, strict=True):
        for axis in moved:
            starts[axis] = b.add(starts[axis], b.product(step, position))
    return starts


def _fold_dim(b: Builder, array: Value, *, axis: int) -> Value | None:
    if array.dims:
        return array.dims[axis]
    return None if array.shape[axis] is None else Const(INT, array.shape[axis])


def _fold_writeable(b: Builder, array: Value) -> Value | None:
    node = array.node
    if isinstance(array, Const) or (node and node.op == "view" and node.attrs["readonly"]):
        return Const(BOOL, False)
    if node and node.op in ("view", "part"):
        return b.emit("writeable", node.inputs[0])
    if node and node.op == "reshape":
        source = b.emit("writeable", node.inputs[0])
        return source if _is_constant(source, True) else None
    is_fresh = node and node.op in OPS and OPS[node.op].effect is Effect.READS and node.op != "unbox"
    return Const(BOOL, True) if is_fresh else None


def _fold_load(b: Builder, array: Value, *index: Value) -> Value | None:
    if isinstance(array, Const) and all(isinstance(position, Const) for position in index):
        positions = tuple(position.value for position in index if isinstance(position, Const))
        return Const(ScalarType(array.dtype), array.value[positions].item())
    return None


def _fold_assign(b: Builder, array: Value, source: Value, **attrs: Any) -> Value | None:
    """`exact` matters only for a vector that may be part of a larger array."""
    matters = attrs.get("exact") and len(source.shape) == 1 and not (source.node and source.node.op == "map")
    return b.emit("assign", array, source) if attrs and not matters else None


def _fold_box(b: Builder, value: Value, python: bool = False) -> Value | None:
    if isinstance(value, Const) and not value.is_array:
        return Const(OBJECT, value.value if python else value.dtype.type(value.value))
    return None


def _fold_is(b: Builder, first: Value, second: Value) -> Value | None:
    if isinstance(first, Const) and isinstance(second, Const):
        return Const(BOOL, first.value is second.value)
    return Const(BOOL, True) if first is second else None


RULES: dict[str, Callable[..., Value | None]] = {
    "map": _fold_map,
    "view": _fold_view,
    "dim": _fold_dim,
    "writeable": _fold_writeable,
    "load": _fold_load,
    "assign": _fold_assign,
    "box": _fold_box,
    "is": _fold_is,
}


def learn(block: Block, node: Node) -> None:
    """Records the bounds of a new node's int64 result."""
    result, operands, name = node.outputs[0], tuple(node.inputs), node.attrs.get("name", "")
    if result.type != INT:
        return
    itself = Sum(0, ((result, 1),))
    if node.op in ("dim", "length"):
        affine.assume_between(block, result, 0, MAX_SIZE)
    elif node.op == "reduce" and name.startswith("arg"):
        affine.assume_between(block, result, 0, (operands[0].shape[0] or MAX_SIZE) - 1)
    elif node.op != "map":
        return
    elif name == "cast" and operands[0].dtype.kind in "biu" and operands[0].dtype.itemsize < 8:
        limits = np.iinfo(np.uint8 if operands[0].type == BOOL else operands[0].dtype)
        affine.assume_between(block, result, limits.min, limits.max)
    elif name == "where":
        lows, highs = zip(*(affine.interval(block, as_sum(block, side)) for side in operands[1:]), strict=True)
        affine.assume_between(block, result, min(lows), max(highs))
    elif operands[0].type == INT and (bounds := _exact_interval(block, name, operands)):
        if not (node.attrs.get("exact") or _fits(bounds)):
            return
        if (total := _exact_sum(block, name, operands)) is not None and len(total.terms) <= _MOST_TERMS:
            affine.define(block, result, total)
            return
        affine.assume_between(block, result, *bounds)
        if name in ("minimum", "maximum"):
            for operand in operands:
                affine.assume_non_negative(block, itself.plus(as_sum(block, operand), -1).times(_sign(name)))


def _sign(name: str) -> int:
    return 1 if name == "maximum" else -1


def assume(block: Block, test: Value, outcome: bool) -> None:
    if isinstance(test, Const):
        return
    block.facts["outcome", test] = Const(BOOL, outcome)
    if test.node and test.node.op == "if":
        _assume_side(block, test.node, test.node.outputs.index(test), outcome)
    if not (test.node and test.node.op == "map"):
        return
    name, operands = test.node.attrs["name"], test.node.inputs
    if operands[0].type == BOOL:
        if name == "logical_not":
            assume(block, operands[0], not outcome)
        elif name == ("logical_and" if outcome else "logical_or"):
            for operand in operands:
                assume(block, operand, outcome)
    elif all(operand.type == INT for operand in operands):
        if name in _ORDERINGS:
            margin = _margin(block, name, *operands)
            affine.assume_non_negative(block, margin if outcome else Sum(-1).plus(margin, -1))
        elif name == ("equal" if outcome else "not_equal"):
            for ordering in ("less_equal", "greater_equal"):
                affine.assume_non_negative(block, _margin(block, ordering, *operands))
        elif name in ("equal", "not_equal"):
            block.facts["non-zero", _margin(block, "greater_equal", *operands)] = True


def _assume_side(block: Block, branch: Node, position: int, outcome: bool) -> None:
    """If only one side of an `if` can give the outcome, as with `a and b`, then that side was taken."""
    exits = [node for side in branch.blocks for node in side.walk() if node.attrs.get("target") is branch]
    if exits == [side.nodes[-1] for side in branch.blocks]:
        possible = [side for side in (0, 1) if not _is_constant(exits[side].inputs[position], not outcome)]
        if len(possible) == 1:
            assume(block, branch.inputs[0], possible[0] == 0)
            assume(block, exits[possible[0]].inputs[position], outcome)


def assume_in_range(block: Block, index: Value, start: Value, stop: Value, step: int) -> None:
    first, last = ("greater_equal", "less") if step > 0 else ("less_equal", "greater")
    affine.assume_non_negative(block, _margin(block, first, index, start))
    affine.assume_non_negative(block, _margin(block, last, index, stop))
