"""`*iterable`, and assignment to several targets."""

from __future__ import annotations

import collections
import types
from typing import Any

from autograph.runtime.tracing import (
    classes,
    containers,
    control,
    counts,
    items,
    loops,
)
from autograph.runtime.tracing.context import builder
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import (
    Array,
    Boxed,
    Staged,
    as_number,
    class_of,
)


def known_members(iterable: Any) -> list[Any] | None:
    """The items, if their number is known or can be made so."""
    if isinstance(iterable, tuple) and type(iterable).__iter__ is tuple.__iter__:
        return list(iterable)
    if isinstance(iterable, Array) or class_of(iterable) is range:
        count = counts.length(iterable)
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
    size, fixed = counts.as_index(counts.length(value)), count - (star is not None)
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
