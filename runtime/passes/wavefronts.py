"""Works through a table in vectors, where each cell follows from those above and to its left, as in an edit distance.

A strip of rows has one lane each, and each row runs one column behind the row above. So the cells of one step lie on a
diagonal, and all that they need is in the registers from the two steps before. Only a strip's last row is stored:
where the others are read too, putting them in their places costs more than the vectors save.
"""

from collections.abc import Callable
from dataclasses import dataclass

from autograph.runtime.graph import affine
from autograph.runtime.graph.affine import Sum, as_sum
from autograph.runtime.graph.builder import Operand
from autograph.runtime.graph.dead_code import carried
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.types import INT
from autograph.runtime.passes.accesses import accesses, index_of
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.costs import Costs, known, trip_count
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import counted_loop, insert_before, value_of
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.widening import Widener, is_elementwise

_REGISTERS = 4  # for each value, to hide the latency of a step
_LEAST_TRIPS = 32
_UP, _LEFT, _DIAGONAL = (1, 0), (0, 1), (1, 1)


@dataclass
class _Table:
    outer: Node
    inner: Node
    store: Node
    corner: tuple[int, ...]
    """The index of the first cell that is written."""
    shape: tuple[int, ...]
    neighbours: dict[Node, tuple[int, int]]
    """For each load from the table, how many rows and columns it looks back."""

    @property
    def array(self) -> Value:
        return self.store.inputs[0]


