"""Calls with `*items` or `**mapping`, whose length or keys may be known only when the graph runs."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, TypeGuard

from autograph.runtime.errors import StagingError
from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import next_serial
from autograph.runtime.tracing import (
    calls,
    classes,
    containers,
    control,
    counts,
    exceptions,
    functions,
    host_rules,
    items,
    operators,
    unpacking,
)
from autograph.runtime.tracing.containers import Starred
from autograph.runtime.tracing.context import Retrace, builder, current, refusal_text, refuse
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Array, Boxed, Choice, Staged, class_of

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
    if (members := unpacking.known_members(iterable)) is None:
        marker = _Items(containers.list_of(iterable))
        current().unpassed_items[marker] = refusal_text(_CAUSE, _ADVICE)
        return [marker, marker]
    if any(isinstance(member, _Items) for member in members):
        refuse(_CAUSE, _ADVICE)
    return members


def spread_mapping(mapping: Any) -> dict[str, Any]:
    """For `**mapping` in a call. One whose keys are unknown goes whole, under a name that is no identifier."""
    known = mapping if isinstance(mapping, Record) and mapping.cls is dict else containers.new_dict(Starred(mapping))
    if isinstance(known, Record):
        return {key: known.get(key) for key in known.keys()}
    return {f"**{next_serial()}": Starred(known)}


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
            real = argument.real
            if next(rest, None) is not argument or not current().unpassed_items.pop(argument, None):
                refuse(_CAUSE, _ADVICE)
            argument = Starred(real)
        entries.append(argument)
    return _call(function, entries, kwargs)


def _is_starred(entry: Any) -> TypeGuard[Starred]:
    return isinstance(entry, Starred)


def _call(function: Any, entries: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if not any(map(_is_starred, (*entries, *kwargs.values()))):
        return calls.call(function, entries, kwargs)
    if isinstance(function, Choice):
        return control.each_option(function, lambda option: _call(option, entries, kwargs))
    if isinstance(function, types.MethodType):
        return _call(function.__func__, [function.__self__, *entries], kwargs)
    if isinstance(function, Staged) and (method := classes.special_method(function, "__call__")) is not None:
        return _call(method, entries, kwargs)
    is_traced = isinstance(function, type) and classes.is_traceable(function)
    if not (is_traced or (isinstance(function, Staged) and not isinstance(function, Boxed))):
        return _call_on_host(function, entries, kwargs)
    if any(map(_is_starred, entries)):
        return _call_with_each_count(function, entries, kwargs)
    return calls.call(function, entries, _looked_up(function, len(entries), kwargs))


def _call_on_host(function: Any, entries: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    through = functools.partial(_apply, tuple(map(_is_starred, entries)))
    args = [entry.iterable if _is_starred(entry) else entry for entry in entries]
    named = {name: entry.iterable if _is_starred(entry) else entry for name, entry in kwargs.items()}
    if isinstance(function, Boxed):
        return host_rules.call_unknown(function, args, named, "the function is known only when the graph runs", through)
    return host_rules.call(function, args, named, "gets arguments that are known only when the graph runs", through)


def _most_arguments(function: Any) -> int:
    if isinstance(function, functions.Function) and not function.code.co_flags & inspect.CO_VARARGS:
        return function.code.co_argcount
    if isinstance(function, type):
        parameters = inspect.signature(function).parameters.values()
        if all(each.kind is not each.VAR_POSITIONAL for each in parameters):
            return len(parameters)
    refuse(_CAUSE, _ADVICE)


def _call_with_each_count(function: Any, entries: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """A branch for each number of arguments that the function may take."""
    starred, most = (
        [position for position, entry in enumerate(entries) if _is_starred(entry)],
        _most_arguments(function),
    )
    first, end = starred[0], starred[-1] + 1
    gathered = containers.new_list(*entries[first:end])

    def with_count(count: int) -> Any:
        return _call(function, [*entries[:first], *unpacking.unpack(gathered, count, None), *entries[end:]], kwargs)

    def too_many() -> NoReturn:
        exceptions.fail(TypeError("too many positional arguments were given"))

    cases = [(count, functools.partial(with_count, count)) for count in range(most + 1)]
    return control.switch(counts.as_index(counts.length(gathered)), [*cases, (most + 1, too_many)])


def _looked_up(function: Any, positional: int, kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A keyword for each parameter that is still open: from the mapping if it has one, else the default."""
    mapping, *others = (entry.iterable for entry in kwargs.values() if _is_starred(entry))
    if others or not isinstance(function, functions.Function) or function.code.co_flags & inspect.CO_VARKEYWORDS:
        refuse("`**` unpacks a dict whose keys are known only when the graph runs", "pass the dict itself")
    b, code, taken = builder(), function.code, as_value(0)
    named = {name: entry for name, entry in kwargs.items() if not _is_starred(entry)}
    for position in range(code.co_posonlyargcount, code.co_argcount + code.co_kwonlyargcount):
        name, is_positional = code.co_varnames[position], position < code.co_argcount
        if name not in named and not (is_positional and position < positional):
            default = function.default(name, position - code.co_argcount if is_positional else None)
            is_given = operators.test(operators.compare("in", name, mapping))
            b.check(default is not UNBOUND or is_given, TypeError, f"{code.co_name}() missing the argument {name!r}")
            given = functools.partial(items.get_item, mapping, name)
            named[name] = control.branch(is_given, given, functools.partial(control.narrowed, default))
            taken = b.add(taken, b.where(is_given, 1, 0))
    is_used_up = b.equal(taken, counts.as_index(counts.length(mapping)))
    b.check(is_used_up, TypeError, f"{code.co_name}() got an unexpected or repeated keyword argument")
    return named


def _apply(stars: tuple[bool, ...], function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    positional = [each for entry, star in zip(args, stars, strict=True) for each in (entry if star else [entry])]
    named: dict[str, Any] = {}
    for name, entry in kwargs.items():
        named = dict(**named, **(entry if name.startswith("**") else {name: entry}))
    return function(*positional, **named)
