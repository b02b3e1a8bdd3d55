"""Formatting and iteration keep Python's meaning on plain values, also while a handler is registered."""

import itertools

import numpy as np
import pytest

import autograph as ag


class Staged:
    pass


class Shown:
    def __format__(self, spec):
        return f"<{spec}>"

    def format(self, *args):
        return args


def formats():
    width, pattern, name = 6, "%s-%03d", "é"
    return (
        f"{name!a:>{width}}|{name!r}|{1.5:.{width}f}|{{}}|{Shown():a{width}b}|{width=}!",
        (pattern % (name, width), "%(a)s" % {"a": [1]}, b"%d" % width, 20 % width),  # noqa: UP031
        ("{0}{k}".format([1], k=Shown()), Shown().format(1), "{a}".format_map({"a": 1}), str.format("{}", 1)),  # noqa: UP032
        (str(), str(b"a", encoding="ascii"), ",".join(map(str, range(3))), "".join({"a": 1}), format(Shown(), "x")),  # noqa: UP018
    )


def iterates():
    log, pairs = [], [(2, "b"), (1, "z"), (1, "a")]
    (first, _), *rest = pairs
    return (
        (first, *rest, [y for x in pairs if x[0] and (y := x[1]) > "a"], list(), tuple(filter(None, [0, 1]))),  # noqa: C408
        (min(pairs), max(pairs, key=lambda pair: -pair[0]), min([], key=abs, default=7), max(1, -2, key=abs)),
        (sorted(pairs, key=lambda pair: pair[0], reverse=True), sorted(iter(pairs)), min(iter(pairs), key=None)),
        (
            any(map(bool, itertools.count())),
            min((log.append(i) or i for i in (1, 2)), key=lambda i: log.append(-i) or i),
        ),
        log,
    )


def takes_remainders():
    modulus, text, array, keys, owner = 4, "%d!", np.arange(5, 11).reshape(2, 3), [0, 1], Shown()
    alias, owner.count = array, 9
    text %= modulus
    alias[keys.pop(), 0] %= modulus + 1
    alias[0, 1:] %= modulus
    alias %= modulus
    owner.count %= modulus
    return text, array.tolist(), keys, owner.count, sorted(locals())


def asks_about_types():
    answers = []
    for value in (True, False, 1, 0.0, None, np.True_):
        answers += [value is True, value is not False, isinstance(value, int), type(value)]
        match value:
            case True | None:
                answers.append("first")
            case False:
                answers.append("second")
    return answers, (lambda type, isinstance: (type(1), isinstance(2, 3)))(str, pow), isinstance(*(1, int))


@pytest.fixture(autouse=True, scope="module")
def _with_a_handler():
    ag.register(Staged, ag.Handler())


@pytest.mark.parametrize("program", [formats, iterates, takes_remainders, asks_about_types])
def test_matches_python(program):
    assert ag.convert(program)() == program()


@pytest.mark.parametrize(
    "program",
    [
        lambda: min(iter(())),
        lambda: max((1,), (2,), default=0),
        lambda: sorted((1,), (2,)),
        lambda: min([(1,), ("a",)]),
        lambda: ",".join([1]),
        lambda: ",".join(1),
        lambda: f"{[]:d}",
        lambda: list(1, 2),
    ],
)
def test_fails_as_python_does(program):
    with pytest.raises((TypeError, ValueError)) as expected:
        program()
    with pytest.raises(expected.type) as actual:
        ag.convert(program)()
    assert str(actual.value) == str(expected.value)
