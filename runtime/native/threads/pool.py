"""The worker pool, written in IR over pthreads.

Each thread has a slot, which holds its share of the current job: the task, its context, and one atomic word with the
range of chunks that nobody has begun. The owner claims from the front of that range and the others from the back. The
caller waits only for chunks that were claimed, so a worker that is asleep, descheduled, or lost to `fork` is no delay.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from autograph.runtime.native import engine
from autograph.runtime.native.ir import I1, I32, I64, NULL, PTR, VOID, Function, Library, Module, Value, constant
from autograph.runtime.native.target import host
from autograph.runtime.native.threads.pacing import define_trial

_MAX_THREADS = 256
_MAX_CHUNKS = 2**31  # both ends of a range share one word
_STACK_BYTES = 8 << 20  # as a main thread has; the default is 128 KiB with musl

# A poll takes 10 to 50 ns. A waiting thread keeps its core for the first polls, then offers it to any other thread
# (such as BLAS's) between them, and at last, if it is a worker, sleeps.
_EAGER_POLLS = 2048
_POLLS_PER_YIELD = 64
_POLLS_BEFORE_SLEEP = 16384

# The state is made of cells that keep apart what different threads write: CPUs fetch cache lines in pairs. A cell also
# holds any of pthreads' opaque structures, the largest of which takes 64 bytes.
_CELL = 128
_BUSY, _UNFINISHED, _SLEEPING, _MUTEX, _CONDITION, _FIRST_SLOT = (_CELL * cell for cell in range(6))
_STARTED = _BUSY + 8  # the number of workers, which only the holder of _BUSY touches
_TASK, _CONTEXT, _TEAM = 8, 16, 24  # in a slot, after the range

_PARALLEL_FOR = "autograph_parallel_for"
_RESET = "autograph_reset_pool"


@cache
def thread_count() -> int:
    """How many threads share a loop, the caller included: `AUTOGRAPH_NUM_THREADS`, or the cores that we may use."""
    if os.name != "posix":
        return 1
    setting = os.environ.get("AUTOGRAPH_NUM_THREADS", "").strip()
    if setting.isdecimal() and int(setting) > 0:
        return min(int(setting), _MAX_THREADS)
    if setting:
        logging.getLogger("autograph").warning("Ignoring AUTOGRAPH_NUM_THREADS=%s: not a positive integer", setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_THREADS)


def emit_parallel_for(fn: Function, task: Value, context: Value, count: Value | int) -> None:
    """Call `task(context, chunk)` for each chunk in `range(count)`, and wait for them all."""
    if thread_count() == 1:
        _run_alone(fn, task, context, count)
    else:
        fn.module.require(_LIBRARY)
        chunks = count if isinstance(count, Value) else constant(I64, count)
        fn.call(_PARALLEL_FOR, VOID, [task, context, chunks, fn.load(I64, _declines_help(fn))])


def uses_threads(module: Module) -> bool:
    return _LIBRARY in module.libraries


def decline_help(fn: Function, declines: Value) -> None:
    """Whether the next jobs of this module run on their caller alone. It outlasts calls of shared helpers."""
    if thread_count() > 1:
        fn.store(fn.convert("zext", declines, I64), _declines_help(fn))


def _declines_help(fn: Function) -> Value:
    return fn.module.variable("declines_help", I64, align=_CELL)


def _run_alone(fn: Function, task: Value, context: Value, count: Value | int) -> None:
    with fn.loop(0, count) as loop:
        fn.call(task, VOID, [context, loop.index])


def _build(module: Module) -> None:
    _define_parallel_for(module.function(_PARALLEL_FOR, VOID, [PTR, PTR, I64, I64]))
    define_trial(module)
    reset = module.function(_RESET, VOID, [])
    reset.call("memset", PTR, [_state(reset, 0), constant(I32, 0), constant(I64, _state_bytes())])
    reset.ret()
    if hasattr(os, "register_at_fork"):
        # The child has no workers, and perhaps a job or a mutex that was some other thread's. It starts afresh.
        os.register_at_fork(after_in_child=lambda: engine.load_library(_LIBRARY).function(_RESET, None)())


_LIBRARY = Library("threads", _build)


def _define_parallel_for(fn: Function) -> None:
    task, context, count, declines_help = fn.parameters
    busy, unfinished = _state(fn, _BUSY), _state(fn, _UNFINISHED)
    alone, try_pool, share = fn.fresh("alone"), fn.fresh("try"), fn.fresh("share")
    fn.branch(fn.and_(fn.icmp("ult", fn.sub(count, 2), _MAX_CHUNKS), fn.icmp("eq", declines_help, 0)), try_pool, alone)
    fn.start(try_pool)
    fn.branch(_compare_and_swap(fn, busy, constant(I64, 0), constant(I64, 1)), share, alone)

    fn.start(alone)
    _run_alone(fn, task, context, count)
    fn.ret()

    fn.start(share)
    team = _start_workers(fn, fn.intrinsic("umin", count, thread_count()))
    _store_atomic(fn, count, unfinished)
    with fn.loop(0, team) as member:
        slot = _slot(fn, member.index)
        fn.store(task, fn.offset(slot, _TASK))
        fn.store(context, fn.offset(slot, _CONTEXT))
        _store_atomic(fn, team, fn.offset(slot, _TEAM))
        first, end = (fn.binary("udiv", fn.mul(count, fn.add(member.index, step)), team) for step in (0, 1))
        _store_atomic(fn, fn.or_(first, fn.binary("shl", end, 32)), slot)
    _call_work(fn, constant(I64, 0))
    with _polling(fn):
        with fn.if_(fn.icmp("eq", _load_atomic(fn, unfinished), 0)):
            _store_atomic(fn, constant(I64, 0), busy)
            fn.ret()


def _start_workers(fn: Function, wanted: Value) -> Value:
    """Start workers until there is a team of `wanted` threads, or the system refuses one. Gives the team's size."""
    started = _state(fn, _STARTED)
    attributes, handle = fn.alloca(I64, _CELL // 8, align=16), fn.alloca(I64)
    worker = fn.module.helper("worker", PTR, [PTR], _define_worker)
    done = fn.fresh("started")
    with fn.loop(fn.add(fn.load(I64, started), 1), wanted) as member:
        with fn.if_(fn.icmp("eq", member.index, 1)):
            fn.call("pthread_mutex_init", I32, [_state(fn, _MUTEX), NULL])
            fn.call("pthread_cond_init", I32, [_state(fn, _CONDITION), NULL])
        fn.call("pthread_attr_init", I32, [attributes])
        fn.call("pthread_attr_setstacksize", I32, [attributes, constant(I64, _STACK_BYTES)])
        argument = fn.convert("inttoptr", member.index, PTR)
        error = fn.call("pthread_create", I32, [handle, attributes, worker.address, argument])
        fn.call("pthread_attr_destroy", I32, [attributes])
        with fn.if_(fn.icmp("ne", error, 0)):
            fn.jump(done)
        fn.store(member.index, started)
    fn.start(done)
    return fn.intrinsic("umin", fn.add(fn.load(I64, started), 1), wanted)


def _define_worker(fn: Function) -> None:
    member = fn.convert("ptrtoint", fn.parameters[0], I64)
    slot, mutex = _slot(fn, member), _state(fn, _MUTEX)
    idle = fn.start(fn.fresh("idle"))
    with _polling(fn) as polls:
        with fn.if_(_has_chunks(fn, _load_atomic(fn, slot))):
            _call_work(fn, member)
            fn.jump(idle)
        with fn.if_(fn.icmp("eq", polls, _POLLS_BEFORE_SLEEP)):
            fn.call("pthread_mutex_lock", I32, [mutex])
            _store_atomic(fn, constant(I64, 1), _state(fn, _SLEEPING))
            fn.emit("fence seq_cst")
            with fn.if_(fn.not_(_has_chunks(fn, _load_atomic(fn, slot)))):
                fn.call("pthread_cond_wait", I32, [_state(fn, _CONDITION), mutex])
            fn.call("pthread_mutex_unlock", I32, [mutex])
            # Poll again even if the job is over by now: otherwise a run of short jobs would never find us awake.
            fn.jump(idle)


def _call_work(fn: Function, member: Value) -> None:
    fn.call(fn.module.helper("work", VOID, [I64], _define_work), VOID, [member])


def _define_work(fn: Function) -> None:
    """Run the chunks in our own slot, then those left in the others."""
    (member,) = fn.parameters
    team = _load_atomic(fn, fn.offset(_slot(fn, member), _TEAM))
    with fn.loop(0, team) as visit:
        slot = _slot(fn, fn.binary("urem", fn.add(member, visit.index), team))
        is_own = fn.icmp("eq", visit.index, 0)
        entry, drained = fn.here(), fn.fresh("drained")
        look = fn.start(fn.fresh("look"))
        finished = fn.phi(I64, [(0, entry)])
        chunks = _load_atomic(fn, slot)
        with fn.if_(fn.not_(_has_chunks(fn, chunks))):
            fn.jump(drained)
        rest = fn.add(chunks, fn.select(is_own, constant(I64, 1), -(1 << 32)))
        claimed = _compare_and_swap(fn, slot, chunks, rest)
        with fn.if_(claimed):
            with fn.if_(fn.icmp("eq", member, 0)):
                _wake_sleepers(fn)
            # Read only now: the job may have changed since we looked, but cannot while we hold one of its chunks.
            task, context = (fn.load(PTR, fn.offset(slot, field)) for field in (_TASK, _CONTEXT))
            fn.call(task, VOID, [context, fn.select(is_own, _first(fn, chunks), _end(fn, rest))])
        finished.add(fn.add(finished, fn.convert("zext", claimed, I64)), fn.here())
        fn.jump(look)
        fn.start(drained)
        with fn.if_(fn.icmp("ne", finished, 0)):
            fn.assign(I64, f"atomicrmw sub {_state(fn, _UNFINISHED)}, {finished} release")
    fn.ret()


def _wake_sleepers(fn: Function) -> None:
    """The caller does this before each of its chunks, so it need not wait for a worker that holds the mutex."""
    sleeping, mutex = _state(fn, _SLEEPING), _state(fn, _MUTEX)
    with fn.if_(fn.icmp("ne", _load_atomic(fn, sleeping), 0), likely=False):
        with fn.if_(fn.icmp("eq", fn.call("pthread_mutex_trylock", I32, [mutex]), 0)):
            _store_atomic(fn, constant(I64, 0), sleeping)
            fn.call("pthread_mutex_unlock", I32, [mutex])
            fn.call("pthread_cond_broadcast", I32, [_state(fn, _CONDITION)])


@contextmanager
def _polling(fn: Function) -> Iterator[Value]:
    """Repeat the `with` block, which is given the number of polls so far, until it jumps out."""
    entry = fn.here()
    top = fn.start(fn.fresh("poll"))
    polls = fn.phi(I64, [(0, entry)])
    yield polls
    if host().is_x86:
        fn.call("llvm.x86.sse2.pause", VOID, [])
    elif host().triple.startswith(("aarch64", "arm64")):
        fn.call("llvm.aarch64.isb", VOID, [constant(I32, 15)])  # `yield` takes no time on most cores
    is_due = fn.icmp("eq", fn.and_(polls, _POLLS_PER_YIELD - 1), 0)
    with fn.if_(fn.and_(is_due, fn.icmp("uge", polls, _EAGER_POLLS))):
        fn.call("sched_yield", I32, [])
    polls.add(fn.add(polls, 1), fn.here())
    fn.jump(top)


def _state_bytes() -> int:
    return _FIRST_SLOT + _CELL * thread_count()


def _state(fn: Function, offset: int) -> Value:
    return fn.offset(fn.module.variable("pool", f"[{_state_bytes()} x i8]", align=_CELL), offset)


def _slot(fn: Function, member: Value) -> Value:
    return fn.offset(_state(fn, _FIRST_SLOT), fn.mul(member, _CELL))


def _first(fn: Function, chunks: Value) -> Value:
    return fn.and_(chunks, 2**32 - 1)


def _end(fn: Function, chunks: Value) -> Value:
    return fn.binary("lshr", chunks, 32)


def _has_chunks(fn: Function, chunks: Value) -> Value:
    return fn.icmp("ult", _first(fn, chunks), _end(fn, chunks))


def _load_atomic(fn: Function, pointer: Value) -> Value:
    return fn.assign(I64, f"load atomic i64, {pointer} seq_cst, align 8")


def _store_atomic(fn: Function, value: Value, pointer: Value) -> None:
    fn.emit(f"store atomic {value}, {pointer} release, align 8")


def _compare_and_swap(fn: Function, pointer: Value, expected: Value, new: Value) -> Value:
    return fn.field(fn.assign("{i64, i1}", f"cmpxchg {pointer}, {expected}, {new} seq_cst seq_cst"), 1, I1)
