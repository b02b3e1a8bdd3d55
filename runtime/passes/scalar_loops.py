"""Rewrites an innermost loop over elements as operations on whole arrays, which then fuse and run in vectors."""

from collections.abc import Sequence

from autograph.runtime.graph.affine import as_sum
from autograph.runtime.graph.dead_code import carried, initial
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.passes.accesses import accesses, index_of
from autograph.runtime.passes.costs import Costs, most_trips
from autograph.runtime.passes.editor import insert_before, substitute, value_of
from autograph.runtime.passes.independence import Independence
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.widening import Widener, is_elementwise

_LEAST_TRIPS = 8


def vectorise_scalar_loops(graph: Graph, costs: Costs) -> bool:
    """Reads the facts that an `Editor` left in each block. Says whether it left any loop as dead code."""
    uses = Uses(graph)
    loops = [node for node in uses.start if node.op == "for" and _is_plain(node, uses)]
    if not loops:
        return False
    independence = Independence(graph, costs)
    additions: dict[Node, list[Node]] = {}
    replaced: dict[Value, Value] = {}
    for loop in loops:
        if _has_affine_indices(loop, uses) and (parallel := independence.analyse(loop)):
            whole = _WholeLoop(loop)
            replaced.update(zip(loop.outputs, whole.emit(parallel.reductions), strict=True))
            additions[loop] = whole.builder.block.nodes
            del loop.blocks[0].nodes[:-1]
            loop.blocks[0].nodes[0].inputs = carried(loop)
    insert_before(graph, additions)
    substitute(graph.body, replaced)
    return bool(additions)


def _is_plain(loop: Node, uses: Uses) -> bool:
    """A floating-point total must keep its order, so it keeps its loop."""
    *nodes, last = loop.blocks[0].nodes
    if last.op != "repeat" or last.attrs["target"] is not loop or abs(loop.attrs["step"]) != 1:
        return False
    if any(param.type == OBJECT or param.dtype.kind in "fc" for param in carried(loop)):
        return False
    is_simple = all(is_elementwise(node, uses) for node in nodes)
    return is_simple and most_trips(loop) >= _LEAST_TRIPS


def _has_affine_indices(loop: Node, uses: Uses) -> bool:
    """Each access must follow one line of its array. One must move, so that a size bounds the trips."""
    (body,) = loop.blocks
    counter, moves = body.params[0], False
    for access in accesses(body):
        terms = (term for position in index_of(access.node) for term in as_sum(access.block, position).terms)
        varying = {(atom, weight) for atom, weight in terms if uses.is_inside(atom, loop)}
        if len(varying) > 1 or any(atom is not counter for atom, _ in varying):
            return False
        moves |= bool(varying)
    return moves


class _WholeLoop(Widener):
    """A scalar of one trip becomes an array with an element for each trip."""

    def __init__(self, loop: Node) -> None:
        super().__init__(loop)
        b, self._loop, (self._body,) = self.builder, loop, loop.blocks
        start, stop = loop.inputs[:2]
        low, high = (start, stop) if loop.attrs["step"] > 0 else (stop, start)
        # The trips are independent, so a loop that counts down may count up.
        self._first = start if loop.attrs["step"] > 0 else b.map("add", stop, 1)
        self._count = b.subtract(b.map("maximum", low, high), low)
        self.values[self._body.params[0]] = b.map("add", b.emit("iota", self._count), self._first)

    def emit(self, reductions: Sequence[str]) -> list[Value]:
        b, (*nodes, last) = self.builder, self._body.nodes
        updates = [value.node for value in last.inputs]
        self.widen(self._body, [node for node in nodes if node not in updates])
        results = []
        for update, param, start, name in zip(
            updates, carried(self._loop), initial(self._loop), reductions, strict=True
        ):
            assert update
            (each,) = (self[value] for value in update.inputs if value is not param)
            whole = each if each.is_array else b.emit("fill", each, self._count)
            results.append(b.map(name, start, b.emit("reduce", whole, name=name, axes=(0,))))
        return results

    def load(self, block: Block, node: Node) -> Value:
        return self.builder.copy(self._line(block, node.inputs[0], index_of(node)))

    def store(self, block: Block, node: Node, mask: Value | None) -> None:
        b, line, value = self.builder, self._line(block, node.inputs[0], index_of(node)), self[node.inputs[1]]
        b.emit("assign", line, b.where(mask, value, line) if mask else value)

    def _line(self, block: Block, array: Value, index: Sequence[Value]) -> Value:
        """The elements that the trips reach, one each."""
        b, counter = self.builder, self._body.params[0]
        offsets, steps = [], []
        for position in index:
            place = as_sum(block, position)
            offsets.append(value_of(b, place, {counter: self._first}))
            steps.append(dict(place.terms).get(counter, 0))
        moving = [axis for axis, step in enumerate(steps) if step]
        return b.view(array, offsets, [(tuple(moving), self._count, steps[moving[0]] if moving else 0)])
