"""A generator that is dropped half-way is closed when Python would close it."""

import collections
import contextlib
import functools
import gc
import itertools
import traceback

import numpy as np
import pytest


def numbers(x, name=""):
    try:
        yield from x
    finally:
        print("closed", name)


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


def appended(x):
    sources = []
    sources.append(numbers(x, "a"))
    sources += [numbers(x, "b")]
    print(next(sources[0]), next(sources[1]))
    sources.pop()
    print("one left")


def grown(x):
    sources = [numbers(x, i) for i in range(int(x[-1]))]
    print([next(source) for source in sources])
    last, copied = sources.pop(), list(sources)
    sources.clear()
    print("cleared")
    del copied
    print(next(last))
    print("end")


def nested(x):
    table = {"rows": [numbers(x, "a")], "other": numbers(x, "b")}
    print(next(table["rows"][0]), next(table["other"]))
    print("end")


def replaced(x):
    table = {"rows": []}
    table["rows"].append(numbers(x, "a"))
    print(next(table["rows"][0]))
    table["rows"][0] = None
    print("end")


class Reader:
    def __init__(self, x):
        self.source = numbers(x)

    def rows(self, x):
        for v in numbers(x, "rows"):
            yield v + 1


def in_an_instance(x):
    reader = Reader(x)
    print(next(reader.source))
    reader = None
    print("end")


def delegating(x):
    yield from numbers(x, "inner")


def indirect(x):
    sources = {}
    sources["a"] = delegating(x)
    print(next(sources["a"]))
    print("end")


def all_rows(readers, x):
    for reader in readers:
        yield from reader.rows(x)


def through_a_list(x):
    sources = []
    sources.append(all_rows([Reader(x)], x))
    print(next(sources[0]))
    print("end")


def queued(x):
    queue = collections.deque([numbers(x, "a")])
    queue.append(numbers(x, "b"))
    print(next(queue[0]), next(queue[1]))
    queue.popleft()
    print("end")


def optional(x):
    source = numbers(x) if x[1] else None
    if source is not None:
        print(next(source))
    print("end")


def looped_over(x):
    for source in [numbers(x, "a"), numbers(x, "b")]:
        print(next(source))
    print("end")


def stepper(x):
    source = numbers(x, "first")

    def step(restart):
        nonlocal source
        if restart:
            source = numbers(x, "second")
        return next(source)

    return step


def enclosed(x):
    step = stepper(x)
    print(step(False))
    print(step(True))
    print("before")
    del step
    print("end")


def reading(x):
    source = numbers(x)
    return lambda: next(source)


def closures_in_a_list(x):
    steps = []
    steps.append(reading(x))
    print(steps[0]())
    print("end")


def partly_applied(x):
    step = functools.partial(next, numbers(x))
    print(step())
    print("end")


def borrowing(x):
    source = numbers(x)
    yield next(source)
    yield 0.0


def left_by_break(x):
    for v in borrowing(x):
        print(v)
        break
    print("end")


def failing(x, how):
    source = numbers(x)
    print(next(source))
    if how == "raise" and x[1]:
        raise IndexError
    return x[int(x[-1]) + 1] if how == "index" else [1].index(int(x[-1]))


def handled(x):
    for how in ("raise", "index", "host"):
        try:
            failing(x, how)
        except (IndexError, ValueError):
            print("handling")
        finally:
            print("finally")
    print("end")


def saved(x):
    try:
        failing(x, "raise")
    except IndexError as error:
        kept = error
    print("handled")
    del kept
    print("end")


def suppressed(x):
    with contextlib.suppress(IndexError):
        try:
            failing(x, "index")
        finally:
            print("finally")
    print("end")


def returned_from_handler(x):
    try:
        return failing(x, "raise")
    except IndexError:
        print("handling")
        return 0


def descending(x, depth):
    source = numbers(x)
    if next(source) >= depth:
        raise KeyError
    descending(x, depth - 1)


def handled_in_a_loop(x):
    for _ in range(int(x[-1])):
        try:
            descending(x, x[-1])
        except KeyError:
            print("handling")
            continue
    print("end")


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    "program",
    [
        *(appended, grown, nested, replaced, in_an_instance, indirect, through_a_list, queued, optional, looped_over),
        *(enclosed, closures_in_a_list, partly_applied, left_by_break),
        *(handled, saved, suppressed, returned_from_handler, handled_in_a_loop),
    ],
)
def test_a_container_a_closure_or_an_exception_holds_it(agrees, no_collector, program):
    agrees(program, np.arange(3.0))


@pytest.mark.parametrize("how", ["raise", "index", "host"])
def test_an_exception_holds_it_for_the_caller(agrees_over_time, no_collector, how):
    def scenario(decorator):
        try:
            decorator(failing)(np.arange(3.0), how)
        except (IndexError, ValueError) as error:
            print([entry.lineno for entry in traceback.extract_tb(error.__traceback__) if entry.name == "failing"][-1])
        print("end")

    agrees_over_time(scenario)


def test_a_list_of_generators_without_cleanups_keeps_its_length(agrees):
    def plain(x):
        for v in x:
            yield np.abs(v)

    def firsts(*sources):
        return [next(source) + next(source) for source in sources]

    def program(x):
        sources = []
        sources.append(plain(x))
        return firsts(*sources)

    agrees(program, np.arange(3.0))


def test_a_library_iterator_can_be_stepped_by_hand(agrees):
    def program(x):
        sizes, chosen, indices = map(abs, x), filter(None, x), np.ndindex(2, len(x))
        return next(sizes), list(sizes), next(chosen), list(chosen), next(indices), list(indices)

    agrees(program, np.arange(-1.0, 2))
