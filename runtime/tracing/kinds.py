"""Kinds describe what several paths' values have in common; a value of a kind travels as graph values.

The top kind is "a Python object", so two paths can always merge.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import ArrayType, DType, common_type
from autograph.runtime.tracing.context import Site, current, make_dynamic
from autograph.runtime.tracing.records import Local
from autograph.runtime.tracing.transients import Transient
from autograph.runtime.tracing.values import (
    UNBOUND,
    Array,
    Boxed,
    Choice,
    Number,
    Staged,
    as_number,
    class_of,
    is_constant,
    literal_key,
    parts,
)

_MOST_OPTIONS = 8
_DEEPEST_STORED_TUPLE = 4


@dataclass(frozen=True, eq=False)
class Fixed:
    """The very same value on every path. It needs no graph values."""

    value: Any
    since: int = field(default=0, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and identity(self.value) == identity(other.value)

    def __hash__(self) -> int:
        return hash(identity(self.value))


@dataclass(frozen=True)
class NumberKind:
    dtype: DType
    python: bool | None  # `None`: it depends on the path


@dataclass(frozen=True)
class ArrayKind:
    type: ArrayType


@dataclass(frozen=True)
class BoxedKind:
    cls: type | None = None
    sites: frozenset[Site] = frozenset()


@dataclass(frozen=True)
class TupleKind:
    """Of any value that has `parts`."""

    cls: type
    members: tuple[Kind, ...]


@dataclass(frozen=True)
class RecordKind:
    """Of a `Local` that was made on the path and has no other reference, so that a copy can stand for it."""

    cls: type
    keys: tuple[Any, ...]
    members: tuple[Kind, ...]
    sites: frozenset[Site]
    published: bool


@dataclass(frozen=True)
class UnionKind:
    options: tuple[Kind, ...]


Kind: TypeAlias = Fixed | NumberKind | ArrayKind | BoxedKind | TupleKind | RecordKind | UnionKind

ANYTHING = BoxedKind()
NONE = Fixed(None)


def identity(value: Any) -> Any:
    if isinstance(value, Number):
        return value.value, value.python
    if isinstance(value, Array | Boxed):
        return value.value
    return value.identity if isinstance(value, Transient) else literal_key(value)


def is_older(value: Any, since: int) -> bool:
    """Whether a value can be used outside the part of the graph that began at `since`."""
    if isinstance(value, Value):
        return value.serial < since or isinstance(value, Const) or value in current().guards.inputs
    if isinstance(value, Number):
        return is_older(value.value, since) and is_older(value.python, since)
    if isinstance(value, Array | Boxed):
        return is_older(value.value, since)
    if isinstance(value, Choice):
        return all(is_older(member, since) for member in (value.tag, *value.options))
    if isinstance(value, Local):
        return value.place.born < since
    if isinstance(value, Transient):
        return value.born < since or value.is_made_of_older(since)
    return all(is_older(member, since) for member in parts(value) or ())


def kind_of(value: Any, since: int, seen: set[int] | None = None) -> Kind:
    """`seen` collects the records that were made after `since`, to find any that has two references."""
    seen = set() if seen is None else seen
    if (members := parts(value)) is not None:
        return TupleKind(type(value), tuple(kind_of(member, since, seen) for member in members))
    if is_older(value, since):
        return Fixed(value, since)
    if isinstance(value, Local):
        if id(value) in seen:
            make_dynamic(*value.sites)
        seen.add(id(value))
        kinds = tuple(kind_of(member, since, seen) for member in value.values())
        return RecordKind(value.cls, tuple(value.keys()), kinds, value.sites, value.published)
    if isinstance(value, Choice):
        each = [set(seen) for _ in value.options]  # one option at a time exists
        kind = join_all(kind_of(option, since, own) for option, own in zip(value.options, each, strict=True))
        seen.update(*each)
        return kind
    if isinstance(value, Transient):
        value.cannot_be_kept()
    return _leaf_kind(value) or ANYTHING


def _leaf_kind(value: Any) -> Kind | None:
    if isinstance(value, Array):
        assert isinstance(value.value.type, ArrayType)
        return ArrayKind(value.value.type)
    if isinstance(value, Boxed):
        return BoxedKind(value.cls, value.sites)
    if (number := as_number(value)) is not None:
        return NumberKind(number.value.dtype, number.python if isinstance(number.python, bool) else None)
    return None


def stored_kind(value: Any, depth: int = 0) -> Kind:
    """The kind of a value that is put in a real container, to be taken out anywhere."""
    if isinstance(value, Choice):
        return join_all(stored_kind(option, depth) for option in value.options)
    if isinstance(value, tuple) and depth < _DEEPEST_STORED_TUPLE:
        return TupleKind(type(value), tuple(stored_kind(member, depth + 1) for member in value))
    if isinstance(value, Local):
        make_dynamic(*value.sites)
    return NONE if value is None else _leaf_kind(value) or BoxedKind(str if type(value) is str else None)


def returned_kind(value: Any, seen: set[int] | None = None) -> Kind:
    """The kind of a function's result: every number and array in it is an output of the graph."""
    seen = set() if seen is None else seen
    if isinstance(value, Choice):
        return join_all(returned_kind(option, set(seen)) for option in value.options)
    if isinstance(value, tuple):
        return TupleKind(type(value), tuple(returned_kind(member, seen) for member in value))
    if isinstance(value, Local):
        if id(value) in seen or value.published:
            make_dynamic(*value.sites)
        seen.add(id(value))
        members = tuple(returned_kind(member, seen) for member in value.values())
        return RecordKind(value.cls, tuple(value.keys()), members, value.sites, False)
    if isinstance(value, Boxed):
        return ANYTHING
    return _leaf_kind(value) or (Fixed(value) if is_constant(value) else ANYTHING)


