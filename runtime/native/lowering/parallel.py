"""Runs the trips of an independent `for` loop on several threads, with errors and signals as in sequence.

Each chunk of trips has a record. A worker pauses a chunk after a few milliseconds, so that the caller can check for
signals between rounds. A single trip that outlasts its fuel is given up, and the caller runs it again by itself.
After any long trip, no more chunks are begun in that round.
"""

import enum
import math
from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.dead_code import initial
from autograph.runtime.graph.ir import Const, Node, Undefined
from autograph.runtime.graph.types import MAX_SIZE
from autograph.runtime.native import ir
from autograph.runtime.native.ir import I1, I8, I64, NULL, Function, Value
from autograph.runtime.native.kernels import Operands
from autograph.runtime.native.kernels.access import copy_bytes, parts
from autograph.runtime.native.kernels.operands import apply
from autograph.runtime.native.lowering.frame import Frame, free_context, new_context
from autograph.runtime.native.lowering.unit import Site
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.support import calls
from autograph.runtime.native.support.cpython import field, is_set, set_field
from autograph.runtime.native.threads import emit_parallel
from autograph.runtime.passes.independence import Parallel
from autograph.runtime.passes.kernels import identity

_MOST_CHUNKS = 32  # whatever the number of threads, so that a sum does not depend on it
_CHUNK_CYCLES = 16_000
_TRIP_FUEL = 1 << 25
_ROUND_FUEL = 1 << 21
_STATUS, _NEXT, _END, _SITE, _TOTALS = range(0, 40, 8)  # a record's fields; an error's details follow the totals

RunRange = Callable[[Frame, Node, Value, Value, list[Value]], list[Value]]


class _Status(enum.IntEnum):
    READY = 0
    DONE = 1
    STALLED = 2
    FAILED = 3


