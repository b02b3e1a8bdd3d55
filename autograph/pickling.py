"""Sends a staged function to another process, where it is traced and compiled once.

The pickler decides how the Python function travels: `pickle` sends its name, and `cloudpickle` sends one from a
script or a notebook whole, with the values that it refers to.
"""

from __future__ import annotations

import functools
import hashlib
import linecache
from collections.abc import Callable, Hashable, Iterator
from types import FunctionType
from typing import TYPE_CHECKING, Any

from autograph.runtime.trace_types.record_classes import imported
from autograph.runtime.tracing.heap import cell_value
from autograph.source import nested_codes

if TYPE_CHECKING:
    from autograph.staged import Function

_MOST_RECEIVED = 64


def _found(function: Any, suffix: str = "") -> Any:
    """What has the function's name in its module."""
    return imported(getattr(function, "__module__", ""), getattr(function, "__qualname__", "").removesuffix(suffix))


def findable_copy(function: Any, attribute: str) -> Any:
    """The decorator took the function's name. This copy has a name that leads to it: that of an attribute."""
    copy = FunctionType(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    copy.__kwdefaults__, copy.__module__, copy.__doc__ = function.__kwdefaults__, function.__module__, function.__doc__
    vars(copy).update(vars(function))
    copy.__qualname__ = f"{function.__qualname__}.{attribute}"
    return copy


def reduce(staged: Function[..., Any]) -> tuple[Any, ...]:
    function = staged.python_function
    if type(function) is FunctionType and _found(staged) is staged:
        function = staged._for_pickle
    files = {each.__code__.co_filename for each in _sent_whole(staged.python_function, set())}
    sources = {file: linecache.getlines(file) for file in sorted(files)}
    return _receive, (type(staged), function, staged.backend, staged.input_signature, sources)


def _sent_whole(value: Any, seen: set[int]) -> Iterator[FunctionType]:
    """The functions within reach that the receiver cannot import, and whose source it may therefore lack."""
    if id(value) in seen:
        return
    seen.add(id(value))
    reached = [getattr(value, name, None) for name in ("__wrapped__", "__func__", "func", "fget") if callable(value)]
    if isinstance(value, FunctionType | type) and (value.__module__ == "__main__" or "<" in value.__qualname__):
        if isinstance(value, type):
            reached += [*vars(value).values(), *value.__bases__]
        else:
            yield value
            codes = [value.__code__, *(code for _, code in nested_codes(value.__code__))]
            reached += [value.__globals__.get(name) for code in codes for name in code.co_names]
            reached += map(cell_value, value.__closure__ or ())
    for each in (*reached, type(value)):
        yield from _sent_whole(each, seen)


def _receive(
    cls: type[Function[..., Any]], function: Any, backend: str, input_signature: Any, sources: dict[str, list[str]]
) -> Function[..., Any]:
    owner = _found(function, suffix="._for_pickle")
    if type(owner) is cls and owner._for_pickle is function:
        return owner
    for file, lines in sources.items():
        if lines and linecache.getlines(file) != lines:
            linecache.cache[file] = sum(map(len, lines)), None, lines, file  # without a date, it is never reread
    staged = cls(function, backend, input_signature)

    def first_call(*args: Any, **kwargs: Any) -> Any:
        """Only now is the function sure to be complete, if it refers to itself."""
        holder = _first_received(_identity(function), backend, repr(input_signature))
        if not holder:
            holder.append(cls(function, backend, input_signature))
        staged.__dict__, staged.__call__ = holder[0].__dict__, holder[0]
        return staged(*args, **kwargs)

    staged.__call__ = first_call
    return staged


def _identity(function: Callable[..., Any]) -> Hashable:
    """Equal for two copies of a function that refer to equal values."""
    if _found(function) is function:
        return function
    import cloudpickle

    return hashlib.sha256(cloudpickle.dumps(function)).digest()


@functools.lru_cache(maxsize=_MOST_RECEIVED)
def _first_received(*key: Hashable) -> list[Function[..., Any]]:
    """Holds the function that serves every later copy."""
    return []
