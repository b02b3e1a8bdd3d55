"""The type of one constant."""

import enum
import reprlib
import types
from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np

from autograph.runtime.array_spec import ScalarSpec
from autograph.runtime.graph.types import INT_MAX, INT_MIN, PYTHON_SCALARS
from autograph.runtime.trace_types import plain_data
from autograph.runtime.trace_types.base import TraceType
from autograph.runtime.tracing.values import literal_key

_BY_VALUE = (types.NoneType, types.EllipsisType, bool, int, float, complex, str, bytes, range)
_BY_IDENTITY = (type, types.ModuleType, enum.Enum, np.ufunc, type(np.sum))


def is_literal(value: Any) -> bool:
    if isinstance(value, types.BuiltinFunctionType):
        return isinstance(value.__self__, types.ModuleType | None)
    return type(value) in _BY_VALUE or isinstance(value, (np.dtype, np.generic, *_BY_IDENTITY))


def key_of(value: Any) -> Hashable:
    """Equal for interchangeable constants, and for tuples of them."""
    if type(value) is tuple:
        return tuple(map(key_of, value))
    return (np.dtype, value) if isinstance(value, np.dtype) else literal_key(value)


class Literal(TraceType, tag="literal"):
    """NaN equals itself; `1`, `1.0` and `True` differ, as do `0.0` and `-0.0`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Literal) and key_of(self.value) == key_of(other.value)

    def __hash__(self) -> int:
        return hash(key_of(self.value))

    def __repr__(self) -> str:
        return f"the constant {reprlib.repr(self.value)}"

    def widened(self) -> TraceType:
        cls = type(self.value)
        is_number = cls in PYTHON_SCALARS and (cls is not int or INT_MIN <= self.value <= INT_MAX)
        return ScalarSpec(cls) if is_number else self

    def join(self, other: TraceType) -> TraceType | None:
        if self == other:
            return self
        return self.widened() if self.widened() == other.widened() else None

    def cast(self, value: Any, path: str = "the value") -> Any:
        if key_of(value) != key_of(self.value):
            raise self.misfit(value, path)
        return value

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        return self.value

    def state(self) -> Any:
        return plain_data.encode(self.value)

    @classmethod
    def from_state(cls, state: Any) -> Self:
        return cls(plain_data.decode(state))
