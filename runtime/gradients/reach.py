"""The places in which Python code could leave a number for other code to find."""

import collections
import contextlib
import functools
import inspect
import types
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.tracing.context import current

_SEQUENCES = (list, tuple, set, collections.deque)
_EXACT = (int, str, bytes, np.integer, np.bool_, types.NoneType)  # no gradient passes through these


class Place(NamedTuple):
    """One key or attribute of an object, or without a name all that it holds."""

    holder: Any
    name: str | None = None

    def contents(self) -> list[Any]:
        holder, name = self
        found: Iterable[Any]
        if isinstance(holder, dict):
            found = dict.values(holder) if name is None else [dict.get(holder, name)]
        elif name is None:
            found = holder if isinstance(holder, _SEQUENCES) else []
        else:
            found = [_stored_attribute(holder, name)]
        return [each for each in found if not isinstance(each, _EXACT)]


def _stored_attribute(owner: Any, name: str) -> Any:
    """It runs no property."""
    found = inspect.getattr_static(owner, name, None)
    if isinstance(found, types.MemberDescriptorType) or isinstance(owner, types.CellType):
        with contextlib.suppress(AttributeError, ValueError):  # an empty slot or cell
            return getattr(owner, name)
    return found


def places_reached(roots: Iterable[Any]) -> list[Place]:
    """Only by the names that are among the roots, or in the user's code that they lead to."""
    roots, names = list(roots), {"__call__"}
    names.update(root for root in roots if isinstance(root, str))
    while True:
        count, places = len(names), []
        seen = {id(root): root for root in roots}
        pending = list(seen.values())
        for real in pending:
            own = list(_places_in(real, names))
            places += own
            for other in (*_code_behind(real, names), *(each for place in own for each in place.contents())):
                if id(other) not in seen:
                    seen[id(other)] = other
                    pending.append(other)
        if len(names) == count:
            return places


def places_inside(roots: Iterable[Any], names: set[str]) -> list[Place]:
    """By these names, and through all of each container. It follows no code, so it can run with the graph."""
    seen = {id(root): root for root in roots}
    pending, places = list(seen.values()), []
    for real in pending:
        is_container = isinstance(real, dict) and "__builtins__" not in real
        own = [Place(real)] if is_container else list(_places_in(real, names))
        places += own
        for other in (each for place in own for each in place.contents()):
            if id(other) not in seen:
                seen[id(other)] = other
                pending.append(other)
    return places


def _places_in(real: Any, names: set[str]) -> Iterator[Place]:
    if isinstance(real, dict):
        keys = names if "__builtins__" in real else names & real.keys()
        yield from [Place(real, key) for key in keys] or [Place(real)]
    elif isinstance(real, _SEQUENCES) or (isinstance(real, np.ndarray) and real.dtype.kind in "fc"):
        yield Place(real)
    elif isinstance(real, types.CellType):
        yield Place(real, "cell_contents")
    elif hasattr(type(real), "__slots__") or type(real).__dictoffset__:
        yield from (Place(real, name) for name in names)


def _code_behind(real: Any, names: set[str]) -> list[Any]:
    """What calling an object leads to. It adds to `names`."""
    frontend = current().frontend
    if isinstance(real, types.CodeType):
        names.update(real.co_names, (each for each in real.co_consts if isinstance(each, str)))
        return [each for each in real.co_consts if isinstance(each, types.CodeType)]
    if isinstance(real, types.MethodType | types.BuiltinMethodType):
        return [real.__self__, getattr(real, "__func__", None)]
    if isinstance(real, functools.partial):
        return [real.func, real.args, real.keywords]
    if isinstance(real, property | staticmethod | classmethod):
        return [real.fget, real.fset] if isinstance(real, property) else [real.__func__]
    if not isinstance(real, types.FunctionType):
        return []
    if frontend.undecorated(real) is not real or frontend.is_skipped(real):
        return [frontend.undecorated(real), getattr(real, "__wrapped__", None)]
    return [real.__code__, real.__globals__, real.__closure__, real.__defaults__, real.__kwdefaults__]
