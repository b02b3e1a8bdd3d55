"""Finds the arrays that are the two parts of another in swapped order, as from `np.roll`, so that they can fuse."""

from autograph.runtime.graph.affine import Sum, as_sum
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.passes.aliases import base_of
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.editor import is_pure
from autograph.runtime.passes.views import Move, are_equal, is_constant, offsets_and_moves, view_node


def find_rolls(graph: Graph, costs: Costs) -> None:
    """Reads the facts that an `Editor` left in each block."""
    for block in graph.blocks():
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            block.nodes.append(node)
            made = base_of(node.inputs[0]) if node.op == "assign" else None
            if made and made.node and made.node.op == "empty" and None not in made.shape and not costs.is_small(made):
                _replace_last_nodes(block, made)


def _replace_last_nodes(block: Block, made: Value) -> None:
    """If they make the array and fill it by two assignments, with nothing else that matters in between."""
    impure = (place for place in reversed(range(len(block.nodes))) if not is_pure(block.nodes[place]))
    second, first, start = (next(impure, 0) for _ in range(3))
    if block.nodes[start] is not made.node or block.nodes[first].op != "assign" or first == second:
        return
    between = block.nodes[start + 1 : first] + block.nodes[first + 1 : second]
    views = [node for node in between if any(base_of(value) is made for value in node.inputs)]
    b = Builder(Block())
    b.location = made.node.location
    if all(node.op == "view" for node in views) and (
        roll := _roll(b, block, made, *block.nodes[first :: second - first])
    ):
        roll.outputs, made.node = [made], roll
        block.nodes[start:] = [*(node for node in between if node not in views), *b.block.nodes, roll, *views]


def _roll(b: Builder, block: Block, made: Value, *assignments: Node) -> Node | None:
    views = [view for node in assignments for value in node.inputs if (view := view_node(value))]
    if len(views) < 4 or [view.inputs[0] for view in views] != [made, views[1].inputs[0]] * 2:
        return None
    front, old_back, back, old_front = views
    parent, (starts, moves) = old_back.inputs[0], offsets_and_moves(old_front)
    sizes = list(map(as_value, filter(None, made.shape)))
    if base_of(parent) is made or not len(moves) == len(sizes) == len(made.shape):
        return None
    for axis, move in enumerate(moves):
        shift = offsets_and_moves(front)[1][axis].size
        is_halved = as_sum(block, shift).plus(as_sum(block, move.size)) == as_sum(block, sizes[axis])
        if not (is_halved and len(move.along) == 1 and is_constant(move.step, 1)):
            continue
        whole = [each._replace(size=size) for each, size in zip(moves, sizes, strict=True)]
        own = [each._replace(along=(number,), step=as_value(1)) for number, each in enumerate(whole)]
        parts = [
            (front, [Sum(0)] * len(sizes), own, Sum(0), shift),
            (back, [Sum(0)] * len(sizes), own, as_sum(block, shift), move.size),
            (old_front, [as_sum(block, each) for each in starts], whole, Sum(0), move.size),
            (old_back, [as_sum(block, each) for each in starts], whole, as_sum(block, move.size), shift),
        ]
        if all(_is_part(block, axis, *part) for part in parts):
            return b.new_node("roll", b.view(parent, starts, whole), shift, axis=axis)
    return None


def _is_part(
    block: Block, axis: int, view: Node, origin: list[Sum], whole: list[Move], skipped: Sum, size: Value
) -> bool:
    """Whether the view is so many places of the whole along one axis, after some that it skips."""
    starts, moves = offsets_and_moves(view)
    expected = [*whole[:axis], whole[axis]._replace(size=size), *whole[axis + 1 :]]
    origin = [at.plus(skipped) if number in whole[axis].along else at for number, at in enumerate(origin)]
    return (
        [as_sum(block, start) for start in starts] == origin
        and [move.along for move in moves] == [move.along for move in expected]
        and all(are_equal(block, found[1:], wanted[1:]) for found, wanted in zip(moves, expected, strict=True))
    )
