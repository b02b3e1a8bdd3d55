"""Plainly converted code, reached through `RunMode.GRAPH`, stages into our graph by `ag.register`'s protocol."""

import numpy as np
import pytest

import autograph as ag
from autograph.runtime import dispatch

LOG = []


def branches(x, a):
    if x > 1 and not a[0] > 5:
        y = x * 2
    elif x < 0 or a[1] > 9:
        y = a[0]
    else:
        y = 0
    return y, (x if x > 0 else -1)


def loops(x, a):
    total, weights = 0, np.zeros(3)
    while total < x:
        total += 0.75
        weights += a
    for i in range(int(x)):
        if i == 1:
            continue
        weights[i % 3] = total
    return total, weights


def exits(x, a):
    for scale in (1, 2, 3):
        if scale * x > 5:
            break
    for i, item in enumerate(a):
        if item > x:
            return i, scale
        a[i] = -item
    return -1, scale


def unbound(x, a):
    if x > 1:
        y = x
    if x > 0:
        return y
    return x


def raises(x, a):
    assert x != 1, "one"
    if x > 3:
        raise ValueError("large", x)
    return any(a[i] > x for i in (0, 2, int(x) + 2)), max(x, a[0])


@ag.do_not_convert(run_as=ag.RunMode.PY_FUNC, return_dtypes=np.float64)
def rounded(x):
    return np.float64(f"{x:.0f}")


def effects(x, a):
    print("start")
    if x > 0:
        print(f"x is {x:.2f}", a)
        x = rounded(x)
    return x


def _calling(function):
    unconverted = ag.do_not_convert(lambda x, a: function(x, a))
    return lambda x, a: unconverted(x, a)


def _from_text(function):
    namespace = dict(globals())
    exec(ag.to_code(function), namespace)
    return namespace[function.__name__]


CALLS = [(np.float64(x), np.array([1.0, 2.0, 3.0])) for x in (-1, 0.5, 1, 2.5, 3, 7)]


@pytest.mark.parametrize("convert", [ag.to_graph, _from_text])
@pytest.mark.parametrize("function", [branches, loops, exits, unbound, raises, effects])
def test_plainly_converted_code_is_staged(agrees, function, convert):
    agrees(_calling(convert(function)), *CALLS)


def test_the_functional_statements_can_be_called_directly(agrees):
    def halvings(x, a):
        count = 0

        def halve():
            nonlocal x, count
            x, count = x / 2, count + 1

        ag.while_stmt(lambda: x > 1, halve, None, (("x", "count"), ("x", "count"), ()))
        return x, count

    assert "while" in str(agrees(_calling(halvings), *CALLS).get_concrete_function(*CALLS[0]).graph)


def appends(x, a):
    if x > 0:
        LOG.append(1)


def may_be_none(x, a):
    best = None
    for item in a:
        if best is None or item < best:
            best = item
    return best


def shares_an_array(x, a):
    out = np.zeros(3)
    view = out[:2]
    if x > 0:
        out[0] = x
    return view, out


def catches(x, a):
    try:
        if x > 0:
            raise KeyError
    except KeyError:
        return 1


def shares_an_iterator(x, a):
    rest = iter((1, 2, 3))
    for item in rest:
        if item > x:
            break
    return list(rest)


def recurses(x, a):
    return recurses(x - 1, a) if x > 0 else 0


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (appends, "changes 'LOG'"),
        (may_be_none, "'best' is not"),
        (shares_an_array, "'out'"),
        (catches, "a `try`"),
        (recurses, "recursive"),
        (shares_an_iterator, "iterator"),
    ],
)
def test_what_plain_code_hides_from_the_tracer_is_refused(function, cause):
    with pytest.raises(ag.StagingError, match=rf"test_tracer_handler.py:\d+: .*{cause}"):
        ag.function(_calling(ag.to_graph(function)))(*CALLS[0])
    assert not LOG


class Lanes(np.ndarray):
    pass


class Symbol:
    def __gt__(self, other):
        return Symbol()


@pytest.mark.parametrize("value", [np.ones(1).view(Lanes), Symbol()])
def test_a_test_on_a_third_partys_type_is_refused(monkeypatch, stage, value):
    monkeypatch.setattr(dispatch, "_handlers", dict(dispatch._handlers))
    ag.register(type(value), ag.Handler())
    assert type(stage(lambda x: x > 0)(value)) is type(value)
    with pytest.raises(ag.StagingError, match=r"test_tracer_handler.py:\d+: .*has its own handler"):
        stage(ag.convert(lambda x: 1 if x > 0 else 2))(value)
