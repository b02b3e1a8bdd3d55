"""`RunMode.PY_FUNC`, and messages that are computed when the graph runs, in the frameworks that can call Python."""

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.array_spec import ArraySpec
from tests.frameworks.programs import INPUTS


@pytest.fixture
def framework(framework):
    if framework.__name__.endswith("torch"):
        pytest.skip("an exported program cannot call Python")
    return framework


def py_func(return_dtypes):
    return ag.do_not_convert(run_as=ag.RunMode.PY_FUNC, return_dtypes=return_dtypes)


def test_results_and_keyword_arguments(framework):
    @py_func([ArraySpec((4,), np.float32), np.int32])
    def ranked(values, *, label, extra):
        assert isinstance(values, np.ndarray)
        return np.sort(values) + extra["offset"], len(label)

    staged = framework.Staged(lambda lib, x, w, n: ranked(x, label="abc", extra={"offset": n}))
    for x, n in INPUTS:
        values, length = staged.results(x, n)
        np.testing.assert_array_equal(values, np.sort(x) + n)
        assert length == 3


def test_effects_happen_on_each_trip_that_reaches_them(framework):
    seen = []
    note = py_func(None)(lambda *values: seen.append(values))

    def program(lib, x, w, n):
        for i in range(n):
            if x[i] > 0:
                note(i, x[i])
            else:
                note()
        return x

    framework.Staged(program).results(*INPUTS[0])
    assert sorted(seen) == [(), (0, 0.5), (2, 2.0)]


def test_a_test_with_an_effect_is_evaluated_as_often_as_in_python(framework):
    seen = []

    @py_func(bool)
    def is_below(i, n):
        seen.append(int(i))
        return i < n

    def program(lib, x, w, n):
        i = 0
        while is_below(i, n):
            i += 1
        return i

    assert framework.Staged(program).results(*INPUTS[0])[0] == 3
    assert seen == [0, 1, 2, 3]


def test_a_result_that_does_not_match_is_an_error(framework):
    halve = py_func(np.int32)(lambda values: values / 2)
    with pytest.raises(Exception, match=r"returned float32\[4\], but its return_dtypes say int32\[\]"):
        framework.Staged(lambda lib, x, w, n: halve(x)).results(*INPUTS[0])


def test_the_message_of_an_assert_shows_real_values(framework):
    def program(lib, x, w, n):
        assert x[0] > 0, f"{x[0]:.2f} after {n} trips"
        return x

    with pytest.raises(framework.RunError, match=r"AssertionError: -0\.50 after 0 trips"):
        framework.Staged(program).results(*INPUTS[1])
