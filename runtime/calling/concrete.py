"""A staged function for arguments of fixed types."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autograph.runtime.calling import explaining, freezing, pruning
from autograph.runtime.calling.cache import Cache, MakeTrace, fits, inputs_of
from autograph.runtime.calling.signatures import Signature
from autograph.runtime.calling.writes import changeable_inputs
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Graph
from autograph.runtime.tracebacks import start_at_users_frame
from autograph.runtime.tracing import unconverted
from autograph.runtime.tracing.context import is_tracing
from autograph.runtime.tracing.guards import GuardMiss, Input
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
        keeps_examples: bool = True,
    ) -> None:
        """Without `make_trace`, it has `trace` alone."""
        self.__name__ = name
        self.signature = signature
        self.backend = backend
        self._kept_alive = signature.placeholders() if keeps_examples else None  # its types refer to them weakly
        self.call_while_tracing: Callable[[Sequence[Any], Mapping[str, Any]], Any] = self._call_on_host
        self._make_trace = make_trace
        self._trace = trace
        self._changeable: tuple[Trace | None, list[Input]] = None, []
        self._cache = Cache(name, backend, self._trace_for_call, self._miss, self)
        if trace:
            self._cache.add(trace)

    def __repr__(self) -> str:
        return f"<concrete function {self.__name__}{self.signature}>"

    @property
    def trace(self) -> Trace:
        """For the outside state as it is now."""
        return self._trace if self._trace and not self._make_trace else self.current()[0]

    @property
    def graph(self) -> Graph:
        return self.trace.graph

    def captured_values(self) -> list[Any]:
        """The real object for each of `graph.captures`, as it is now."""
        trace, objects = self.current()
        return objects[len(trace.graph.inputs) :]

    def explain(self) -> str:
        """The user's lines that run on the host, and why; "" if there are none. Paths that must raise are left out."""
        return explaining.explain(self.graph)

    def freeze(self) -> ConcreteFunction:
        """A function in which the outside state, as it is now, is constant, and what follows from it is computed."""
        return ConcreteFunction(self.__name__, self.signature, self.backend, None, freezing.frozen(*self.current()))

    def prune(self, feeds: Any, fetches: Any) -> ConcreteFunction:
        """The part of the graph that computes `fetches` from `feeds`, which the new function takes by position.

        Args:
            feeds: Values of `graph`, or names of its variables: one, or a sequence.
            fetches: Likewise, in any nest of tuples, lists and dicts, which the result then has.
        """
        cut = pruning.Cut(self._trace or self.trace, feeds, fetches)
        pruned = ConcreteFunction(self.__name__, cut.signature, self.backend, lambda args: cut.of(self.trace))
        pruned.current()
        return pruned

    def __reduce__(self) -> tuple[Any, ...]:
        from autograph.runtime.saving import functions

        return functions.unpickled, (functions.to_bytes(self), self.backend)

    def current(self) -> tuple[Trace, list[Any]]:
        """`trace`, and an object for each of its inputs: an example, or for a capture the real one."""
        examples = self.signature.examples()
        if self._trace and not self._make_trace:
            return self._trace, self._inputs_of_only_trace(examples)
        if self._trace:
            with contextlib.suppress(GuardMiss):
                return self._trace, inputs_of(self._trace, examples)
        assert self._make_trace
        self._trace = trace = self._make_trace(self.signature.placeholders())
        self._cache.add(trace)
        return trace, inputs_of(trace, examples)

    def _inputs_of_only_trace(self, args: Sequence[Any]) -> list[Any]:
        assert self._trace
        try:
            return inputs_of(self._trace, args)
        except GuardMiss as miss:
            raise TypeError(
                f"{self.__name__}() is frozen or loaded, so it cannot be traced again, yet {miss}"
            ) from None

    def _trace_for_call(self, args: Sequence[Any]) -> Trace:
        if self._make_trace is None:
            self._inputs_of_only_trace(args)
            return self.trace
        pairs = zip(self.signature.types, args, strict=True)
        trace = self._make_trace([type.placeholder() if type.leaf_types() else arg for type, arg in pairs])
        if not fits(trace, args):  # placeholders lack the caller's order of keys, and which objects are the same
            return self._make_trace(args)
        self._trace = self._trace or trace
        return trace

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._convert_and_call(args, kwargs)
        except Exception as error:
            start_at_users_frame(error)
            raise

    def _convert_and_call(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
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
        if self._changeable[0] is not trace:
            self._changeable = trace, [trace.inputs[position] for position in changeable_inputs(trace.graph)]
        for each in self._changeable[1]:
            index = each.path.argument
            if index is not None and cast[index] is not args[index]:
                raise TypeError(
                    f"{self.__name__}(): the argument {each.path} may be changed in place, so it cannot be converted; "
                    f"pass {self.signature.names[index]} as {self.signature.types[index]}"
                )
