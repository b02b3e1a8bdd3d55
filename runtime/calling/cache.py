"""The traces and compiled entries of one function, for one way of passing its arguments.

Entries form a chain: each checks its own guards, and passes a call that does not fit to the next. The last link
is the owner's, and ends in `serve`, which finds or makes a trace and compiles it. So a hit never runs any Python.
"""

import importlib
import itertools
import logging
import operator
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from autograph.runtime.calling import ambient, linking
from autograph.runtime.errors import StagingError
from autograph.runtime.graph.ops import OPS
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.interpreter import run_graph
from autograph.runtime.locks import NO_FORK, TRACING, compiling
from autograph.runtime.trace_types.base import TraceType
from autograph.runtime.tracing import stack_room
from autograph.runtime.tracing.guards import GuardMiss
from autograph.runtime.tracing.trace import Trace

BACKENDS = {
    "native": "autograph.runtime.native.backend",
    "numpy": "autograph.runtime.interpreter",
    "jax": "autograph.runtime.export.jax_backend",
}

MOST_TRACES = 32
MOST_ENTRIES = 64
MOST_LAYOUTS = 8  # for one trace; further calls share one entry for each order of the axes
MOST_SPECIALISATIONS = 8
_MOST_SAMPLES = 256
_SECONDS_BEFORE_SPECIALISING = 0.02  # about what a compile costs; it doubles with each, to bound the waste
_TRIES_TO_TRACE = 3  # another thread may change outside state meanwhile

MakeTrace = Callable[[Sequence[Any]], Trace]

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
    can_specialise: bool
    seconds_left: float = _SECONDS_BEFORE_SPECIALISING
    serial: int = field(default_factory=itertools.count().__next__)

    @property
    def rank(self) -> tuple[int, ...]:
        """Its place in the chain. It never changes, so a call that overlaps a change of the chain cannot loop."""
        return *self.variant.generality, -self.serial


class _Attempts(threading.local):
    """What this thread has already tried, for the call that it is serving."""

    entry: _Entry | None = None
    args: Sequence[Any] = ()
    converted_for: object = None


_attempts = _Attempts()


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise ValueError(f"backend is one of {', '.join(map(repr, BACKENDS))}, not {backend!r}")


def inputs_of(trace: Trace, args: Sequence[Any]) -> list[Any]:
    """The objects that the graph takes, for a call that fits the trace. Raises `GuardMiss` for any other."""
    if len(args) != len(trace.guards.body.params):
        raise GuardMiss("the number of arguments changed")
    objects = run_graph(trace.guards, args)
    for each, real in zip(trace.inputs, objects, strict=True):
        if each.type != OBJECT and not OPS["matches"].run(real, to=each.type, python=each.python):
            raise GuardMiss(f"{each.path} is no longer {each.type}")
    return objects


def fits(trace: Trace, args: Sequence[Any]) -> bool:
    try:
        inputs_of(trace, args)
    except GuardMiss:
        return False
    return True


