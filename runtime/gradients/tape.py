"""Keeps values of the forward pass for the reverse pass.

Each loop has a table with one row for every trip that it ever makes, and a column for each value that its body
keeps. So the reverse pass can read any value from its row number alone. Outside loops a variable is enough.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from autograph.runtime.gradients.arrays import row_of
from autograph.runtime.gradients.buffers import FIRST_CAPACITY, Pile, reserve
from autograph.runtime.gradients.region import LOOPS, Point, Region, refuse_at
from autograph.runtime.gradients.variables import Variable
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.types import INT, OBJECT, ArrayType, DType, ScalarType, Type

Make = Callable[[Builder], Value]


@dataclass(eq=False)
class Slot:
    """Where one value is kept: `holder` itself, or else a row of it, or an element if there is a `column`."""

    loop: Node | None
    holder: Variable | Pile
    column: int | None = None
    layout: Sequence["Slot | int"] = ()  # on a pile: the offset, then the sizes


@dataclass
class _Table:
    scalars: dict[DType, Variable] = field(default_factory=dict)
    widths: dict[DType, int] = field(default_factory=dict)
    arrays: list[Variable] = field(default_factory=list)
    piles: list[Pile] = field(default_factory=list)
    rows_used: Variable = field(default_factory=lambda: Variable(INT))
    row: Value | None = None  # in the forward pass
    first_row: Value | None = None

    @property
    def buffers(self) -> list[Variable]:
        return [*self.scalars.values(), *self.arrays]


def trip_count(b: Builder, start: Value, stop: Value, step: int) -> Value:
    span = b.subtract(stop, start) if step > 0 else b.subtract(start, stop)
    return b.map("maximum", b.map("floor_divide", b.add(span, abs(step) - 1), abs(step)), 0)


class Tape:
    """The reverse pass is built first, asking for slots; `record` then makes the forward pass fill them."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self._tables = {node: _Table() for node in region.nodes if node.op in LOOPS}
        self._reversed: set[Node] = set()
        self._writes: list[tuple[Slot, Point, Make]] = []
        self._rows: dict[Node | None, Value] = {}

    def slot(self, type: Type, loop: Node | None) -> Slot:
        if loop is None:
            return Slot(None, Variable(type))
        if type == OBJECT:
            refuse_at(loop, "a registered gradient takes a Python object that this loop makes", "pass it arrays")
        table = self._tables[loop]
        if isinstance(type, ScalarType):
            holder = table.scalars.setdefault(type.dtype, Variable(ArrayType(type.dtype, (None, None)), "tape"))
            table.widths[type.dtype] = table.widths.get(type.dtype, 0) + 1
            return Slot(loop, holder, table.widths[type.dtype] - 1)
        assert isinstance(type, ArrayType)
        if None not in type.shape:
            table.arrays.append(Variable(ArrayType(type.dtype, (None, *type.shape)), "tape"))
            return Slot(loop, table.arrays[-1])
        table.piles.append(Pile(type.dtype, "tape"))
        layout = [self.slot(INT, loop) if size is None else size for size in (None, *type.shape)]
        return Slot(loop, table.piles[-1], layout=layout)

    def write(self, slot: Slot, point: Point, make: Make) -> None:
        self._writes.append((slot, point, make))

    def keep(self, type: Type, point: Point, make: Make) -> Slot:
        """Outside loops, an array is kept by reference."""
        slot = self.slot(type, self._region.loop_around(point))
        self.write(slot, point, make)
        return slot

    def forward_row(self, loop: Node) -> Make:
        return lambda b: self._known(self._tables[loop].row)

    def forward_first_row(self, loop: Node) -> Make:
        return lambda b: self._known(self._tables[loop].first_row)

    @staticmethod
    def _known(row: Value | None) -> Value:
        assert row is not None
        return row

    # The reverse pass

    @contextmanager
    def at_row(self, loop: Node, row: Value) -> Iterator[None]:
        self._reversed.add(loop)
        self._rows[loop] = row
        yield
        del self._rows[loop]

    def row(self, loop: Node | None) -> Value | None:
        return self._rows.get(loop)

    def read(self, b: Builder, slot: Slot) -> Value:
        if isinstance(slot.holder, Pile):
            offset, *sizes = (self.read(b, each) if isinstance(each, Slot) else as_value(each) for each in slot.layout)
            return slot.holder.read(b, offset, sizes)
        if slot.loop is None:
            return slot.holder.get(b)
        if slot.column is None:
            return row_of(b, slot.holder.get(b), self._rows[slot.loop])
        return b.emit("load", slot.holder.get(b), self._rows[slot.loop], slot.column)

    def is_exact(self, loop: Node) -> bool:
        """Whether the number of its rows is known before the outermost loop begins."""
        region, parent = self._region, self._region.loop_around(self._region.before(loop))
        if loop.op != "for" or region.escapes(loop):
            return False
        if parent is None:
            return True
        is_rectangular = all(region.loop_around(region.definition(bound)) is None for bound in loop.inputs[:2])
        return is_rectangular and region.before(loop).block is parent.blocks[0] and self.is_exact(parent)

    # The forward pass

    def record(self) -> None:
        loops = [loop for loop in self._tables if loop in self._reversed]
        for loop in loops:
            self._allocate(loop)
        for loop in loops:
            self._number_rows(loop)
        for slot, point, make in self._writes:
            b = self._region.builder_at(point, point.block.nodes[point.position].location)
            self._store(b, slot, make(b))

    def _allocate(self, loop: Node) -> None:
        region, table = self._region, self._tables[loop]
        nest = [loop, *(node for node in region.enclosing(region.before(loop).block) if node.op in LOOPS)]
        b = region.builder_at(region.before(nest[-1]), loop.location)
        if self.is_exact(loop):
            rows = b.product(*(trip_count(b, each.inputs[0], each.inputs[1], each.attrs["step"]) for each in nest))
        else:
            rows = as_value(FIRST_CAPACITY if table.scalars and not table.arrays else 1)
            table.rows_used.set(b, 0)
        for dtype, buffer in table.scalars.items():
            buffer.set(b, b.emit("empty", rows, table.widths[dtype], dtype=dtype))
        for buffer in table.arrays:
            assert isinstance(buffer.type, ArrayType)
            buffer.set(b, b.emit("empty", rows, *(n or 0 for n in buffer.type.shape[1:]), dtype=buffer.type.dtype))
        for pile in table.piles:
            pile.create(b)

    def _number_rows(self, loop: Node) -> None:
        region, table, (body,) = self._region, self._tables[loop], loop.blocks
        before, inside = (region.builder_at(point, loop.location) for point in (region.before(loop), Point(body, 0)))

        def take_rows(b: Builder, count: Value) -> Value:
            first = table.rows_used.get(b)
            table.rows_used.set(b, end := b.add(first, count))
            reserve(b, table.buffers, end)
            return first

        if loop.op == "while" or region.escapes(loop):
            table.first_row, table.row = table.rows_used.get(before), take_rows(inside, as_value(1))
            return
        start, stop, step = *loop.inputs[:2], loop.attrs["step"]
        count, parent = trip_count(before, start, stop, step), region.loop_around(region.before(loop))
        if self.is_exact(loop):
            table.first_row = before.product(self._known(self._tables[parent].row) if parent else 0, count)
        else:
            table.first_row = take_rows(before, count)
        index = body.params[0]
        travelled = inside.subtract(index, start) if step > 0 else inside.subtract(start, index)
        table.row = inside.add(table.first_row, inside.map("floor_divide", travelled, abs(step)))

    def _store(self, b: Builder, slot: Slot, value: Value) -> None:
        if isinstance(slot.holder, Pile):
            for each, number in zip(slot.layout, (slot.holder.push(b, value), *b.dims(value)), strict=True):
                if isinstance(each, Slot):
                    self._store(b, each, number)
        elif slot.loop is None:
            slot.holder.set(b, value)
        elif slot.column is None:
            b.emit("assign", row_of(b, slot.holder.get(b), self.forward_row(slot.loop)(b)), value)
        else:
            b.emit("store", slot.holder.get(b), value, self.forward_row(slot.loop)(b), slot.column)
