"""Writes out the tiny scalar loops inside other loops, such as `for k in range(3)`."""

from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.graph.types import ScalarType
from autograph.runtime.passes.costs import trip_count
from autograph.runtime.passes.editor import Copier, Editor, repeats_only_at_its_end
from autograph.runtime.passes.uses import LOOPS, Uses

_MOST_TRIPS = 5
_MOST_NODES = 160
_TOO_MANY = _MOST_NODES + 1
_SCALAR_OPS = frozenset({"map", "load", "store", "check", "if", "exit"})


def unroll_tiny_loops(graph: Graph) -> bool:
    """Says whether it changed anything."""
    if not any(0 < (trip_count(node) or 0) <= _MOST_TRIPS for node in graph.body.walk()):
        return False
    uses = Uses(graph)
    tiny = {node for node in uses.start if node.op == "for" and uses.outermost_loop(node)}
    tiny = {loop for loop in tiny if _size(loop) <= _MOST_NODES and not uses.leaves(loop)}
    if tiny:
        _Unrolling(graph, tiny).run()
    return bool(tiny)


def _size(node: Node) -> int:
    """In nodes, once written out."""
    inside = [each for block in node.blocks for each in block.nodes]
    if node.op in LOOPS:
        trips, is_plain = trip_count(node), repeats_only_at_its_end(node)
        return trips * sum(map(_size, inside)) if is_plain and trips and trips <= _MOST_TRIPS else _TOO_MANY
    if node.op in ("poll", "repeat"):
        return 0
    is_scalar = all(isinstance(value.type, ScalarType) for value in node.outputs)
    return 1 + sum(map(_size, inside)) if is_scalar and node.op in _SCALAR_OPS else _TOO_MANY


class _Trips(Copier):
    def _loop(self, node: Node, inputs: list[Value]) -> list[Value] | None:
        (body,), (start, _, *carried) = node.blocks, inputs
        *nodes, jump = (each for each in body.nodes if each.op != "poll")
        for trip in range(trip_count(node) or 0):
            index = self.builder.add(start, trip * node.attrs["step"])
            self.values.update(zip(body.params, [index, *carried], strict=True))
            self.nodes(nodes)
            if self.builder.is_closed:
                return None
            carried = [self[value] for value in jump.inputs]
        return carried


class _Unrolling(Editor):
    def __init__(self, graph: Graph, tiny: set[Node]) -> None:
        super().__init__(graph)
        self._tiny = tiny

    def visit(self, node: Node) -> None:
        if self.builder.is_closed:  # after a check that is sure to fail
            return
        if node in self._tiny:
            trips = _Trips(self.builder, self.replaced)
            trips.nodes([node])
            self.replaced.update((output, trips[output]) for output in node.outputs)
        else:
            self.keep(node)
