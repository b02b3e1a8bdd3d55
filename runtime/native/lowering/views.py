"""Gives a view one ndarray if it may be boxed twice. Only a whole array can keep its own in its block."""

from collections.abc import Hashable, Iterator, Sequence

from autograph.runtime.graph.identities import sightings
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.passes.aliases import VIEWS

_ONLY_SHOW = (print, format, str, repr)


def box_views_once(entry: Graph, callees: dict[Graph, Graph]) -> None:
    """`callees` has the copy to change for each called graph."""
    graphs = [entry, *callees.values()]
    seen = sightings({entry: entry, **callees}, _boxings(graphs))
    repeated = {value for value, occasions in seen.items() if len(occasions) > 1 and _is_view(value)}
    for graph in graphs if repeated else ():
        _box_at_birth(graph.body, repeated, {})


def _is_view(value: Value) -> bool:
    return value.node is not None and value.node.op in VIEWS


def _with_repeaters(block: Block, repeater: Node | Graph | None) -> Iterator[tuple[Node, Node | Graph | None]]:
    """Each node, with the innermost loop or called graph around it."""
    for node in block.nodes:
        yield node, repeater
        for inner in node.blocks:
            yield from _with_repeaters(inner, node if node.op in ("for", "while") else repeater)


def _boxings(graphs: Sequence[Graph]) -> Iterator[tuple[Value, Hashable]]:
    for graph in graphs:
        repeaters = dict(_with_repeaters(graph.body, None if graph is graphs[0] else graph))
        kept = {value for node in repeaters if not _only_shows(node) for value in node.inputs}
        for node, repeater in repeaters.items():
            if node.op == "box" and (array := node.inputs[0]).is_array and node.outputs[0] in kept:
                yield array, node
                if repeater and not (array.node and _is_view(array) and repeaters[array.node] is repeater):
                    yield array, (node, "again")


def _only_shows(node: Node) -> bool:
    callee = node.inputs[0] if node.op == "host" else None
    return isinstance(callee, Const) and any(callee.value is each for each in _ONLY_SHOW)


def _box_at_birth(block: Block, views: set[Value], passed: dict[Value, Value]) -> None:
    """Where such a view is boxed or passed on, an array that is unboxed from its object takes its place."""
    nodes = []
    for node in block.nodes:
        if node.op in ("box", "exit", "repeat", "for", "while", "call", "return"):
            node.inputs = [passed.get(value, value) for value in node.inputs]
        for inner in node.blocks:
            _box_at_birth(inner, views, passed)
        nodes.append(node)
        for view in views.intersection(node.outputs):
            box = Node("box", [view], location=node.location)
            unbox = Node("unbox", [box.add_output(OBJECT)], {"to": view.type}, node.location)
            passed[view] = unbox.add_output(view.type)
            nodes += [box, unbox]
    block.nodes = nodes
