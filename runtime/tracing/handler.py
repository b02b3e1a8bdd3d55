"""The tracer as a `Handler`. The staging form calls it directly; any other code reaches it by a value's type."""

from __future__ import annotations

import itertools
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autograph.runtime.dispatch import Handler
from autograph.runtime.state import is_ours
from autograph.runtime.tracing import (
    boxing,
    control,
    exceptions,
    host,
    iteration,
    joins,
    kinds,
    loops,
    operators,
    unconverted,
)
from autograph.runtime.tracing.context import current, is_tracing, refuse
from autograph.runtime.tracing.control import Code
from autograph.runtime.tracing.heap import Place, Variables
from autograph.runtime.tracing.plain_blocks import also_for_plain_code
from autograph.runtime.tracing.values import Staged, class_of


class TracerHandler(Handler):
    """In its methods, `state` is the tracer's `Variables`."""

    def is_staged(self, value: Any) -> bool:
        return is_tracing()

    @also_for_plain_code
    def if_exp(self, test: Any, body: Code, orelse: Code | None, state: Any) -> Any:
        return control.branch(operators.test(test), body, orelse or control.nothing, state)

    if_stmt = if_exp

    @also_for_plain_code
    def and_(self, left: Any, right: Code, state: Any) -> Any:
        return self.if_exp(left, right, lambda: False if class_of(left) is bool else left, state)

    @also_for_plain_code
    def or_(self, left: Any, right: Code, state: Any) -> Any:
        return self.if_exp(left, lambda: True if class_of(left) is bool else left, right, state)

    @also_for_plain_code
    def not_(self, value: Any) -> Any:
        return operators.not_(value)

    @also_for_plain_code
    def truth(self, value: Any) -> Any:
        return operators.truth(value)

    @also_for_plain_code
    def assert_stmt(self, test: Any, message: Code | None) -> None:
        self.if_stmt(test, control.nothing, lambda: exceptions.fail_assertion(message), None)

    # The staging form's loops leave by jumps, where these have flags, so the two share what lies below.

    @also_for_plain_code
    def while_stmt(self, first: Any, test: Code, body: Code, state: Any) -> None:
        go = Place("", operators.truth(first))

        def trip() -> None:
            body()
            go.write(operators.truth(test()))

        loops.while_stmt(go.read, trip, None, Variables((*state.assigned, go), state.dead))

    @also_for_plain_code
    def for_stmt(self, iterable: Any, body: Callable[[Any], Any], stopped: Code | None, state: Any) -> None:
        def trip(item: Any) -> None:
            body(item)
            leave_if_stopped(current().targets.break_)

        def leave_if_stopped(target: Any) -> None:
            loops.leave_if(operators.test(stopped and stopped()), target)

        def whole(done: joins.Join) -> None:
            leave_if_stopped(done)
            iteration.for_stmt(source, trip, None, state)

        source = iterable if isinstance(iterable, Staged | range) else _remaining(iterable)
        control.scope(whole, state)

    def call_builtin(self, builtin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if builtin in (any, all) and isinstance(args[0], itertools.chain):
            for item in args[0]:  # the rest is evaluated only on the paths that this item does not decide
                rest = self.or_ if builtin is any else self.and_
                return rest(self.truth(item), lambda: self.call_builtin(builtin, args, kwargs), None)
            return builtin(())
        return unconverted.route("call", builtin, args, kwargs)

    def format_text(self, compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
        return unconverted.traced(_formatted, compute, tuple(operands))

    def py_func(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], return_dtypes: Any
    ) -> Any:
        def call(args: Sequence[Any], named: Sequence[Any]) -> Any:
            return unconverted.call_on_host(function, host.name_of(function), return_dtypes, args, dict(named))

        return unconverted.traced(call, tuple(args), tuple(kwargs.items()))


def _remaining(iterator: Any) -> tuple[Any, ...]:
    """What a plain loop has left when its `break` comes to depend on data."""
    users_frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if not is_ours(frame))
    if any(value is iterator for frame in users_frames for value in frame.f_locals.values()):
        refuse("how far this loop advances a variable's iterator depends on data", "loop over a list or a range")
    items = tuple(itertools.islice(iterator, loops.MOST_UNROLLED_TRIPS + 1))
    if len(items) > loops.MOST_UNROLLED_TRIPS:
        refuse(f"this loop would be unrolled more than {len(items) - 1} times", "loop over an array or a range")
    return items


def _formatted(compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
    return host.call(compute, operands, use=boxing.Use.READ, reason="it formats text", result=kinds.BoxedKind(str))


HANDLER = TracerHandler()
