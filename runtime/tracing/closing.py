"""Whether it can show when a real generator is closed. If none can, containers and exceptions need not hold them."""

import dis
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from autograph.runtime.tracing import functions, records
from autograph.runtime.tracing.context import Retrace, current
from autograph.runtime.tracing.heap import cell_value
from autograph.runtime.tracing.values import Array, Number, class_of, parts

_DATA = (type(None), int, float, complex, str, bytes, range, np.generic, np.ndarray, np.ufunc, np.dtype, Number, Array)
_DEFINITIONS = (type, FunctionType, BuiltinFunctionType, type(np.sum))
_HANDLER_STARTS = dis.opmap["PUSH_EXC_INFO"]


def note_generator(code: CodeType, home: FunctionType, operands: Iterable[Any]) -> None:
    """`code` is that of `home`, or of something inside it. `operands` are its arguments or its outer variables."""
    lessons = current().lessons
    if not lessons.cleans_up and (_code_may_clean_up(code, home, {home}) or _any_may_clean_up(operands, set())):
        lessons.cleans_up = lessons.volatile = True
        raise Retrace


def _code_may_clean_up(code: CodeType, home: FunctionType, seen: set[Any]) -> bool:
    """By a `try` or a `with` of its own, or by one in a generator that it could make."""
    if _HANDLER_STARTS in code.co_code[::2]:
        return True
    named = [
        *map(cell_value, home.__closure__ or ()),
        home.__defaults__ or (),
        *_named_in(home.__globals__, code, set()),
    ]
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return _any_may_clean_up(named, seen) or any(_code_may_clean_up(each, home, seen) for each in inner)


def _named_in(namespace: dict[str, Any], code: CodeType, modules: set[ModuleType]) -> Iterator[Any]:
    """Also in the modules that are named there."""
    for value in (namespace[name] for name in code.co_names if name in namespace):
        if not isinstance(value, ModuleType):
            yield value
        elif value not in modules:
            modules.add(value)
            yield from _named_in(vars(value), code, modules)


def _any_may_clean_up(values: Iterable[Any], seen: set[Any]) -> bool:
    return any(_may_clean_up(value, seen) for value in values)


def _may_clean_up(value: Any, seen: set[Any]) -> bool:
    """Whether a generator could get such a one from the value, which is real or staged."""
    value = value.real if isinstance(value, functions.OutsideFunction) else value
    if isinstance(value, _DATA) or (isinstance(value, _DEFINITIONS) and current().frontend.is_skipped(value)):
        return False
    if isinstance(value, FunctionType | records.Local):
        if value in seen:
            return False
        seen.add(value)
        if isinstance(value, FunctionType):
            return _code_may_clean_up(value.__code__, value, seen)
    if isinstance(value, records.Local) and value.cls in (list, dict, set):
        return _any_may_clean_up(value.values(), seen)
    if (members := parts(value)) is not None:
        return _any_may_clean_up(members, seen)
    return class_of(value) not in (list, dict, set, tuple, str)
