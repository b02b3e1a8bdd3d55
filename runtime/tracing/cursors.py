"""How each kind of iterable gives its items, trip by trip."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.graph.builder import Operand, as_value, boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.ops import Missing
from autograph.runtime.tracing import (
    boxing,
    calls,
    classes,
    constants,
    containers,
    control,
    counts,
    dynamic,
    exceptions,
    generators,
    host,
    host_rules,
    items,
    registered_types,
)
from autograph.runtime.tracing.context import NotNative, builder, make_dynamic
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import (
    Array,
    Boxed,
    Choice,
    Staged,
    View,
    class_of,
    is_constant,
    python_int,
)

_LONGEST_UNROLLED_NUMBERS = 32


Stop = Callable[[Operand], None]


class Cursor(NamedTuple):
    """`fetch(trip, stop)` gives a trip's item, after `stop(test)` has ended the loop where there is none."""

    fetch: Callable[[Value, Stop], Any]
    limit: Value | None = None  # the most trips, if that is known at the start
    is_static: bool = False  # whether `fetch` needs a constant
    is_exact: bool = True  # whether `fetch` never stops before the limit


class Lazy(OneShot):
    """An iterator such as `zip(a, b)`."""

    __slots__ = ("maker", "open")

    def __init__(self, maker: Any, arguments: Sequence[Any], open: Callable[[], Cursor]) -> None:
        super().__init__(tuple(arguments))
        self.maker = maker
        self.open = open

    @property
    def cls(self) -> type:
        return self.maker if isinstance(self.maker, type) else type(iter(()))


def lazy(maker: Any, arguments: Sequence[Any], open: Callable[[], Cursor], **keywords: Any) -> Any:
    iterator = Lazy(maker, arguments, open)
    if not iterator.must_be_real:
        return iterator
    real = host.call(maker, arguments, keywords, use=boxing.Use.SHARE, reason="an iterator is kept or stepped by hand")
    return Boxed(real.value, maker if isinstance(maker, type) else None)


def _indexed(sequence: Any, count: Value) -> Cursor:
    return Cursor(lambda trip, stop: items.get_item(sequence, python_int(trip)), count)


def _static(
    members: Callable[[], Sequence[Any]], get: Callable[[Any], Any], is_fixed: bool, is_keyed: bool = False
) -> Cursor:
    """`members()` is asked again on each trip, as the loop may change the container."""

    count = len(members())

    def fetch(trip: Value, stop: Stop) -> Any:
        assert isinstance(trip, Const)
        now = members()
        if is_keyed and len(now) != count:
            exceptions.fail(RuntimeError("dictionary changed size during iteration"))
        stop(trip.value >= len(now))
        return get(now[trip.value])

    return Cursor(fetch, as_value(count) if is_fixed else None, is_static=True)


def is_choice_of_like_sequences(value: Any) -> bool:
    """As a list is that comes from outside on a loop's first trip, and from the trip before on the others."""
    if not isinstance(value, Choice):
        return False
    is_known = [type(each) is tuple or (isinstance(each, Record) and each.cls is list) for each in value.options]
    return all(is_known) and len(set(map(counts.length, value.options))) == 1


def cursor(iterable: Any) -> Cursor:
    b, cls = builder(), class_of(iterable)
    registered_types.check(iterable)
    if is_choice_of_like_sequences(iterable):

        def fetch(trip: Value, stop: Stop) -> Any:
            return control.each_option(iterable, lambda option: cursor(option).fetch(trip, stop))

        return Cursor(fetch, is_static=True)
    if isinstance(iterable, generators.Generator):
        iterable.cannot_be_kept()
    if isinstance(iterable, Lazy):
        iterable.consume()
        return iterable.open()
    if (method := classes.special_method(iterable, "__iter__")) is not None:
        iterator = calls.call(method)
        step = classes.special_method(iterator, "__next__")
        return cursor(iterator) if step is None else _stepped(lambda trip: calls.call(_next_or_missing, [step]))
    if isinstance(iterable, Record) and (method := classes.special_method(iterable, "__getitem__")) is not None:
        return _stepped(lambda trip: calls.call(_item_or_missing, [method, python_int(trip)]))
    if cls is range:
        start, stop, step = counts.range_bounds(iterable)
        return Cursor(
            lambda trip, _: python_int(b.add(start, b.product(step, trip))), counts.count_steps(start, stop, step)
        )
    if isinstance(iterable, Array):
        if not iterable.value.shape:
            exceptions.fail(TypeError("iteration over a 0-d array"))
        return _indexed(iterable, b.dims(iterable.value)[0])
    source, part = (iterable.mapping, iterable.part) if isinstance(iterable, View) else (iterable, None)
    if isinstance(source, Record) and source.cls in (list, dict, set):
        if source.cls is list and len(source.keys()) > _LONGEST_UNROLLED_NUMBERS and containers.is_uniform(source):
            make_dynamic(*source.sites)
        part = "values" if source.cls is list else part
        getters = {"values": source.get, "items": lambda key: (key, source.get(key))}
        return _static(source.keys, getters.get(part or "", lambda key: key), False, source.cls is not list)
    if isinstance(source, Boxed):
        return _of_real(source, part)
    if isinstance(iterable, Staged):
        classes.type_error("{} object is not iterable", iterable)
    members = constants.evaluate(tuple, iterable)
    if len(members) > _LONGEST_UNROLLED_NUMBERS and is_constant(members) and containers.is_uniform(members):
        return cursor(containers.real_tuple(members))
    return _static(lambda: members, lambda member: member, is_fixed=True)


