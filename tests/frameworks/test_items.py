"""`x[key] = value` on a local array, against NumPy."""

import numpy as np
import pytest

import autograph as ag
from tests.frameworks.programs import INPUTS, WEIGHT


def fill_by_counter(lib, x, w, n):
    out = x * 0
    for i in range(n):
        out[i] = x[i] * w[i]
        out[-1] += 1
    return out


def fill_a_table(lib, x, w, n):
    table = lib.stack([x, w, x, w])
    for i in range(n):
        table[i, 3 - i] = 7
        if x[i] > 0:
            table[i - 1] = table[i] * 2
    return table


def slices_and_masks(lib, x, w, n):
    out = lib.stack([x, w])
    if n:
        out[:, 1:3] = w[:2]
        out[..., n - 1] = 5
    out[out < 0] = 0
    return out


@pytest.mark.parametrize("program", [fill_by_counter, fill_a_table, slices_and_masks])
def test_matches_numpy(framework, program):
    staged = framework.Staged(program)
    for x, n in INPUTS:
        np.testing.assert_allclose(staged.results(x, n)[0], program(np, np.float32(x), np.float32(WEIGHT), n))


def test_an_index_out_of_range_fails(framework):
    def program(lib, x, w, n):
        out = x * 0
        for i in range(n + 1):
            out[i] = 1
        return out

    with pytest.raises((framework.RunError, IndexError), match=r"out of (bounds|range)|does not index into"):
        framework.Staged(program).results(*INPUTS[2])


def test_another_name_sees_the_write_or_it_is_refused(framework):
    def program(lib, x, w, n):
        out = x * 1
        other = out
        if n:
            out[0] = 9
        return other

    staged = framework.Staged(program)
    if framework.__name__.endswith("torch"):
        assert [staged.results(*inputs)[0][0] for inputs in INPUTS[:2]] == [9, -0.5]
    else:
        with pytest.raises(ag.StagingError, match=r"test_items.py:\d+: 'out' may also be held"):
            staged.results(*INPUTS[0])
