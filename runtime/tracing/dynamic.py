"""Containers that are real objects when the graph runs. Their members are boxed, but their kinds are known.

What a container can hold is the join of all that any path stores in it. A trace that read a kind which later
widened is done again.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

import numpy as np

from autograph.runtime.array_spec import ArraySpec, ScalarSpec
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import INT_MAX, INT_MIN, PYTHON_TYPE_OF, ArrayType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.tracing import boxing, kinds, lifetimes
from autograph.runtime.tracing.context import Site, builder, current
from autograph.runtime.tracing.values import Boxed, as_number, is_named_tuple

SEQUENCES = (list, tuple, collections.deque)
MAPPINGS = (dict, collections.defaultdict, collections.Counter, collections.OrderedDict)
CONTAINERS = (*SEQUENCES, *MAPPINGS, set, frozenset)


def _held(site: Site, field: str) -> kinds.Kind | None:
    lessons = current().lessons
    return kinds.ANYTHING if site in lessons.escaped else lessons.contents.get((site, field))


def held_kind(container: Boxed, field: str = "item") -> kinds.Kind | None:
    """`None` if nothing is ever stored there. A dict has the fields "key" and "item"; an instance, its attributes."""
    if not container.sites:
        return kinds.ANYTHING
    held = {(site, field): _held(site, field) for site in container.sites}
    current().contents_read += held.items()
    found = [kind for kind in held.values() if kind]
    return _joined(found) if found else None


def reads_are_current() -> bool:
    return all(_held(*key) == kind for key, kind in current().contents_read)


def _joined(found: list[kinds.Kind]) -> kinds.Kind:
    joined = kinds.join_all(found)
    if len(found) > 1:
        escape(frozenset().union(*map(_sites_in, found)) - _sites_in(joined))
    return joined


def _sites_in(kind: kinds.Kind) -> frozenset[Site]:
    if isinstance(kind, kinds.BoxedKind):
        return kind.sites
    if isinstance(kind, kinds.TupleKind | kinds.UnionKind):
        members = kind.members if isinstance(kind, kinds.TupleKind) else kind.options
        return frozenset().union(*map(_sites_in, members))
    return frozenset()


def widen(sites: frozenset[Site], field: str, kind: kinds.Kind) -> None:
    lessons = current().lessons
    for site in sites:
        old = lessons.contents.get((site, field))
        lessons.contents[site, field] = _joined([old, kind]) if old else kind
    if not sites or not lessons.escaped.isdisjoint(sites):
        escape(_sites_in(kind))


def escape(sites: frozenset[Site]) -> None:
    """Unknown code may change these containers."""
    if fresh := sites - current().lessons.escaped:
        current().lessons.escaped.update(fresh)
        share_members(fresh)


def share_members(sites: frozenset[Site]) -> None:
    """Unknown code may change the containers that these hold."""
    for (site, field), kind in list(current().lessons.contents.items()):
        if site in sites:
            current().contents_read.append(((site, field), _held(site, field)))
            escape(_sites_in(kind))


def put(container: Boxed, value: Any, field: str = "item") -> Value:
    """The object to store for a value."""
    if not container.sites:
        return boxing.box(value, boxing.Use.KEEP)
    widen(container.sites, field, kinds.stored_kind(value))
    lifetimes.note_stored(container.sites, value)
    return boxing.box(value, boxing.Use.STORE)


def take(container: Boxed, real: Value, field: str = "item") -> Any:
    """The value of an object that came out of the container."""
    kind = held_kind(container, field)
    lifetimes.note_taken(container, real)
    return builder().abandon() if kind is None else boxing.unbox(real, kind)


def inherit(target: Boxed, source: Boxed, field: str = "item", source_field: str = "item") -> None:
    """The members of `source` are being copied into `target`."""
    if kind := held_kind(source, source_field):
        widen(target.sites, field, kind)
        lifetimes.note_stored(target.sites, source)


def kind_of_real(members: Iterable[Any]) -> kinds.Kind | None:
    """The kind of an outside container's members."""
    found = dict.fromkeys(map(_kind_of_member, members))
    return kinds.join_all(found) if found else None


def _kind_of_member(member: Any) -> kinds.Kind:
    if type(member) is ScalarSpec:
        member = member.example()
    if type(member) in (np.ndarray, ArraySpec) and is_native_dtype(member.dtype):
        return kinds.ArrayKind(ArrayType(member.dtype, member.shape))
    if (type(member) is tuple and len(member) <= 8) or is_named_tuple(type(member)):
        return kinds.TupleKind(type(member), tuple(map(_kind_of_member, member)))
    is_plain = member is None or type(member) is str or as_number(member) is not None
    if is_plain:
        return kinds.stored_kind(member)
    return kinds.BoxedKind(type(member)) if type(member) in CONTAINERS or _is_instance(member) else kinds.ANYTHING


def _is_instance(member: Any) -> bool:
    """Knowing its class lets its methods be traced."""
    return isinstance(type(member).__dict__.get("__init__"), FunctionType)


def is_plain_data(kind: kinds.Kind) -> bool:
    if isinstance(kind, kinds.TupleKind | kinds.UnionKind):
        return all(map(is_plain_data, kind.members if isinstance(kind, kinds.TupleKind) else kind.options))
    return not isinstance(kind, kinds.BoxedKind) or kind.cls is str


def holds_only(kind: kinds.Kind | None, of_values: bool) -> Callable[[Any], bool]:
    """A guard's test that a real container's members are all of a kind."""
    test = functools.partial(_all_of_kind, kind)
    return (lambda mapping: test(mapping.values())) if of_values else test


def _all_of_kind(kind: kinds.Kind | None, members: Any) -> bool:
    if kind is None or not members:
        return not members
    if isinstance(kind, kinds.NumberKind):  # the common case, at the speed of C
        python = {PYTHON_TYPE_OF[kind.dtype]} if kind.python is not False else set()
        classes = python if kind.python else {kind.dtype.type, *python}
        fits = set(map(type, members)) <= classes
        return fits and (int not in classes or bool(INT_MIN <= min(members) <= max(members) <= INT_MAX))
    found = kind_of_real(members)
    return found is not None and kinds.join(kind, found) == kind
