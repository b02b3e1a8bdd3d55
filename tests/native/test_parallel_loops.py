"""Loops on several threads, and kernels that run a row at a time, give what they give in sequence."""

import numpy as np
import pytest

from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.types import FLOAT
from tests.native.entries import assert_agree, compiled, counted, optimised, sliced

GRID = np.random.default_rng(0).integers(-9, 9, (330, 260)).astype(float)


def parallel_loops(body, *arguments):
    return sum("parallel" in node.attrs for node in optimised(body, *arguments).body.walk())


@pytest.mark.parametrize(("start", "stop", "step"), [(0, 330, 1), (329, 4, -3), (5, 5, 1)])
def test_rows_are_written_and_reduced_independently(start, stop, step):
    def body(b, grid, start, stop):
        def trip(i, most):
            row = sliced(b, grid, i, (0, 260))
            b.emit("assign", row, b.map("sqrt", b.map("absolute", row)))
            return [b.map("maximum", most, b.emit("load", row, 7))]

        return counted(b, start, stop, [scalar(-1, FLOAT.dtype)], trip, step)

    arguments = GRID, np.int64(start), np.int64(stop)
    assert parallel_loops(body, *arguments) == 1
    assert_agree(body, *arguments)


def test_a_trip_that_reads_another_trips_row_stays_in_order():
    def body(b, grid):
        def trip(i):
            above, row = (sliced(b, grid, at, (0, 260)) for at in (b.subtract(i, 1), i))
            b.emit("assign", row, b.map("sqrt", b.map("absolute", b.map("add", above, row))))

        return counted(b, 1, 330, [], trip)

    assert parallel_loops(body, GRID) == 0
    assert_agree(body, GRID)


@pytest.mark.parametrize("writes_argument", [False, True])
def test_the_first_failing_trip_raises(writes_argument):
    def body(b, grid, limit):
        out = grid if writes_argument else b.copy(grid)

        def trip(i):
            b.check(b.less(i, limit), ValueError, "trip {}", i)
            row = sliced(b, out, i, (0, 260))
            b.emit("assign", row, b.map("sqrt", b.map("absolute", row)))

        counted(b, 0, 330, [], trip)
        return [out]

    assert parallel_loops(body, GRID, np.int64(0)) == (not writes_argument)
    assert assert_agree(body, GRID, np.int64(100)) == [ValueError, "trip 100"]


def test_a_trip_too_long_for_a_worker_is_finished_by_the_caller():
    def body(b, long):
        def trip(i, total):
            trips = b.where(b.equal(i, 11), long, 3)
            (count,) = counted(b, 0, trips, [0], lambda j, count: [b.map("bitwise_xor", b.add(count, 2), 1)])
            return [b.map("add", total, count)]

        return counted(b, 0, 400, [5], trip)

    assert parallel_loops(body, np.int64(0)) == 1
    assert compiled(body, np.int64(0))(np.int64(3 * 10**7)) == (5 + 399 * 7 + 6 * 10**7,)


@pytest.mark.parametrize("reach", [1, 3])
def test_a_stencil_updates_its_array_in_place(reach):
    def body(b, grid):
        above, middle, below = (sliced(b, grid, (top, 330 - 2 * reach), (1, 258)) for top in (0, reach, 2 * reach))
        new = b.map("add", b.map("add", above, below), sliced(b, grid, (reach, 330 - 2 * reach), (0, 258)))
        change = b.emit("reduce", b.map("subtract", new, middle), name="add", axes=(0, 1))
        b.emit("assign", middle, new)
        return [change]

    sizes = [np.prod(node.outputs[0].shape) for node in optimised(body, GRID).body.walk() if node.op == "empty"]
    assert max(sizes) < GRID.size / 10
    assert_agree(body, GRID)


def test_a_chain_of_row_reductions_needs_one_row_of_memory():
    def body(b, grid):
        def spread(name, array):
            return b.view(b.emit("reduce", array, name=name, axes=(1,)), [0], [((0,), 330, 1), ((), 260, 0)])

        weights = b.map("exp", b.map("subtract", grid, spread("maximum", grid)))
        return [b.map("divide", weights, spread("add", weights))]

    shapes = [node.outputs[0].shape for node in optimised(body, GRID).body.walk() if node.op == "empty"]
    assert shapes.count(GRID.shape) == 1
    assert_agree(body, GRID, rtol=1e-13)
