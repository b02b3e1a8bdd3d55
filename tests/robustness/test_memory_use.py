"""Neither calls nor compilations leak, and zeros cost no memory until they are written."""

import contextlib
import gc
import mmap
import sys
from pathlib import Path

import numpy as np
import pytest

import autograph as ag
from tests.robustness.isolation import isolated

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def halve(x, n):
    return x[n] if len(x) < 20 else halve(x[::2] + 1, n)


def busy(x, items, n):
    y = np.cumsum(x * 2)
    try:
        found = halve(y, n)
    except IndexError:
        found = items[n]
    return y[1:], found, [items]


@isolated
def test_a_million_calls_leak_nothing_whether_they_return_or_raise():
    staged, x, items = ag.function(busy), np.ones(40), [str(n) for n in range(12)]
    fine, caught, failing = np.array([1, 11, 99])

    def run(count):
        for _ in range(count):
            assert staged(x, items, caught)[1] == "11"
            with contextlib.suppress(IndexError):
                staged(x, items, failing)
                raise AssertionError
            for _ in range(198):
                staged(x, items, fine)

    def references():
        return [sys.getrefcount(each) for each in (x, items, items[11], x.dtype, failing, IndexError)]

    run(50)
    memory, before = resident_bytes(), references()
    blocks = sys.getallocatedblocks()
    run(5_000)
    assert resident_bytes() - memory < 256 << 10
    assert references() == before and sys.getallocatedblocks() - blocks < 100


@isolated
def test_dead_functions_give_back_their_code():
    def run(count):
        for _ in range(count):
            assert ag.function(lambda x: -x)(np.int64(1)) == -1
            gc.collect(1)

    run(64)
    memory = resident_bytes()
    run(128)
    assert resident_bytes() - memory < 128 * 4096  # less than a page each


def test_large_zeros_are_not_touched():
    @ag.function
    def sparse(n):
        first, second = np.zeros(n), np.zeros(n, int)
        first[0] = 1
        return first, second

    sparse(np.int64(5))
    memory = resident_bytes()
    first, second = sparse(np.int64(2**25))
    assert resident_bytes() - memory < 32 << 20
    assert (first[0], first[1], first[-1], second[-1]) == (1, 0, 0, 0)


def test_zeros_in_a_block_that_was_used_before():
    def program(n, fill):
        total = 0.0
        for i in range(4):
            x, negative = np.zeros(n), np.full(n + 1, -0.0)
            negative[i] = 1
            total += x[i::7].sum() + np.signbit(negative).sum()
            x[i:] = fill
            total += x[n // 2]
        return total

    staged = ag.function(program)
    for n in np.array([9, 20_000, 20_000, 300_000]):
        assert staged(n, np.float64(3)) == program(n, 3)
