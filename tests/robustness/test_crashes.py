"""Input that would crash unchecked machine code gives NumPy's answer, or an exception."""

import itertools
import sys
import threading
import types
import warnings

import numpy as np
import pytest

import autograph as ag
from tests.robustness.isolation import isolated

EXTREMES = np.array([-(2**63), 2**63 - 1, 2**62, 2**40, -1, 0, 3])
GLOBAL = None


def outcome(function, *args):
    with warnings.catch_warnings(action="ignore"):
        try:
            return repr(function(*args))
        except (MemoryError, ValueError):  # which one NumPy raises depends on how far too large a size is
            return "too large"
        except (IndexError, ArithmeticError) as error:
            return type(error).__name__


@isolated
def test_extreme_sizes_steps_and_divisors():
    x = np.arange(12.0).reshape(3, 4)
    for program in (
        lambda a, b: np.ones((a, b)),
        lambda a, b: x.reshape(a, b, -1),
        lambda a, b: (x[a:b:a, b::b] + 1, x[::a, ::b][::b, ::a].sum()),
        lambda a, b: (a // b, a % b, np.fmod(a, b), a << b, a >> b, np.gcd(a, b)),
        lambda a, b: (np.full(70, a) // b, np.full(70, a) % np.full(70, b)),
        lambda a, b: np.full(70, a >> 32).astype(np.int32) // np.full(70, b).astype(np.int32),
    ):
        staged = ag.function(program)
        for a, b in itertools.product(EXTREMES, repeat=2):
            assert outcome(staged, a, b) == outcome(program, a, b), (program.__code__.co_firstlineno, a, b)


def odd_arrays():
    values = np.arange(140.0)
    unaligned = np.zeros(values.nbytes + 1, np.uint8)[1:].view(float)
    unaligned[:] = values
    field = np.zeros(140, "i1, f8")["f1"]
    field[:] = values
    frozen = values.copy()
    frozen.flags.writeable = False
    swapped = values.astype(values.dtype.newbyteorder())
    return [values[:0], unaligned, field, swapped, frozen, values[::-2], np.broadcast_to(values[3:4], 140)]


def use(x):
    total = (x * 2).sum() + x @ x
    for i in range(len(x)):
        total += x[i]
    x[::2] += 1
    return total


@isolated
def test_odd_arrays_by_every_route():
    def routes(decorate):
        global GLOBAL
        holder = types.SimpleNamespace()
        programs = [lambda x: use(x), lambda x: use(GLOBAL), lambda x: use(holder.x), lambda x: use(np.require(x))]
        for program in map(decorate, programs):
            for x in odd_arrays():
                GLOBAL = holder.x = x
                yield outcome(program, x), x.tolist()

    assert list(routes(ag.function)) == list(routes(lambda program: program))


CHANGES = [
    lambda array: array.resize(10**6, refcheck=False),
    lambda array: array.resize(1, refcheck=False),
    lambda array: setattr(array, "shape", (2, -1)),
    lambda array: setattr(array, "dtype", np.int8),
    lambda array: (array.resize(1, refcheck=False), 1 / 0),
    lambda array: array.__setstate__(np.ones(3).__reduce__()[2]),
]


@isolated
def test_an_array_that_a_callback_changes_in_place():
    change = None

    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
    def callback(array):
        change(array)

    def argument(x, n):
        callback(x)
        return x.sum()

    def local(x, n):
        y = x + 1
        try:
            callback(y)
        except Exception:
            y[0] = 0
        return y.sum()

    def recursive(x, n):
        if n == 0:
            callback(x)
            return np.ones(2)
        return recursive(x, n - 1) + x[-1]

    warnings.simplefilter("ignore")
    n = np.int64(3)
    for program in (argument, local, recursive):
        staged = ag.function(program)
        for change in CHANGES:  # noqa: B007
            with pytest.raises(ag.StagingError, match=r"test_crashes\.py:\d+: this call changed the shape"):
                staged(np.ones(40_000), n)
        change = np.ndarray.sort
        assert np.all(staged(np.ones(40_000), n) == program(np.ones(40_000), n))
    change, x = CHANGES[1], np.ones(9)
    ag.function(lambda x: callback(x))(x)  # the function has finished with it
    assert x.shape == (1,)


def many_temporaries(x, n):
    parts = [np.sin(x * k) @ x for k in range(1, 9)]
    for _ in range(n):
        parts = [(part + other) / 3 for part, other in zip(parts, parts[::-1], strict=True)]
    big = np.ones((150, 150)) * x[0, 0]
    return sum(part.sum() for part in parts) + (big @ big).sum()


def descend(x, n):
    return x[0] if n == 0 else descend(x * 1.0, n - 1) + (np.full((90, 90), x[0]) @ np.ones((90, 90)))[0, 0]


@isolated
def test_a_small_thread_stack_serves_to_trace_compile_and_run():
    x, results = np.ones((22, 22)) / 7, []
    busy, recursive = map(ag.function, (many_temporaries, descend))

    def work():
        results.append(busy(x, np.int64(3)))
        try:
            recursive(x[0], np.int64(-1))
        except RecursionError:
            results.append("too deep")

    sys.setrecursionlimit(10**6)
    threading.stack_size(128 << 10)  # musl's default
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    assert results == [pytest.approx(many_temporaries(x, 3)), "too deep"]


def nested(x, depth):
    return x if depth == () else nested(x, depth[0]) + 1


@isolated
def test_a_stack_that_is_too_small_gives_a_recursion_error():
    def on_stack(kib, function, *args):
        def work():
            try:
                outcomes.append(function(*args))
            except RecursionError:
                outcomes.append("too small")

        outcomes = []
        threading.stack_size(max(kib, 52 if sys.version_info >= (3, 14) else 32) << 10)  # the least that it allows
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
        return outcomes[0]

    x, n, depth = np.ones((22, 22)) / 7, np.int64(3), ()
    for program, args in ((many_temporaries, (x, n)), (descend, (x[0], n)), (lambda x: x[0, 0] + 1, (x,))):
        staged, want = ag.function(program), pytest.approx(program(*args))
        assert on_stack(64, staged, *args) == "too small"
        assert staged(*args) == want
        for kib in (32, 40, 48, 64, 96):
            assert on_stack(kib, staged, *args) in ("too small", want)
    assert on_stack(32, staged, x) == want
    for _ in range(35):
        depth = (depth,)
    assert on_stack(112, ag.function(nested), n, depth) in ("too small", 38)
