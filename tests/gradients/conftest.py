import numpy as np
import pytest

import autograph as ag
from autograph.runtime.graph.checker import check_graph


def _differences(fn, args, position, step=1e-6):
    """Central differences of the undecorated function. It gets copies, as it may write to them."""

    def at(index, change):
        moved = [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        if isinstance(args[position], np.ndarray):
            moved[position][index] += change
        else:
            moved[position] += change
        return fn(*moved)

    result = np.zeros_like(args[position])
    for index in np.ndindex(result.shape):
        for unit in (1, 1j) if result.dtype.kind == "c" else (1,):
            result[index] += unit * (at(index, step * unit) - at(index, -step * unit)) / (2 * step)
    return result


def _copies(args):
    return [np.copy(arg) if isinstance(arg, np.ndarray) else arg for arg in args]


@pytest.fixture
def check():
    """Compares value, gradients and changed arguments with the undecorated function's; then the second order."""

    def compare(fn, *args, argnums=(0,), backends=("numpy",), second_order=True):
        expected_args = _copies(args)
        expected = fn(*expected_args)
        slopes = [_differences(fn, args, position) for position in argnums]
        for backend in backends:
            staged, given = ag.value_and_grad(fn, argnums, backend), _copies(args)
            value, gradients = staged(*given)
            check_graph(staged.get_concrete_function(*given).graph)
            np.testing.assert_allclose(value, expected, rtol=1e-10)
            for gradient, slope, position in zip(gradients, slopes, argnums, strict=True):
                assert np.shape(gradient) == np.shape(args[position])
                np.testing.assert_allclose(gradient, slope, rtol=2e-5, atol=1e-6, equal_nan=False)
            for changed, wanted in zip(given, expected_args, strict=True):
                if isinstance(wanted, np.ndarray):
                    np.testing.assert_allclose(changed, wanted, rtol=1e-10)
        if second_order:
            first = ag.grad(fn, argnums[0], "numpy")
            direction = np.random.default_rng(1).normal(size=np.shape(args[argnums[0]]))

            def slope_along(*args):
                return np.sum(np.real(first(*args)) * direction)

            compare(slope_along, *args, argnums=argnums, backends=backends, second_order=False)

    return compare
