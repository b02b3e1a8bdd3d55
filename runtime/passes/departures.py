"""Moves after an inner loop the stores that it makes only as it leaves, so that the loop itself just computes."""

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Block, Graph, Node, Undefined
from autograph.runtime.graph.types import BOOL, ScalarType
from autograph.runtime.passes.aliases import arrays_written
from autograph.runtime.passes.editor import substitute
from autograph.runtime.passes.uses import LOOPS, Uses


def sink_departures(graph: Graph) -> None:
    uses = Uses(graph)
    for block in graph.blocks():
        block.nodes = [each for node in block.nodes for each in _rebuilt(node, uses)]


def _departure(loop: Node, uses: Uses) -> Block | None:
    """The one block of an innermost loop that writes, if no trip follows it."""
    inside = list(loop.blocks[0].walk())
    if any(node.op in (*LOOPS, "try") for node in inside) or not any(n.op == "for" for n in uses.nest(loop)[1:]):
        return None
    writing = [block for node in inside for block in node.blocks if any(map(arrays_written, block.nodes))]
    if len(writing) != 1 or any(map(arrays_written, loop.blocks[0].nodes)) or any(n.blocks for n in writing[0].nodes):
        return None
    jump = writing[0].nodes[-1]
    target = jump.attrs.get("target", loop.blocks[0].nodes[0])
    return writing[0] if uses.start[target] < uses.start[loop] or (target is loop and jump.op == "exit") else None


def _rebuilt(loop: Node, uses: Uses) -> list[Node]:
    if loop.op not in LOOPS or not (departure := _departure(loop, uses)):
        return [loop]
    own = {value for node in departure.nodes for value in node.outputs}
    used = dict.fromkeys(value for node in departure.nodes for value in node.inputs)
    passed = [value for value in used if uses.is_inside(value, loop) and value not in own]
    if not all(isinstance(value.type, ScalarType) for value in (*passed, *loop.outputs)):
        return [loop]
    b = Builder(Block())
    b.location = loop.location
    scope, moved, departure.nodes = b.new_node("scope"), departure.nodes, []
    after = b.new_node("if", scope.add_output(BOOL))
    after.outputs, loop.outputs = loop.outputs, []  # what follows goes on using the values that it knows
    for value in after.outputs:
        value.node = after
        loop.add_output(value.type)
    with b.inside(departure):
        b.terminate("exit", True, *passed, *(Undefined(value.type) for value in loop.outputs), target=scope)
    with b.inside(b.new_block(scope)):
        b.place(loop)
        b.terminate("exit", False, *(Undefined(value.type) for value in passed), *loop.outputs, target=scope)
    b.new_block(after).nodes = moved
    substitute(after.blocks[0], {value: scope.add_output(value.type) for value in passed})
    if moved[-1].attrs["target"] is loop:
        moved[-1].attrs = {"target": after}
    with b.inside(b.new_block(after)):
        b.terminate("exit", *(scope.add_output(value.type) for value in loop.outputs), target=after)
    return [scope, after]
