"""Ctrl-C, threads and forks."""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograph as ag
from tests.robustness.isolation import isolated

posix = pytest.mark.skipif(os.name != "posix", reason="needs kill and fork")


def scalars(n, x):
    state = np.uint64(1)
    for _ in range(n):
        state = state * np.uint64(3) + np.uint64(1)
    return state


def kernels(n, x):
    for _ in range(n):
        x = np.sin(x) + 0.5
    return x.sum()


def few_large_kernels(n, x):
    y = np.ones(min(n, 3_000_000))
    for _ in range(2000):
        y = np.sin(y) + 0.5
    return y[0]


def products(n, x):
    for _ in range(n):
        x = np.tanh(x @ x)
    return x.sum()


def independent_trips(n, x):
    best = np.uint64(0)
    for i in range(64):
        best = max(best, scalars(n + i, x))
    return best


def recursion(n, x):
    return 1 if n <= 1 else recursion(n // 2, x) & recursion(n // 2 - 1, x) & recursion(n // 3, x)


def sorts(n, x):
    total = 0.0
    for i in range(n):
        total += np.sort(x + i)[0, 0] + np.linalg.eigvalsh(x[:9, :9])[0]
    return total


def draws(n, x):
    generator, total = np.random.default_rng(0), 0.0
    for _ in range(n):
        total += generator.normal()
    return total


@pytest.mark.skipif(sys.platform != "linux", reason="needs the clock of a thread")
@isolated
def test_an_interrupt_stops_any_loop_within_a_second():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    x, sent = np.linspace(0, 1, 200 * 200).reshape(200, 200), []
    clock = time.pthread_getcpuclockid(threading.get_ident())  # a busy machine would stretch the wall clock

    def interrupt():
        sent.append(time.clock_gettime(clock))
        os.kill(os.getpid(), signal.SIGINT)

    for program in (scalars, few_large_kernels, products, independent_trips, recursion, sorts, draws):
        staged = ag.function(program)
        staged(np.int64(3), x)
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, interrupt).start()
            staged(np.int64(2**62), x)
        assert time.clock_gettime(clock) - sent[-1] < 1, program
        assert staged(np.int64(3), x) == pytest.approx(program(3, x))


def mixed(x, n):
    if n % 5 == 4:
        raise ValueError(n)
    return kernels(n, x), x[::2] + n


def check_mixed(staged, seed):
    for n in np.arange(seed, seed + 10):
        x = np.linspace(0, 1, [7, 50_000][n % 2], dtype=[np.float64, np.float32][seed % 2])
        if n % 5 == 4:
            with pytest.raises(ValueError, match=str(n)):
                staged(x, n)
        else:
            for got, want in zip(staged(x, n), mixed(x, n), strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-4, strict=True)


@isolated
def test_eight_threads_trace_and_call_one_function():
    sys.setswitchinterval(1e-5)
    staged, limit = ag.function(mixed), sys.getrecursionlimit()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(check_mixed, [staged] * 16, range(16)))
    assert (sys.getrecursionlimit(), gc.isenabled()) == (limit, True)


@posix
@isolated
def test_a_child_forked_while_another_thread_imports_traces_compiles_or_runs():
    warnings.simplefilter("ignore")
    np.testing.assert_allclose(1, 1)  # it imports, which no child can finish for another thread
    staged, limit, children = ag.function(mixed), sys.getrecursionlimit(), []
    worker = threading.Thread(target=lambda: [check_mixed(staged, seed) for seed in range(6)])
    worker.start()
    while worker.is_alive() and len(children) < 4:
        if (child := os.fork()) == 0:
            try:
                signal.alarm(40)
                check_mixed(staged, 0)
                os._exit((sys.getrecursionlimit(), gc.isenabled()) != (limit, True))
            finally:
                os._exit(2)
        children.append(child)
        time.sleep(0.03 * len(children))
    worker.join()
    assert children and [os.waitpid(child, 0)[1] for child in children] == [0] * len(children)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_threads_share_a_generator_without_losing_or_repeating_a_number(make):
    @ag.function
    def one_by_one(generator, out):
        for i in range(len(out)):
            out[i] = generator.random()

    generator, ours = make(1), np.empty((20, 20_000))
    one_by_one(make(0), ours[0])
    with ThreadPoolExecutor(1) as pool:
        theirs = [pool.submit(generator.random, 100_000) for _ in ours]
        for row in ours:
            one_by_one(generator, row)
            time.sleep(0)
    drawn = np.concatenate([ours.ravel(), *(future.result() for future in theirs)])
    assert np.array_equal(np.sort(drawn), np.sort(make(1).random(len(drawn))))


@posix
def test_a_fork_waits_for_a_compilation_that_logs():
    script = """if True:
        from autograph.runtime.locks import NO_FORK
        import logging, os, threading, time
        began = threading.Event()
        def compile():
            with NO_FORK:
                began.set()
                time.sleep(0.1)
                logging.getLogger("autograph")
        threading.Thread(target=compile).start()
        began.wait()
        os.fork() or os._exit(0)
    """
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", script], timeout=20).returncode == 0
