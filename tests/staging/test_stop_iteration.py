"""A `StopIteration` ends a `map` or a `filter`, and leaves a generator as a `RuntimeError`."""

# ruff: noqa: C417  (`map` is what is tested)

import functools
import itertools

import numpy as np
import pytest

import autograph as ag


def small(v):
    if v > 1:
        raise StopIteration
    return v + 1


def tidy(v):
    try:
        return small(v)
    except ValueError:
        return -1.0
    finally:
        print("tidied")


def handled(v):
    try:
        return small(v)
    except StopIteration:
        return -1.0


@functools.lru_cache(maxsize=0)
def on_host(v):
    return small(v)


def descend(v):
    return small(v) if v < 3 else descend(v - 1) + 1


def looped(x):
    total = 0.0
    for v in map(small, x):
        total += v
    else:
        print("ended")
    return total


def in_the_body(x):
    try:
        for v in map(abs, x):
            small(v)
    except StopIteration:
        return "passed on"


def resumed(x):
    source = map(small, x[::-1])
    return next(source, None), list(source), next(source, None), list(source)


def columns(x):
    rows = [iter(x), iter(x[1:])]
    return [list(map(next, rows)) for _ in range(3)]


def produce(x):
    for v in x:
        yield small(v)


def caught(x):
    try:
        return sum(produce(x))
    except RuntimeError as error:
        return type(error.__cause__).__name__


class Sequence:
    def __getitem__(self, index):
        return small(index)


PROGRAMS = {
    "list": lambda x: list(map(small, x)),
    "two": lambda x: sum(map(lambda a, b: small(a) * b, x, x)),
    "filter": lambda x: list(filter(small, x)),
    "nested": lambda x: list(map(abs, map(small, x))),
    "chain": lambda x: list(itertools.chain(map(small, x), map(small, x))),
    "zip": lambda x: list(zip(map(small, x), filter(small, x), strict=False)),
    "tuple": lambda x: list(map(small, (0, x[-1], 1))),
    "next": lambda x: list(map(lambda v: next(w for w in x if w > v), x)),
    "tidy": lambda x: list(map(tidy, x)),
    "handled": lambda x: list(map(handled, x)),
    "host": lambda x: list(map(on_host, x)),
    "recursion": lambda x: list(map(descend, x[::-1] * 2)),
    "other error": lambda x: list(map(lambda v: x[int(v) + 1], x)),
    "expression": lambda x: sum(small(v) for v in x),
    "host in expression": lambda x: [*(on_host(v) for v in x)],
    "generator in map": lambda x: list(map(lambda v: sum(produce(x)), x)),
    "comprehension": lambda x: [small(v) for v in x],
    "sequence": lambda x: list(Sequence()),
    **{each.__name__: each for each in (looped, in_the_body, resumed, columns, caught)},
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_does_what_python_does(agrees, name):
    agrees(PROGRAMS[name], np.arange(4.0), np.zeros(4))


def test_a_map_that_cannot_stop_has_no_handler():
    staged = ag.function(lambda x: sum(map(lambda i: x[i], range(9))) + sum(v * v for v in x))
    assert all(node.op != "try" for node in staged.get_concrete_function(np.ones(9)).graph.body.walk())
