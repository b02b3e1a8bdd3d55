"""Plans a kernel's loops from the strides of its arrays: which axes merge, their order, and which fills the lanes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import DType
from autograph.runtime.native.kernels.access import part_count
from autograph.runtime.native.kernels.interleaving import shuffles
from autograph.runtime.native.kernels.operands import Operands
from autograph.runtime.native.matmul.indices import IndexEmitter
from autograph.runtime.native.matmul.operands import Index, ceil_div, next_power_of_two
from autograph.runtime.native.target import host
from autograph.runtime.passes.costs import TYPICAL_SIZE, Costs
from autograph.runtime.passes.kernels import Kernel, Term, walk

_MOST_LANES = 64
_HEAVY_CYCLES = 24
_FOLDING_CYCLES = 12  # to reduce the lanes of a vector to one
_CHAINS = 8  # independent totals that hide the latency of an addition
_FAR = 1 << 40
_WIDEST_SPACING = 4
_MOST_COLUMNS = 8
_MOST_WRITTEN_OUT_CYCLES = 300  # for the sake of compile time


@dataclass(eq=False)
class Axis:
    size: Index
    strides: dict[Value | int, Index]
    """In bytes for an array. For the number of one of the kernel's own axes, how far its `index` moves."""
    is_reduced: bool = False
    moves: set[Term] = field(default_factory=set)
    """The terms that vary along it."""
    edges: list[Value] = field(default_factory=list)
    """The places along it that a vector must not cross."""

    @property
    def typical_size(self) -> int:
        return self.size if isinstance(self.size, int) else 4 * TYPICAL_SIZE


def is_interleaved(array: Value, rows: Axis, columns: Axis) -> bool:
    """Whether the array's rows lie end to end."""
    size = array.dtype.itemsize
    return columns.strides[array] == size and rows.strides[array] == size * columns.typical_size


def spacing_of(stride: Index, dtype: DType) -> int:
    """The stride in elements, if that is small enough to be worth loading the gaps; else 0."""
    spacings = range(2, _WIDEST_SPACING + 1) if host().has_avx512 else ()
    return next((spacing for spacing in spacings if stride == spacing * dtype.itemsize), 0)


