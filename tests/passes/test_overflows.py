import numpy as np
import pytest

import autograph as ag
from autograph.runtime.graph.rewrite import specialised
from autograph.runtime.passes.overflows import simplify_overflow_checks


def checks_left(function, *args):
    graph = specialised(ag.function(function).get_concrete_function(*args).graph)
    simplify_overflow_checks(graph)
    return sum(node.op == "check" for node in graph.body.walk())


def count_positive(x):
    count = 0
    for value in x:
        if value > 0:
            count += 1
    return count


def count_from(start, x):
    count = int(start)
    for _ in x:
        count += 1
    return count


def test_a_counter_that_starts_small_needs_no_check():
    x = np.random.default_rng(0).normal(size=1000)
    assert checks_left(count_positive, x) == 0
    assert ag.function(count_positive)(x) == count_positive(x)


def test_a_counter_that_starts_anywhere_keeps_its_check():
    with pytest.raises(OverflowError):
        ag.function(count_from)(np.int64(2**63 - 3), np.ones(5))


@pytest.mark.parametrize("offset", [5, -5])
def test_one_check_covers_a_product_and_a_sum_exactly(offset):
    def affine(n):
        return 3 * int(n) + offset

    assert checks_left(affine, np.int64(0)) == 1
    staged = ag.function(affine)
    for n in (edge + step for edge in (2**63 // 3, -(2**63) // 3) for step in range(-3, 4)):
        if all(-(2**63) <= each < 2**63 for each in (3 * n, affine(n))):
            assert staged(np.int64(n)) == affine(n)
        else:
            with pytest.raises(OverflowError):
                staged(np.int64(n))
