"""Finds the trace type of a value."""

from typing import Any

import numpy as np

from autograph.runtime.array_spec import ArraySpec, ScalarSpec
from autograph.runtime.graph.types import PYTHON_SCALARS
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.trace_types.base import TraceType
from autograph.runtime.trace_types.instances import InstanceType
from autograph.runtime.trace_types.literals import Literal, is_literal
from autograph.runtime.trace_types.record_classes import fields_of
from autograph.runtime.trace_types.structures import DictType, RecordType, SequenceType


def trace_type(value: Any) -> TraceType:
    """The most specific type of a value. A spec or another trace type, at any depth, stands for itself.

    A class chooses the type of its instances by defining `__trace_type__(self)`.
    """
    return _type_of(value, frozenset(), classes_are_specs=False)


def declared_type(spec: Any) -> TraceType:
    """Of an entry of an `input_signature`, in which a class of numbers or a dtype means any such number."""
    return _type_of(spec, frozenset(), classes_are_specs=True)


def _type_of(value: Any, enclosing: frozenset[int], classes_are_specs: bool) -> TraceType:
    cls = type(value)

    def inner(member: Any) -> TraceType:
        return _type_of(member, enclosing | {id(value)}, classes_are_specs)

    if isinstance(value, TraceType):
        return value
    if (own_rule := getattr(cls, "__trace_type__", None)) is not None:
        if not isinstance(found := own_rule(value), TraceType):
            raise TypeError(f"{cls.__name__}.__trace_type__ must return a TraceType, not {found!r}")
        return found
    if cls is np.ndarray:
        return ArraySpec(value.shape, value.dtype)
    if isinstance(value, np.generic) and is_native_dtype(value.dtype):
        return ScalarSpec(cls)
    if classes_are_specs and isinstance(value, np.dtype):
        return ScalarSpec(value.type)
    if classes_are_specs and cls is type and (value in PYTHON_SCALARS or issubclass(value, np.generic)):
        return ScalarSpec(value)
    if is_literal(value):
        return Literal(value)
    if id(value) not in enclosing:
        if cls in (tuple, list):
            return SequenceType(cls, map(inner, value))
        if cls is dict and all(map(_is_literal_key, value)):
            return DictType({key: inner(member) for key, member in value.items()})
        if (fields := fields_of(cls)) is not None and _has_only(value, fields):
            return RecordType(cls, {name: inner(getattr(value, name)) for name in fields})
    return InstanceType(value)


def _is_literal_key(key: Any) -> bool:
    return all(map(_is_literal_key, key)) if type(key) is tuple else is_literal(key) and key == key


def _has_only(value: Any, fields: tuple[str, ...]) -> bool:
    """With any other state, an instance could not be rebuilt from its fields."""
    return all(hasattr(value, name) for name in fields) and getattr(value, "__dict__", {}).keys() <= set(fields)
