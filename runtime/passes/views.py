"""Where in its parent a view lies, and whether two accesses can meet."""

from collections.abc import Sequence
from typing import NamedTuple

from autograph.runtime.graph import affine
from autograph.runtime.graph.affine import Sum, as_sum
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Block, Const, Node, Value
from autograph.runtime.graph.ops import split_view


class Move(NamedTuple):
    """One axis of a view."""

    along: tuple[int, ...]
    size: Value
    step: Value

    @property
    def repeats(self) -> bool:
        """Whether it is sure to be a broadcast."""
        return not is_constant(self.size, 1) and (not self.along or is_constant(self.step, 0))


def is_constant(value: Value, number: int) -> bool:
    return isinstance(value, Const) and bool(value.value == number)


def offsets_and_moves(view: Node) -> tuple[Sequence[Value], list[Move]]:
    offsets, sizes, steps = split_view(view.inputs[1:], view.attrs["axes"])
    return offsets, list(map(Move, view.attrs["axes"], sizes, steps))


def view_node(array: Value) -> Node | None:
    return array.node if array.node and array.node.op == "view" else None


def is_broadcast(array: Value) -> bool:
    view = view_node(array)
    return view is not None and any(move.repeats for move in offsets_and_moves(view)[1])


def are_equal(block: Block, first: Sequence[Value], second: Sequence[Value]) -> bool:
    return len(first) == len(second) and all(
        a is b or as_sum(block, a) == as_sum(block, b) for a, b in zip(first, second, strict=True)
    )


def plain(b: Builder, array: Value) -> Value:
    """The parent of a view that has the same elements at the same indices; any other array as it is."""
    if not (view := view_node(array)):
        return array
    parent, (offsets, moves) = view.inputs[0], offsets_and_moves(view)
    keeps_places = all(is_constant(offset, 0) for offset in offsets) and all(
        is_constant(move.size, 1) or (move.along == (axis,) and is_constant(move.step, 1))
        for axis, move in enumerate(moves)
    )
    return parent if keeps_places and are_equal(b.block, b.dims(parent), b.dims(array)) else array


class Footprint(NamedTuple):
    """For each axis of `parent`, the least and greatest index touched, where those are known."""

    parent: Value
    spans: list[tuple[Sum, Sum] | None]


def footprint(block: Block, array: Value, index: Sequence[Value] | None = None) -> Footprint:
    """Of one element, or without an index of them all."""
    places = None if index is None else [as_sum(block, position) for position in index]
    if not (view := view_node(array)):
        return Footprint(array, [None] * len(array.shape) if places is None else [(at, at) for at in places])
    offsets, moves = offsets_and_moves(view)
    spans: list[tuple[Sum, Sum] | None] = [(as_sum(block, offset),) * 2 for offset in offsets]
    for axis, move in enumerate(moves):
        first, last = (Sum(0), as_sum(block, move.size).plus(Sum(-1))) if places is None else (places[axis],) * 2
        for moved in move.along:
            if (span := spans[moved]) and isinstance(move.step, Const):
                step = move.step.value
                low, high = (first, last) if step >= 0 else (last, first)
                spans[moved] = span[0].plus(low, step), span[1].plus(high, step)
            else:
                spans[moved] = None
    return Footprint(view.inputs[0], spans)


def are_apart(block: Block, first: Footprint, second: Footprint) -> bool:
    """Whether two parts of one array are sure to have no index in common."""
    return first.parent is second.parent and any(
        affine.lowest(block, a[0].plus(b[1], -1)) > 0 or affine.lowest(block, b[0].plus(a[1], -1)) > 0
        for a, b in zip(first.spans, second.spans, strict=True)
        if a and b
    )
