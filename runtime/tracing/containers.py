"""Makes lists, dicts and sets: static records, or real objects where an earlier attempt found the need."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.types import INT
from autograph.runtime.tracing import (
    boxing,
    calls,
    constants,
    control,
    dynamic,
    host,
    host_rules,
    items,
    iteration,
    kinds,
    operators,
    unpacking,
)
from autograph.runtime.tracing.context import builder, current, is_ours, make_dynamic, site, with_targets
from autograph.runtime.tracing.records import Local, Record
from autograph.runtime.tracing.values import Array, Boxed, Choice, as_number, class_of, is_constant

_REAL_DISPLAYS_BEFORE_ALL = 24


class Starred(NamedTuple):
    iterable: Any


def new_real(cls: type, *arguments: Any) -> Boxed:
    b = builder()
    made = b.emit("list") if cls is list else b.host(cls, *(boxing.box(each, boxing.Use.KEEP) for each in arguments))
    return Boxed(made, cls, frozenset([(site(), cls)]))


def _new(cls: type) -> Any:
    sites = frozenset([(site(), cls)])
    return new_real(cls) if sites <= current().lessons.dynamic else Local(cls, [] if cls is list else {}, sites)


def display(cls: type, *entries: Any) -> Any:
    """The user's `[...]` or `{...}`. Where many of a function's empty ones have had to be real, the rest are too."""
    tracer = current()
    code = tracer.calls[-1].function.code
    if not entries and not is_ours(code.co_filename):
        empty = tracer.lessons.empty_displays.setdefault(code, set())
        if len(empty & tracer.lessons.dynamic) >= _REAL_DISPLAYS_BEFORE_ALL:
            return new_real(cls)
        empty.add((site(), cls))
    return _filled(_new(cls), entries)


def new_list(*entries: Any) -> Any:
    return _filled(_new(list), entries)


def new_dict(*entries: Any) -> Any:
    return _filled(_new(dict), entries)


def new_set(*entries: Any) -> Any:
    result = _new(set)
    if isinstance(result, Boxed):
        return _filled(result, entries)
    if not all(is_constant(entry) and not isinstance(entry, Starred) for entry in entries):
        make_dynamic(*result.sites)
    result.members = dict.fromkeys(constants.evaluate(set, entries))
    return result


def filled_by(container: Any, fill: Callable[[], Any]) -> Any:
    """Gives a new container its first members."""
    being_filled = current().being_filled
    being_filled.append(container)
    try:
        fill()
    finally:
        being_filled.pop()
    return container


def _filled(container: Any, entries: Iterable[Any]) -> Any:
    return filled_by(container, lambda: _add_all(container, entries))


def _add_all(container: Any, entries: Iterable[Any]) -> None:
    for entry in entries:
        if isinstance(entry, Starred):
            extend(container, entry.iterable)
        else:
            add(container, entry)


def add(container: Any, entry: Any) -> None:
    """A dict's entry is a pair."""
    if container.cls in dynamic.MAPPINGS:
        items.set_item(container, *unpacking.unpack(entry, 2, None))
    elif isinstance(container, Record):
        container.restructure(entry).append(entry)
    else:
        method = container.cls.add if container.cls is set else container.cls.append
        builder().host(method, container.value, dynamic.put(container, entry))


def extend(container: Any, iterable: Any) -> None:
    if container.cls in dynamic.MAPPINGS and isinstance(iterable, Choice):
        control.each_option(iterable, lambda option: extend(container, option))
        return
    if container.cls in dynamic.MAPPINGS and isinstance(iterable, Boxed) and iterable.cls is None:
        reason = "the object may be a mapping or a sequence of pairs"
        iterable = Boxed(host_rules.call_unknown(dict, [iterable], {}, reason).value, dict)
    if container.cls in dynamic.MAPPINGS and hasattr(class_of(iterable), "keys"):
        iterable = calls.call_method(iterable, "items")
    if isinstance(iterable, Boxed) and iterable.cls in dynamic.SEQUENCES and container.cls not in dynamic.MAPPINGS:
        if isinstance(container, Record):
            make_dynamic(*container.sites)
        dynamic.inherit(container, iterable)
        method = container.cls.update if container.cls is set else container.cls.extend
        builder().host(method, container.value, iterable.value)
    elif isinstance(iterable, Record) and iterable.cls is list:
        _add_all(container, iterable.values())
    else:
        with_targets(lambda: iteration.for_each(iterable, lambda item: add(container, item)), in_comprehension=True)


def list_of(iterable: Any) -> Any:
    return new_list(Starred(iterable))


def real_copy(source: Boxed, cls: type, made: Any) -> Boxed:
    """A new real container, which `made` gives, with members from `source`."""
    result = Boxed(made, cls, frozenset([(site(), cls)]))
    for field in ("key", "item"):
        dynamic.inherit(result, source, field, field)
    return result


def real_tuple(members: tuple[Any, ...]) -> Boxed:
    result = Boxed(boxed(None), tuple, frozenset([(site(), tuple)]))
    stored = [dynamic.put(result, member) for member in members]
    result.value = boxed(members) if is_constant(members) else builder().emit("tuple", *stored)
    return result


def is_uniform(sequence: Any) -> bool:
    """Whether the members are all numbers, or all arrays of one dtype and rank."""
    members = sequence.values() if isinstance(sequence, Record) else sequence
    if all(isinstance(member, Array) for member in members):
        return len({(member.value.dtype, len(member.value.shape)) for member in members}) <= 1
    return all(as_number(member) is not None for member in members)


def int_of(function: Any, *args: Any) -> Any:
    """A host call that gives a Python int."""
    return host.call(function, args, use=boxing.Use.READ, reason=None, result=kinds.NumberKind(INT.dtype, True))


def bool_of(function: Any, *args: Any) -> Any:
    return operators.truth(host.call(function, args, use=boxing.Use.READ, reason=None))
