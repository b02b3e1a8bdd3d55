"""Whether closing a real generator may run the user's code. If not, only variables need to hold it."""

import dis
from collections.abc import Iterable, Iterator
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from autograph.runtime.tracing import dynamic, functions
from autograph.runtime.tracing.context import Retrace, current
from autograph.runtime.tracing.heap import cell_value
from autograph.runtime.tracing.values import Array, Boxed, Number, Staged, class_of, parts

_DATA = (type(None), int, float, complex, str, bytes, range, np.generic, np.ndarray, np.ufunc, np.dtype, Number, Array)
_DEFINITIONS = (type, FunctionType, BuiltinFunctionType, type(np.sum))
_MOST_MEMBERS_VISITED = 64
_HANDLER_STARTS = dis.opmap["PUSH_EXC_INFO"]


def note_generator(code: CodeType, home: FunctionType, operands: Iterable[Any]) -> None:
    """`code` is that of `home`, or of something inside it. `operands` are its arguments or its outer variables."""
    lessons = current().lessons
    if not lessons.cleans_up and (_code_may_clean_up(code, home, {id(home)}) or _any_may_clean_up(operands, set())):
        lessons.cleans_up = lessons.volatile = True
        raise Retrace


def _code_may_clean_up(code: CodeType, home: FunctionType, seen: set[int]) -> bool:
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


def _any_may_clean_up(values: Iterable[Any], seen: set[int]) -> bool:
    return any(_may_clean_up(value, seen) for value in values)


def _may_clean_up(value: Any, seen: set[int]) -> bool:
    """Whether a generator could get such a one from the value, which is real or staged."""
    if isinstance(value, functions.OutsideFunction):
        value = value.real
    elif isinstance(value, Staged):
        value = next((real for real, _, known in current().guards.known.values() if known is value), value)
    if isinstance(value, _DATA) or (isinstance(value, _DEFINITIONS) and current().frontend.is_skipped(value)):
        return False
    if type(value) is not tuple and (members := parts(value)) is not None:
        return _any_may_clean_up(members, seen)
    if id(value) in seen:
        return False
    seen.add(id(value))
    if isinstance(value, FunctionType):
        return _code_may_clean_up(value.__code__, value, seen)
    if class_of(value) not in dynamic.CONTAINERS:
        return class_of(value) is not str
    if isinstance(value, Boxed):
        kind = dynamic.held_kind(value)
        return kind is not None and not dynamic.is_plain_data(kind)
    members = value.values() if hasattr(value, "values") else value
    if len(members) > _MOST_MEMBERS_VISITED:
        return not all(issubclass(cls, _DATA) for cls in set(map(type, members)))
    return _any_may_clean_up(members, seen)
