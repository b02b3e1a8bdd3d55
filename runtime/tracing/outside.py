"""Reads arguments, globals, cells and attributes: each becomes a guarded constant or an input of the graph."""

from __future__ import annotations

import enum
import functools
import itertools
import types
from collections.abc import Hashable
from typing import Any

import numpy as np

from autograph.runtime.array_spec import ArraySpec, ScalarSpec
from autograph.runtime.graph.builder import boxed, scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.ops import Missing
from autograph.runtime.graph.types import PYTHON_SCALARS, ArrayType, ScalarType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.tracing import classes, dynamic, functions, kinds, outside_records, registered_types, registry
from autograph.runtime.tracing.context import current, refuse
from autograph.runtime.tracing.guards import Path
from autograph.runtime.tracing.values import (
    UNBOUND,
    Array,
    Boxed,
    Number,
    Range,
    as_number,
    assemble,
    is_named_tuple,
    literal_key,
)

_LONGEST_STATIC_SEQUENCE = 32
_LONGEST_STATIC_OBJECTS = 256
_STRINGS_TOLERATED = 4  # a few strings are usually modes, which select code; more are data
_BY_IDENTITY = (type, types.ModuleType, enum.Enum, np.ufunc, np.dtype, types.EllipsisType, types.NoneType)
_COMPILED: tuple[type, ...] = (
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    type(np.sum),
)
_COMPILED += (type(np.random.default_rng),)  # Cython's functions


def read(real: Any, source: Value, path: Path) -> Any:
    """What stands for `real`, which the guards reach as `source`."""
    guards, cls = current().guards, type(real)
    registered_types.note(real)
    if real is Missing:
        guards.expect_same(source, Missing, path, "now exists")
        return UNBOUND
    if cls is ArraySpec or (cls is np.ndarray and is_native_dtype(real.dtype)):
        return _read_array(real, source, path)
    if cls is ScalarSpec:
        python = real.cls in PYTHON_SCALARS
        return Number(guards.input(path, source, ScalarType(np.dtype(real.cls)), python), python)
    if (number := as_number(real)) is not None:
        return _read_number(real, number, source, path)
    if cls in (str, bytes, int):
        if not guards.has_varied(path, cls, real, _STRINGS_TOLERATED) or path in current().lessons.pinned:
            guards.expect_class(source, cls, path)
            guards.expect_call(path, cls.__eq__, source, real)
            return real
    elif cls is tuple or is_named_tuple(cls):
        if not _is_data(real, path):
            guards.expect_class(source, cls, path)
            guards.expect(guards.equal(guards.emit("length", source), len(real)), path, "changed its length")
            items = [read(x, guards.emit("item", source, i), path.then(f"[{i}]")) for i, x in enumerate(real)]
            return assemble(cls, items)
    elif cls in (slice, range):
        guards.expect_class(source, cls, path)
        bounds = [attribute(real, source, path, name) for name in ("start", "stop", "step")]
        return Range(*bounds) if cls is range else slice(*bounds)
    elif _is_bound_method(real):
        return _read_method(real, source, path)
    elif isinstance(real, (*_BY_IDENTITY, *_COMPILED)) or registry.is_implemented(real) or _is_library_function(real):
        guards.expect_same(source, real, path)
        return real
    return _read_object(real, source, path)


def attribute(owner: Any, source: Value, path: Path, name: str) -> Any:
    real = getattr(owner, name, Missing)
    return read(real, current().guards.emit("attribute", source, boxed(name)), path.then(f".{name}"))


def _is_library_function(real: Any) -> bool:
    frontend = current().frontend
    is_marked: bool = frontend.undecorated(real) is not real
    return isinstance(real, types.FunctionType) and frontend.is_skipped(real) and not is_marked


def _read_array(real: Any, source: Value, path: Path) -> Any:
    tracer = current()
    shape = tuple(real.shape)
    if not is_native_dtype(real.dtype):
        refuse(f"{path} has dtype {real.dtype}, which no graph value has", "pass an example array, not a spec")
    if isinstance(real, np.ndarray) and path not in tracer.lessons.pinned:
        topic = real.dtype, len(shape)
        varied = [tracer.guards.has_varied(path, (topic, axis), size) for axis, size in enumerate(shape)]
        shape = tuple(None if varies else size for varies, size in zip(varied, shape, strict=True))
    return Array(tracer.guards.input(path, source, ArrayType(real.dtype, shape)))


def _read_number(real: Any, number: Number, source: Value, path: Path) -> Any:
    guards, type, python = current().guards, number.value.type, number.python is True
    if isinstance(real, bool):
        varies = guards.has_varied(path, bool, real) and guards.has_varied(path, "traces", object(), tolerated=2)
    else:
        varies = not python or guards.has_varied(path, type, literal_key(real))
    if varies and path not in current().lessons.pinned:
        return Number(guards.input(path, source, type, python), python)
    guards.expect(guards.emit("matches", source, to=type, python=python), path, "changed its type")
    actual = guards.emit("unbox", source, to=type, python=python)
    if actual.dtype.kind == "c" or real != real:
        guards.expect_call(path, _has_key, source, literal_key(real))
        return real
    guards.expect(guards.equal(actual, scalar(real, actual.dtype)), path, f"is no longer {real}")
    if actual.dtype.kind == "f" and real == 0:
        guards.expect(guards.equal(guards.map("signbit", actual), bool(np.signbit(real))), path, "changed its sign")
    return real


