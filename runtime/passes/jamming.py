"""Runs several rows of a table's recurrence side by side, so that one need not wait on its own previous element."""

from collections.abc import Sequence

from autograph.runtime.graph.dead_code import carried
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.passes.accesses import Access, accesses
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.costs import most_trips, trip_count
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import Copier, Editor, counted_loop, is_pure
from autograph.runtime.passes.uses import Uses

_ROWS = 4
_LEAST_TRIPS = 16
_MOST_NODES = 40


def jam_rows(graph: Graph) -> bool:
    """Reads the facts that an `Editor` left in each block. Says whether it changed anything."""
    nests = {node: inner for node in graph.body.walk() if (inner := _inner_loop(node))}
    if nests:
        aliases, density, uses = Aliases(graph), Density(graph), Uses(graph)
        nests = {outer: inner for outer, inner in nests.items() if _may_jam(outer, inner, aliases, density, uses)}
    if nests:
        _Jamming(graph, nests).run()
    return bool(nests)


def _is_plain(loop: Node, *allowed: str) -> bool:
    """Nothing in it can fail, which would show that later rows had been begun."""
    if loop.op != "for" or loop.attrs["step"] != 1 or carried(loop) or most_trips(loop) < _LEAST_TRIPS:
        return False
    *nodes, last = loop.blocks[0].nodes
    is_short = len(nodes) <= _MOST_NODES and last.attrs.get("target") is loop
    return is_short and all(is_pure(node) or node.op in ("poll", "load", *allowed) for node in nodes)


def _inner_loop(outer: Node) -> Node | None:
    if not _is_plain(outer, "for") or [node.op for node in outer.blocks[0].nodes].count("for") != 1:
        return None
    inner = outer.blocks[0].nodes[-2]
    return inner if _is_plain(inner, "store") else None


def _may_jam(outer: Node, inner: Node, aliases: Aliases, density: Density, uses: Uses) -> bool:
    if any(uses.is_inside(bound, outer) for bound in inner.inputs):
        return False
    counters = [loop.blocks[0].params[0] for loop in (outer, inner)]
    everything = list(accesses(outer.blocks[0]))
    distances = set()
    for write in (access for access in everything if access.is_write):
        for other in everything:
            if aliases.may_alias(write.array, other.array):
                is_known = write.where.parent is other.where.parent and density.is_whole(write.where.parent)
                is_known &= not uses.is_inside(write.where.parent, outer)
                distances.add(_distance(write, other, counters, outer, uses) if is_known else None)
    # A row may depend on those above it only as far along as it has come itself.
    is_safe = all(each is not None and each[0] * each[1] >= 0 for each in distances)
    return is_safe and any(each and each[0] == 0 and each[1] > 0 for each in distances)


def _distance(write: Access, other: Access, counters: list[Value], outer: Node, uses: Uses) -> tuple[int, ...] | None:
    """How many rows and columns after the write the other access reaches the same element."""
    steps: dict[Value, int] = {}
    for written, touched in zip(write.where.spans, other.where.spans, strict=True):
        if not written or not touched or written[0].terms != touched[0].terms:
            return None
        moving = [(atom, weight) for atom, weight in written[0].terms if uses.is_inside(atom, outer)]
        if moving:
            if len(moving) > 1 or moving[0][1] != 1 or moving[0][0] in steps:
                return None
            steps[moving[0][0]] = written[0].constant - touched[0].constant
    return tuple(map(steps.__getitem__, counters)) if steps.keys() == set(counters) else None


class _Jamming(Editor):
    def __init__(self, graph: Graph, nests: dict[Node, Node]) -> None:
        super().__init__(graph)
        self._nests = nests

    def visit(self, node: Node) -> None:
        if node in self._nests:
            b, (start, stop) = self.builder, node.inputs
            end = b.map("maximum", start, stop)
            node.inputs[0] = b.map("subtract", end, b.map("bitwise_and", b.map("subtract", end, start), _ROWS - 1))
            counted_loop(b, start, node.inputs[0], [], lambda first: self._rows(node, first), step=_ROWS)
        if node not in self._nests or trip_count(node) != 0:
            self.keep(node)

    def _rows(self, outer: Node, first: Value) -> list[Value]:
        b, inner = self.builder, self._nests[outer]
        rows = [Copier(b, self.replaced) for _ in range(_ROWS)]

        def copy(block: Block, nodes: Sequence[Node], indices: Sequence[Value]) -> list[Value]:
            for row, index in zip(rows, indices, strict=True):
                row.values[block.params[0]] = index
                row.nodes([node for node in nodes if node.op != "poll" or row is rows[0]])
            return []

        copy(outer.blocks[0], outer.blocks[0].nodes[:-2], [b.add(first, count) for count in range(_ROWS)])
        (body,), (start, stop) = inner.blocks, (rows[0][bound] for bound in inner.inputs)
        counted_loop(b, start, stop, [], lambda column: copy(body, body.nodes[:-1], [column] * _ROWS))
        return []
