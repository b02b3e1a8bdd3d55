"""Finds, without running anything, the functions that a function calls."""

import ast
import builtins
import contextlib
import dataclasses
import inspect
from collections.abc import Iterator, Mapping
from types import FunctionType, MethodType
from typing import Any

from autograph.converters.names import mangle
from autograph.entities import class_attribute, map_functions
from autograph.loading import converting
from autograph.marks import run_mode, undecorated
from autograph.runtime.errors import ConversionError
from autograph.runtime.state import UNBOUND, cells_of, read_cell
from autograph.skipping import is_skipped
from autograph.source import find_definition


@dataclasses.dataclass
class Instance:
    """An object of which only the class is known."""

    cls: type


def known_arguments(
    function: FunctionType, owner: Any, values: Mapping[str, Any] | None, types: Mapping[str, type] | None
) -> dict[str, Any]:
    """What is known of each parameter. `owner` is the object that the function is a method of, or `UNBOUND`."""
    first = function.__code__.co_varnames[: min(function.__code__.co_argcount, owner is not UNBOUND)]
    return {
        **dict.fromkeys(first, owner),
        **{name: Instance(cls) for name, cls in (types or {}).items()},
        **(values or {}),
    }


def find_callees(function: FunctionType, arguments: Mapping[str, Any]) -> list[FunctionType]:
    """The convertible functions that `function` can be seen to reach, nearest first."""
    found = {function.__code__: function}
    pending = [(function, arguments)]
    while pending:
        caller, arguments = pending.pop(0)
        try:
            calls = list(_Caller(caller, arguments).calls())
        except ConversionError:
            found.pop(caller.__code__)
            continue
        for callee, known in calls:
            if callee.__code__ not in found and not is_skipped(callee):
                found[callee.__code__] = callee
                pending.append((callee, known))
    return [callee for callee in found.values() if callee is not function]


class _Caller:
    def __init__(self, function: FunctionType, arguments: Mapping[str, Any]) -> None:
        code = function.__code__
        with converting():
            self._node, self._class_name = find_definition(code, function.__globals__)
        closure = {name: read_cell(cell) for name, cell in cells_of(function).items()}
        unknown = dict.fromkeys(code.co_varnames + code.co_cellvars, UNBOUND)
        self._values = {**vars(builtins), **function.__globals__, **closure, **unknown, **arguments}

    def calls(self) -> Iterator[tuple[FunctionType, dict[str, Any]]]:
        body = self._node.body if isinstance(self._node.body, list) else [self._node.body]
        for call in (node for part in body for node in ast.walk(part) if isinstance(node, ast.Call)):
            for function, owner in _targets(self._value(call.func)):
                names = function.__code__.co_varnames[: function.__code__.co_argcount]
                values = [owner] * (owner is not UNBOUND) + [self._value(argument) for argument in call.args]
                keywords = {keyword.arg: self._value(keyword.value) for keyword in call.keywords if keyword.arg}
                yield function, {**dict(zip(names, values, strict=False)), **keywords}

    def _value(self, node: ast.expr) -> Any:
        if isinstance(node, ast.Name):
            return self._values.get(mangle(node.id, self._class_name), UNBOUND)
        if isinstance(node, ast.Attribute):
            return _attribute(self._value(node.value), mangle(node.attr, self._class_name))
        return UNBOUND


def _attribute(owner: Any, name: str) -> Any:
    """Like `getattr`, but runs no property."""
    if owner is UNBOUND:
        return UNBOUND
    cls = owner.cls if type(owner) is Instance else owner if isinstance(owner, type) else type(owner)
    value = inspect.getattr_static(cls if type(owner) is Instance else owner, name, UNBOUND)
    if type(value) is classmethod:
        return MethodType(value.__func__, cls)
    if type(value) is FunctionType and owner is not cls and value is class_attribute(cls, name):
        return MethodType(value, owner)
    return value if type(value) is staticmethod or callable(value) or not hasattr(value, "__get__") else UNBOUND


def _targets(callee: Any) -> list[tuple[FunctionType, Any]]:
    """The function that a call of `callee` runs, if there is one, and the object that it is bound to."""
    if type(callee) is Instance:
        callee = _attribute(callee, "__call__")
    elif isinstance(callee, type):
        callee = _attribute(Instance(callee), "__init__")
    functions: list[FunctionType] = []

    def note(function: FunctionType) -> FunctionType:
        if not run_mode(function):
            functions.append(undecorated(function))
        return function

    with contextlib.suppress(ConversionError):
        callee = map_functions(callee, note)
    return [(function, callee.__self__ if type(callee) is MethodType else UNBOUND) for function in functions]
