"""Stages `for` over anything: as one loop where it can be, unrolled where each trip needs a different object."""

from __future__ import annotations

import collections
import functools
import itertools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.graph.builder import Operand, as_value, boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.ops import Missing
from autograph.runtime.graph.types import INT, INT_MAX
from autograph.runtime.tracing import (
    boxing,
    calls,
    classes,
    constants,
    containers,
    control,
    dynamic,
    exceptions,
    generators,
    host,
    host_rules,
    items,
    joins,
    loops,
    python_numbers,
)
from autograph.runtime.tracing.context import NotNative, builder, current, make_dynamic, refuse, site, with_targets
from autograph.runtime.tracing.heap import Variables
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import (
    Array,
    Boxed,
    Choice,
    Range,
    Staged,
    View,
    as_number,
    class_of,
    is_constant,
    python_int,
)

_UNROLLED_COMPREHENSION = 16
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

    def __init__(self, maker: Any, open: Callable[[], Cursor]) -> None:
        super().__init__()
        self.maker = maker
        self.open = open

    @property
    def cls(self) -> type:
        return self.maker if isinstance(self.maker, type) else type(iter(()))


def lazy(maker: Any, arguments: Sequence[Any], open: Callable[[], Cursor], **keywords: Any) -> Any:
    iterator = Lazy(maker, open)
    if not iterator.must_be_real:
        return iterator
    real = host.call(maker, arguments, keywords, use=boxing.Use.SHARE, reason="an iterator is kept or stepped by hand")
    return Boxed(real.value, maker if isinstance(maker, type) else None)


def as_index(value: Any) -> Value:
    """`operator.index(value)`."""

    def convert(option: Any) -> Any:
        if isinstance(option, Array) and not option.value.shape:
            option = items.get_item(option, ())
        number = as_number(option)
        if number is not None and number.value.dtype.kind in ("biu" if number.python else "iu"):
            result = builder().cast(number.value, INT.dtype)
            if number.value.dtype.name == "uint64":
                python_numbers.check_fits(builder().at_most(0, result))
            return python_int(result)
        if (method := classes.special_method(option, "__index__")) is not None:
            return calls.call(method)
        if type(option) is int:
            python_numbers.check_fits(False)
        if isinstance(option, Boxed) or is_constant(option):
            return containers.int_of(operator.index, option)
        classes.type_error("{} object cannot be interpreted as an integer", option)

    number = as_number(control.each_option(value, convert))
    assert number is not None
    return number.value


def range_bounds(value: Any) -> list[Value]:
    return [as_index(bound) for bound in (value.bounds if isinstance(value, Range) else _bounds_of(value))]


def _bounds_of(value: range) -> tuple[int, int, int]:
    return value.start, value.stop, value.step


def count_steps(start: Operand, stop: Operand, step: Operand) -> Value:
    """`len(range(start, stop, step))`."""
    b = builder()
    forward = b.less(0, step)
    span = python_numbers.checked("subtract", b.where(forward, stop, start), b.where(forward, start, stop))
    stride = b.map("maximum", b.map("absolute", b.map("maximum", step, -INT_MAX)), 1)
    if isinstance(stride, Const) and stride.value == 1:
        return b.map("maximum", span, 0)
    return b.add(b.map("floor_divide", b.subtract(b.map("maximum", span, 0), 1), stride), 1)


@control.on_options
def length(value: Any) -> Any:
    b = builder()
    if (method := classes.special_method(value, "__len__")) is not None:
        return calls.call(method)
    if isinstance(value, View):
        return length(value.mapping)
    if isinstance(value, Array):
        if not value.value.shape:
            exceptions.fail(TypeError("len() of unsized object"))
        return python_int(b.dims(value.value)[0])
    if isinstance(value, Range):
        return python_int(count_steps(*range_bounds(value)))
    if isinstance(value, Record) and value.cls in (list, dict, set):
        return len(value.keys())
    if isinstance(value, Boxed):
        is_builtin = value.cls in (*dynamic.CONTAINERS, str, bytes)
        return python_int(b.emit("length", value.value)) if is_builtin else containers.int_of(len, value)
    if isinstance(value, Staged):
        classes.type_error("object of type {} has no len()", value)
    return constants.evaluate(len, value)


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
    return all(is_known) and len(set(map(length, value.options))) == 1


def cursor(iterable: Any) -> Cursor:
    b, cls = builder(), class_of(iterable)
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
        start, stop, step = range_bounds(iterable)
        return Cursor(lambda trip, _: python_int(b.add(start, b.product(step, trip))), count_steps(start, stop, step))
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
    except IndexError:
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
    forward, count = cursor(sequence), as_index(length(sequence))
    last = b.subtract(count, 1)
    return forward._replace(fetch=lambda trip, stop: forward.fetch(b.subtract(last, trip), stop), limit=count)


