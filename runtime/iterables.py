"""Goes through staged values where converted code has no `for` statement: in comprehensions, unpacking and builtins."""

import functools
from collections.abc import Callable
from typing import Any

from autograph.runtime import text
from autograph.runtime.dispatch import PLAIN_TYPES, handler_of, has_handlers
from autograph.runtime.errors import StagingError
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import user_location


def items_of(iterable: Any) -> Any:
    """What Python itself can iterate over."""
    if type(iterable) in PLAIN_TYPES or (handler := handler_of(iterable)) is None:
        return iterable
    return handler.items_of(iterable)


def passes(test: Any) -> Any:
    """The `if` of a comprehension."""
    if type(test) in PLAIN_TYPES or handler_of(test) is None:
        return test
    try:
        return bool(test)
    except Exception:
        raise StagingError(
            f"{user_location()}: which items this filter keeps depends on the data; write a `for` statement with an "
            "`if`, or keep every item, as in `sum(x if x > 0 else 0 for x in xs)`"
        ) from None


def iterating(callee: Any, resolve: Callable[[Any], Any]) -> Any:
    """What to call for a callee with the name of `list`, `tuple`, `map` or `filter`. `resolve` converts a function."""
    if (callee is list or callee is tuple or callee is map or callee is filter) and has_handlers():
        return functools.partial(_iterate, callee, resolve)
    return callee


def _iterate(builtin: Any, resolve: Callable[[Any], Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        if builtin in (list, tuple) or not args:
            return builtin(*map(items_of, args), **kwargs)
        function = text.formatting(resolve(args[0]))
        if builtin is filter:
            function = functools.partial(_item_passes, function)
        return builtin(function, *map(items_of, args[1:]), **kwargs)
    except BaseException as error:
        del args  # the error may keep this frame, and a generator is to close now
        drop_own_frame(error)
        raise


def _item_passes(test: Callable[[Any], Any] | None, item: Any) -> Any:
    return passes(item if test is None else test(item))
