"""Finds by trial whether a loop is quicker with its middle-sized operations shared among threads, or on one.

That turns on how much data must cross between the cores' caches, and on what else the machine is doing. Now and then a
loop times a few trips shared, a few alone, and a few shared again. The chunks are the same either way, and so are the
results. So it does no harm if two threads run the loop at once, and muddle its record.
"""

import time

from autograph.runtime.native.ir import I32, I64, PTR, VOID, Function, Module, Value, constant

# A trial has six parts. Each odd one lets the caches settle and the workers wake, for the even one that follows.
_SHARED, _ALONE, _SHARED_AGAIN = 2, 4, 6
_LEAST_TRIPS, _LEAST_NANOSECONDS = 3, 100_000  # of a part
_LEAST_PATIENCE, _MOST_PATIENCE = 8, 256  # how many times as long as its trial a verdict stands
_TICK = "autograph_pace"

# The fields of a loop's record. From `_QUICKEST` on is the quickest trip of each part; part 0 is between trials.
_COUNTDOWN, _IS_ALONE, _VERDICT, _PATIENCE, _PART, _TRIPS, _LAST_TIME, _QUICKEST = range(8)
_FIELDS = _QUICKEST + _SHARED_AGAIN + 1


class Pacer:
    def __init__(self, fn: Function) -> None:
        self._fn, self._name, self._is_consulted = fn, f"{fn.name}.{fn.fresh('pace')}", False

    def _record(self) -> Value:
        return self._fn.module.variable(self._name, f"[{_FIELDS} x i64]", align=8)

    def is_alone(self) -> Value:
        self._is_consulted = True
        return self._fn.icmp("ne", self._fn.load(I64, self._fn.offset(self._record(), _IS_ALONE, I64)), 0)

    def end_trip(self) -> None:
        """Only for a module that uses the pool, whose library holds the trial."""
        fn = self._fn
        if self._is_consulted:
            left = fn.load(I64, self._record())
            fn.store(fn.sub(left, 1), self._record())
            with fn.if_(fn.icmp("sle", left, 0), likely=False):
                fn.call(_TICK, VOID, [self._record()])


def _now(fn: Function) -> Value:
    moment = fn.alloca(I64, 2)
    fn.call("clock_gettime", I32, [constant(I32, time.CLOCK_MONOTONIC), moment])
    return fn.add(fn.mul(fn.load(I64, moment), 10**9), fn.load(I64, fn.offset(moment, 1, I64)))


def define_trial(module: Module) -> None:
    fn = module.function(_TICK, VOID, [PTR])

    def get(field: Value | int) -> Value:
        return fn.load(I64, fn.offset(fn.parameters[0], field, I64))

    def put(field: Value | int, value: Value | int) -> None:
        number = constant(I64, value) if isinstance(value, int) else fn.convert("zext", value, I64)
        fn.store(number, fn.offset(fn.parameters[0], field, I64))

    now, part, trips = _now(fn), get(_PART), fn.add(get(_TRIPS), 1)
    trip = fn.intrinsic("umax", fn.sub(now, get(_LAST_TIME)), 1)
    quickest = fn.select(fn.icmp("eq", trips, 1), trip, fn.intrinsic("umin", get(fn.add(part, _QUICKEST)), trip))
    put(fn.add(part, _QUICKEST), quickest)
    put(_LAST_TIME, now)
    is_short = fn.or_(fn.icmp("ult", trips, _LEAST_TRIPS), fn.icmp("ult", fn.mul(trips, quickest), _LEAST_NANOSECONDS))
    with fn.if_(fn.and_(is_short, fn.icmp("ne", part, 0))):
        put(_TRIPS, trips)
        fn.ret()
    put(_TRIPS, 0)
    with fn.if_(fn.icmp("ult", part, _SHARED_AGAIN)):
        put(_PART, fn.add(part, 1))
        put(_IS_ALONE, fn.icmp("eq", fn.or_(part, 1), _ALONE - 1))
        fn.ret()
    shared = fn.intrinsic("umin", get(_QUICKEST + _SHARED), quickest)
    verdict = fn.convert("zext", fn.icmp("ult", get(_QUICKEST + _ALONE), shared), I64)
    doubled = fn.intrinsic("umin", fn.mul(get(_PATIENCE), 2), _MOST_PATIENCE)
    patience = fn.intrinsic("umax", fn.select(fn.icmp("eq", verdict, get(_VERDICT)), doubled, 0), _LEAST_PATIENCE)
    put(_COUNTDOWN, fn.mul(fn.mul(trips, _SHARED_AGAIN), patience))
    put(_PATIENCE, patience)
    put(_VERDICT, verdict)
    put(_IS_ALONE, verdict)
    put(_PART, 0)
    fn.ret()
