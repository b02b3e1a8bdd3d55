"""Comprehensions, unpacking, and the builtins that go through items, on staged values."""

import numpy as np
import pytest

import autograph as ag
from tests.frameworks.programs import INPUTS


def comprehensions(x):
    first, *_, last = x
    return [first - last, *[a * b for a in x for k, b in zip(range(2), x, strict=False) if k], *tuple(x), *x]


def extremes_of_tuples(x):
    pairs = [(bool(a > 0), -abs(a), i) for i, a in enumerate(x)]
    return [*min(pairs), *max(pair for pair in pairs), *max((1, x[0]), (1, x[1]), (0, x[2])), sorted(pairs)[1][2]]


def plain_items_with_staged_keys(x):
    by_size = sorted(range(4), key=lambda i: x[i] if x[i] > 0 else -x[i], reverse=True)
    return [min(range(4), key=lambda i: x[i]), max(0, 1, 2, key=lambda i: (bool(x[i] > 0), i)), *by_size]


def maps(x):
    def is_small(a):
        return bool(-1 < a < 1)

    return [any(map(is_small, x)), all(map(is_small, x)), max(map(abs, x)), sum(map(is_small, x))]


@pytest.mark.parametrize("program", [comprehensions, extremes_of_tuples, plain_items_with_staged_keys, maps])
def test_matches_python(framework, program):
    staged = framework.stage(ag.convert(program), np.float32(INPUTS[0][0]))
    for x, _ in INPUTS:
        np.testing.assert_allclose(np.float32(staged(np.float32(x))), np.float32(program(np.float32(x))), rtol=1e-6)


@pytest.mark.parametrize(
    "program",
    [
        lambda x: [a for a in x if a > 0],
        lambda x: sum(a for a in x if a > 0 and a < 1),
        lambda x: list(filter(lambda a: a > 0, x)),
    ],
)
def test_a_staged_filter_is_refused(framework, program):
    line = program.__code__.co_firstlineno
    with pytest.raises(ag.StagingError, match=f"test_iterables.py:{line}: which items this filter keeps"):
        framework.stage(ag.convert(program), np.ones(3, "f4"))(np.ones(3, "f4"))


def test_any_over_a_map_with_effects_is_refused(framework):
    def program(x):
        seen = []
        return any(map(lambda a: seen.append(a) or a > 0, x)), len(seen)  # noqa: C417

    with pytest.raises(ag.StagingError, match="'seen' would change for every item"):
        framework.stage(ag.convert(program), np.ones(3, "f4"))(np.ones(3, "f4"))
