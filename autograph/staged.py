"""`ag.function`: a callable that traces on first use and runs compiled code from then on."""

import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from autograph import staging_source
from autograph.conversion import is_disabled
from autograph.runtime import numpy_ops, python_ops  # noqa: F401  (they register their implementations)
from autograph.runtime.calling.cache import BACKENDS, Cache
from autograph.runtime.tracing.guards import History
from autograph.runtime.tracing.trace import Trace, trace_call


class _Frontend:
    convert = staticmethod(staging_source.convert_for_staging)
    run_mode = staticmethod(staging_source.run_mode)
    is_skipped = staticmethod(staging_source.is_skipped)

    def undecorated(self, function: Any) -> Any:
        return function.python_function if type(function) is Function else staging_source.undecorated(function)


class Function:
    """A staged function.

    Attributes:
        python_function: The undecorated function.
        trace_count: How many times it has been traced.
    """

    # `__call__` is a slot, so that a call goes straight to compiled code.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(self, python_function: Callable[..., Any], backend: str) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.backend = backend
        self.trace_count = 0
        self._history: History = {}
        self._caches: dict[tuple[str, ...], Cache] = {}
        self.__call__ = self._cache_for(()).head

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<staged {self.python_function!r}>"

    def _cache_for(self, keywords: tuple[str, ...]) -> Cache:
        if keywords not in self._caches:
            on_change = None if keywords else functools.partial(setattr, self, "__call__")
            cache = Cache(functools.partial(self._trace, keywords), self.backend, self._call_by_keyword, on_change)
            self._caches.setdefault(keywords, cache)
        return self._caches[keywords]

    def _call_by_keyword(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._cache_for(tuple(kwargs)).head(*args, *kwargs.values())

    def _trace(self, keywords: Sequence[str], arguments: Sequence[Any]) -> Trace:
        trace = trace_call(self.python_function, arguments, keywords, _Frontend(), self._history)
        self.trace_count += 1
        return trace


def function(fn: Callable[..., Any] | None = None, backend: str = "native") -> Any:
    """Stages a function: it gives the same answers, from one compiled graph that holds all its paths."""
    if backend not in BACKENDS:
        raise ValueError(f"backend is one of {', '.join(map(repr, BACKENDS))}, not {backend!r}")
    if fn is None:
        return functools.partial(function, backend=backend)
    if not callable(fn):
        raise TypeError(f"function() takes a callable, not {fn!r}")
    return fn if is_disabled() else Function(fn, backend)
