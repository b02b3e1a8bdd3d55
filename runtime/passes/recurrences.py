"""Carries a stored element to the next trip that loads it, which takes memory out of the loop's critical path."""

from autograph.runtime.graph.affine import Sum, as_sum
from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.uses import LOOPS, Uses


def carry_stored_elements(graph: Graph) -> None:
    """Reads the facts that an `Editor` left in each block."""
    loops = [node for node in graph.body.walk() if node.op == "for" and _is_simple(node)]
    if not loops:
        return
    aliases, uses = Aliases(graph), Uses(graph)
    for loop in loops:
        (body,) = loop.blocks
        for load in [node for node in body.nodes if node.op == "load" and not uses.is_inside(node.inputs[0], loop)]:
            writers = [node for node in body.nodes if aliases.may_change(aliases.changes(node), load.inputs[0])]
            if writers and uses.start[load] < uses.start[writers[0]] and _feeds(writers[-1], load, loop, uses):
                _carry(loop, writers[-1].inputs[1], load)


def _is_simple(loop: Node) -> bool:
    """Whether it stores, has no loop inside, and starts its next trip only from its end."""
    (body,) = loop.blocks
    if not any(node.op == "store" for node in body.nodes) or any(node.op in LOOPS for node in body.walk()):
        return False
    return [node for node in body.walk() if node.attrs.get("target") is loop] == body.nodes[-1:]


def _feeds(store: Node, load: Node, loop: Node, uses: Uses) -> bool:
    if store.op != "store" or store.inputs[0] is not load.inputs[0]:
        return False
    (body,) = loop.blocks
    counter = body.params[0]
    for stored, loaded in zip(store.inputs[2:], load.inputs[1:], strict=True):
        place = as_sum(body, loaded)
        if any(atom is not counter and uses.is_inside(atom, loop) for atom, _ in place.terms):
            return False
        if place.plus(Sum(dict(place.terms).get(counter, 0) * loop.attrs["step"])) != as_sum(body, stored):
            return False
    return True


def _carry(loop: Node, stored: Value, load: Node) -> None:
    """The first trip still loads: only there is the index known to be in range."""
    (body,), (loaded,) = loop.blocks, load.outputs
    previous = Value(loaded.type)
    body.params.append(previous)
    body.nodes[-1].inputs.append(stored)
    loop.inputs.append(scalar(0, loaded.dtype))
    loop.add_output(loaded.type)
    b = Builder(Block())
    b.branch(b.equal(body.params[0], loop.inputs[0]), lambda: [b.emit("load", *load.inputs)], lambda: [previous])
    loaded.node = b.block.nodes[-1]
    loaded.node.outputs = [loaded]
    position = body.nodes.index(load)
    body.nodes[position : position + 1] = b.block.nodes