def loosened(kind: Kind) -> Kind:
    """Forgets which number or array it is."""
    if isinstance(kind, Fixed):
        if isinstance(kind.value, Choice):
            return join_all(kind_of(option, kind.since) for option in kind.value.options)
        return _leaf_kind(kind.value) or kind
    return kind


def options_of(kind: Kind) -> tuple[Kind, ...]:
    if isinstance(kind, Fixed) and isinstance(kind.value, Choice):
        kind = loosened(kind)
    return kind.options if isinstance(kind, UnionKind) else (kind,)


def join_all(kinds: Iterable[Kind]) -> Kind:
    return functools.reduce(join, kinds)


def join(first: Kind, second: Kind) -> Kind:
    if first == second:
        return first
    options = list(options_of(first))
    for new in options_of(second):
        for position, old in enumerate(options):
            if (merged := _merge(old, new)) is not None:
                options[position] = merged
                break
        else:
            options.append(new)
    if len(options) > _MOST_OPTIONS or BoxedKind(str) in options:
        options = list(dict.fromkeys(BoxedKind(str) if _class_of(option) is str else option for option in options))
    if len(options) > _MOST_OPTIONS or ANYTHING in options:
        return widest(UnionKind(tuple(options)))
    return options[0] if len(options) == 1 else UnionKind(tuple(options))


def widest(kind: Kind) -> Kind:
    return UnionKind((Fixed(UNBOUND), ANYTHING)) if Fixed(UNBOUND) in options_of(kind) else ANYTHING


def _class_of(kind: Kind) -> type | None:
    if isinstance(kind, Fixed):
        return class_of(kind.value)
    return kind.cls if isinstance(kind, BoxedKind | RecordKind) else None


def _merge(first: Kind, second: Kind) -> Kind | None:
    """One kind for both, other than a union."""
    if first == second:
        return first
    first, second = loosened(first), loosened(second)
    if isinstance(first, NumberKind) and isinstance(second, NumberKind) and first.dtype == second.dtype:
        return first if first == second else NumberKind(first.dtype, None)
    if isinstance(first, ArrayKind) and isinstance(second, ArrayKind):
        if (first.type.dtype, len(first.type.shape)) == (second.type.dtype, len(second.type.shape)):
            joined = common_type(first.type, second.type)
            assert isinstance(joined, ArrayType)
            return ArrayKind(joined)
    if isinstance(first, TupleKind) and isinstance(second, TupleKind):
        if (first.cls, len(first.members)) == (second.cls, len(second.members)):
            return TupleKind(first.cls, tuple(map(join, first.members, second.members)))
    if _class_of(first) is not _class_of(second):
        return None
    if isinstance(first, BoxedKind) and isinstance(second, BoxedKind):
        return BoxedKind(first.cls, first.sites | second.sites if first.sites and second.sites else frozenset())
    if isinstance(first, RecordKind) and isinstance(second, RecordKind):
        sites = first.sites | second.sites
        if list(map(literal_key, first.keys)) != list(map(literal_key, second.keys)):
            make_dynamic(*sites)
        members = tuple(map(join, first.members, second.members))
        return replace(first, members=members, sites=sites, published=first.published or second.published)
    for real, other in ((first, second), (second, first)):
        if isinstance(real, BoxedKind):
            if isinstance(other, RecordKind):
                make_dynamic(*other.sites)
            if isinstance(other, Fixed) and isinstance(other.value, Local):
                make_dynamic(*other.value.sites)
    return None


def option_for(value: Any, union: UnionKind) -> int:
    """Which option takes a value, other than a choice, that the union was made to hold."""
    leaf = _leaf_kind(value)
    members = parts(value)

    def takes(option: Kind) -> bool:
        if isinstance(option, TupleKind):
            return members is not None and (type(value), len(members)) == (option.cls, len(option.members))
        if isinstance(option, RecordKind):
            return isinstance(value, Local) and value.cls is option.cls
        if isinstance(option, BoxedKind):
            is_boxed = isinstance(value, Boxed) or not (isinstance(value, Staged) or option.sites)
            return option.cls is None or (is_boxed and class_of(value) is option.cls)
        return not isinstance(option, Fixed) and leaf is not None and _merge(option, leaf) is not None

    if Fixed(value) in union.options:
        return union.options.index(Fixed(value))
    return next(position for position, option in enumerate(union.options) if takes(option))
