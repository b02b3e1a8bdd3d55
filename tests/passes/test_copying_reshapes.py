"""A reshape that must copy waits for the kernel that writes its source."""

import numpy as np
import pytest

import autograph as ag


def of_a_roll(x):
    return np.roll(x, 3)[::3].reshape(-1) * 2


def of_a_reshaped_ramp(x):
    return (x + np.arange(3)).reshape(3, -1)[:, ::2].reshape(-1) * 2


def of_a_copy(x):
    waves = np.floor(x) ** 3 // 7
    return waves.copy()[:, :2].argmax(), waves.min(), waves.max()


@pytest.mark.parametrize("function", [of_a_roll, of_a_reshaped_ramp, of_a_copy])
def test_the_copy_has_the_new_elements(function):
    staged = ag.function(function)
    for x in np.random.default_rng(0).uniform(0, 1000, (2, 503, 3)):
        np.testing.assert_equal(staged(x), function(x))
