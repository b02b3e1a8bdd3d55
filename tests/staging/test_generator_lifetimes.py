"""A generator that is dropped half-way is closed when Python would close it."""

import itertools

import numpy as np
import pytest


def numbers(x):
    try:
        yield from x
    finally:
        print("closed")


def stepped(x):
    first = next(numbers(x))
    print("after")
    return first


def reduced(x):
    found = any(numbers(x)), all(v < 1 for v in numbers(x))
    print("after")
    return found


def zipped(x):
    for v, _ in zip(numbers(x), range(1), strict=False):
        print(v)
    print("after")


def named(x):
    source = numbers(x)
    first = next(source)
    print("before")
    return first


def wrapped(x):
    source = itertools.islice(numbers(x) if x[0] else numbers(x + 1), 2)
    pairs = enumerate(numbers(x))
    for _ in pairs:
        break
    print(next(source))


def filtered(x):
    doubled = (2 * v for v in numbers(x))
    print(next(doubled))


def rebound(x):
    for _ in range(len(x)):
        source = numbers(x)
        print(next(source))
    source = None
    print("between")
    source = numbers(x)
    print(next(source))
    del source
    print("after")


def first_of(source):
    first = next(source)
    print("before")
    return first


def passed(x):
    total = first_of(numbers(x)) + named(x)
    print("after")
    return total


@pytest.mark.parametrize("program", [stepped, reduced, zipped, named, wrapped, filtered, rebound, passed])
def test_finally_runs_in_pythons_order(agrees, program):
    agrees(program, np.arange(3.0))


def test_a_library_iterator_can_be_stepped_by_hand(agrees):
    def program(x):
        sizes, chosen, indices = map(abs, x), filter(None, x), np.ndindex(2, len(x))
        return next(sizes), list(sizes), next(chosen), list(chosen), next(indices), list(indices)

    agrees(program, np.arange(-1.0, 2))
