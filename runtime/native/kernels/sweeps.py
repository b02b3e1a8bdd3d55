"""Emits the loops of a planned nest, over all of its points or one share of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle

from autograph.runtime.native import ir
from autograph.runtime.native.ir import I1, I64, Value
from autograph.runtime.native.kernels.access import parts
from autograph.runtime.native.kernels.interleaving import ShortRows
from autograph.runtime.native.kernels.nests import Axis, Nest
from autograph.runtime.native.kernels.points import Lanes, Points, Position
from autograph.runtime.native.kernels.reductions import Reducer, State
from autograph.runtime.native.matmul.indices import IndexEmitter, as_value
from autograph.runtime.native.matmul.operands import Index, next_power_of_two
from autograph.runtime.native.target import host
from autograph.runtime.passes.kernels import Kernel, Term

_BLOCK_TRIPS = 64  # a sum is made of blocks of this many trips, which keeps its error near that of a pairwise one


class _Totals:
    """The running states of every reduction for one result, in as many widths as the loops use."""

    def __init__(self, e: IndexEmitter, reducers: list[Reducer], widths: list[int], is_blocked: bool) -> None:
        self._fn = e.fn
        self._slots = {(reducer, width): self._start(reducer, width) for reducer in reducers for width in widths}
        self._blocks = {key: self._start(*key) for key in self._slots if is_blocked and key[0].rounds}

    def _start(self, reducer: Reducer, width: int) -> list[Value]:
        state = reducer.initial(width)
        slots = [self._fn.alloca(value.type) for value in state]
        self._put(slots, state)
        return slots

    def _put(self, slots: list[Value], state: State) -> None:
        for slot, value in zip(slots, state, strict=True):
            self._fn.store(value, slot)

    def _get(self, slots: list[Value], reducer: Reducer, width: int) -> State:
        return [self._fn.load(like.type, slot) for slot, like in zip(slots, reducer.initial(width), strict=True)]

    def step(self, reducer: Reducer, points: Points, axes: tuple[int, ...], lanes: Lanes) -> State:
        slots = self._slots[reducer, lanes.width]
        state = reducer.step(self._get(slots, reducer, lanes.width), points, axes, lanes.mask)
        self._put(slots, state)
        return state

    def end_block(self) -> None:
        for key, slots in self._blocks.items():
            self._put(slots, key[0].combine(self._get(slots, *key), self._get(self._slots[key], *key)))
            self._put(self._slots[key], key[0].initial(key[1]))

    def final(self, reducer: Reducer, width: int) -> State:
        state: State = []
        for key in sorted((key for key in self._slots if key[0] is reducer), key=lambda key: -key[1]):
            more = self._get(self._blocks.get(key) or self._slots[key], *key)
            state = reducer.combine(reducer.narrowed(state, key[1]), more) if state else more
        return reducer.narrowed(state, width)


def is_search(kernel: Kernel) -> bool:
    """Whether it is one `any` or `all`, which can stop at the first point that decides it."""
    return not kernel.writes and [each.name[:7] for each in kernel.reductions] == ["logical"]


class Sweep:
    def __init__(self, e: IndexEmitter, nest: Nest, ranges: dict[Axis, tuple[Index, Index]]) -> None:
        self._e, self._fn, self._nest, self._kernel = e, e.fn, nest, nest.kernel
        self._ranges = {axis: ranges.get(axis, (0, axis.size)) for axis in nest.kept + nest.reduced}
        self.reducers = [Reducer(e.fn, reduction) for reduction in nest.kernel.reductions]
        self._ranks = {term: e.fn.alloca(I64) for term in nest.terms if term.op == "rank"}
        self._states: list[State] = []
        self._unknown_strides = [
            (stride, value.dtype.itemsize)
            for value in nest.operands.arrays
            if isinstance(stride := nest.vector.strides[value], Value) and nest.width > 1 and not nest.is_scattered
        ]
        self._whole_width, self._tail_width = self._widths()

    def run(self) -> list[State]:
        """Gives the state of each reduction if no axis is kept, and otherwise stores the results."""
        for slot in self._ranks.values():
            self._fn.store(as_value(0), slot)
        start, columns = Position({}, {}), self._nest.columns
        positions = [start.at(columns, column) for column in range(columns.typical_size)] if columns else [start]
        self._kept(self._nest.kept, positions, Lanes())
        return self._states

    # The vector axis

    def _widths(self) -> tuple[int, int]:
        """Of the loop over whole vectors and of the one that finishes it; 0 for a loop that is not needed."""
        nest, (start, stop) = self._nest, self._ranges[self._nest.vector]
        count = stop - start if isinstance(start, int) and isinstance(stop, int) and not nest.vector.edges else None
        rest = None if count is None else count % nest.width
        whole = 0 if count is not None and 0 < count < nest.width else nest.width
        if rest == 0 or nest.width == 1:
            return whole, 0
        if nest.is_scattered:
            return whole, 1
        if whole and nest.is_heavy and not nest.columns and host().has_avx512:
            return 0, nest.lanes  # masks are cheap, and a second copy of so long a body is slow to compile
        return whole, nest.lanes if rest is None else next_power_of_two(rest)

    def _lanes(self, start: Index, stop: Index, width: int) -> Lanes:
        left = self._e.sub(stop, start)
        if width == 1 or left == width:
            return Lanes(width)
        if isinstance(left, int):
            return Lanes(width, ir.constant_vector(I1, [lane < left for lane in range(width)]))
        fn = self._fn
        count = fn.convert("trunc", fn.intrinsic("umin", left, width), ir.I32)
        return Lanes(width, fn.icmp("slt", ir.constant_vector(ir.I32, range(width)), fn.splat(count, width)))

    def _across(self, body: Callable[[Index, Lanes], None], totals: Sequence[_Totals] = ()) -> None:
        e, fn, nest, (start, stop) = self._e, self._fn, self._nest, self._ranges[self._nest.vector]

        def between_edges(_: Index, begins: list[Value]) -> list[Value]:
            end = as_value(stop)
            for edge in (parts(nest.operands.scalars[each])[0] for each in nest.vector.edges):
                end = fn.select(fn.icmp("slt", begins[0], edge), fn.intrinsic("smin", end, edge), end)
            self._stretch(begins[0], end, body, totals)
            return [end]

        if nest.vector.edges:
            e.fold(0, len(nest.vector.edges) + 1, 1, [as_value(start)], between_edges)
        else:
            self._stretch(start, stop, body, totals)

    def _stretch(
        self, start: Index, stop: Index, body: Callable[[Index, Lanes], None], totals: Sequence[_Totals]
    ) -> None:
        e = self._e

        def in_vectors() -> None:
            split = start
            if width := self._whole_width:
                split = e.add(start, e.round_down(e.sub(stop, start), width))
                for index in self._in_blocks(start, split, width, totals):
                    body(index, Lanes(width))
            if width := self._tail_width:
                for index in self._in_blocks(split, stop, width, () if self._whole_width else totals):
                    body(index, self._lanes(index, stop, width))

        def singly() -> None:
            for index in self._in_blocks(start, stop, 1, totals):
                body(index, Lanes())

        e.choose(e.all(*(e.equal(*pair) for pair in self._unknown_strides)), in_vectors, singly)

    def _in_blocks(self, start: Index, stop: Index, step: int, totals: Sequence[_Totals]) -> Iterator[Index]:
        if not totals:
            yield from self._e.each(start, stop, step)
            return
        for first in self._e.each(start, stop, step * _BLOCK_TRIPS):
            yield from self._e.each(first, self._e.min(self._e.add(first, step * _BLOCK_TRIPS), stop), step)
            for total in totals:
                total.end_block()

    # The loops

    @contextmanager
    def _entering_last(self, axis: Axis, positions: list[Position], lanes: Lanes) -> Iterator[list[Position]]:
        """Computes what the innermost loop does not change, if that loop runs at all."""
        start, stop = self._ranges[axis]
        needed = [*self._kernel.roots, *(operand for term in axis.moves for operand in term.operands)]
        steady = {term for term in needed if term not in axis.moves and term.op != "scalar"}
        has_trips = self._e.at_most(self._e.add(start, 1), stop) if steady else True

        def hoisted() -> list[Position]:
            return [
                Position(position.indices, {term: points(term) for term in self._nest.terms if term in steady})
                for position, points in zip(positions, self._points(positions, lanes), strict=True)
            ]

        if isinstance(has_trips, bool):
            yield hoisted() if has_trips else positions
        else:
            with self._fn.if_(has_trips):
                yield hoisted()

    def _points(self, positions: list[Position], lanes: Lanes) -> list[Points]:
        rows = ShortRows(self._fn, len(positions), *lanes)
        return [Points(self._e, self._nest, position, lanes, self._ranks, rows) for position in positions]

    def _kept(self, axes: list[Axis], positions: list[Position], lanes: Lanes) -> None:
        if not axes:
            self._results(positions, lanes)
            return
        axis, *inner = axes

        def across(positions: list[Position]) -> None:
            self._across(lambda index, lanes: self._kept(inner, [each.at(axis, index) for each in positions], lanes))

        if axis is not self._nest.vector:
            together = self._nest.rows_together(axis)
            for index in self._e.each(*self._ranges[axis], together):
                rows = [each.at(axis, self._e.add(index, row)) for each in positions for row in range(together)]
                self._kept(inner, rows, lanes)
        elif self._nest.reduced:
            across(positions)
        else:
            with self._entering_last(axis, positions, lanes) as positions:
                across(positions)

    def _results(self, positions: list[Position], lanes: Lanes) -> None:
        nest, fn = self._nest, self._fn
        widths, is_blocked = [lanes.width], False
        if nest.vector.is_reduced:
            widths = sorted({self._whole_width, self._tail_width, bool(self._unknown_strides)} - {0})
            trips = self._kernel.most_points // nest.width
            for axis in nest.kept:
                trips //= max(axis.size, 1) if isinstance(axis.size, int) else 1
            is_blocked = trips > _BLOCK_TRIPS and any(reducer.rounds for reducer in self.reducers)
        results = positions[:1] if nest.columns and nest.columns.is_reduced else positions
        totals = [_Totals(self._e, self.reducers, list(map(int, widths)), is_blocked) for _ in results]
        may_stop = is_search(self._kernel) and nest.vector.is_reduced and len(results) == 1
        decided = fn.fresh("decided") if may_stop else None

        def body(positions: list[Position], lanes: Lanes) -> None:
            for points, total in zip(self._points(positions, lanes), cycle(totals)):
                self._point(points, lanes, total, decided)

        self._reduced(nest.reduced, positions, lanes, body, totals if is_blocked else [])
        if decided:
            fn.start(decided)
        for points, total in zip(self._points(results, lanes), totals, strict=True):
            total.end_block()
            self._states = [total.final(reducer, lanes.width) for reducer in self.reducers]
            for reducer, state in zip(self.reducers, self._states, strict=True):
                if nest.has_many_results and reducer.target.is_array:
                    points.store(reducer.target, reducer.result(state))

    def _reduced(
        self,
        axes: list[Axis],
        positions: list[Position],
        lanes: Lanes,
        body: Callable[[list[Position], Lanes], None],
        blocked: list[_Totals],
    ) -> None:
        if not axes:
            body(positions, lanes)
            return
        axis, *inner = axes
        if inner:
            for index in self._e.each(*self._ranges[axis]):
                self._reduced(inner, [each.at(axis, index) for each in positions], lanes, body, blocked)
            return
        with self._entering_last(axis, positions, lanes) as entered:
            if axis is self._nest.vector:
                self._across(lambda index, lanes: body([each.at(axis, index) for each in entered], lanes), blocked)
            else:
                for index in self._e.each(*self._ranges[axis]):
                    body([each.at(axis, index) for each in entered], lanes)

    # One trip

    def _point(self, points: Points, lanes: Lanes, totals: _Totals, decided: str | None) -> None:
        fn, kernel = self._fn, self._kernel
        if kernel.is_ordered:
            points.write_in_order(kernel.writes[0])
            return

        def work() -> None:
            elements = [points(write.term) for write in kernel.writes]
            states = [totals.step(reducer, points, kernel.reduced_axes, lanes) for reducer in self.reducers]
            for write, element in zip(kernel.writes, elements, strict=True):
                points.store(write.target, element)
            if decided:
                (state,) = states[0]
                with fn.if_(fn.any(state if self.reducers[0].name == "logical_or" else fn.not_(state))):
                    fn.jump(decided)

        if lanes.width > 1 and not self._nest.columns and (mask := _idle_unless(kernel)):
            with fn.if_(fn.any(parts(points(mask))[0])):
                work()
        else:
            work()


def _idle_unless(kernel: Kernel) -> Term | None:
    """A mask outside which the kernel changes nothing."""
    masks = set()
    for write in kernel.writes:
        term, mask = write.term, None
        if term.name == "where" and _is_element_of(term.operands[2], write.target):
            mask = term.operands[0]
        elif (
            term.name in ("add", "subtract")
            and term.dtype.kind in "iu"
            and _is_element_of(term.operands[0], write.target)
        ):
            amount = term.operands[1]
            mask = amount.operands[0] if amount.name == "cast" and amount.operands[0].dtype.kind == "b" else None
        masks.add(mask)
    return masks.pop() if len(masks) == 1 and not kernel.reductions else None


def _is_element_of(term: Term, array: object) -> bool:
    return term.op == "read" and term.value is array and not term.operands
