import numpy as np
import pytest

import autograph as ag


def neighbours(x):
    n, total = len(x), 0
    for i in range(n):
        total = (total ^ x[(i + 1) % n]) + 3 * x[(i - 1) % n] + 5 * x[(i + n) % n]
    return total


def far_neighbours(x):
    n, total = len(x), 0
    for i in range(n):
        total = (total ^ x[(i + 2) % n]) + 3 * x[(i - 2) % n] + 5 * x[(i + n + 1) % n]
    return total


def digits(k, base):
    return k % 10, k // 10, k % base, k // base


def count_of_remainders(nodes):
    return sum(node.attrs.get("name") == "remainder" for node in nodes)


@pytest.mark.parametrize("function", [neighbours, far_neighbours])
def test_periodic_indices(function):
    staged = ag.function(function)
    for n in (7, 1, 2, 3, 0, 30):
        x = np.arange(n) ** 2 + 1
        assert staged(x) == function(x)


def test_a_near_neighbour_takes_no_division(optimised_nodes):
    ag.function(neighbours)(np.arange(30))
    assert count_of_remainders(optimised_nodes) == 0


def test_a_remainder_comes_from_its_quotient(optimised_nodes):
    staged = ag.function(digits)
    for k in np.array([0, 19, -19, -(2**63), 2**63 - 1]):
        for base in np.array([7, -7, 0]):
            with np.errstate(all="ignore"):
                assert staged(k, base) == digits(k, base)
    assert count_of_remainders(optimised_nodes) == 1
