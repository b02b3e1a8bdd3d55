"""Nests of scalar loops are rearranged, and still give Python's answers bit for bit."""

import copy
import math

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.native.target import host

RANDOM = np.random.default_rng(0)
needs_lanes = pytest.mark.skipif(host().vector_bytes < 32, reason="narrow vectors are not worth it")


def outcome(function, args):
    args = copy.deepcopy(args)
    try:
        return function(*args), args
    except (ArithmeticError, LookupError, ValueError) as error:
        return type(error).__name__, args


def assert_exact(function, *args):
    np.testing.assert_equal(outcome(ag.function(function), args), outcome(function, args))


def has_lanes(nodes):
    return any("lookahead" in node.attrs for node in nodes)


def longest_orbit(first, stop):
    best, longest = 0, -1
    for start in range(first, stop):
        n, steps = start, 0
        while n > 1:
            n = n // 2 if n % 2 == 0 else 3 * n + 1
            steps += 1
        if steps > longest:
            best, longest = start, steps
    return best, longest


def escape_times(points):
    times = np.zeros(len(points), np.int64)
    for i in range(len(points)):
        z = points[i]
        for step in range(200):
            z = z * z + (-0.8 + 0.156j)
            if z.real * z.real + z.imag * z.imag > 4:
                times[i] = step
                break
    return times


def forces(positions):
    total = np.zeros(positions.shape)
    for i in range(len(positions)):
        for j in range(len(positions)):
            if i != j:
                dx, dy = positions[j, 0] - positions[i, 0], positions[j, 1] - positions[i, 1]
                distance = math.sqrt(dx * dx + dy * dy)
                total[i, 0] += dx / distance
                total[i, 1] += dy / distance
    return total


def triple_loop(a, b, c):
    for i in range(len(a)):
        for j in range(b.shape[1]):
            for k in range(len(b)):
                c[i, j] += a[i, k] * b[k, j]


def settle(x, weights):
    for i in range(len(x) - 1, -1, -2):
        value = x[i]
        for weight in weights:
            value = value * weight + 1
            if value > 50:
                raise ValueError
        x[i] = value


@needs_lanes
@pytest.mark.parametrize(
    ("function", "args"),
    [
        (longest_orbit, (np.int64(1), np.int64(1000))),
        (longest_orbit, (np.int64(5), np.int64(8))),
        (escape_times, (np.linspace(-1.5, 1.5, 1001) + 0.1j,)),
        (forces, (RANDOM.normal(size=(75, 2)),)),
        (triple_loop, (RANDOM.normal(size=(9, 30)), RANDOM.normal(size=(30, 37)), np.ones((9, 37)))),
        (settle, (np.linspace(0, 1, 101), np.full(20, 0.5))),
        (settle, (np.linspace(200, 0, 101), np.full(20, 0.5))),  # the trips before the error keep their writes
    ],
)
def test_trips_run_in_lanes(optimised_nodes, function, args):
    assert_exact(function, *args)
    assert has_lanes(optimised_nodes)


def test_a_lane_that_overflows_raises_in_its_turn():
    with pytest.raises(OverflowError):
        ag.function(longest_orbit)(np.int64(2**62 - 20), np.int64(2**62 + 20))


def test_a_trip_sees_what_earlier_trips_stored(optimised_nodes):
    def chained(x):
        for i in range(1, len(x)):
            value = x[i - 1]
            for _ in range(30):
                value = value * 0.5 + 1
            x[i] += value

    assert_exact(chained, np.arange(50.0))
    assert not has_lanes(optimised_nodes)


def test_lanes_that_run_out_of_time_are_finished_one_by_one():
    def spin(counts):
        for i in range(len(counts)):
            total = 0
            for step in range(counts[i]):
                total ^= step
            counts[i] = total

    counts = np.full(16, 7)
    counts[3] = 10**8
    ag.function(spin)(counts)
    assert counts.tolist() == [7, 7, 7, 0] + [7] * 12


def test_an_updated_element_that_another_index_reaches_stays_in_memory():
    assert_exact(triple_loop, *[RANDOM.normal(size=(20, 20)) / 10] * 3)


def test_an_error_shows_the_updates_before_it():
    def add_up(totals, x, row):
        for k in range(30):
            totals[row] += x[k]

    assert_exact(add_up, np.zeros(3), np.ones(20), np.int64(1))
    assert_exact(add_up, np.zeros(3), np.ones(30), np.int64(10**12))


def common_length(a, b):
    table = np.zeros((len(a) + 1, len(b) + 1), np.int64)
    for i in range(1, len(a) + 1):
        for j in range(1, len(b) + 1):
            if a[i - 1] == b[j - 1]:
                table[i, j] = table[i - 1, j - 1] + 1
            else:
                table[i, j] = max(table[i - 1, j], table[i, j - 1])
    return table


