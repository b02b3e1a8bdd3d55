"""What the user's variables hold during a trace.

Immutable things that are known (numbers, strings, `None`, classes, compiled functions) are themselves, and so
are tuples, slices and bound methods, whose parts may be staged. Everything else is a `Staged`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

import numpy as np

from autograph.runtime.dispatch import MaybeBound
from autograph.runtime.graph.builder import Operand, as_value, scalar
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import INT, INT_MAX, INT_MIN, PYTHON_SCALARS, PYTHON_TYPE_OF, DType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.tracing.context import Site
from autograph.runtime.tracing.overloads import Overloads, routed


class _Unbound:
    def __repr__(self) -> str:
        return "unbound"


UNBOUND = _Unbound()


class Staged(Overloads):
    __slots__ = ()

    @property
    def cls(self) -> type | None:
        """The class that the value has when the graph runs, if that is known."""
        return None

    def __repr__(self) -> str:
        return f"<staged {getattr(self.cls, '__name__', 'value')}>"


class Number(Staged):
    """`python` says whether it is a Python number or a NumPy scalar; that too may depend on the path."""

    __slots__ = ("python", "value")

    def __init__(self, value: Value, python: bool | Value) -> None:
        self.value = value
        self.python = python

    @property
    def cls(self) -> type | None:
        if isinstance(self.python, Value):
            return None
        return PYTHON_TYPE_OF[self.value.dtype] if self.python else self.value.dtype.type


class Array(Staged):
    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value

    @property
    def cls(self) -> type:
        return np.ndarray


class Boxed(Staged):
    """A real object when the graph runs. If it is a container made at `sites`, `Lessons` knows what it holds."""

    __slots__ = ("known_class", "sites", "value")

    def __init__(self, value: Value, cls: type | None = None, sites: frozenset[Site] = frozenset()) -> None:
        self.value = value
        self.known_class = cls
        self.sites = sites

    @property
    def cls(self) -> type | None:
        return self.known_class


class Choice(Staged, MaybeBound):
    """`options[tag]`: one of several values that have no type in common."""

    __slots__ = ("options", "tag")

    def __init__(self, tag: Value, options: Sequence[Any]) -> None:
        self.tag = tag
        self.options = options

    def read(self, is_surely_bound: bool) -> Any:
        return routed("bound")(self)


class Range(Staged):
    __slots__ = ("bounds",)

    def __init__(self, *bounds: Any) -> None:
        self.bounds = bounds

    @property
    def cls(self) -> type:
        return range


class View(Staged):
    """A dict's "keys", "values" or "items"."""

    __slots__ = ("mapping", "part")

    def __init__(self, mapping: Any, part: str) -> None:
        self.mapping = mapping
        self.part = part

    @property
    def cls(self) -> type:
        return type(getattr({}, self.part)())


def class_of(value: Any) -> type | None:
    return value.cls if isinstance(value, Staged) else type(value)


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def parts(value: Any) -> tuple[Any, ...] | None:
    """The members of an immutable compound value."""
    if isinstance(value, tuple):
        return tuple(value)
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, View):
        return value.mapping, value.part
    return value.bounds if isinstance(value, Range) else None


def assemble(cls: Callable[..., Any], members: Sequence[Any]) -> Any:
    """The reverse of `parts`, given `type(value)`."""
    return tuple.__new__(cls, members) if isinstance(cls, type) and issubclass(cls, tuple) else cls(*members)


def is_constant(value: Any) -> bool:
    return not isinstance(value, Staged) and all(map(is_constant, parts(value) or ()))


def literal_key(value: Any) -> Any:
    """Equal for interchangeable constants: NaN equals itself; 1, 1.0 and True differ, as do 0.0 and -0.0."""
    if isinstance(value, np.generic):
        return value.dtype, value.tobytes()
    if type(value) in (float, complex, range):
        return type(value), repr(value)
    return (type(value), value) if type(value) in (bool, int, str, bytes) else id(value)


def as_number(value: Any) -> Number | None:
    """A number that a graph can hold, even if it is a constant."""
    if isinstance(value, Number):
        return value
    if type(value) in PYTHON_SCALARS:
        fits = type(value) is not int or INT_MIN <= value <= INT_MAX
        return Number(Const(PYTHON_SCALARS[type(value)], value), True) if fits else None
    if isinstance(value, np.generic) and is_native_dtype(value.dtype):
        return Number(scalar(value, value.dtype), False)
    return None


def wrap(value: Value, python: bool | Value = False) -> Any:
    """What the user's code sees of a scalar or an array of the graph."""
    if value.is_array:
        return Array(value)
    if isinstance(python, Const):
        python = python.value
    if isinstance(value, Const) and not isinstance(python, Value):
        return value.value if python else value.dtype.type(value.value)
    return Number(value, python)


def python_int(size: Operand) -> Any:
    assert as_value(size).type == INT
    return wrap(as_value(size), python=True)


def dtype_of(value: Any) -> DType | None:
    numeric = value if isinstance(value, Array) else as_number(value)
    return None if numeric is None else numeric.value.dtype
