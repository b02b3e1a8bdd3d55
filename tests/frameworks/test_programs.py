"""Each program, staged once, against itself run eagerly and unconverted."""

import numpy as np
import pytest

from tests.frameworks.programs import INPUTS, PROGRAMS


def assert_close(actual, expected):
    assert len(actual) == len(expected)
    for staged, eager in zip(actual, expected, strict=True):
        staged = np.asarray(staged)
        np.testing.assert_allclose(staged, np.asarray(eager), rtol=2e-5, atol=1e-6, equal_nan=False)
        assert staged.shape == np.shape(eager)
        if not isinstance(eager, int | float):
            assert staged.dtype == np.asarray(eager).dtype


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.__name__)
def test_results_and_gradients_match_eager(framework, program):
    staged = framework.Staged(program)
    for x, n in INPUTS:
        results, gradients = framework.eager(program, x, n)
        assert_close(staged.results(x, n), results)
        if (x, n) in framework.GRADIENT_INPUTS:
            assert_close(staged.gradients(x, n), gradients)
    assert staged.trace_count == 1