def looks_ahead(table):
    for i in range(1, len(table)):
        for j in range(1, table.shape[1] - 1):
            table[i, j] = table[i, j - 1] * 0.5 + table[i - 1, j + 1]


@pytest.mark.parametrize(
    ("function", "args", "rows"),
    [
        (common_length, (RANDOM.integers(0, 3, 39), RANDOM.integers(0, 3, 50)), 4),
        (looks_ahead, (RANDOM.normal(size=(30, 30)),), 1),
    ],
)
def test_rows_of_a_recurrence_run_side_by_side_where_they_may(optimised_nodes, function, args, rows):
    assert_exact(function, *args)
    assert max(node.attrs["step"] for node in optimised_nodes if node.op == "for") == rows


def test_an_index_that_only_falls_needs_no_upper_check(optimised_nodes):
    def insertion_sort(a):
        for i in range(1, len(a)):
            key, j = a[i], i
            while j > 0 and a[j - 1] > key:
                a[j] = a[j - 1]
                j -= 1
            a[j] = key

    assert_exact(insertion_sort, RANDOM.normal(size=40))
    inner = next(node for node in optimised_nodes if node.op == "while")
    assert not any(node.op == "check" for node in inner.blocks[0].walk())


@pytest.mark.parametrize("step", [1, -1, -30])
def test_an_index_that_may_turn_back_is_still_checked(step):
    def walk(a, step):
        position, total = 0, 0.0
        for turn in range(len(a) - 1):
            if position < len(a):
                total += a[position]
            if turn < 3:
                position += step
                continue
            if step < 0:
                break
            position += 1
        return total

    assert_exact(walk, np.arange(20.0), np.int64(step))


@pytest.mark.parametrize("columns", [3, 2])
def test_tiny_loops_are_written_out(optimised_nodes, columns):
    def lengths(points, out):
        for i in range(len(points)):
            for axis in range(3):
                out[i] += points[i, axis] * points[i, axis]

    assert_exact(lengths, RANDOM.normal(size=(50, columns)), np.zeros(50))
    assert sum(node.op == "for" for node in optimised_nodes) <= 1


@pytest.mark.parametrize("last", [-10, -11, 9, 10, -(2**63)])
def test_indices_from_data_wrap_and_are_checked(last):
    def mark(marks, positions):
        for position in positions:
            marks[position] += 1

    assert_exact(mark, np.zeros(10), np.array([0, -1, 3, last, 2]))


def doubled_before_a_return(a, short, j):
    j &= 15
    if a[0] > 0:
        for _ in range(20):
            a[5] += a[j]
        return 0.0
    return short[j]


def doubled_before_an_error(a, short, j):
    j &= 15
    for _ in range(20):
        a[5] += a[j]
    return short[j]


def counted_before_a_jump(a, short, j):
    j, counts = j & 15, np.zeros(300)
    for _ in range(20):
        counts[25] += 1
        if a[0] > 0:
            continue
        amount = short[j]
        counts[j * j] += amount
    return counts


def read_ahead_of_an_error(a, short, j):
    for i in range(len(a)):
        x = a[i]
        for k in range(50):
            x = x * 0.5 + k * a[i]
        a[20] = x
        if i > 1:
            continue
        short[i] = x


@pytest.mark.parametrize(
    "function", [doubled_before_a_return, doubled_before_an_error, counted_before_a_jump, read_ahead_of_an_error]
)
def test_a_later_check_says_nothing_of_earlier_indices(function):
    assert_exact(function, np.arange(1.0, 41), np.zeros(3), np.int64(5))


def steady_element(x, flag):
    if flag:
        a = np.ones(4_000_000)
    for i in range(len(x)):
        x[i] *= a[3_000_000]


def recurrence(x, flag):
    if flag:
        a = np.ones(4_000_000)
    for i in range(3_000_000, 3_000_040):
        x[0] = i
        a[i] = a[i - 1] + 1
    x[1] = a[3_000_010]


def steady_lanes(x, flag):
    if flag:
        a = np.ones(4_000_000)
    for i in range(len(x)):
        total = 0.0
        for j in range(40):
            total = total * 0.5 + j + a[i + 3_000_000]
        x[i] = total


@pytest.mark.parametrize("function", [steady_element, recurrence, steady_lanes])
def test_an_unassigned_array_is_not_read_early(function):
    assert_exact(function, np.ones(40), np.True_)
    with pytest.raises(UnboundLocalError):
        ag.function(function)(np.ones(40), np.False_)
