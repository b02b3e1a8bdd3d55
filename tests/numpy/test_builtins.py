"""Builtins and the standard library, where the obvious definition is not quite Python's."""

import copy
import itertools
import math

import numpy as np
import pytest

import autograph as ag
from tests.numpy.staging import difference


class Quantity:
    def __init__(self, value):
        self.value = value

    def __divmod__(self, other):
        return self.value, other

    def __trunc__(self):
        return 7

    def __int__(self):
        return 8


def product_of_a_list_that_then_grows(m):
    members = [m[0, 0]]
    pairs = itertools.product(members, members)
    members.append(2.0)
    return list(pairs)


CASES = {
    "copy keeps the order": lambda m: (copy.copy(m).strides, copy.deepcopy([m])[0].strides),
    "an array equals itself": lambda m: ([m, m + 1].index(m), [m].count(m)),
    "a NaN equals itself": lambda m: [m[0, 0], math.nan].index(math.nan),
    "default beside several arguments": lambda m: max(m[0, 0], 2, default=0),
    "round of a bool": lambda m: round(bool(m[0, 1]), 1),
    "own divmod": lambda m: divmod(Quantity(m[0, 1]), 2),
    "divmod": lambda m: (divmod(m, 2), divmod(int(m[1, 2]), -2)),
    "own trunc": lambda m: (math.trunc(Quantity(m[0, 1])), math.trunc(-m[0, 1] * 2.5)),
    "math of a string": lambda m: math.sqrt(str(m[0, 1])),
    "sum of strings": lambda m: sum([str(m[0, 1])], ""),
    "negative repeat": lambda m: list(itertools.product(m[0], repeat=-1)),
    "product reads at once": product_of_a_list_that_then_grows,
}


def outcome(function):
    try:
        return function(np.asfortranarray(np.arange(6.0).reshape(2, 3)))
    except (TypeError, ValueError) as error:
        return error


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_python(case):
    assert difference(outcome(ag.function(CASES[case], backend="numpy")), outcome(CASES[case])) is None
