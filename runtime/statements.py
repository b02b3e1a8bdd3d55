"""The statements that converted code calls: Python's own on plain values, and a handler's on staged ones.

Each lets go of the user's objects when Python would, since that is when a generator closes and `__del__` runs. An
exception keeps our frames and their variables, through the `f_back` of a block's.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autograph.runtime.dispatch import PLAIN_TYPES, handler_of
from autograph.runtime.expressions import both, not_
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import NO_VARIABLES, Block, State, Variables
from autograph.runtime.text import raised


def _nothing() -> None:
    """The block of a branch that is empty, or that a handler has already staged."""


def if_stmt(test: Any, body: Block | None, orelse: Block | None = None, variables: Variables = NO_VARIABLES) -> Block:
    """An `if` statement. Returns the block for the caller to run, so that a branch adds no frame of ours."""
    if test is True:
        return body or _nothing
    if test is False:
        return orelse or _nothing
    try:
        if type(test) in PLAIN_TYPES or (handler := handler_of(test)) is None:
            return (body if test else orelse) or _nothing
        handler.if_stmt(test, body or _nothing, orelse or _nothing, State(variables, body, orelse))
        return _nothing
    except BaseException as error:
        drop_own_frame(error)
        raise


def if_chain(
    branches: Sequence[tuple[Block, Block]], orelse: Block | None = None, variables: Variables = NO_VARIABLES
) -> Block:
    """A long `if`/`elif` chain, as (test, body) pairs. Like `if_stmt`, it returns the block to run."""
    try:
        for position, (test, body) in enumerate(branches):
            value = test()
            if type(value) not in PLAIN_TYPES and (handler := handler_of(value)) is not None:
                state = State(variables, orelse, *(block for branch in branches for block in branch))
                rest = functools.partial(_run_chain, branches[position + 1 :], orelse, variables)
                handler.if_stmt(value, body, rest, state)
                return _nothing
            if value:
                return body
            del value
        return orelse or _nothing
    except BaseException as error:
        drop_own_frame(error)
        raise


def _run_chain(branches: Sequence[tuple[Block, Block]], orelse: Block | None, variables: Variables) -> None:
    if_chain(branches, orelse, variables)()


def while_stmt(
    test: Block,
    body: Block,
    stopped: Block | None = None,
    variables: Variables = NO_VARIABLES,
    test_variables: Variables = NO_VARIABLES,
) -> None:
    """A `while` loop. `stopped` reads the flag that `break` and `return` set; the test may assign with `:=`."""
    try:
        while True:
            if stopped is None or (stop := stopped()) is False:
                go = test()
            elif stop is True:
                return
            else:
                go = _test_unless_stopped(test, stopped, test_variables)
            if go is not True:
                if type(go) not in PLAIN_TYPES and (handler := handler_of(go)) is not None:
                    next_test = functools.partial(_test_unless_stopped, test, stopped, test_variables)
                    handler.while_stmt(go, next_test, body, State(variables, test, body, stopped))
                    return
                if not go:
                    return
                del go
            body()
    except BaseException as error:
        drop_own_frame(error)
        raise


def _test_unless_stopped(test: Block, stopped: Block | None, variables: Variables) -> Any:
    return test() if stopped is None else both(not_(stopped()), test, variables)


def for_stmt(
    iterable: Any, body: Callable[[Any], Any], stopped: Block | None = None, variables: Variables = NO_VARIABLES
) -> None:
    """A `for` loop. `body` assigns its argument to the loop's target, and `stopped` is as for `while_stmt`."""
    try:
        is_plain = type(iterable) in PLAIN_TYPES
        if is_plain and stopped is None:
            for item in iterable:
                body(item)
        elif not is_plain and (handler := handler_of(iterable)) is not None:
            handler.for_stmt(iterable, body, stopped, State(variables, body, stopped))
        elif stopped is None:
            for item in (iterable, iterable := None)[0]:  # hands the value over, and keeps no reference
                body((item, item := None)[0])
        else:
            iterator = iter(iterable if is_plain else (iterable, iterable := None)[0])
            # `for` would call `__iter__` on the iterator as well, which it need not have.
            while (item := next(iterator, _nothing)) is not _nothing:
                body(item if is_plain else (item, item := None)[0])
                if (stop := stopped()) is False:
                    continue
                if (handler := handler_of(stop)) is not None:
                    handler.for_stmt(_remainder(iterable, iterator), body, stopped, State(variables, body, stopped))
                    return
                if stop:
                    return
    except BaseException as error:
        iterable = iterator = item = None
        drop_own_frame(error)
        raise


def _remainder(iterable: Any, iterator: Iterable[Any]) -> Iterable[Any]:
    if type(iterable) is range:
        return iterable[len(iterable) - operator.length_hint(iterator) :]
    return iterator


def assert_stmt(test: Any, message: Block | None = None) -> None:
    try:
        if type(test) not in PLAIN_TYPES and (handler := handler_of(test)) is not None:
            handler.assert_stmt(test, message)
        elif not test:
            del test
            raise AssertionError() if message is None else raised(AssertionError(message()))
    except BaseException as error:
        drop_own_frame(error)
        raise


class Until:
    """The items of a loop that stays a Python loop because it yields or awaits, until its `break` flag is set."""

    def __init__(self, iterable: Any, stopped: Block) -> None:
        self._source = iterable
        self._stopped = stopped

    def __iter__(self) -> "Until":
        self._source = iter(self._source)
        return self

    def __next__(self) -> Any:
        try:
            if self._stopped():
                raise StopIteration
            return next(self._source)
        except BaseException as error:
            drop_own_frame(error)
            raise

    def __aiter__(self) -> "Until":
        self._source = aiter(self._source)
        return self

    def __anext__(self) -> Any:
        if self._stopped():
            raise StopAsyncIteration
        return anext(self._source)
