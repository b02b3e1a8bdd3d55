"""Tables that are worked through in vectors give Python's answers bit for bit."""

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.native.target import host

RANDOM = np.random.default_rng(0)


def warping(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, :] = 0
    for i in range(len(a)):
        weight = 1 + a[len(a) - 1 - i] ** 2
        for j in range(len(b)):
            step = min(cost[i, j + 1], cost[i + 1, j], cost[i, j]) + weight * abs(a[i] - b[j] * b[0])
            cost[i + 1, j + 1] = step + 2 if abs(i - j) > 9 else step
    return cost[-1].copy()


def edits(a, b):
    table = np.zeros((len(a) + 3, len(b) + 2), np.int16)
    table[:, 1], table[2] = np.arange(len(a) + 3), -np.arange(len(b) + 2)
    for i in range(3, len(a) + 3):
        for j in range(2, len(b) + 2):
            if (a[i - 3] > 0) == (b[j - 2] > 0):
                table[i, j] = table[i - 1, j - 1] * 3
            else:
                table[i, j] = table[i - 1, j] - table[i, j - 1]
    return table[-1, -1], table[-1, 5]


def in_rounds(a, b):
    paths, total = np.ones((len(a), len(b))), 0.0
    for _ in range(3):
        for i in range(1, len(a)):
            for j in range(1, len(b)):
                paths[i, j] = 0.5 * paths[i - 1, j] + 0.25 * paths[i, j - 1]
        paths[0] = paths[-1]
        total += paths[-1, -1]
    return total


def read_in_the_middle(a, b):
    paths, total = np.ones((len(a), len(b))), 0.0
    for _ in range(2):
        total += paths[7, 9]
        for i in range(1, len(a)):
            for j in range(1, len(b)):
                paths[i, j] = paths[i - 1, j] + paths[i, j - 1]
    return total


def returned_whole(a, b):
    paths = np.ones((len(a), len(b)))
    for i in range(1, len(a)):
        for j in range(1, len(b)):
            paths[i, j] = paths[i - 1, j] + paths[i, j - 1]
    return paths


def fed_by_itself(a, b):
    paths = np.ones((len(a), len(b)))
    for i in range(1, len(a)):
        for j in range(1, len(b)):
            paths[i, j] = paths[i - 1, j] + paths[i, j - 1] + paths[3, j]
    return paths[-1, -1]


@pytest.mark.parametrize("shape", [(33, 70), (65, 33), (64, 40)])
@pytest.mark.parametrize("function", [warping, edits, in_rounds])
def test_the_last_row_is_right(function, shape, optimised_nodes):
    staged, (a, b) = ag.function(function), (RANDOM.normal(size=size) for size in shape)
    with np.errstate(all="ignore"):
        np.testing.assert_equal(staged(a, b), function(a, b))
        a[20] = b[11] = np.nan
        np.testing.assert_equal(staged(a, b), function(a, b))
    carries_vectors = any(node.op == "for" and any(each.is_array for each in node.outputs) for node in optimised_nodes)
    assert carries_vectors == (host().vector_bytes >= 32)


@pytest.mark.parametrize("function", [read_in_the_middle, returned_whole, fed_by_itself])
def test_rows_that_are_read_are_stored(function):
    a, b = np.zeros(40), np.zeros(50)
    np.testing.assert_equal(ag.function(function)(a, b), function(a, b))
