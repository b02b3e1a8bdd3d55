"""Turns staged values into real objects and back."""

from __future__ import annotations

import copy
import enum
import functools
import operator
from typing import Any

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import OBJECT, PYTHON_TYPE_OF, ScalarType
from autograph.runtime.tracing import classes, control, dynamic, functions, kinds, outside_records
from autograph.runtime.tracing.context import builder, current, make_dynamic
from autograph.runtime.tracing.records import Local
from autograph.runtime.tracing.transients import Transient
from autograph.runtime.tracing.values import (
    Array,
    Boxed,
    Choice,
    Number,
    Range,
    View,
    assemble,
    is_constant,
    parts,
    wrap,
)


class Use(enum.Enum):
    """What the receiver of an object may do with it."""

    READ = "look at it, and keep nothing"
    STORE = "put it in a container whose contents are tracked"
    SHARE = "keep, and later change, its members"
    PUBLISH = "make it part of the outside state"
    KEEP = "keep it and change it"


def box(value: Any, use: Use) -> Value:
    b = builder()
    if isinstance(value, BaseException):
        return b.host(copy.copy, boxed(value))  # each call raises an exception of its own
    if is_constant(value):
        return boxed(value)
    if isinstance(value, Choice):
        result: Value = control.each_option(value, lambda option: Boxed(box(option, use))).value
        return result
    if isinstance(value, Number):
        return b.branch(
            value.python, lambda: [b.emit("box", value.value, python=True)], lambda: [b.emit("box", value.value)]
        )[0]
    if isinstance(value, Array):
        return b.emit("box", value.value)
    if isinstance(value, Boxed):
        if use is Use.SHARE:
            dynamic.share_members(value.sites)
        elif use in (Use.PUBLISH, Use.KEEP):
            dynamic.escape(value.sites)
        return value.value
    if isinstance(value, outside_records.Outside):
        current().leaks_outside_object |= use not in (Use.READ, Use.PUBLISH)
        if use is Use.KEEP and value.cls in (list, dict):
            make_dynamic(*value.sites)
        return value.boxed()
    if isinstance(value, functions.OutsideFunction):
        return current().guards.object_input(value.path, value.source)
    if isinstance(value, Transient):
        return value.boxed(use)
    if isinstance(value, Local):
        return _box_local(value, use)
    if isinstance(value, View):
        mapping = box(value.mapping, Use.READ if use is Use.READ else Use.SHARE)
        return b.host(operator.methodcaller(value.part), mapping)
    members = [box(member, Use.KEEP if use is Use.SHARE else use) for member in parts(value) or ()]
    if type(value) is tuple:
        return b.emit("tuple", *members)
    return b.host(assemble, boxed(range if isinstance(value, Range) else type(value)), b.emit("tuple", *members))


def _box_local(record: Local, use: Use) -> Value:
    """A copy, which is enough unless the receiver could change it or tell it from another copy."""
    tracer, b = current(), builder()
    if record.cls is functools.partial:
        function, args, keywords = record.values()  # its function may change the arguments, though not the dict
        operands = [box(each, Use.KEEP) for each in (*args, *keywords.values())]
        return b.host(functools.partial, box(function, use), *operands, keywords=tuple(keywords.keys()))
    if use is Use.PUBLISH and not record.published and record.place.born > tracer.loop_began:
        tracer.heap.touch([record.place])
        record.published = True
    elif use not in (Use.READ, Use.SHARE):
        make_dynamic(*record.sites)
    members = [box(member, Use.KEEP if use is Use.SHARE else use) for member in record.values()]
    if record.cls is list:
        return b.emit("list", *members)
    return b.host(make_record, boxed(record.cls), boxed(tuple(record.keys())), *members)


def make_record(cls: type, keys: tuple[Any, ...], *members: Any) -> Any:
    if cls is set:
        return set(keys)
    if cls is dict:
        return dict(zip(keys, members, strict=True))
    instance = classes.blank_instance(cls)
    for key, member in zip(keys, members, strict=True):
        object.__setattr__(instance, key, member)
    return instance


def unbox(real: Value, kind: kinds.Kind) -> Any:
    """Of an object that is known to be of the kind."""
    b = builder()
    if isinstance(kind, kinds.Fixed):
        return kind.value
    if isinstance(kind, kinds.BoxedKind):
        return Boxed(real, kind.cls, kind.sites)
    if isinstance(kind, kinds.ArrayKind):
        return Array(b.emit("unbox", real, to=kind.type))
    if isinstance(kind, kinds.TupleKind):
        return assemble(kind.cls, [unbox(b.emit("item", real, i), member) for i, member in enumerate(kind.members)])
    if isinstance(kind, kinds.NumberKind) and kind.python is not None:
        return wrap(b.emit("unbox", real, to=ScalarType(kind.dtype), python=kind.python), kind.python)
    first, *others = _options(kind)
    rest = others[0] if len(others) == 1 else kinds.UnionKind(tuple(others))
    return control.branch(_is_of(real, first), lambda: unbox(real, first), lambda: unbox(real, rest))


def _options(kind: kinds.Kind) -> tuple[kinds.Kind, ...]:
    if isinstance(kind, kinds.NumberKind) and kind.python is None:
        return kinds.NumberKind(kind.dtype, True), kinds.NumberKind(kind.dtype, False)
    return kinds.options_of(kind)


def _is_of(real: Value, kind: kinds.Kind, deeply: bool = False) -> Value:
    b = builder()
    if len(options := _options(kind)) > 1:
        return b.any(*(_is_of(real, option, deeply) for option in options))
    if isinstance(kind, kinds.Fixed):
        return b.emit("is", real, boxed(kind.value))
    if isinstance(kind, kinds.NumberKind):
        assert not kind.python or kind.dtype in PYTHON_TYPE_OF
        return b.emit("matches", real, to=ScalarType(kind.dtype), python=kind.python)
    if isinstance(kind, kinds.ArrayKind):
        return b.emit("matches", real, to=kind.type)
    assert isinstance(kind, kinds.BoxedKind | kinds.TupleKind)
    holds = b.emit("is", b.emit("type", real), boxed(kind.cls)) if kind.cls else b.all()
    if isinstance(kind, kinds.TupleKind):
        members = kind.members
        (holds,) = b.branch(holds, lambda: [b.equal(b.emit("length", real), len(members))], lambda: [False])
        if deeply:
            (holds,) = b.branch(
                holds,
                lambda: [b.all(*(_is_of(b.emit("item", real, i), m, True) for i, m in enumerate(members)))],
                lambda: [False],
            )
    return holds


def checked_unbox(real: Value, kind: kinds.Kind, cause: str, advice: str) -> Any:
    assert real.type == OBJECT or isinstance(real, Const)
    builder().require(_is_of(real, kind, deeply=True), cause, advice)
    return unbox(real, kind)