def _next_or_missing(step: Callable[[], Any]) -> Any:
    try:
        return step()
    except StopIteration:
        return Missing


def _item_or_missing(get: Callable[[int], Any], index: int) -> Any:
    try:
        return get(index)
    except (IndexError, StopIteration):
        return Missing


def _stepped(step: Callable[[Value], Any]) -> Cursor:
    def fetch(trip: Value, stop: Stop) -> Any:
        return control.each_option(step(trip), lambda item: stop(True) if item is Missing else item)

    return Cursor(fetch, is_exact=False)


def _of_real(source: Boxed, part: str | None, make: Callable[[Any], Any] = iter) -> Cursor:
    b = builder()
    if source.cls in (list, tuple) and make is iter:

        def fetch_item(trip: Value, stop: Stop) -> Any:
            stop(b.at_most(b.emit("length", source.value), trip))
            return dynamic.take(source, b.emit("item", source.value, trip))

        return Cursor(fetch_item, is_exact=False)
    is_builtin = source.cls in (*dynamic.CONTAINERS, str)
    if not (is_builtin or source.cls is np.ndarray or host_rules.comes_from_library(source.value)):
        host.may_change_outside_state()  # it may be a generator of the user's
    real = b.host(getattr(source.cls, part), source.value) if part else source.value
    iterator = b.host(make, real if is_builtin else boxing.box(source, boxing.Use.KEEP))
    reason = None if is_builtin else "the loop is over a Python object"

    def fetch(trip: Value, stop: Stop) -> Any:
        item = b.host(next, iterator, boxed(Missing), reason=reason)
        stop(b.emit("is", item, boxed(Missing)))
        if part == "items":
            return tuple(dynamic.take(source, b.emit("item", item, i), f) for i, f in enumerate(("key", "item")))
        if source.cls is str or not is_builtin:
            return Boxed(item, str if source.cls is str else None)
        return dynamic.take(source, item, "key" if source.cls in dynamic.MAPPINGS and part != "values" else "item")

    return Cursor(fetch, is_exact=False)


def zipped(cursors: Sequence[Cursor]) -> Cursor:
    b = builder()
    limits = [each.limit for each in cursors if each.limit is not None]
    limit = functools.reduce(lambda x, y: b.map("minimum", x, y), limits or [as_value(0)])
    return Cursor(
        lambda trip, stop: tuple(each.fetch(trip, stop) for each in cursors),
        limit if limits or not cursors else None,
        any(each.is_static for each in cursors),
        all(each.is_exact for each in cursors),
    )


def reversed_cursor(sequence: Any) -> Cursor:
    b = builder()
    if isinstance(sequence, Boxed) and sequence.cls is not list:
        return _of_real(sequence, None, reversed)
    if isinstance(sequence, OneShot) or class_of(sequence) in (set, frozenset):
        classes.type_error("{} object is not reversible", sequence)
    if isinstance(sequence, Record) and sequence.cls not in (list, dict):
        raise NotNative("on an instance of this class")
    forward, count = cursor(sequence), counts.as_index(counts.length(sequence))
    last = b.subtract(count, 1)
    return forward._replace(fetch=lambda trip, stop: forward.fetch(b.subtract(last, trip), stop), limit=count)
