import collections
import contextlib
import copy
import io
import warnings

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.graph.checker import check_graph


def _assert_same(want, got):
    assert type(got) is type(want), f"{got!r} is not {want!r}"
    if isinstance(want, BaseException):
        return
    if isinstance(want, np.ndarray | np.generic | float | complex) and np.asarray(want).dtype.kind in "fc":
        rtol = 100 * np.finfo(np.asarray(want).dtype).eps
        np.testing.assert_allclose(got, want, rtol=rtol, strict=True)
    elif isinstance(want, np.ndarray):
        np.testing.assert_array_equal(got, want, strict=True)
    elif isinstance(want, dict):
        _assert_same(list(want.items()), list(got.items()))
    elif isinstance(want, list | tuple | collections.deque):
        assert len(got) == len(want), f"{got!r} is not {want!r}"
        for wanted, found in zip(want, got, strict=True):
            _assert_same(wanted, found)
    elif hasattr(want, "__dict__") and not callable(want) and type(want).__module__ != "enum":
        _assert_same(*({k: v for k, v in vars(each).items() if k != "__objclass__"} for each in (want, got)))
    elif not callable(want):
        assert got == want


def _observe(function, args):
    args, printed = copy.deepcopy(args), io.StringIO()
    with contextlib.redirect_stdout(printed), warnings.catch_warnings(action="ignore"):
        try:
            outcome = function(*args)
        except ag.StagingError:
            raise
        except Exception as error:
            outcome = error
    return outcome, args, printed.getvalue()


@pytest.fixture(params=["numpy", "native"])
def backend(request):
    return request.param


@pytest.fixture
def stage(backend):
    return lambda function: ag.function(function, backend=backend)


@pytest.fixture
def agrees(stage):
    """Compares results, exception types, arguments afterwards and printed text with plain Python's."""

    def check(function, *calls, traces=1):
        staged = stage(function)
        calls = [call if isinstance(call, tuple) else (call,) for call in calls]
        for args in calls:
            _assert_same(_observe(function, args), _observe(staged, args))
        assert staged.trace_count <= traces
        check_graph(staged.get_concrete_function(*calls[0]).graph)
        return staged

    return check


@pytest.fixture
def agrees_over_time(stage):
    """For a `scenario(decorator)` that returns what it observed."""
    return lambda scenario: _assert_same(_observe(scenario, (lambda f: f,))[::2], _observe(scenario, (stage,))[::2])