def fill_tables_by_wavefronts(graph: Graph, costs: Costs) -> bool:
    """Reads the facts that an `Editor` left in each block. Says whether it left any loop as dead code."""
    nests = [node for node in graph.body.walk() if _is_long(node) and any(map(_is_long, node.blocks[0].nodes[-2:]))]
    if not nests or costs.vector_bytes < 32:
        return False
    aliases, density, uses = Aliases(graph), Density(graph), Uses(graph)
    found = (_table_of(outer, aliases, density, uses) for outer in nests)
    tables = [table for table in found if table and not _has_other_readers(table, graph, aliases, uses)]
    additions = {}
    for table in tables:
        additions[table.outer] = _Strips(table, _REGISTERS * costs.vector_bytes // INT.dtype.itemsize).nodes()
        del table.outer.blocks[0].nodes[:-1]
    insert_before(graph, additions)
    return bool(tables)


def _is_long(loop: Node) -> bool:
    if (trip_count(loop) or 0) < _LEAST_TRIPS or loop.attrs["step"] != 1 or carried(loop):
        return False
    return loop.blocks[0].nodes[-1].op == "repeat" and loop.blocks[0].nodes[-1].attrs["target"] is loop


def _table_of(outer: Node, aliases: Aliases, density: Density, uses: Uses) -> _Table | None:
    *before, inner, _ = outer.blocks[0].nodes
    (body,), everything = inner.blocks, list(accesses(outer.blocks[0]))
    if not all(is_elementwise(node, uses) for node in before + body.nodes[:-1]):
        return None
    writes, counters = [each for each in everything if each.is_write], [n.blocks[0].params[0] for n in (outer, inner)]
    if len(writes) != 1 or writes[0].block is not body or len((table := writes[0].array).shape) != 2:
        return None
    if not (density.is_whole(table) and aliases.is_sure_to_exist(table)):
        return None
    offsets: dict[Node, list[int]] = {}
    for access in everything:
        places = [as_sum(access.block, position) for position in index_of(access.node)]
        if access.array is table and [place.terms for place in places] == [((each, 1),) for each in counters]:
            offsets[access.node] = [place.constant for place in places]
            continue
        moving = {atom for place in places for atom, _ in place.terms if uses.is_inside(atom, outer)}
        if aliases.may_alias(access.array, table) or len(moving) > 1 or not moving <= set(counters):
            return None
    own = offsets.pop(writes[0].node)  # an access to the table that is of any other form has returned
    neighbours = {load: (own[0] - row, own[1] - column) for load, (row, column) in offsets.items()}
    corner = tuple((known(loop.inputs[0]) or 0) + offset for loop, offset in zip((outer, inner), own, strict=True))
    looks = set(neighbours.values())
    if not {_UP, _LEFT} <= looks <= {_UP, _LEFT, _DIAGONAL} or min(corner) < 1:
        return None
    return _Table(outer, inner, writes[0].node, corner, (trip_count(outer) or 0, trip_count(inner) or 0), neighbours)


def _has_other_readers(table: _Table, graph: Graph, aliases: Aliases, uses: Uses) -> bool:
    """Whether anything but the nest itself may read a row before the last."""
    if aliases.is_exposed(table.array):
        return True
    last_row = Sum(table.corner[0] + table.shape[0] - 1)
    for read in accesses(graph.body):
        if read.is_write or read.node in table.neighbours or not aliases.may_ever_alias(read.array, table.array):
            continue
        if uses.start[read.node] > uses.start[table.outer] or uses.outermost_loop(table.outer, table.array):
            rows = read.where.spans[0] if read.where.parent is table.array else None
            if not rows or affine.lowest(read.block, rows[0].plus(last_row, -1)) < 0:
                return True
    return False


class _Strips(Widener):
    """A lane that is outside the table computes on the inputs of the nearest cell, and nothing reads its result."""

    def __init__(self, table: _Table, lanes: int) -> None:
        super().__init__(table.outer)
        self._table, self._lanes = table, lanes
        self._steps = table.shape[1] + lanes - 1
        self._inputs: dict[Node, Value] = {}

    def nodes(self) -> list[Node]:
        b, table = self.builder, self._table
        by_column = self._lines(table.inner, self._steps + self._lanes - 1, lambda at: b.subtract(self._steps - 1, at))
        counted_loop(b, 0, table.shape[0], [], lambda first: self._strip(first, by_column), step=self._lanes)
        return b.block.nodes

    def _lines(self, loop: Node, length: int, trip: Callable[[Value], Value]) -> dict[Node, Value]:
        """For each load that moves with the loop, a vector of what it gives on these trips, or on the nearest."""
        b, table, counter = self.builder, self._table, loop.blocks[0].params[0]
        places = {
            each.node: [as_sum(each.block, position) for position in index_of(each.node)]
            for each in accesses(table.outer.blocks[0])
            if each.array is not table.array
        }
        places = {load: index for load, index in places.items() if any(counter in dict(at.terms) for at in index)}
        if loop is table.outer:  # the store stands for the column to the left of the cells
            places[table.store] = [as_sum(table.inner.blocks[0], index_of(table.store)[0]), Sum(table.corner[1] - 1)]
        lines = {node: b.emit("empty", length, dtype=node.inputs[0].dtype) for node in places}

        def copy(at: Value) -> list[Value]:
            nearest = b.map("maximum", b.map("minimum", trip(at), (trip_count(loop) or 0) - 1), 0)
            for node, line in lines.items():
                index = [value_of(b, place, {counter: b.add(nearest, loop.inputs[0])}) for place in places[node]]
                b.emit("store", line, b.emit("load", node.inputs[0], *index), at)
            return []

        counted_loop(b, 0, length, [], copy)
        return lines

    def _strip(self, first: Value, by_column: dict[Node, Value]) -> list[Value]:
        b, table, lanes = self.builder, self._table, self._lanes
        (height, width), top, left = table.shape, b.add(first, table.corner[0]), table.corner[1]
        last_lane = b.map("minimum", b.subtract(height - 1, first), lanes - 1)
        self._inputs = self._lines(table.outer, lanes, lambda lane: b.add(first, lane))
        in_memory = b.emit("empty", lanes, dtype=table.array.dtype)  # for a lane that is chosen at run time

        def from_above(cells: Value, column: Operand) -> Value:
            moved = b.emit("empty", lanes, dtype=cells.dtype)
            b.emit("assign", *(b.view(each, [at], [((0,), lanes - 1, 1)]) for each, at in ((moved, 1), (cells, 0))))
            b.emit("store", moved, b.emit("load", table.array, b.subtract(top, 1), b.add(column, left)), 0)
            return moved

        def step(count: Value, latest: Value, diagonal: Value) -> list[Value]:
            b.emit("poll")
            cells = {_LEFT: latest, _UP: from_above(latest, b.map("minimum", count, width - 1)), _DIAGONAL: diagonal}
            self._inputs |= {load: cells[look] for load, look in table.neighbours.items()}
            for load, line in by_column.items():
                self._inputs[load] = b.view(line, [b.subtract(self._steps - 1, count)], [((0,), lanes, 1)])
            new = b.where(b.at_most(b.emit("iota", lanes), count), self._cells(first, count), latest)
            column = b.add(b.map("maximum", b.subtract(count, last_lane), 0), left)
            b.emit("assign", in_memory, new)
            b.emit("store", table.array, b.emit("load", in_memory, last_lane), b.add(top, last_lane), column)
            return [new, cells[_UP]]

        edge = b.copy(self._inputs[table.store])
        counted_loop(b, 0, b.add(last_lane, width), [edge, from_above(edge, -1)], step)
        return []

    def _cells(self, first: Value, count: Value) -> Value:
        b, table = self.builder, self._table
        for loop, origin, direction in ((table.outer, first, "add"), (table.inner, count, "subtract")):
            (body,) = loop.blocks
            self.values[body.params[0]] = b.map(direction, b.add(origin, loop.inputs[0]), b.emit("iota", self._lanes))
            self.widen(body, body.nodes)
        return self[table.store.inputs[1]]

    def load(self, block: Block, node: Node) -> Value:
        if node in self._inputs:
            return self._inputs[node]
        index = (value_of(self.builder, as_sum(block, position), {}) for position in index_of(node))
        return self.builder.emit("load", node.inputs[0], *index)

    def store(self, block: Block, node: Node, mask: Value | None) -> None:
        """The step takes the stored value from `values`."""