class Nest:
    """The kept axes run outside the reduced ones, so that every running total stays in registers."""

    def __init__(self, e: IndexEmitter, kernel: Kernel, operands: Operands, costs: Costs) -> None:
        self.kernel = kernel
        self.operands = operands
        self.terms = walk(kernel.roots)
        self._costs = costs
        self._accessed = [term for term in self.terms if term.op == "read"]
        self._accessed += [Term("read", target.dtype, value=target) for target in kernel.targets if target.is_array]
        self.cycles = costs.arithmetic(self.terms) + len(self._accessed)
        """For one vector."""
        self.is_heavy = self.cycles >= _HEAVY_CYCLES
        steps = {operand for term in self.terms if term.op == "step" for operand in term.operands}
        self.lanes = self._lanes([term for term in self.terms if not (term.is_stepwise or term in steps)])
        axes = self._merged(e)
        self.vector, self.columns = min(self._choices(axes), key=lambda choice: self._cost(axes, *choice))
        """The axis of the lanes, and perhaps a short one that is written out within each trip, and is in no loop."""
        self.has_many_results = not all(axis.is_reduced for axis in axes)
        axes = [axis for axis in axes if axis is not self.columns]
        self.lanes = self._lanes([term for term in self.terms if term in self.vector.moves and not term.is_stepwise])
        if not kernel.is_ordered:
            axes.sort(key=lambda axis: (axis is self.vector, -self._reach(axis)))
        self.kept = [axis for axis in axes if not axis.is_reduced]
        self.reduced = [axis for axis in axes if axis.is_reduced]
        self.is_scattered = not self.columns and any(self._is_scattered(t, self.vector, True) for t in self._accessed)
        """Whether some lanes are moved one by one, and so cannot be masked."""
        self.width = self._width()

    def rows_together(self, axis: Axis) -> int:
        """How many steps along an axis one trip takes: a result only a vector or two wide has too few chains."""
        if not self.reduced or self.kept[-2:] != [axis, self.vector]:
            return 1
        if self.is_heavy or self.is_scattered or self.columns:
            return 1
        vectors = ceil_div(min(self.width, max(self.vector.typical_size, 1)), self.lanes)
        return math.gcd(axis.size, _CHAINS // next_power_of_two(vectors) or 1) if isinstance(axis.size, int) else 1

    def _lanes(self, terms: list[Term]) -> int:
        """As many as the widest of the terms and results has in a register."""
        dtypes = [term.dtype for term in terms] + [target.dtype for target in self.kernel.targets]
        return self._costs.vector_bytes // max(dtype.itemsize // part_count(dtype) for dtype in dtypes)

    def _merged(self, e: IndexEmitter) -> list[Axis]:
        kernel, arrays = self.kernel, self.operands.arrays
        indexed = {term.axis for term in self.terms if term.is_placed}
        if any(reduction.name.startswith("arg") for reduction in kernel.reductions):
            indexed.update(kernel.reduced_axes)
        every = range(len(self.operands.sizes))
        kept = [axis for axis in every if axis not in kernel.reduced_axes]
        results = {reduction.target for reduction in kernel.reductions}
        axes: list[Axis] = []
        previous = 0
        for number, size in enumerate(self.operands.sizes):
            if size == 1:
                continue
            axis = Axis(size, {key: int(key == number) for key in indexed}, number in kernel.reduced_axes)
            continues = bool(axes) and axes[-1].is_reduced == axis.is_reduced and not {previous, number} & indexed
            for value, array in arrays.items():
                own = kept if value in results else every
                stride = axis.strides[value] = array.strides[own.index(number)] if number in own else 0
                if continues and not (previous in own and own.index(previous) >= len(own) - array.dense):
                    outer = axes[-1].strides[value]
                    continues = outer == stride == 0 or (
                        isinstance(stride, int) and isinstance(size, int) and outer == stride * size
                    )
            if continues:
                axis.size = e.mul(axes.pop().size, size)
            axes.append(axis)
            previous = number
        axes = axes or [Axis(1, dict.fromkeys([*arrays, *indexed], 0))]
        for axis in axes:
            for term in self.terms:
                key = term.source if term.op == "read" else term.axis if term.is_placed else None
                is_moved = term.op == "rank" or (key is not None and axis.strides[key] != 0)
                if is_moved or not axis.moves.isdisjoint(term.operands):
                    axis.moves.add(term)
                if is_moved and term.op == "step" and term.operands[0].source not in axis.edges:
                    axis.edges.append(term.operands[0].source)
        return axes

    def _reach(self, axis: Axis) -> int:
        strides = (axis.strides[value] for value in self.operands.arrays)
        return sum(abs(stride) if isinstance(stride, int) else _FAR for stride in strides)

    def _is_scattered(self, access: Term, axis: Axis, trusts_unknown: bool) -> bool:
        """A stride that is known only at run time is tested then."""
        stride = axis.strides[access.source]
        if access.is_gathered and not axis.moves.isdisjoint(access.operands):
            return True
        if not isinstance(stride, int):
            return not trusts_unknown
        return abs(stride) not in (0, access.dtype.itemsize) and not spacing_of(stride, access.dtype)

    def _choices(self, axes: list[Axis]) -> Iterator[tuple[Axis, Axis | None]]:
        if self.kernel.is_ordered:
            yield axes[-1], None
            return
        for axis in reversed(axes):
            yield axis, None
            scattered = [
                access
                for access in self._accessed
                if self._is_scattered(access, axis, False) or spacing_of(axis.strides[access.source], access.dtype)
            ]
            for columns in axes if scattered and self.lanes > 1 else ():
                is_short = columns.typical_size <= min(_MOST_COLUMNS, _MOST_WRITTEN_OUT_CYCLES // self.cycles)
                if is_short and all(not t.operands and is_interleaved(t.source, axis, columns) for t in scattered):
                    yield axis, columns

    def _cost(self, axes: list[Axis], axis: Axis, columns: Axis | None) -> float:
        """Cycles for each point, were this the axis of the lanes."""
        cycles: float = self.cycles
        for access in self._accessed:
            stride = axis.strides[access.source]
            if columns and is_interleaved(access.source, axis, columns):
                cycles += shuffles(columns.typical_size)
            elif self._is_scattered(access, axis, axis is axes[-1]):
                is_far = not isinstance(stride, int) or abs(stride) > 64
                cycles += (
                    min(self.lanes, axis.typical_size) * (1 + is_far) * (1 + (access.source in self.kernel.targets))
                )
            elif not isinstance(stride, int):
                cycles += 1
            else:
                cycles += 2 * spacing_of(stride, access.dtype)
        cost = cycles * (ceil_div(axis.typical_size, self.lanes) + len(axis.edges)) / max(axis.typical_size, 1)
        if axis.is_reduced:
            cost += _FOLDING_CYCLES / max(1, math.prod(each.typical_size for each in axes if each.is_reduced))
        return cost

    def _width(self) -> int:
        """Several registers' worth gives a reduction independent chains, and a cheap loop fewer trips."""
        if self.kernel.is_ordered:
            can_pack = self.kernel.is_compress and host().can_compress(self.kernel.targets[0].dtype)
            return self.lanes if can_pack and not self.is_scattered else 1
        if self.columns:
            return self.lanes
        if self.is_scattered:
            if self.vector.edges:
                return 1  # or the shares of the threads would decide which points are left over from the vectors
            if self._costs.arithmetic(term for term in self.terms if term.op == "map") >= 8:
                return min(self.lanes, 8)
            return 4 if self.reduced else 1
        is_long = isinstance(self.vector.size, int) or not self.vector.is_reduced
        registers = (4 if is_long and self.cycles <= 10 else 2 if not self.is_heavy else 1) if self.reduced else 1
        return min(self.lanes * max(registers, 2 if self.cycles <= 4 else 1), max(_MOST_LANES, self.lanes))
