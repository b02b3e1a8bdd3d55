"""Calls with `*items`, where the number of items may be known only when the graph runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from autograph.runtime.errors import StagingError
from autograph.runtime.tracing import calls, classes, containers, control, exceptions, functions, host_rules, iteration
from autograph.runtime.tracing.containers import Starred
from autograph.runtime.tracing.context import Retrace, current, refusal_text, refuse
from autograph.runtime.tracing.values import Array, Boxed, Staged, class_of

_CAUSE = "`*` unpacks something whose length is known only when the graph runs"
_ADVICE = "pass it whole, or slice it"


class _Items:
    """Stands for the items. It is spread twice over, so that only a `*` in the call itself can pass the pair."""

    def __init__(self, real: Boxed) -> None:
        self.real = real


def spread(iterable: Any) -> list[Any]:
    """For `*iterable` in a call or a tuple."""
    if not (isinstance(iterable, tuple | Array) or class_of(iterable) in (list, range)):
        iterable = containers.list_of(iterable)  # an iterator can be read only once
    if (members := iteration.known_members(iterable)) is None:
        marker = _Items(containers.list_of(iterable))
        current().unpassed_items[marker] = refusal_text(_CAUSE, _ADVICE)
        return [marker, marker]
    if any(isinstance(member, _Items) for member in members):
        refuse(_CAUSE, _ADVICE)
    return members


@contextlib.contextmanager
def refusing_unpassed() -> Iterator[None]:
    """Items that no call took went into a tuple, whose length must be a constant. That is behind any later failure."""
    try:
        yield
    finally:
        for text in current().unpassed_items.values():
            if not isinstance(sys.exception(), Retrace):
                raise StagingError(text) from None


def call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    entries, rest = [], iter(args)
    for argument in rest:
        if isinstance(argument, _Items):
            if next(rest, None) is not argument or not current().unpassed_items.pop(argument, None):
                refuse(_CAUSE, _ADVICE)
            argument = Starred(argument.real)
        entries.append(argument)
    return calls.call(function, args, kwargs) if len(entries) == len(args) else _call_spread(function, entries, kwargs)


@control.on_options
def _call_spread(function: Any, entries: list[Any], kwargs: Mapping[str, Any]) -> Any:
    if isinstance(function, types.MethodType):
        return _call_spread(function.__func__, [function.__self__, *entries], kwargs)
    if isinstance(function, functions.Function):
        if function.code.co_flags & inspect.CO_VARARGS:
            refuse(_CAUSE, _ADVICE)
        return _call_with_each_count(function, function.code.co_argcount, entries, kwargs)
    if isinstance(function, type) and classes.is_traceable(function):
        parameters = inspect.signature(function).parameters.values()
        if any(each.kind is each.VAR_POSITIONAL for each in parameters):
            refuse(_CAUSE, _ADVICE)
        return _call_with_each_count(function, len(parameters), entries, kwargs)
    if isinstance(function, Staged) and (method := classes.special_method(function, "__call__")) is not None:
        return _call_spread(method, entries, kwargs)
    stars = tuple(isinstance(entry, Starred) for entry in entries)
    args = [entry.iterable if isinstance(entry, Starred) else entry for entry in entries]
    if isinstance(function, Boxed):
        reason = "the function is known only when the graph runs"
        return host_rules.call_unknown(function, args, kwargs, reason, functools.partial(_apply, stars))
    if isinstance(function, Staged):
        refuse(_CAUSE, _ADVICE)
    declined = "gets a number of arguments that is known only when the graph runs"
    return host_rules.call(function, args, kwargs, declined, functools.partial(_apply, stars))


def _call_with_each_count(function: Any, most: int, entries: list[Any], kwargs: Mapping[str, Any]) -> Any:
    """A branch for each number of arguments that the function may take."""
    first, *others = (position for position, entry in enumerate(entries) if isinstance(entry, Starred))
    end = max([first, *others]) + 1
    gathered = containers.new_list(*entries[first:end])
    given = iteration.as_index(iteration.length(gathered))

    def with_count(count: int) -> Any:
        return calls.call(
            function, [*entries[:first], *iteration.unpack(gathered, count, None), *entries[end:]], kwargs
        )

    def too_many() -> NoReturn:
        exceptions.fail(TypeError("too many positional arguments were given"))

    cases = [(count, functools.partial(with_count, count)) for count in range(most + 1)]
    return control.switch(given, [*cases, (most + 1, too_many)])


def _apply(stars: tuple[bool, ...], function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    pairs = zip(args, stars, strict=True)
    return function(
        *(each for argument, is_starred in pairs for each in (argument if is_starred else [argument])), **kwargs
    )
