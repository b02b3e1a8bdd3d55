"""What is known of functions that run on the host: what they may do to their arguments, and what they return."""

from __future__ import annotations

import bisect
import collections
import functools
import heapq
import inspect
import json
import math
import re
import statistics
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import BOOL, FLOAT, INT
from autograph.runtime.tracebacks import caller_at
from autograph.runtime.tracing import boxing, dynamic, functions, handing_on, host, kinds, outside_records
from autograph.runtime.tracing.context import builder, current
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import Boxed, class_of, parts

ResultRule = Callable[[Any, Sequence[Any], Mapping[str, Any]], "kinds.Kind | None"]
"""Gives the kind of `function(*args, **kwargs)`, if it knows it."""

RESULT_RULES: list[ResultRule] = []

_ONLY_READ = (print, format, str, repr, ascii, int, float, complex, bool, len, round, isinstance, hasattr)
_READING_PACKAGES = (
    "numpy",
    "scipy",
    "math",
    "cmath",
    "logging",
    "warnings",
    "_warnings",
    "time",
    "json",
    "statistics",
)
_EXHAUSTING = (
    *(heapq.nlargest, heapq.nsmallest, collections.Counter, collections.OrderedDict, collections.deque),
    *(sorted, min, max, sum, tuple, frozenset, bytes, str.join, re.sub, functools.reduce, math.fsum, math.prod),
    *(statistics.mean, statistics.fmean, statistics.median, statistics.stdev, bisect.bisect, bisect.bisect_left),
)
_TEXT_TESTS = ("startswith", "endswith")


def _package_of(function: Any) -> str:
    owner = getattr(function, "__objclass__", function)
    return "numpy" if isinstance(function, np.ufunc) else str(getattr(owner, "__module__", "")).partition(".")[0]


def meets_foreign_array(function: Any, operands: Sequence[Any]) -> bool:
    """Whether a NumPy function gets something that may redefine it, such as a masked array."""

    def is_foreign(value: Any) -> bool:
        if isinstance(value, Boxed):
            return value.cls is None or hasattr(value.cls, "__array__")
        return any(map(is_foreign, parts(value) or ()))

    return _package_of(function) == "numpy" and any(map(is_foreign, operands))


def _use_by(function: Any) -> boxing.Use:
    name, owner = getattr(function, "__name__", ""), getattr(function, "__objclass__", None)
    if any(function is reader for reader in _ONLY_READ) or owner in (str, bytes, int, float):
        return boxing.Use.READ
    if _package_of(function) in _READING_PACKAGES and name != "shuffle":
        return boxing.Use.SHARE if name in ("median_low", "median_high") else boxing.Use.READ  # they return a member
    return boxing.Use.SHARE if function in (sorted, min, max, sum, tuple, frozenset) else boxing.Use.KEEP