def each_source(iterable: Any, action: Callable[[Any], Any], variables: Variables | None = None) -> Any:
    """Like `each_option`, and also looks through a view of a choice of dicts."""

    def decided(option: Any) -> Any:
        if not isinstance(option, View):
            return action(option)
        return control.each_option(option.mapping, lambda mapping: action(View(mapping, option.part)), variables)

    return control.each_option(iterable, decided, variables)


def for_stmt(
    iterable: Any, body: Callable[[Any], Any], orelse: Callable[[], Any] | None, variables: Variables | None
) -> None:
    def run(option: Any, leave: joins.Join) -> None:
        def trip(item: Any, head: joins.Join) -> None:
            with_targets(lambda: body(item), break_=leave, continue_=head)

        if isinstance(option, generators.Generator):
            option.run(trip, variables)
        else:
            control.scope(lambda done: _drive(option, trip, done, variables), variables)

    def whole(leave: joins.Join) -> None:
        each_source(iterable, lambda option: run(option, leave), variables)
        if orelse:
            orelse()

    control.scope(whole, variables)


def for_each(iterable: Any, body: Callable[[Any], Any]) -> None:
    for_stmt(iterable, body, None, None)


def _drive(iterable: Any, trip: Callable[[Any, joins.Join], None], done: joins.Join, variables: Any) -> None:
    tracer, b = current(), builder()
    source = cursor(iterable)

    def stop(test: Operand) -> None:
        loops.leave_if(test, done)

    def staged_trip(head: joins.Join, item: Callable[[], Any]) -> None:
        b.emit("poll")
        trip(item(), head)

    count = source.limit.value if isinstance(source.limit, Const) else None
    is_short = count is not None and count <= (_UNROLLED_COMPREHENSION if tracer.targets.in_comprehension else 1)
    if source.is_static or is_short or (count is not None and site() in tracer.lessons.unrolled):
        for index in itertools.count():
            if source.limit is not None:
                stop(b.at_most(source.limit, index))
            item = source.fetch(as_value(index), stop)
            if index >= loops.MOST_UNROLLED_TRIPS:
                refuse(f"this loop would be unrolled more than {index} times", "loop over an array or a range")
            control.scope(functools.partial(trip, item), variables)
    elif class_of(iterable) is range and isinstance((bounds := range_bounds(iterable))[2], Const):
        start, end, step = bounds[0], bounds[1], bounds[2].value
        loops.counted_loop(start, end, step, lambda head, i: staged_trip(head, lambda: python_int(i)), variables)
    else:
        limit = INT_MAX if source.limit is None else source.limit
        loops.counted_loop(0, limit, 1, lambda head, i: staged_trip(head, lambda: source.fetch(i, stop)), variables)


def known_members(iterable: Any) -> list[Any] | None:
    """The items, if their number is known or can be made so."""
    if isinstance(iterable, tuple) and type(iterable).__iter__ is tuple.__iter__:
        return list(iterable)
    if isinstance(iterable, Array) or class_of(iterable) is range:
        count = length(iterable)
        loops.demand_constant(count)
        is_short = isinstance(count, int) and count <= loops.MOST_UNROLLED_TRIPS
        return [items.get_item(iterable, index) for index in range(count)] if is_short else None
    gathered = iterable if class_of(iterable) is list else containers.list_of(iterable)
    return gathered.values() if isinstance(gathered, Record) else None


@control.on_options
def unpack(value: Any, count: int, star: int | None) -> Any:
    b = builder()
    if not (isinstance(value, Array) or class_of(value) in (list, tuple, collections.deque)):
        if isinstance(value, Staged | types.NoneType | int | float) and not _is_iterable(value):
            classes.type_error("cannot unpack non-iterable {} object", value)
        value = tuple(value) if isinstance(value, tuple) else containers.list_of(value)
    size, fixed = as_index(length(value)), count - (star is not None)
    expected = f"{'' if star is None else 'at least '}{fixed}"
    b.check(b.at_most(fixed, size), ValueError, f"not enough values to unpack (expected {expected}, got {{}})", size)
    if star is None:
        b.check(b.at_most(size, count), ValueError, f"too many values to unpack (expected {count})")
        return tuple(items.get_item(value, index) for index in range(count))
    after = count - star - 1
    middle = containers.list_of(items.get_item(value, slice(star, -after or None)))
    ends = [items.get_item(value, index) for index in (*range(star), *range(-after, 0))]
    return (*ends[:star], middle, *ends[star:])


def _is_iterable(value: Any) -> bool:
    cls = class_of(value)
    if cls is None:
        return isinstance(value, Boxed)
    return as_number(value) is None and (hasattr(cls, "__iter__") or hasattr(cls, "__getitem__"))
