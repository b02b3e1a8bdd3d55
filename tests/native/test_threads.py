"""The worker pool. Each scenario has a process of its own, because the number of threads is fixed at first use."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from autograph.runtime.native import engine, ir
from autograph.runtime.native.ir import F64, I32, I64, PTR, VOID
from autograph.runtime.native.threads import emit_parallel, thread_count

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the pool needs pthreads")


def compile_loop(body):
    """A function of (array, chunks, repeats), which runs `body(task, chunk, data)` in parallel `repeats` times."""
    module = ir.Module()
    fn = module.function("run", VOID, [PTR, I64, I64])
    data, count, repeats = fn.parameters
    with fn.loop(0, repeats):
        emit_parallel(fn, count, [data], lambda task, chunk, captured: body(task, chunk, *captured))
    fn.ret()
    run = engine.load(module).function("run", None, ctypes.c_void_p, ctypes.c_int64, ctypes.c_int64)
    return lambda array, count, repeats=1: run(array.ctypes.data, count, repeats)


def increment(task, chunk, data):
    pointer = task.offset(data, chunk, I64)
    task.store(task.add(task.load(I64, pointer), 1), pointer)


def meet(task, chunk, data):
    """Wait for as many chunks as there are threads to begin, then note which thread this is after the count."""
    task.assign(I64, f"atomicrmw add {data}, i64 1 seq_cst")
    wait = task.start(task.fresh("wait"))
    task.call("sched_yield", I32, [])
    with task.if_(task.icmp("slt", task.assign(I64, f"load atomic i64, {data} seq_cst, align 8"), thread_count())):
        task.jump(wait)
    task.store(task.call("pthread_self", I64, []), task.offset(data, task.add(chunk, 1), I64))


def threads_that_meet(run):
    record = np.zeros(1 + thread_count(), np.uint64)
    run(record, thread_count())
    return record[1:].tolist()


def each_chunk_runs_once():
    run = compile_loop(increment)
    for count in [-1, 0, 1, 2, 3, 7, 64, 1001]:
        counts = np.zeros(1002, np.int64)
        run(counts, count, 500)
        np.testing.assert_array_equal(counts, 500 * (np.arange(1002) < count))


def all_threads_work_and_wake_from_sleep():
    run = compile_loop(meet)
    first = threads_that_meet(run)
    assert len(set(first)) == thread_count() == int(os.environ["AUTOGRAPH_NUM_THREADS"])
    assert threading.get_ident() in first
    for _ in range(20):
        before = time.process_time()
        time.sleep(0.05)
        if time.process_time() - before < 0.001:
            break
    else:
        raise AssertionError("the workers never slept")
    assert set(threads_that_meet(run)) == set(first)


def nested_and_concurrent_callers_finish():
    def row(task, chunk, data):
        start = task.offset(data, task.mul(chunk, 5), I64)
        emit_parallel(task, 5, [start], lambda inner, chunk, captured: increment(inner, chunk, *captured))

    run, counts = compile_loop(row), np.zeros((6, 35), np.int64)
    with ThreadPoolExecutor(6) as callers:
        list(callers.map(lambda own: run(own, 7, 2000), counts))
    assert (counts == 2000).all()


def a_forked_child_has_its_own_workers():
    busy, run = compile_loop(increment), compile_loop(meet)
    stop = threading.Event()

    def keep_the_pool_busy():
        while not stop.is_set():
            busy(np.zeros(64, np.int64), 64, 1000)

    other = threading.Thread(target=keep_the_pool_busy)
    other.start()
    for _ in range(5):
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(len(set(threads_that_meet(run))))
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == thread_count()
    stop.set()
    other.join()


def a_stuck_worker_delays_nobody():
    """A signal handler that never returns stands for a worker that has lost its core."""
    libc = ctypes.CDLL(None)
    libc.signal(signal.SIGUSR1, libc.pause)
    for worker in set(threads_that_meet(compile_loop(meet))) - {threading.get_ident()}:
        signal.pthread_kill(worker, signal.SIGUSR1)
    each_chunk_runs_once()


def a_bad_setting_is_ignored():
    assert 1 <= thread_count() <= os.cpu_count()
    each_chunk_runs_once()


@pytest.mark.parametrize(
    ("scenario", "threads"),
    [
        (each_chunk_runs_once, 1),
        (each_chunk_runs_once, 5),
        (all_threads_work_and_wake_from_sleep, 3),
        (nested_and_concurrent_callers_finish, 3),
        (a_forked_child_has_its_own_workers, 3),
        (a_stuck_worker_delays_nobody, 3),
        (a_bad_setting_is_ignored, "many"),
    ],
)
def test_pool(scenario, threads):
    path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
    environment = {"AUTOGRAPH_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": path}
    subprocess.run([sys.executable, __file__, scenario.__name__], env=os.environ | environment, check=True, timeout=60)


def test_captured_values_of_any_type_reach_the_task():
    module = ir.Module()
    fn = module.function("run", VOID, [PTR, F64])
    data, scale = fn.parameters

    def body(task, chunk, captured):
        is_positive, scales, data, width, one = captured
        row = task.offset(data, task.mul(chunk, width), F64)
        with task.if_(is_positive):
            task.store(task.add(task.mul(task.load(scales.type, row), scales), one), row)

    emit_parallel(fn, 6, [fn.fcmp("ogt", scale, 0), fn.splat(scale, 8), data, 8, ir.constant("<8 x double>", 1)], body)
    fn.ret()
    run, x = engine.load(module).function("run", None, ctypes.c_void_p, ctypes.c_double), np.arange(48.0)
    run(x.ctypes.data, -1)
    run(x.ctypes.data, 3)
    np.testing.assert_array_equal(x, 3 * np.arange(48.0) + 1)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
