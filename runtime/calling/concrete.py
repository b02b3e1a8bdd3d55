"""A staged function for arguments of fixed types."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autograph.runtime.calling import explaining, linking
from autograph.runtime.calling.cache import Cache, MakeTrace, fits, inputs_of
from autograph.runtime.calling.signatures import Signature
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Graph
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.tracing import unconverted
from autograph.runtime.tracing.context import is_tracing
from autograph.runtime.tracing.guards import GuardMiss
from autograph.runtime.tracing.trace import Trace
from autograph.runtime.tracing.values import Boxed


class ConcreteFunction:
    """One graph, for arguments of fixed types. It is traced again if the outside state that it assumed changes.

    Attributes:
        signature: The arguments' `names` and `types`.
    """

    # `__call__` is a slot, so that a call goes straight to compiled code.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(
        self,
        name: str,
        signature: Signature,
        backend: str,
        make_trace: MakeTrace | None,
        trace: Trace | None = None,
    ) -> None:
        """Without `make_trace`, it has `trace` alone."""
        self.__name__ = name
        self.signature = signature
        self.backend = backend
        self.kept_alive: object = None  # the objects that its types refer to weakly
        self.call_while_tracing: Callable[[Sequence[Any], Mapping[str, Any]], Any] = self._call_on_host
        self._make_trace = make_trace
        self._trace = trace
        self._cache = Cache(name, backend, self._trace_for_call, self._miss, self)
        if trace:
            self._cache.add(trace)

    def __repr__(self) -> str:
        return f"<concrete function {self.__name__}{self.signature}>"

    @property
    def trace(self) -> Trace:
        """For the outside state as it is now."""
        return self._current()[0]

    @property
    def graph(self) -> Graph:
        return self.trace.graph

    def captured_values(self) -> list[Any]:
        """The real object for each of `graph.captures`, as it is now."""
        trace, objects = self._current()
        return objects[len(trace.graph.inputs) :]

    def explain(self) -> str:
        """The user's lines that run on the host, and why; "" if there are none. Paths that must raise are left out."""
        return explaining.explain(self.graph)

    def _current(self) -> tuple[Trace, list[Any]]:
        examples = self.signature.examples()
        if self._trace:
            with contextlib.suppress(GuardMiss):
                return self._trace, inputs_of(self._trace, examples)
        assert self._make_trace
        self._trace = trace = self._make_trace(self.signature.placeholders())
        self._cache.add(trace)
        return trace, inputs_of(trace, examples)

    def _trace_for_call(self, args: Sequence[Any]) -> Trace:
        if self._make_trace is None:
            try:
                inputs_of(self.trace, args)
            except GuardMiss as miss:
                raise TypeError(f"{self.__name__}() cannot be traced again, and since it was traced, {miss}") from None
            return self.trace
        pairs = zip(self.signature.types, args, strict=True)
        trace = self._make_trace([type.placeholder() if type.leaf_types() else arg for type, arg in pairs])
        if not fits(trace, args):  # placeholders lack the caller's order of keys, and which objects are the same
            return self._make_trace(args)
        self._trace = self._trace or trace
        return trace

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_tracing():
            return self.call_while_tracing(args, kwargs)
        if kwargs or len(args) != len(self.signature.names):
            return self._cache.head(*self.signature.bind(self.__name__, args, kwargs))
        cast = self.signature.cast(self.__name__, args)
        if all(map(operator.is_, cast, args)):
            return self._cache.serve(*args)
        self._refuse_lost_writes(args, cast)
        return self._cache.call_once_more(cast)

    def _call_on_host(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        return unconverted.route("call", Boxed(boxed(self)), args, kwargs)

    def _refuse_lost_writes(self, args: Sequence[Any], cast: Sequence[Any]) -> None:
        trace = self._trace or self._cache.trace_for(cast)[0]
        written = linking.written_inputs(trace.graph, by_host_calls=False)
        for position, each in enumerate(trace.inputs):
            index = each.path.argument
            if index is not None and cast[index] is not args[index] and (position in written or each.type == OBJECT):
                raise TypeError(
                    f"{self.__name__}(): the argument {each.path} may be changed in place, so it cannot be converted; "
                    f"pass {self.signature.names[index]} as {self.signature.types[index]}"
                )