def _python_result(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> kinds.Kind | None:
    name, owner = getattr(function, "__name__", ""), getattr(function, "__objclass__", None)
    package, qualified = _package_of(function), getattr(function, "__qualname__", "")
    if function is print or (qualified.startswith("Logger.") and name in ("debug", "info", "warning", "error")):
        return kinds.NONE
    if function in (format, str, repr, ascii, chr, bin, hex, oct) or (owner is str and name in _TEXT_TO_TEXT):
        return kinds.BoxedKind(str)
    if function in (callable, isinstance, hasattr) or (owner is str and (name[:2] == "is" or name in _TEXT_TESTS)):
        return kinds.NumberKind(BOOL.dtype, True)
    if package == "time" and name in ("time", "perf_counter", "monotonic", "process_time"):
        return kinds.NumberKind(FLOAT.dtype, True)
    if package == "math" and name in _MATH_FLOATS:
        return kinds.NumberKind(FLOAT.dtype, True)
    if function in (ord, len, hash, math.isqrt) or (function is pow and len(args) == 3):
        return kinds.NumberKind(INT.dtype, True)
    if package == "time" and name.endswith("_ns"):
        return kinds.NumberKind(INT.dtype, True)
    if qualified.startswith("Random.") and name in _RANDOM_FLOATS + _RANDOM_INTS:
        return kinds.NumberKind(FLOAT.dtype if name in _RANDOM_FLOATS else INT.dtype, True)
    if isinstance(function, type) and function.__new__ in (object.__new__, BaseException.__new__, Exception.__new__):
        return kinds.BoxedKind(function) if type(function).__call__ is type.__call__ else None
    return None


_TEXT_TO_TEXT = "format join lower upper strip lstrip rstrip replace title zfill ljust rjust center".split()
_RANDOM_FLOATS = "random gauss normalvariate expovariate betavariate gammavariate lognormvariate".split()
_MATH_FLOATS = "dist fsum gamma lgamma hypot ldexp nextafter remainder ulp".split()
_RANDOM_INTS = ["randint", "randrange"]


def _reaches_users_code(value: Any) -> bool:
    """Whether a host call that gets it could change outside state."""
    if isinstance(value, functions.OutsideFunction):
        return True
    if isinstance(value, outside_records.Outside):
        return value.cls not in (list, dict)
    return any(map(_reaches_users_code, parts(value) or ()))


def _wraps_users_code(function: types.FunctionType) -> bool:
    inner = inspect.unwrap(function)
    return isinstance(inner, types.FunctionType) and not current().frontend.is_skipped(inner)


def call(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], declined: str, through: Any = None) -> Any:
    """Of a compiled or library function. `through(function, *args)` makes the call, if `args` are not its own."""
    use, operands = _use_by(function), (*args, *kwargs.values())
    calls_back = any(isinstance(each, functions.OutsideFunction | types.MethodType) for each in operands)
    calls_back |= isinstance(function, types.FunctionType) and _wraps_users_code(function)
    if calls_back or (use is boxing.Use.KEEP and any(map(_reaches_users_code, operands))):
        host.may_change_outside_state()
    if use is boxing.Use.KEEP and any(isinstance(each, Boxed) and _may_be_outside(each) for each in operands):
        current().changes_unknown_object = True
    results = (rule(function, args, kwargs) for rule in (_python_result, *(() if through else RESULT_RULES)))
    reason = f"{host.name_of(function)} {declined}"
    result = next(filter(None, results), None)
    reports_line = _package_of(function) in ("logging", "warnings", "_warnings")
    if any(function is each for each in _EXHAUSTING):
        args, kwargs = _mapped(_lent, args, kwargs)
    elif _package_of(function) in ("numpy", "scipy") or function is json.dump or function is json.load:
        args, kwargs = _mapped(handing_on.for_call(operands), args, kwargs)
    elif function is print and "file" in kwargs:
        kwargs = {**kwargs, "file": handing_on.for_call([kwargs["file"]])(kwargs["file"])}
    if through:
        function, args = through, (function, *args)
    if reports_line and (location := builder().locate()):
        function, args = caller_at(location), (function, *args)  # they report the line that called them
    return host.call(function, args, kwargs, use=use, reason=reason, result=result)


def _mapped(change: Callable[[Any], Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Any, Any]:
    return [*map(change, args)], {name: change(each) for name, each in kwargs.items()}


def _lent(operand: Any) -> Any:
    """For a function that is done with its generators and callbacks when it returns."""
    if isinstance(operand, OneShot):
        current().lessons.exhausted.add(operand.site)
    return Boxed(operand.boxed(boxing.Use.READ)) if isinstance(operand, functions.Closure) else operand


def _may_be_outside(value: Boxed) -> bool:
    return value.cls is None or (value.cls in dynamic.CONTAINERS and not value.sites)


def comes_from_library(value: Value) -> bool:
    """Whether an object is what NumPy or the like returned, or a part or a method of that."""
    while value.node and value.node.op == "host":
        called, *operands = value.node.inputs
        if isinstance(called, Const) and _package_of(called.value) in _READING_PACKAGES:
            return True
        value = operands[0] if isinstance(called, Const) and operands else called
    return value.node is not None and value.node.op == "box"


def call_unknown(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], reason: str, through: Any = None
) -> Any:
    """Of something that may be the user's own code, or a method of an object that a host call made."""
    current().changes_unknown_object = True
    is_harmless = isinstance(function, Boxed) and comes_from_library(function.value)
    if not is_harmless or any(map(_reaches_users_code, (*args, *kwargs.values()))):
        host.may_change_outside_state()
    if through:
        function, args = through, (function, *args)
    return host.call(function, args, kwargs, use=boxing.Use.KEEP, reason=reason)


def attribute_of(owner: Boxed, name: str) -> Any:
    """Of a real object whose class is known. It raises when the graph runs if there is no such attribute."""
    reason = f"the attribute {name!r} is of a {getattr(class_of(owner), '__name__', '')}"
    return host.call(getattr, (owner, name), use=boxing.Use.SHARE, reason=reason)
