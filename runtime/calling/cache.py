"""The traces and compiled entries of one function, for one way of passing its arguments.

Entries form a chain: each checks its own guards, and passes a call that does not fit to the next. The last link
comes back here, to find or make a trace and compile it. So a hit never runs any Python.
"""

import importlib
import logging
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from autograph.runtime.calling import linking
from autograph.runtime.graph.ops import OPS
from autograph.runtime.graph.types import OBJECT, ArrayType
from autograph.runtime.interpreter import run_graph
from autograph.runtime.tracing.guards import GuardMiss
from autograph.runtime.tracing.trace import Trace

BACKENDS = {"native": "autograph.runtime.native.backend", "numpy": "autograph.runtime.interpreter"}

MOST_TRACES = 32
MOST_ENTRIES = 32
_SECONDS_BEFORE_SPECIALISING = 0.02  # about what a compile costs; it doubles each time, to bound the waste

_logger = logging.getLogger("autograph")


class Link:
    """Calls whatever its slot holds, without a Python frame."""

    __slots__ = ("__call__",)
    __call__: Callable[..., Any]

    def __init__(self, target: Callable[..., Any]) -> None:
        self.__call__ = target


@dataclass(eq=False)
class _Entry:
    trace: Trace
    variant: linking.Variant
    run: Callable[..., Any]
    otherwise: Link
    is_general: bool


def inputs_of(trace: Trace, args: Sequence[Any]) -> list[Any]:
    """The objects that the graph takes, for a call that fits the trace. Raises `GuardMiss` for any other."""
    if len(args) != len(trace.guards.body.params):
        raise GuardMiss("the number of arguments changed")
    objects = run_graph(trace.guards, args)
    for each, real in zip(trace.inputs, objects, strict=True):
        if each.type != OBJECT and not OPS["matches"].run(real, to=each.type, python=each.python):
            raise GuardMiss(f"{each.path} is no longer {each.type}")
    return objects


class Cache:
    """`head` serves calls by position. `on_change` learns each new head; `by_keyword` gets the other calls."""

    def __init__(
        self,
        make_trace: Callable[[Sequence[Any]], Trace],
        backend: str,
        by_keyword: Callable[..., Any],
        on_change: Callable[[Callable[..., Any]], None] | None = None,
    ) -> None:
        self._make_trace = make_trace
        self._backend = backend
        self._by_keyword = by_keyword
        self._on_change = on_change
        self._lock = threading.RLock()
        self._traces: list[Trace] = []
        self._entries: list[_Entry] = []
        self._patience = _SECONDS_BEFORE_SPECIALISING
        self._spent = 0.0
        self.head: Callable[..., Any] = self._miss

    def add(self, trace: Trace) -> None:
        with self._lock:
            self._traces = [*self._traces[1 - MOST_TRACES :], trace]

    def trace_for(self, args: Sequence[Any]) -> tuple[Trace, list[Any]]:
        """Traces only grow more general, so the oldest that fits is the most specific."""
        with self._lock:
            why = None
            for trace in self._traces:
                try:
                    return trace, inputs_of(trace, args)
                except GuardMiss as miss:
                    why = str(miss)
            trace = self._make_trace(args)
            if why:
                _logger.info("traced %s again: %s", trace.graph.name, why)
            self.add(trace)
            return trace, inputs_of(trace, args)

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            return self._by_keyword(*args, **kwargs)
        return self._entry_for(args, exact_shapes=False).run(*args)

    def _entry_for(self, args: Sequence[Any], exact_shapes: bool) -> _Entry:
        with self._lock:
            trace, objects = self.trace_for(args)
            written = linking.written_inputs(trace.graph)
            variant = linking.variant_for(trace, written, objects, exact_shapes)
            for entry in self._entries:
                if entry.trace is trace and entry.variant == variant:
                    return entry
            otherwise = Link(self._miss)
            compile_entry = importlib.import_module(BACKENDS[self._backend]).compile_entry
            run = compile_entry(linking.link(trace, written, variant), otherwise)
            types = [layout.type for layout in variant.layouts]
            is_general = any(isinstance(type, ArrayType) and None in type.shape for type in types)
            entry = _Entry(trace, variant, run, otherwise, is_general and self._backend == "native")
            self._chain([entry, *self._entries[: MOST_ENTRIES - 1]])
            return entry

    def _chain(self, entries: list[_Entry]) -> None:
        """Newest first, but those for exact shapes before the general ones, which would take their calls."""
        self._entries = entries
        following: Callable[..., Any] = self._miss
        for entry in sorted(entries, key=lambda each: each.is_general)[::-1]:
            entry.otherwise.__call__ = following
            following = self._timed(entry.run) if entry.is_general else entry.run
        self.head = following
        if self._on_change:
            self._on_change(following)

    def _timed(self, run: Callable[..., Any]) -> Callable[..., Any]:
        """Compiles for a call's exact shapes once general code has cost more than compiling would."""

        def timed(*args: Any, **kwargs: Any) -> Any:
            if self._spent > self._patience and not kwargs:
                self._spent, self._patience = 0.0, 2 * self._patience
                return self._entry_for(args, exact_shapes=True).run(*args)
            start = time.perf_counter()
            try:
                return run(*args, **kwargs)
            finally:
                self._spent += time.perf_counter() - start

        return timed
