"""Rewrites an innermost loop over elements as operations on whole arrays, which then fuse and run in vectors."""

from collections.abc import Sequence

from autograph.runtime.graph.affine import as_sum
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.dead_code import carried, initial
from autograph.runtime.graph.ir import Block, Graph, Node, Undefined, Value
from autograph.runtime.graph.types import OBJECT, ScalarType
from autograph.runtime.passes.accesses import accesses, index_of, may_guard_an_index
from autograph.runtime.passes.costs import Costs, most_trips
from autograph.runtime.passes.editor import insert_before, substitute, value_of
from autograph.runtime.passes.independence import Independence
from autograph.runtime.passes.uses import Uses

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


def _is_elementwise(node: Node, uses: Uses, may_access: bool) -> bool:
    """Whether it may run for every trip, even those that would have skipped it."""
    if node.op != "if":
        return (node.op == "map" and not node.outputs[0].is_array) or (
            may_access and node.op in ("load", "store", "poll")
        )
    may_access &= not may_guard_an_index(node, uses)
    return all(
        all(_is_elementwise(inner, uses, may_access) for inner in nodes)
        and last.attrs.get("target") is node
        and all(isinstance(value.type, ScalarType) and not isinstance(value, Undefined) for value in last.inputs)
        for *nodes, last in (block.nodes for block in node.blocks)
    )


def _is_plain(loop: Node, uses: Uses) -> bool:
    """A floating-point total must keep its order, so it keeps its loop."""
    *nodes, last = loop.blocks[0].nodes
    if last.op != "repeat" or last.attrs["target"] is not loop or abs(loop.attrs["step"]) != 1:
        return False
    if any(param.type == OBJECT or param.dtype.kind in "fc" for param in carried(loop)):
        return False
    is_simple = all(_is_elementwise(node, uses, may_access=True) for node in nodes)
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


class _WholeLoop:
    """A scalar of one trip becomes an array with an element for each trip."""

    def __init__(self, loop: Node) -> None:
        b = self.builder = Builder(Block())
        b.location = loop.location
        self._loop, (self._body,) = loop, loop.blocks
        start, stop = loop.inputs[:2]
        low, high = (start, stop) if loop.attrs["step"] > 0 else (stop, start)
        # The trips are independent, so a loop that counts down may count up.
        self._first = start if loop.attrs["step"] > 0 else b.map("add", stop, 1)
        self._count = b.subtract(b.map("maximum", low, high), low)
        self._values = {self._body.params[0]: b.map("add", b.emit("iota", self._count), self._first)}

    def emit(self, reductions: Sequence[str]) -> list[Value]:
        b, (*nodes, last) = self.builder, self._body.nodes
        updates = [value.node for value in last.inputs]
        self._nodes(self._body, [node for node in nodes if node not in updates], None)
        results = []
        for update, param, start, name in zip(
            updates, carried(self._loop), initial(self._loop), reductions, strict=True
        ):
            assert update
            (each,) = (self._get(value) for value in update.inputs if value is not param)
            whole = each if each.is_array else b.emit("fill", each, self._count)
            results.append(b.map(name, start, b.emit("reduce", whole, name=name, axes=(0,))))
        return results

    def _get(self, value: Value) -> Value:
        return self._values.get(value, value)

    def _nodes(self, block: Block, nodes: Sequence[Node], mask: Value | None) -> None:
        b = self.builder
        for node in nodes:
            if node.op == "load":
                self._values[node.outputs[0]] = b.copy(self._line(block, node.inputs[0], node.inputs[1:]))
            elif node.op == "store":
                line, value = self._line(block, node.inputs[0], node.inputs[2:]), self._get(node.inputs[1])
                b.emit("assign", line, b.where(mask, value, line) if mask else value)
            elif node.op == "map":
                self._values[node.outputs[0]] = b.emit("map", *map(self._get, node.inputs), **node.attrs)
            elif node.op == "if":
                test = self._get(node.inputs[0])
                for side, is_taken in zip(node.blocks, (test, b.negate(test)), strict=True):
                    self._nodes(side, side.nodes, b.all(mask, is_taken) if mask else is_taken)
                for output, *choices in zip(
                    node.outputs, *(side.nodes[-1].inputs for side in node.blocks), strict=True
                ):
                    self._values[output] = b.where(test, *map(self._get, choices))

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
