"""Converted code lets go of an object when Python does, which is when a generator closes and `__del__` runs."""

import pytest

import autograph as ag


class Noted:
    def __init__(self, log, truth=True):
        self.log, self.truth = log, truth

    def __bool__(self):
        return self.truth

    def __iter__(self):
        return iter([1, 2])

    def __del__(self):
        self.log.append("freed")


def ticks(log):
    try:
        yield from (1, 2)
    finally:
        log.append("closed")


def fail(_):
    raise KeyError


def body_raises(log):
    for item in ticks(log):
        fail(item)


def body_that_may_break_raises(log):
    for item in enumerate(ticks(log)):
        if fail(item):
            break


def key_raises(log):
    max(ticks(log), key=fail)


def mapped_function_raises(log):
    list(map(fail, ticks(log)))


def item_has_no_truth(log):
    class Doubtful:
        __bool__ = fail

    any(map(lambda _: Doubtful(), ticks(log)))  # noqa: C417


def iterable_is_not_its_iterator(log):
    for item in Noted(log):
        log.append(item)
    for item in Noted(log):
        log.append(item)
        break


def items_are_dropped(log):
    for item in (Noted(log) for _ in range(2)):
        del item
        log.append("deleted")
    for first, _ in (Noted(log) for _ in range(2)):
        log.append(first)
        break


def loop_test(log):
    while Noted(log, len(log) < 3):
        log.append("trip")


def operands(log):
    _ = Noted(log) and log.append("and"), Noted(log, False) or log.append("or")
    _ = log.append("body") if Noted(log) else 0, 0 if Noted(log, False) else log.append("orelse")
    if (Noted(log) and log.append("both")) or Noted(log, False) or log.append("either"):
        pass


def events(program):
    log = []
    try:
        program(log)
    except KeyError:
        log.append("caught")
    return log


@pytest.mark.parametrize(
    "program",
    [
        body_raises,
        body_that_may_break_raises,
        key_raises,
        mapped_function_raises,
        item_has_no_truth,
        iterable_is_not_its_iterator,
        items_are_dropped,
        loop_test,
        operands,
    ],
)
def test_objects_end_in_pythons_order(program):
    ag.register(type("Staged", (), {}), ag.Handler())  # without any, builtins take a shorter way
    assert events(ag.to_graph(program)) == events(program)