class ParallelLoop:
    def __init__(self, frame: Frame, loop: Node, run_range: RunRange) -> None:
        self._frame, self._loop, self._run_range = frame, loop, run_range
        self._parallel: Parallel = loop.attrs["parallel"]
        self._group = loop.attrs["lookahead"].width if "lookahead" in loop.attrs else 1
        """How many of the loop's own trips count as one here, as they are worked out together."""
        self._dtypes = [output.dtype for output in loop.outputs]
        self._details = _TOTALS + 8 * len(self._dtypes)
        self._record_bytes = -(-(self._details + frame.analyses.detail_bytes) // 64) * 64  # no shared cache lines
        used = dict.fromkeys(value for node in loop.blocks[0].walk() for value in node.inputs)
        outer = [v for v in used if not isinstance(v, Const | Undefined) and not frame.analyses.uses.is_inside(v, loop)]
        arrays = {value: frame.array(value) for value in outer if value.is_array}
        self._captured = Operands((), arrays, {value: frame.element(value) for value in outer if not value.is_array})

    def _record(self, fn: Function, records: Value, chunk: Value) -> Value:
        return fn.offset(records, fn.mul(chunk, self._record_bytes))

    def _totals(self, fn: Function, record: Value) -> list[Value]:
        return [field(fn, record, _TOTALS + 8 * n, ir.register_type(dtype)) for n, dtype in enumerate(self._dtypes)]

    def _save(self, fn: Function, record: Value, trip: Value, totals: list[Value]) -> None:
        set_field(fn, record, _NEXT, trip)
        for position, total in enumerate(totals):
            set_field(fn, record, _TOTALS + 8 * position, total)

    def emit(self) -> None:
        frame, fn, loop = self._frame, self._frame.fn, self._loop
        records = fn.alloca(I8, _MOST_CHUNKS * self._record_bytes, align=64)
        count = self._divide(records)
        self._rounds(records, count)
        with fn.loop(0, count, carried=[frame.register(value) for value in initial(loop)]) as chunks:
            found = self._totals(fn, self._record(fn, records, chunks.index))
            columns = zip(self._parallel.reductions, chunks.carried, found, self._dtypes, strict=True)
            chunks.carried = [parts(apply(fn, name, [a, b], dtype, dtype))[0] for name, a, b, dtype in columns]
        frame.values.update(zip(loop.outputs, chunks.carried, strict=True))

    def _divide(self, records: Value) -> Value:
        """Fills in the records, and gives their number."""
        frame, fn, step = self._frame, self._frame.fn, self._loop.attrs["step"]
        low, high = [frame.register(bound) for bound in self._loop.inputs[:2]][:: 1 if step > 0 else -1]
        trips = fn.add(fn.binary("udiv", fn.binary("udiv", fn.sub(fn.sub(high, low), 1), abs(step)), self._group), 1)
        trips = fn.select(fn.icmp("slt", low, high), trips, 0)
        trip_cycles = min(frame.unit.costs.of_block(self._loop.blocks[0]) * math.isqrt(self._group), 1 << 30)
        cycles = fn.mul(fn.intrinsic("umin", trips, 1 << 30), trip_cycles)
        frame.announce(cycles, MAX_SIZE)
        count = fn.intrinsic(
            "umin", fn.binary("udiv", cycles, _CHUNK_CYCLES), fn.intrinsic("umin", trips, _MOST_CHUNKS)
        )
        count = fn.intrinsic("umax", count, 1)
        share, extra = fn.binary("udiv", trips, count), fn.binary("urem", trips, count)
        pairs = zip(self._parallel.reductions, self._dtypes, strict=True)
        identities = [ir.constant(ir.register_type(dtype), identity(name, dtype)) for name, dtype in pairs]
        with fn.loop(0, count, carried=[as_value(0)]) as chunks:
            record, (first,) = self._record(fn, records, chunks.index), chunks.carried
            chunks.carried = [
                fn.add(fn.add(first, share), fn.convert("zext", fn.icmp("ult", chunks.index, extra), I64))
            ]
            set_field(fn, record, _STATUS, _Status.READY)
            set_field(fn, record, _END, chunks.carried[0])
            self._save(fn, record, first, identities)
        return count

    def _rounds(self, records: Value, count: Value) -> None:
        frame, fn = self._frame, self._frame.fn
        before, again = fn.here(), fn.start(fn.fresh("round"))
        state = [fn.phi(value.type, [(value, before)]) for value in (records, count, NULL)]
        first, width, attendant = state
        bounds, is_overdue = map(frame.register, self._loop.inputs[:2]), fn.alloca(I64)
        fn.store(as_value(0), is_overdue)
        emit_parallel(fn, width, [first, attendant, is_overdue, *bounds, *self._captured.flattened()], self._task)
        with fn.loop(0, count) as chunks:
            record = self._record(fn, records, chunks.index)
            status = field(fn, record, _STATUS, I64)
            with fn.if_(fn.icmp("eq", status, _Status.FAILED), likely=False):
                copy_bytes(fn, frame.details, fn.offset(record, self._details), frame.analyses.detail_bytes)
                frame.fail(field(fn, record, _SITE, I64))
            with fn.if_(fn.icmp("ne", status, _Status.DONE), likely=False):
                frame.check_signals(self._loop)
                set_field(fn, record, _STATUS, _Status.READY)
                is_stalled = fn.icmp("eq", status, _Status.STALLED)
                choices = ((record, records), (as_value(1), count), (frame.context, NULL))
                for phi, (alone, together) in zip(state, choices, strict=True):
                    phi.add(fn.select(is_stalled, alone, together), fn.here())
                fn.jump(again)
        frame.may_lack_gil = True

    def _task(self, fn: Function, chunk: Value, captured: list[Any]) -> None:
        """`attendant` is the caller's context if this runs on the caller's thread and may check for signals."""
        records, attendant, is_overdue, start, stop, *rest = captured
        record, loop, step = self._record(fn, records, chunk), self._loop, self._loop.attrs["step"]
        is_ready = fn.icmp("eq", field(fn, record, _STATUS, I64), _Status.READY)
        with fn.if_(fn.not_(fn.and_(is_ready, fn.icmp("eq", fn.load(I64, is_overdue), 0)))):
            fn.ret()
        frame = Frame(self._frame.unit, fn, self._frame.analyses, new_context(fn), fn.offset(record, self._details))
        operands, leave = self._captured.rebuilt(iter(rest)), fn.fresh("leave")
        frame.values.update({**operands.arrays, **operands.scalars})
        frame.shares_gil = False

        def when_out_of_fuel(poll: Node) -> None:
            if self._parallel.may_restart:
                with fn.if_(is_set(fn, attendant)) as is_attended:
                    frame.fail_unless(fn.call(calls.POLL, I1, [attendant]), Site(poll.location))
                    fn.store(as_value(_TRIP_FUEL - _ROUND_FUEL), frame.fuel)
                    is_attended.otherwise()
                    set_field(fn, record, _STATUS, _Status.STALLED)
                    fn.jump(leave)

        frame.when_out_of_fuel = when_out_of_fuel
        fn.store(as_value(_TRIP_FUEL), frame.fuel)
        top = fn.start(fn.fresh("next"))
        trip = field(fn, record, _NEXT, I64)
        with fn.if_(fn.icmp("eq", trip, field(fn, record, _END, I64))):
            set_field(fn, record, _STATUS, _Status.DONE)
            fn.jump(leave)
        with fn.if_(fn.icmp("slt", fn.load(I64, frame.fuel), _TRIP_FUEL - _ROUND_FUEL)):
            fn.jump(leave)
        index = fn.add(start, fn.mul(trip, step * self._group))
        left = fn.sub(stop, index) if step > 0 else fn.sub(index, stop)
        span = fn.intrinsic("umin", left, min(abs(step) * (self._group - 1) + 1, 2**64 - 1))
        end = fn.add(index, span) if step > 0 else fn.sub(index, span)
        totals = self._run_range(frame, loop, index, end, self._totals(fn, record))
        self._save(fn, record, fn.add(trip, 1), totals)
        with fn.if_(fn.icmp("slt", fn.load(I64, frame.fuel), _TRIP_FUEL - 4 * _ROUND_FUEL), likely=False):
            fn.store(as_value(1), is_overdue)
        fn.jump(top)
        if site := frame.land(frame.landing):
            set_field(fn, record, _SITE, site)
            set_field(fn, record, _STATUS, _Status.FAILED)
        fn.start(leave)
        frame.slots.release_all()
        free_context(fn, frame.context)
        fn.ret()
        frame.finish()
