"""Sends a staged function to another process, where it is traced and compiled once.

The pickler decides how the Python function travels: `pickle` sends its name, and `cloudpickle` sends one from a
script or a notebook whole, with the values that it refers to.
"""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Hashable
from types import FunctionType
from typing import TYPE_CHECKING, Any

from autograph.runtime.trace_types.record_classes import imported
from autograph.sent_sources import Sources

if TYPE_CHECKING:
    from autograph.staged import Function

_MOST_RECEIVED = 64


def _found(function: Any, suffix: str = "") -> Any:
    """What has the function's name in its module."""
    return imported(getattr(function, "__module__", ""), getattr(function, "__qualname__", "").removesuffix(suffix))


def findable_copy(function: Any, attribute: str) -> FunctionType:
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
    return _receive, (type(staged), function, staged.backend, staged.input_signature, Sources(staged.python_function))


def _receive(
    cls: type[Function[..., Any]], function: Any, backend: str, input_signature: Any, sources: Sources
) -> Function[..., Any]:
    owner = _found(function, suffix="._for_pickle")
    if type(owner) is cls and owner._for_pickle is function:
        return owner
    sources.restore(function)
    staged = cls(function, backend, input_signature)

    def first_call(*args: Any, **kwargs: Any) -> Any:
        """Only now is the function sure to be complete, if it refers to itself."""
        sources.restore(function)
        holder = _first_received(_identity(function), backend, repr(input_signature))
        if not holder:  # two threads may both append; each then takes the first
            holder.append(cls(function, backend, input_signature))
        staged.__dict__, staged.__call__ = holder[0].__dict__, holder[0]  # type: ignore[method-assign]
        return staged(*args, **kwargs)

    staged.__call__ = first_call  # type: ignore[method-assign]
    return staged


def _identity(function: Hashable) -> Hashable:
    """Equal for two copies of a function that refer to equal values."""
    is_importable = _found(function) is function
    if is_importable:
        return function
    import cloudpickle

    return hashlib.sha256(cloudpickle.dumps(function)).digest()


@functools.lru_cache(maxsize=_MOST_RECEIVED)
def _first_received(*key: Hashable) -> list[Function[..., Any]]:
    """Holds the function that serves every later copy."""
    return []