class Cache:
    """`head` serves calls by position, and passes the rest to `last_link`. It is kept in `owner.__call__` too."""

    def __init__(
        self,
        name: str,
        backend: str,
        make_trace: MakeTrace,
        last_link: Callable[..., Any],
        owner: Any = None,
    ) -> None:
        self._name = name
        self._backend = backend
        self._make_trace = make_trace
        self._last_link = last_link
        self._owner = owner
        self.traces: list[Trace] = []  # oldest first
        self._entries: list[_Entry] = []
        self.compile_count = 0
        self._samples: list[tuple[int, linking.Variant]] = []
        self._specialisations = 0
        self.head: Callable[..., Any]
        self._chain([])

    def add(self, trace: Trace) -> None:
        with TRACING.lock:
            if all(trace is not known for known in self.traces):
                self.traces = [*self.traces[1 - MOST_TRACES :], trace]
                kept = set(map(id, self.traces))
                self._chain([entry for entry in self._entries if id(entry.trace) in kept])

    def trace_for(self, args: Sequence[Any]) -> tuple[Trace, list[Any]]:
        """The most specific trace that fits, and its inputs."""
        with TRACING.lock:
            why = None
            for trace in sorted(self.traces, key=linking.unknown_count):
                try:
                    return trace, inputs_of(trace, args)
                except GuardMiss as miss:
                    why = str(miss) if trace is self.traces[-1] else why
            for _ in range(_TRIES_TO_TRACE):
                trace = self._make_trace(args)
                if why:
                    _logger.info("traced %s again: %s", self._name, why)
                self.add(trace)
                try:
                    return trace, inputs_of(trace, args)
                except GuardMiss as miss:
                    why = str(miss)
            raise StagingError(
                f"{self._name}: each new trace is out of date at once, as {why}; "
                "keep other threads and unconverted code from changing what the function reads while it is traced"
            )

    def call_once_more(self, args: Sequence[Any]) -> Any:
        """For a last link that has converted the arguments. If it converts them yet again, the chain is skipped."""
        if _attempts.converted_for is self:
            return self.serve(*args)
        outer, _attempts.converted_for = _attempts.converted_for, self
        try:
            return self.head(*args)
        finally:
            _attempts.converted_for = outer

    def serve(self, *args: Any) -> Any:
        if any(isinstance(arg, TraceType) for arg in args):
            raise TypeError(f"{self._name}() takes values; pass specs to its get_concrete_function")
        with TRACING.lock:
            trace, objects = self.trace_for(args)
            entry = self._entry_for(trace, self._variant_for(trace, objects))
        if _attempts.entry is entry and all(map(operator.is_, _attempts.args, args)):
            # It has just passed this call on, as outside state changed or its tests are stricter than the trace's.
            return _interpret(trace, objects)
        outer = _attempts.entry, _attempts.args
        _attempts.entry, _attempts.args = entry, args
        try:
            return entry.run(*args)
        finally:
            _attempts.entry, _attempts.args = outer

    def _variant_for(self, trace: Trace, objects: Sequence[Any]) -> linking.Variant:
        variant = linking.variant_for(trace, objects, is_exact=False)
        known = [entry.variant for entry in self._entries if entry.trace is trace]
        return variant if variant in known or len(known) < MOST_LAYOUTS else linking.loosest_variant(trace, objects)

    def _entry_for(self, trace: Trace, variant: linking.Variant) -> _Entry:
        for entry in self._entries:
            if entry.trace is trace and entry.variant == variant:
                return entry
        stack_room.require(stack_room.TO_START)
        otherwise, is_native = Link(self._last_link), self._backend == "native"
        with NO_FORK:  # or a child would wait for ever on the module's import lock
            backend = importlib.import_module(BACKENDS[self._backend])
        if self._backend == "jax":  # it cannot run the guards, which handle objects
            run = backend.compile_trace(trace, otherwise)
        else:
            with compiling():
                run = backend.compile_entry(linking.link(trace, variant, is_native), otherwise)
        self.compile_count += 1
        if not is_native:
            run = ambient.checking(run, self._name, otherwise)
        entry = _Entry(trace, variant, run, otherwise, is_native and linking.can_specialise(trace, variant))
        self._chain([*self._entries[1 - MOST_ENTRIES :], entry])
        return entry

    def _chain(self, entries: list[_Entry]) -> None:
        following = self._last_link
        for entry in sorted(entries, key=lambda each: each.rank, reverse=True):
            entry.otherwise.__call__ = following
            following = self._timed(entry) if entry.can_specialise and self._is_sampling else entry.run
        self.head = following
        if self._owner is not None:
            self._owner.__call__ = following
        self._entries = entries

    @property
    def _is_sampling(self) -> bool:
        return self._specialisations < MOST_SPECIALISATIONS and len(self._samples) < _MOST_SAMPLES

    def _timed(self, entry: _Entry) -> Callable[..., Any]:
        """Looks at a call's sizes each time that general code has cost as much as compiling would."""
        run, clock = entry.run, time.perf_counter

        def timed(*args: Any, **kwargs: Any) -> Any:
            if entry.seconds_left < 0 and not kwargs and (special := self._sample(entry, args)):
                return special.run(*args)
            start = clock()
            try:
                return run(*args, **kwargs)
            finally:
                entry.seconds_left -= clock() - start

        return timed

    def _sample(self, entry: _Entry, args: Sequence[Any]) -> _Entry | None:
        """Compiles for a call's exact sizes if they were sampled before."""
        trace, entry.seconds_left = entry.trace, _SECONDS_BEFORE_SPECIALISING * 2**self._specialisations
        with TRACING.lock:
            try:
                variant = linking.variant_for(trace, inputs_of(trace, args), is_exact=True)
                stack_room.require(stack_room.TO_START)
            except (GuardMiss, stack_room.StackTooSmall):
                return None
            special = None
            if (id(trace), variant) in self._samples and self._is_sampling:
                self._specialisations += 1
                special = self._entry_for(trace, variant)
            self._samples.append((id(trace), variant))
            if not self._is_sampling:
                self._chain(self._entries)
            return special


def _interpret(trace: Trace, objects: Sequence[Any]) -> Any:
    arguments = [
        real if each.type == OBJECT else OPS["unbox"].run(real, to=each.type)
        for each, real in zip(trace.inputs, objects, strict=True)
    ]
    return run_graph(trace.result, run_graph(trace.graph, arguments))[0]
