"""Which results are one object."""

import numpy as np
import pytest

KEPT = []


def twice(m, n):
    t = m[0]
    return t, t, m[0], m[0], t is m[0]


def stored(m, n):
    t, KEPT[:] = m.reshape(-1), []
    KEPT.append(t)
    return t, KEPT[0], m.T, m.T


def chosen(m, n):
    t = m[0] if n > 1 else m[1]
    u = t if n > 2 else m[0]
    return t, u, t, u is t


def collected(m, n):
    rows, t = [], m[0]
    for i in range(n):
        if i % 2:
            t = m[1]
        rows.append(t)
        rows.append(m[1])
    return (*[rows[i] for i in (0, 1, -2, -1)], t)


def in_fortran_order(m, n):
    t = m.T + 1
    return t, t


def pair(t, n):
    if n == 0:
        u = t[1:]
        return t, u, u, t[1:]
    return pair(t, n - 1)


def recursive(m, n):
    t = m[0]
    return t, *pair(t, n)


@pytest.mark.parametrize("program", [twice, stored, chosen, collected, in_fortran_order, recursive])
def test_a_view_is_one_object_and_equal_views_are_two(stage, program):
    def described(results):
        return [([each is other for other in results], np.asarray(each).tolist()) for each in results]

    m, staged = np.arange(6.0).reshape(2, 3), stage(program)
    for n in np.arange(1, 4):
        assert described(staged(m, n)) == described(program(m, n))
