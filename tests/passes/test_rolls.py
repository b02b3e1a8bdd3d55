"""A roll is read in place by the kernel that uses it."""

import numpy as np
import pytest

import autograph as ag

RANDOM = np.random.default_rng(0)


def diffused(u, shifts):
    return u + np.roll(u, 1, 0) + np.roll(u, -1, 1) - np.roll(np.roll(u * u, shifts[0], 0), shifts[1], 1)


def streamed_in_place(u, shifts):
    u[3] = np.roll(u[3], shifts[0])
    u += np.roll(u, shifts[1], 1)
    u[:] = np.concatenate((u[2:], u[:2]))


def read_after_a_change(u, shifts):
    earlier = np.roll(u, shifts[0], 1)
    u[5] = 0
    later = np.roll(u, 1, 0)
    later[0] += 1
    return earlier + later


def viewed(u, shifts):
    twice = np.roll(np.roll(u, shifts[0], 1), 5, 1)
    return twice.T + 1, (np.roll(u, 1, 1) + 1)[::-2, 3:] * 2, np.roll(u, shifts[1]) * 2, np.roll(u[::2, ::-3], 2, 1) * 2


def reduced(u, shifts):
    ramp = np.arange(u.shape[1])
    moved = np.roll(u + ramp, shifts[0], 1)
    return (u * np.roll(u, shifts[1], 1)).sum(), moved.argmax(1), np.roll(u, 1, 0)[np.roll(u, 1, 1) > 1]


def not_rolls(u, shifts):
    return np.concatenate((u[2:], u[1:3])) + 1, np.concatenate((u[:, 2:], u[::-1, :2]), 1) + 1


@pytest.mark.parametrize(("shape", "dtype"), [((9, 70), np.int8), ((150, 301), float)])
@pytest.mark.parametrize("function", [diffused, streamed_in_place, read_after_a_change, viewed, reduced, not_rolls])
def test_rolls_agree_with_numpy(function, shape, dtype):
    staged = ag.function(function)
    for shifts in np.array([[0, 0], [1, -1], [-8, 37], [shape[1], 1000]]):
        ours = RANDOM.integers(0, 4, shape).astype(dtype)
        numpys = ours.copy()
        np.testing.assert_equal((staged(ours, shifts), ours), (function(numpys, shifts), numpys))


def test_rolls_take_no_memory(optimised_nodes):
    ag.function(diffused)(np.ones((30, 40)), np.array([1, 2]))
    assert [node.op for node in optimised_nodes].count("empty") == 1
