"""Calls with `*items` or `**mapping`, whose length or keys may be known only when the graph runs."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn, TypeGuard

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
from autograph.runtime.tracing.context import builder, refuse
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Array, Boxed, Choice, Staged, class_of


def spread(iterable: Any) -> list[Any]:
    """For `*iterable` in a call or a tuple: the items, or one `Starred` list if their number is unknown."""
    if not (isinstance(iterable, tuple | Array) or class_of(iterable) in (list, range)):
        iterable = containers.list_of(iterable)  # an iterator can be read only once
    members = unpacking.known_members(iterable)
    return [Starred(containers.list_of(iterable))] if members is None else members


def known_items(iterable: Any) -> list[Any]:
    """For a loop in unconverted code."""
    members = spread(iterable)
    if any(map(_is_starred, members)):
        refuse("unconverted code iterates over something whose length comes from data", "let it be converted")
    return members


def new_tuple(*entries: Any) -> Any:
    return calls.call(tuple, [containers.new_list(*entries)]) if any(map(_is_starred, entries)) else entries


def spread_mapping(mapping: Any) -> dict[str, Any]:
    """For `**mapping` in a call. One whose keys are unknown goes whole, under a name that is no identifier."""
    known = mapping if isinstance(mapping, Record) and mapping.cls is dict else containers.new_dict(Starred(mapping))
    if isinstance(known, Record):
        return {key: known.get(key) for key in known.keys()}
    return {f"**{next_serial()}": Starred(known)}


def _is_starred(entry: Any) -> TypeGuard[Starred]:
    return isinstance(entry, Starred)


def call(function: Any, entries: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if not any(map(_is_starred, (*entries, *kwargs.values()))):
        return calls.call(function, entries, kwargs)
    if isinstance(function, Choice):
        return control.each_option(function, lambda option: call(option, entries, kwargs))
    if isinstance(function, types.MethodType):
        return call(function.__func__, [function.__self__, *entries], kwargs)
    if isinstance(function, Staged) and (method := classes.special_method(function, "__call__")) is not None:
        return call(method, entries, kwargs)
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
    refuse("`*` gives your function a number of arguments that comes from data", "pass the items as one argument")


def _call_with_each_count(function: Any, entries: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """A branch for each number of arguments that the function may take."""
    starred, most = (
        [position for position, entry in enumerate(entries) if _is_starred(entry)],
        _most_arguments(function),
    )
    first, end = starred[0], starred[-1] + 1
    gathered = containers.new_list(*entries[first:end])

    def with_count(count: int) -> Any:
        return call(function, [*entries[:first], *unpacking.unpack(gathered, count, None), *entries[end:]], kwargs)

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
