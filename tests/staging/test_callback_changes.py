"""A callback changes what the trace took to be fixed."""

import math

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.tracing import rechecks

py_func = ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
CHANGES = {}


def helper(x):
    return x + 1


class Scale:
    def apply(self, x):
        return x * 2


@py_func
def rebind():
    globals().update(CHANGES)


def afterwards(x):
    rebind()
    return Scale().apply(helper(x)) + math.pi + abs(x)


def next_trip(x):
    for _ in range(int(x)):
        x = Scale().apply(helper(x)) + math.pi + abs(x)
        rebind()
    return x


def only_before(x):
    x = Scale().apply(helper(x)) + math.pi + abs(x)
    rebind()
    return x


@pytest.mark.parametrize("program", [afterwards, next_trip, only_before])
def test_a_rebound_definition_is_refused_if_it_is_used_again(stage, program):
    x, staged = np.float64(2), stage(program)
    want = program(x)
    for name in ("helper", "Scale", "math", "abs"):
        with pytest.MonkeyPatch.context() as patch:
            assert staged(x) == want
            before = dict(globals())
            patch.setitem(CHANGES, name, None)
            try:
                if program is only_before:
                    assert staged(x) == want
                else:
                    with pytest.raises(ag.StagingError, match=rf"changes\.py:\d+: this call rebound '{name}'"):
                        staged(x)
            finally:
                del globals()[name]
                globals().update(before)


def test_a_handler_does_not_use_a_rebound_method(stage):
    class Local:
        def value(self):
            return 1

    @py_func
    def fail():
        Local.value = lambda self: 2
        raise ValueError

    def program(instance):
        try:
            fail()
        except ValueError:
            return instance.value()

    with pytest.raises(ag.StagingError, match=r"rebound '.*value'"):
        stage(program)(Local())


@py_func
def fold(array):
    array.resize((2, 2), refcheck=False)


@pytest.mark.parametrize("read", [len, lambda x: x.shape, lambda x: x.ndim, np.zeros_like])
def test_the_sizes_of_a_reshaped_array_are_refused(stage, read):
    def argument(x):
        fold(x)
        return read(x)

    def local(x):
        y = x + 1
        fold(y)
        return read(y)

    def finished(x):
        before = read(x)
        fold(x)
        return before

    for program in (argument, local):
        with pytest.raises(ag.StagingError, match="this call changed the shape"):
            stage(program)(np.ones(4))
    np.testing.assert_equal(stage(finished)(np.ones(4)), finished(np.ones(4)))


def test_many_callbacks_are_checked_at_each_use(stage, monkeypatch):
    monkeypatch.setattr(rechecks, "_MOST_PAIRS", 1)

    def program(x):
        rebind()
        return helper(x) + math.pi + abs(x)

    staged, original = stage(program), helper
    assert staged(1.0) == program(1.0)
    CHANGES["helper"] = None
    try:
        with pytest.raises(ag.StagingError, match="rebound 'helper'"):
            staged(1.0)
    finally:
        CHANGES.clear()
        globals()["helper"] = original


def test_an_array_of_another_path_is_not_taken_for_a_reshaped_one(agrees):
    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC)
    def look(array):
        return None

    def choose(a, b, takes_first):
        chosen = a[1:] if takes_first else b[1:]
        look(chosen)
        return len(chosen), chosen

    agrees(choose, *[(np.ones(4), np.ones(5, np.float32), np.bool_(flag)) for flag in (True, False)])
