"""Evaluates pure functions of constants while tracing."""

from __future__ import annotations

import builtins
import cmath
import enum
import inspect
import math
import operator
import types
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Const
from autograph.runtime.graph.types import ArrayType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.tracing import boxing, containers, exceptions, loops
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Array, Staged, assemble, is_constant, parts

_PURE_FUNCTIONS = {
    id(function)
    for function in (
        *(abs, ascii, bin, bool, bytes, chr, complex, divmod, float, format, frozenset, hex, int, issubclass, len),
        *(max, min, oct, ord, pow, range, repr, round, slice, str, sum, operator.index),
        *(np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types, np.can_cast, np.broadcast_shapes),
    )
}
_PURE_MODULES = (math, cmath)
_IMMUTABLE = (str, bytes, int, float, complex, tuple, range, slice, frozenset, np.generic, np.dtype)


class NotConstant(Exception):
    pass


def plain(value: Any) -> Any:
    """The real value, with a copy of each list, dict and set, if no part of it is staged."""
    if is_constant(value):
        return value
    if isinstance(value, Record) and value.cls in (list, dict, set):
        members = [plain(member) for member in value.values()]
        return members if value.cls is list else boxing.make_record(value.cls, tuple(value.keys()), *members)
    if isinstance(value, Staged):
        raise NotConstant
    return assemble(type(value), [plain(member) for member in parts(value) or ()])


def static(value: Any, what: str, may_pin: bool = True) -> Any:
    """For an implementation that needs a constant."""
    for member in value.values() if isinstance(value, Record) and value.cls is list else parts(value) or [value]:
        loops.demand_constant(member, may_pin)
    try:
        return plain(value)
    except NotConstant:
        raise NotNative(f"when {what} is known only at run time") from None


def evaluate(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """If it raises, so does the program, on the paths that reach this point."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return function(*args, **kwargs)
    except Exception as error:
        failure = error
    exceptions.fail(failure)


def adopt(real: Any) -> Any:
    """What stands for an object that was made while tracing."""
    if type(real) is np.ndarray and is_native_dtype(real.dtype):
        frozen = real.copy()
        frozen.flags.writeable = False
        return Array(builder().copy(Const(ArrayType(real.dtype, real.shape), frozen)))
    if type(real) is list:
        return containers.new_list(*map(adopt, real))
    if type(real) is set:
        return containers.new_set(*real)
    if type(real) is dict:
        return containers.new_dict(*((key, adopt(member)) for key, member in real.items()))
    return assemble(type(real), [adopt(member) for member in real]) if isinstance(real, tuple) else real


def _is_pure(function: Any, args: Sequence[Any]) -> bool:
    if id(function) in _PURE_FUNCTIONS:
        return True
    if isinstance(function, type):
        is_builtin_error = (
            issubclass(function, BaseException) and inspect.getattr_static(function, "__init__") in _PLAIN_INITIALISERS
        )
        return is_builtin_error or issubclass(function, enum.Enum | np.generic)
    if isinstance(function, np.ufunc):
        return all(map(np.isscalar, args)) and getattr(np, function.__name__, None) is function
    if isinstance(function, types.MethodDescriptorType | types.WrapperDescriptorType):
        return issubclass(function.__objclass__, _IMMUTABLE) and not function.__name__.endswith("iter__")
    return isinstance(function, types.BuiltinFunctionType) and function.__self__ in _PURE_MODULES


_PLAIN_INITIALISERS = [vars(cls).get("__init__") for cls in vars(builtins).values() if isinstance(cls, type)]


def try_call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """`UNBOUND` unless the function is known to be pure and the arguments are constants."""
    if not _is_pure(function, args) or "key" in kwargs:
        return UNBOUND
    is_exception = isinstance(function, type) and issubclass(function, BaseException)
    if (is_exception or function in (len, max, min, sum)) and not all(map(is_constant, args)):
        return UNBOUND  # they need not read every member, and may keep or return one
    try:
        real_args, real_kwargs = [plain(arg) for arg in args], {key: plain(arg) for key, arg in kwargs.items()}
    except NotConstant:
        return UNBOUND
    result = evaluate(function, *real_args, **real_kwargs)
    return UNBOUND if isinstance(result, np.ndarray) and not is_native_dtype(result.dtype) else adopt(result)