def _has_key(real: Any, key: Hashable) -> bool:
    return bool(literal_key(real) == key)


def _is_bound_method(real: Any) -> bool:
    if isinstance(real, types.BuiltinMethodType):
        return not isinstance(real.__self__, types.ModuleType | types.NoneType | type)
    return isinstance(real, types.MethodType)


def _read_method(real: Any, source: Value, path: Path) -> Any:
    current().guards.expect_class(source, type(real), path)
    receiver = attribute(real, source, path, "__self__")
    if isinstance(real, types.MethodType):
        return types.MethodType(attribute(real, source, path, "__func__"), receiver)
    return types.MethodType(getattr(type(real.__self__), attribute(real, source, path, "__name__")), receiver)


def _is_data(real: Any, path: Path) -> bool:
    """Whether a container is better kept as one object than as a fixed number of members."""
    if path in current().lessons.dynamic:
        return True
    if is_named_tuple(type(real)):
        return False
    members = list(real.values() if isinstance(real, dict) else real)
    shape = tuple(map(literal_key, real)) if isinstance(real, dict) else len(real)
    tolerated = 1 if isinstance(real, list) else 4
    has_varied = current().guards.has_varied(path, "structure", shape, tolerated)
    if not (has_varied or len(members) > _LONGEST_STATIC_SEQUENCE):
        return False
    kind = dynamic.kind_of_real(members)
    if has_varied or len(members) > _LONGEST_STATIC_OBJECTS:
        return True
    return not isinstance(real, dict) and (kind is None or dynamic.is_plain_data(kind))


def _read_object(real: Any, source: Value, path: Path) -> Any:
    """Something with an identity: however it is reached, one value stands for it."""
    tracer, cls = current(), type(real)
    guards = tracer.guards
    if id(real) in guards.known and cls not in (str, bytes, int, tuple):
        _, first_source, known = guards.known[id(real)]
        guards.expect(guards.emit("is", source, first_source), path, "is no longer the object that it shared")
        return known
    guards.expect_class(source, cls, path)
    value: Any
    if (plain := tracer.frontend.undecorated(real)) is not real and not tracer.frontend.run_mode(real):
        guards.expect_same(source, real, path)
        value = read(plain, boxed(plain), path)
    elif cls is types.FunctionType:
        value = functions.OutsideFunction(real, source, path)
    elif cls in (list, dict) and not (tracer.lessons.volatile or _is_data(real, path) or _has_odd_keys(real)):
        value = outside_records.Outside(real, source, path)
    elif cls is functools.partial or classes.has_plain_instances(cls):
        value = outside_records.Outside(real, source, path)
    else:
        value = _read_boxed(real, source, path)
    guards.known[id(real)] = real, source, value
    return value


def _has_odd_keys(real: Any) -> bool:
    return isinstance(real, dict) and not all(map(outside_records.is_simple_key, real))


def _read_boxed(real: Any, source: Value, path: Path) -> Boxed:
    tracer, cls = current(), type(real)
    value = tracer.guards.object_input(path, source)
    if cls is np.ndarray or isinstance(real, np.generic):
        tracer.guards.expect_call(path, _has_dtype, source, real.dtype)
    if cls not in (list, tuple, dict, set) or tracer.lessons.volatile:
        holds_objects = isinstance(real, dynamic.CONTAINERS) or (cls is np.ndarray and real.dtype.hasobject)
        tracer.leaks_outside_object |= holds_objects or classes.is_users(cls)  # a member may also be known by name
        return Boxed(value, cls)
    sites = frozenset([path])
    fields = {"key": real, "item": real.values()} if cls is dict else {"item": real}
    for name, members in fields.items():
        kind = dynamic.kind_of_real(members)
        seen = tracer.guards.history.get((path, name))
        if kind and seen:
            kind = kinds.join(seen, kind)
        kind = tracer.guards.history[path, name] = kind or seen
        if kind:
            dynamic.widen(sites, name, kind)
            tracer.leaks_outside_object |= not dynamic.is_plain_data(kind)
    tracer.guards.containers.append((real, source, Boxed(value, cls, sites)))
    return Boxed(value, cls, sites)


def expect_member_kinds() -> None:
    """Only containers that were read need this test, which takes time in proportion to their length."""
    tracer = current()
    read_kinds = dict(tracer.contents_read)
    for real, source, value in tracer.guards.containers:
        for path, field in itertools.product(value.sites, ("key", "item")):
            if (path, field) in read_kinds and read_kinds[path, field] != kinds.ANYTHING:
                if field == "item" or isinstance(real, dict):
                    holds = dynamic.holds_only(read_kinds[path, field], isinstance(real, dict) and field == "item")
                    tracer.guards.expect_call(path, holds, source)


def _has_dtype(real: Any, dtype: Any) -> bool:
    return bool(real.dtype == dtype)
