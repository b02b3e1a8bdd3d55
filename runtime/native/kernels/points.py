"""Reads and writes a kernel's arrays at one position of its loops."""

from typing import NamedTuple

from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.native import ir
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import I8, I64, Value
from autograph.runtime.native.kernels import access
from autograph.runtime.native.kernels.interleaving import ShortRows, load_spaced, store_spaced
from autograph.runtime.native.kernels.nests import Axis, Nest, is_interleaved, spacing_of
from autograph.runtime.native.kernels.operands import Evaluator, apply
from autograph.runtime.native.matmul.indices import IndexEmitter, as_value
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.passes.kernels import Term, Write


class Lanes(NamedTuple):
    """How many points one trip covers along the nest's vector axis, and which of those exist."""

    width: int = 1
    mask: Value | None = None


class Position(NamedTuple):
    indices: dict[Axis, Index]
    known: dict[Term, Element]
    """The terms that were computed outside the loops still to be entered."""

    def at(self, axis: Axis, index: Index) -> "Position":
        return Position(self.indices | {axis: index}, self.known)


class Points(Evaluator):
    def __init__(
        self, e: IndexEmitter, nest: Nest, position: Position, lanes: Lanes, ranks: dict[Term, Value], rows: ShortRows
    ) -> None:
        super().__init__(e.fn, nest.operands, position.known)
        self._e = e
        self._nest = nest
        self._index = position.indices
        self._lanes = lanes
        self._ranks = ranks
        self._rows = rows
        self._pointers: dict[tuple[object, ...], Value] = {}

    def _pointer(self, value: GraphValue, offset: Value | None = None) -> Value:
        array = self.operands.arrays[value]
        steps = tuple((index, axis.strides[value]) for axis, index in self._index.items())
        key = (array.data.text, steps)
        if key not in self._pointers:
            pointer = array.data
            for step in steps:  # outermost first, so that each loop's part is computed in that loop
                pointer = self._e.at(pointer, step)
            self._pointers[key] = pointer
        return self._e.at(self._pointers[key], (array.offset, 1), (offset or 0, 1))

    def _stride(self, value: GraphValue) -> Index:
        """Along the lanes. Vectors are used only once an unknown stride has been seen to be one element."""
        stride = self._nest.vector.strides[value] if self._lanes.width > 1 else 0
        return stride if isinstance(stride, int) or self._nest.is_scattered else value.dtype.itemsize

    def _short_row(self, value: GraphValue) -> tuple[Value, int] | None:
        """If the lanes are short rows of the array: where the first begins, and the column at this position."""
        columns = self._nest.columns
        if not (columns and self._lanes.width > 1 and is_interleaved(value, self._nest.vector, columns)):
            return None
        column = self._index[columns]
        assert isinstance(column, int)
        return self._e.at(self._pointer(value), (-column, value.dtype.itemsize)), column

    def _existing(self) -> Value:
        return self._lanes.mask or ir.constant(ir.vector(ir.I1, self._lanes.width), True)

    def _one(self, term: Term) -> Value:
        return access.parts(self(term))[0]

    def _reversed(self, element: Element) -> Element:
        return access.each_part(lambda part: access.picked(self.fn, part, range(self._lanes.width)[::-1]), element)

    def _run(self, pointer: Value, stride: Index) -> tuple[Value, Value | None]:
        """The lowest address of adjacent lanes, and their mask in the order of addresses."""
        width, mask = self._lanes
        if isinstance(stride, int) and stride < 0:
            return self._e.at(pointer, (width - 1, stride)), mask and access.parts(self._reversed(mask))[0]
        return pointer, mask

    def _or_nowhere(self, pointer: Value, mask: Term | None) -> Value:
        """A harmless address where the mask is false, since a branch on data would often be mispredicted."""
        return pointer if mask is None else self.fn.select(self._one(mask), pointer, self.fn.alloca(I8, 16, align=8))

    def leaf(self, term: Term) -> Element:
        e, fn, width = self._e, self.fn, self._lanes.width
        if term.op == "rank":
            return fn.load(I64, self._ranks[term])
        if term.is_placed:
            first = as_value(next((at for axis, at in self._index.items() if axis.strides[term.axis]), 0))
            if term.op == "step":
                edge, before, after = map(self._one, term.operands)
                return fn.select(fn.icmp("slt", first, edge), before, after)
            if width == 1 or not self._nest.vector.strides[term.axis]:
                return first
            return fn.add(fn.splat(first, width), ir.constant_vector(I64, range(width)))
        if row := self._short_row(term.source):
            return self._rows.load(term.source, *row)
        offset = self._one(term.operands[0]) if term.operands else None
        stride = self._stride(term.source)
        if offset and offset.type != I64:
            pointer = self._pointer(term.source)
            pointers = [e.at(pointer, (lane, stride), (fn.extract(offset, lane), 1)) for lane in range(width)]
            return access.load_each(fn, pointers, term.dtype)
        pointer = self._pointer(term.source, offset)
        if stride == 0:
            return access.load(
                fn, self._or_nowhere(pointer, term.operands[1] if term.operands[1:] else None), term.dtype
            )
        if spacing := spacing_of(stride, term.dtype):
            return load_spaced(fn, pointer, term.dtype, spacing, self._existing())
        if stride not in (term.dtype.itemsize, -term.dtype.itemsize):
            return access.load_each(fn, [e.at(pointer, (lane, stride)) for lane in range(width)], term.dtype)
        lowest, mask = self._run(pointer, stride)
        run = access.load_run(fn, lowest, term.dtype, width, mask)
        return run if lowest is pointer else self._reversed(run)

    def store(self, target: GraphValue, element: Element) -> None:
        fn, dtype, width = self.fn, target.dtype, self._lanes.width
        pointer, stride, element = self._pointer(target), self._stride(target), access.widened(fn, element, width)
        if row := self._short_row(target):
            self._rows.store(target, row[0], element)
            return
        if spacing := spacing_of(stride, dtype):
            store_spaced(fn, element, pointer, dtype, spacing, self._existing())
            return
        if stride not in (dtype.itemsize, -dtype.itemsize):
            access.store_each(fn, element, [self._e.at(pointer, (lane, stride)) for lane in range(width)], dtype)
            return
        lowest, mask = self._run(pointer, stride)
        access.store_run(fn, element if lowest is pointer else self._reversed(element), lowest, dtype, mask)

    def write_in_order(self, write: Write) -> None:
        fn, dtype, element = self.fn, write.target.dtype, self(write.term)
        if self._lanes.width > 1:
            self._pack(write, element)
            return
        pointer = self._or_nowhere(
            self._pointer(write.target, self._one(write.offset) if write.offset else None), write.mask
        )
        if write.combine:
            element = apply(fn, write.combine, [access.load(fn, pointer, dtype), element], dtype, dtype)
        access.store(fn, element, pointer, dtype)
        for rank, slot in self._ranks.items():
            fn.store(fn.add(self._one(rank), fn.convert("zext", self._one(rank.operands[0]), I64)), slot)

    def _pack(self, write: Write, element: Element) -> None:
        assert write.offset and write.mask
        fn, (width, exist), ((rank, slot),) = self.fn, self._lanes, self._ranks.items()
        chosen = fn.splat(self._one(write.mask), width // access.lanes_in(self(write.mask)))
        pointer = self._pointer(write.target, self._one(write.offset))
        count = access.store_packed(
            fn, access.widened(fn, element, width), pointer, write.target.dtype, fn.and_(chosen, exist or True)
        )
        fn.store(fn.add(self._one(rank), count), slot)
