"""A generator that one loop consumes is inlined: each `yield` runs the loop's body."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from types import CodeType, FunctionType, GeneratorType
from typing import Any

from autograph.runtime.graph.ir import next_serial
from autograph.runtime.tracing import (
    boxing,
    callbacks,
    calls,
    closing,
    containers,
    control,
    effort,
    functions,
    host,
    joins,
)
from autograph.runtime.tracing.context import builder, current, site, source_position, with_targets
from autograph.runtime.tracing.heap import Variables
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import Boxed

REAL_MAKERS: dict[Callable[..., Any], type] = {}
"""For the composites that a real generator cannot stand for, as it would not pass a `StopIteration` on."""


class Generator(OneShot):
    __slots__ = ("frame", "producer")

    def __init__(self, producer: FunctionType) -> None:
        self.producer = producer
        self.frame = current().calls[-1]
        super().__init__(producer.__defaults__ or tuple(self.frame.values))

    @property
    def cls(self) -> type:
        return GeneratorType

    def __repr__(self) -> str:
        return "a generator"

    def run(self, trip: Callable[[Any, joins.Join], None], variables: Variables | None = None) -> None:
        self.consume()
        tracer = current()
        targets, depth, variables = tracer.targets, len(tracer.calls), variables or Variables()

        def emit(item: Any) -> None:
            has_keepers = any(frame.function.code in tracer.lessons.held_names for frame in tracer.calls[depth:])
            if tracer.targets.cleanups > targets.cleanups or (has_keepers and tracer.lessons.cleans_up):
                self.cannot_be_kept()  # a `break` in the consumer would have to close it
            before = {place: place.read() for place in variables.dead}
            producers, tracer.calls[depth:] = tracer.calls[depth:], []
            try:
                with_targets(lambda: control.scope(functools.partial(trip, item), variables), targets)
            finally:
                tracer.calls[depth:] = producers
            for place, value in before.items():  # so that the producer's loops need not carry them
                tracer.heap.write(place, value)

        def produce() -> None:
            stop = tracer.targets.return_ if isinstance(self.frame.function, functions.Composite) else None
            with_targets(
                lambda: self.producer(emit),
                in_comprehension=targets.in_comprehension,
                leaves_generator=True,
                stop_=stop,
            )

        calls.in_frame(self.frame._replace(key=None, began=next_serial()), produce)

    def or_real(self) -> Any:
        if not self.must_be_real:
            return self
        reason, frame = "a generator is kept or stepped by hand", self.frame
        line, _, column, _ = source_position(self.site)
        expression = current().frontend.generator_at(frame.scope.real, line, column)
        if not isinstance(frame.scope, functions.Composite):
            code = expression or _original_code(frame)
            outer = [each.read() for each in current().heap.variables(self.producer) if each.name in code.co_freevars]
            closing.note_generator(code, frame.scope.real, [*self.sources, *outer])
        host.may_change_outside_state()
        if isinstance(frame.function, functions.Composite) and (maker := REAL_MAKERS.get(frame.function.real)):
            arguments = [*frame.values]
            if frame.function.code.co_flags & inspect.CO_VARARGS:
                arguments += arguments.pop()
            return host.call(maker, arguments, use=boxing.Use.KEEP, reason=reason)
        if expression is None:
            function = frame.function.real if isinstance(frame.function, functions.Composite) else frame.function
            started = host.call(_start, (function, *frame.values), use=boxing.Use.KEEP, reason=reason)
            current().real_generators.add(started.value)
            builder().block.facts["started by", started.value] = site()[1:]
            return started
        is_kept = self.site not in current().lessons.exhausted
        function = callbacks.rebuilt(self.producer, expression, frame.scope, self, is_kept)
        source = host.call(iter, self.producer.__defaults__ or (), use=boxing.Use.KEEP, reason=None)
        real = builder().host(function, source.value, reason=reason)
        current().real_generators.add(real)
        return Boxed(real)


def _original_code(frame: calls.Frame) -> CodeType:
    code = frame.function.code
    original: CodeType = current().frontend.convert(frame.scope.real).originals.get(code, code)
    return original


def _start(function: Any, *values: Any) -> Any:
    """Calls a function on the value of each of its parameters."""
    code = function.__code__
    names, count = code.co_varnames, code.co_argcount
    named = count + code.co_kwonlyargcount
    rest = list(values[named:])
    extra = rest.pop() if rest and isinstance(rest[-1], dict) else {}
    keywords = dict(zip(names[count:named], values[count:named], strict=True))
    return function(*values[:count], *(rest[0] if rest else ()), **keywords, **extra)


def generator(producer: Any) -> Any:
    return Generator(producer).or_real()


def comprehension(kind: str, producer: Any) -> Any:
    def build() -> Any:
        result = {"list": containers.new_list, "set": containers.new_set, "dict": containers.new_dict}[kind]()
        add = functools.partial(containers.add, result)
        return containers.filled_by(result, lambda: with_targets(lambda: producer(add), in_comprehension=True))

    tracer = current()
    frame = tracer.calls[-1]
    if tracer.lessons.cleans_up and frame.function.code in tracer.lessons.held_names:  # its variables end with it
        return calls.in_frame(frame._replace(values=(), key=None, began=next_serial()), build)
    return effort.resuming(build)
