"""MemoryError, RecursionError and KeyboardInterrupt reach the function's own handlers, as they do in Python."""

import os
import signal
import threading

import numpy as np
import pytest

import autograph as ag

both = pytest.mark.parametrize("backend", ["numpy", "native"])
HUGE = 2**24  # its square is beyond any address space


class Manager:
    def __init__(self, log):
        self.log = log

    def __enter__(self):
        self.log[1] += 1

    def __exit__(self, kind, error, traceback):
        self.log[2] += kind is not None


def guarded(action, error):
    def program(n, log):
        stage, result = 0, -1.0
        try:
            with Manager(log):
                stage = 1
                result = float(action(n))
                stage = 2
        except ValueError:
            stage += 100
        except error:
            stage += 10
        finally:
            log[0] = stage
        return result

    return program


def outcome(function, n):
    log = np.zeros(3, int)
    return function(np.int64(n), log), log.tolist()


def column(n):
    return np.broadcast_to(1.0, (n, 1))


@both
@pytest.mark.parametrize(
    "allocate",
    [
        lambda n: np.zeros((n, n))[-1, -1],
        lambda n: np.empty((n, n), np.int8).size,
        lambda n: np.arange(n * n)[-1],
        lambda n: (column(n) + column(n).T).sum(),
        lambda n: (column(n) @ column(n).T)[0, 0],
        lambda n: np.broadcast_to(2.0, (n, n)).copy()[0, 0],
        lambda n: column(n).T[np.broadcast_to(0, (n,))][0, 0],
        lambda n: np.broadcast_to(np.arange(2.0), (n, n, 2)).reshape(-1)[-1],
        lambda n: np.broadcast_to(np.arange(2.0)[:, None, None, None], (2, 1, n, n)).reshape(2 * n, n)[-1, 0],
        lambda n: np.ones(2**48)[0] if n > 9 else 0,
    ],
)
def test_a_failed_allocation_is_handled(backend, allocate):
    program = guarded(allocate, MemoryError)
    staged = ag.function(program, backend=backend)
    assert outcome(program, HUGE) == (-1, [11, 1, 1])
    for n in (3, HUGE, 4):
        assert outcome(staged, n) == outcome(program, n)


@both
@pytest.mark.parametrize("shape", [(-1, 2), (2, -1, 1, 2)])
def test_a_reshape_that_is_a_view_needs_no_memory(backend, shape):
    program = guarded(lambda n: np.broadcast_to(np.arange(2.0), (n, 1, n, 2)).reshape(shape).shape[0], MemoryError)
    assert outcome(ag.function(program, backend=backend), HUGE) == outcome(program, HUGE)
    assert outcome(program, HUGE)[1] == [2, 1, 0]


def test_a_handler_of_other_errors_costs_an_allocation_nothing():
    def program(n):
        try:
            return (np.ones(n) * 2)[5]
        except (IndexError, KeyError):
            return 0.0

    assert "reserve" not in str(ag.function(program).get_concrete_function(np.int64(9)).graph)


def test_a_clause_that_no_exception_reaches_is_not_evaluated():
    def program(n, calls):
        def error():
            calls[0] += 1
            return MemoryError

        try:
            return np.ones((n, n))[0, 0]
        except error():
            return 0.0

    staged, calls = ag.function(program), np.zeros(1)
    assert (staged(np.int64(2), calls), calls[0]) == (1, 0)
    assert (staged(np.int64(HUGE), calls), calls[0]) == (0, 1)


def test_a_gradient_passes_through_a_handled_allocation():
    def loss(x, n):
        try:
            return (x * np.ones((n, len(x))) * x).sum()
        except MemoryError:
            return x.sum()

    gradient, x = ag.grad(loss), np.arange(3.0)
    assert gradient(x, np.int64(2)).tolist() == [0, 4, 8]
    assert gradient(x, np.int64(HUGE**2)).tolist() == [1, 1, 1]


def depth(n):
    return 0 if n == 0 else 1 + depth(n - 1)


@both
def test_runaway_recursion_is_handled(backend):
    program = guarded(depth, RecursionError)
    staged = ag.function(program, backend=backend)
    for n in (3, -1, 4):
        assert outcome(staged, n) == outcome(program, n)


def spin(n):
    x = np.ones(50)
    while n != 0:
        x, n = np.sqrt(x + 1) * 0.5, n - 1
    return x[0] > 0


def branches(n):
    return 1 if n == 0 or n < -200 else branches(n - 1) & branches(n - 1)


@both
@pytest.mark.skipif(os.name != "posix", reason="needs kill")
@pytest.mark.parametrize("endless", [spin, lambda n: branches(n - 150 * (n < 0))])
def test_an_interrupt_is_handled(backend, endless):
    program = guarded(endless, KeyboardInterrupt)
    staged = ag.function(program, backend=backend)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for _ in range(3):
            assert outcome(staged, 3) == outcome(program, 3)
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            assert outcome(staged, -1) == (-1, [11, 1, 1])
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
