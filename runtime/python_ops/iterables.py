"""Builtins that make or consume iterables."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import Value
from autograph.runtime.python_ops.numbers import better_of
from autograph.runtime.tracing import (
    calls,
    constants,
    containers,
    control,
    counts,
    cursors,
    exceptions,
    generators,
    operators,
)
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.cursors import Cursor, Stop, lazy
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.registry import composite, decline, primitive
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import Boxed, Range, python_int


class _Absent:
    """An argument that was not given."""


primitive(len)(lambda sized, /: counts.length(sized))
primitive(slice)(lambda *bounds: constants.evaluate(slice, *bounds))
primitive(list)(lambda iterable=(), /: containers.list_of(iterable))
primitive(set)(lambda iterable=(), /: containers.new_set(*_set_entries(iterable)))


def _set_entries(iterable: Any) -> list[Any]:
    return list(iterable) if isinstance(iterable, tuple) else [containers.Starred(iterable)]


@primitive(dict)
def dict_(iterable: Any = (), /, **named: Any) -> Any:
    return containers.new_dict(containers.Starred(iterable), *named.items())


@primitive(tuple)
def tuple_(iterable: Any = (), /) -> Any:
    gathered = iterable if isinstance(iterable, Boxed) and iterable.sites else containers.list_of(iterable)
    if isinstance(gathered, Record):
        return tuple(gathered.values())
    gathered = gathered if gathered.cls in (list, tuple) else containers.list_of(gathered)
    return containers.real_copy(gathered, tuple, builder().host(tuple, gathered.value))


@primitive(range)
def range_(first: Any, second: Any = _Absent, step: Any = 1, /) -> Any:
    b = builder()
    bounds = [counts.as_index(each) for each in ((0, first, step) if second is _Absent else (first, second, step))]
    b.check(b.negate(b.equal(bounds[2], 0)), ValueError, "range() arg 3 must not be zero")
    return Range(*map(python_int, bounds))


@primitive(zip)
def zip_(*iterables: Any, strict: bool = False) -> Any:
    def open() -> Cursor:
        sources = [cursors.cursor(each) for each in iterables]
        return _strictly(sources) if constants.static(strict, "`strict`") else cursors.zipped(sources)

    return lazy(zip, iterables, open, strict=strict)


def _strictly(sources: list[Cursor]) -> Cursor:
    def step(cursor: Cursor, trip: Value) -> Any:
        def fetch(ended: Any) -> Any:
            def stop(test: Any) -> None:
                control.branch(test, lambda: ended.jump(_Absent))

            stop(cursor.limit is not None and builder().at_most(cursor.limit, trip))
            return cursor.fetch(trip, stop)

        return control.scope(fetch)

    def fetch_all(trip: Value, stop: Stop) -> Any:
        b, found = builder(), [step(cursor, trip) for cursor in sources]
        ended = [operators.is_same(item, _Absent) for item in found]
        stop(b.all(*ended))
        for position, is_over in enumerate(ended[1:], 2):
            for test, word in ((is_over, "shorter"), (ended[0], "longer")):
                differs = b.all(test, b.negate(b.equal(is_over, ended[0])))
                message = f"zip() argument {position} is {word} than argument{'s 1-' if position > 2 else ' '}"
                control.branch(differs, functools.partial(exceptions.fail, ValueError(f"{message}{position - 1}")))
        return tuple(control.each_option(item, lambda x: b.abandon() if x is _Absent else x) for item in found)

    return Cursor(fetch_all, None, any(cursor.is_static for cursor in sources))


@primitive(enumerate)
def enumerate_(iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable, generators.Generator):
        return calls.call(_enumerate_generator, [iterable, start])
    first = counts.as_index(start)

    def open() -> Cursor:
        inner = cursors.cursor(iterable)
        return inner._replace(
            fetch=lambda trip, stop: (python_int(builder().add(first, trip)), inner.fetch(trip, stop))
        )

    return lazy(enumerate, (iterable, start), open)


def _enumerate_generator(iterable: Any, count: int) -> Iterator[tuple[int, Any]]:
    for item in iterable:
        yield count, item
        count += 1


@primitive(reversed)
def reversed_(sequence: Any, /) -> Any:
    return lazy(reversed, (sequence,), lambda: cursors.reversed_cursor(sequence))


@primitive(iter)
def iter_(iterable: Any, /) -> Any:
    if isinstance(iterable, OneShot):
        return iterable
    return lazy(iter, (iterable,), lambda: cursors.cursor(iterable))


@primitive(itertools.count)
def count(start: Any = 0, step: Any = 1) -> Any:
    def fetch(trip: Value, stop: Stop) -> Any:
        return operators.binary("add", start, operators.binary("mul", python_int(trip), step))

    if not all(type(each) is int or getattr(each, "cls", None) is int for each in (start, step)):
        raise NotNative("for anything but ints")
    return lazy(itertools.count, (start, step), lambda: Cursor(fetch))


@primitive(itertools.islice)
def islice(iterable: Any, stop: Any, /) -> Any:
    if isinstance(iterable, generators.Generator) or stop is None:
        raise NotNative("on a generator")
    limit = Cursor(lambda trip, stop: None, counts.as_index(stop))

    def open() -> Cursor:
        both = cursors.zipped([limit, cursors.cursor(iterable)])
        return both._replace(fetch=lambda trip, stop: both.fetch(trip, stop)[1])

    builder().check(builder().at_most(0, limit.limit or as_value(0)), ValueError, "Stop argument must be >= 0")
    return lazy(itertools.islice, (iterable, stop), open)


@primitive()
def require_fresh_iterator(iterator: Any) -> None:
    if not isinstance(iterator, OneShot):
        raise NotNative("on an iterator that is kept")


@composite(next)
def next_(iterator: Any, default: Any = _Absent, /) -> Any:
    require_fresh_iterator(iterator)
    for item in iterator:
        return item
    if default is _Absent:
        raise StopIteration
    return default


@composite(map)
def map_(function: Any, *iterables: Any) -> Iterator[Any]:
    if len(iterables) == 1:
        for item in iterables[0]:
            yield function(item)
    else:
        for items in zip(*iterables):  # noqa: B905
            yield function(*items)


@composite(filter)
def filter_(function: Any, iterable: Any, /) -> Iterator[Any]:
    for item in iterable:
        if item if function is None else function(item):
            yield item


generators.REAL_MAKERS.update({map_: map, filter_: filter})


@composite(itertools.chain)
def chain(*iterables: Any) -> Iterator[Any]:
    for iterable in iterables:
        yield from iterable


@composite(itertools.product)
def product(*iterables: Any, repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    """It reads the iterables at once, and not on the first step."""
    if repeat < 0:
        raise ValueError("repeat argument cannot be negative")
    return _combinations(*[pool if isinstance(pool, (range, tuple)) else list(pool) for pool in iterables] * repeat)


def _combinations(*pools: Any) -> Iterator[tuple[Any, ...]]:
    if not pools:
        yield ()
    else:
        for first in pools[0]:
            for rest in _combinations(*pools[1:]):
                yield first, *rest


@composite(sum)
def sum_(iterable: Any, /, start: Any = 0) -> Any:
    if type(start) is str:
        decline("on strings")
    for item in iterable:
        start = start + item
    return start


@composite(any)
def any_(iterable: Any, /) -> bool:
    for item in iterable:
        if item:
            return True
    return False


@composite(all)
def all_(iterable: Any, /) -> bool:
    for item in iterable:
        if not item:
            return False
    return True


@composite(functools.reduce)
def reduce(function: Any, iterable: Any, total: Any = _Absent, /) -> Any:
    for item in iterable:
        total = item if total is _Absent else function(total, item)
    if total is _Absent:
        raise TypeError("reduce() of empty iterable with no initial value")
    return total


def _extreme(is_max: bool, iterable: Any, key: Callable[[Any], Any] | None, default: Any) -> Any:
    best: Any = _Absent
    for item in iterable:
        if key is None:
            best = item if best is _Absent else better_of(is_max, best, item)
        else:
            rank = key(item)
            if best is _Absent or (rank > best[0] if is_max else rank < best[0]):
                best = rank, item
    if best is _Absent:
        if default is _Absent:
            raise ValueError(f"{'max' if is_max else 'min'}() arg is an empty sequence")
        return default
    return best if key is None else best[1]


def _register_extreme(builtin: Callable[..., Any], is_max: bool) -> None:
    @primitive(builtin)
    def extreme(first: Any, /, *others: Any, key: Any = None, default: Any = _Absent) -> Any:
        if others and default is not _Absent:
            raise NotNative("with these arguments")
        if others and key is None:
            return functools.reduce(functools.partial(better_of, is_max), others, first)
        return calls.call(_extreme, [is_max, (first, *others) if others else first, key, default])


_register_extreme(min, is_max=False)
_register_extreme(max, is_max=True)


@composite(sorted)
def sorted_(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    members = list(iterable)
    members.sort(key=key, reverse=reverse)
    return members


@composite(operator.itemgetter)
def itemgetter(key: Any, /) -> Callable[[Any], Any]:
    return lambda container: container[key]
