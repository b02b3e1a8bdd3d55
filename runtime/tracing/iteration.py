"""Stages `for` over anything: as one loop where it can be, unrolled where each trip needs a different object."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from types import GeneratorType
from typing import Any

from autograph.runtime.graph.builder import Operand, as_value
from autograph.runtime.graph.ir import Const
from autograph.runtime.graph.types import INT_MAX
from autograph.runtime.tracing import (
    control,
    counts,
    cursors,
    effort,
    exceptions,
    generators,
    joins,
    lifetimes,
    loops,
)
from autograph.runtime.tracing.context import builder, current, refuse, site, with_targets
from autograph.runtime.tracing.heap import Variables
from autograph.runtime.tracing.values import (
    Boxed,
    View,
    class_of,
    python_int,
)

_UNROLLED_COMPREHENSION = 16


def each_source(iterable: Any, action: Callable[[Any], Any], variables: Variables | None = None) -> Any:
    """Like `each_option`, and also looks through a view of a choice of dicts."""

    def decided(option: Any) -> Any:
        if not isinstance(option, View):
            return action(option)
        return control.each_option(option.mapping, lambda mapping: action(View(mapping, option.part)), variables)

    return control.each_option(iterable, decided, variables)


def for_stmt(
    iterable: Any, body: Callable[[Any], Any], orelse: Callable[[], Any] | None, variables: Variables | None
) -> None:
    def run(option: Any) -> None:
        leave = current().targets.break_

        def trip(item: Any, head: joins.Join) -> None:
            with_targets(lambda: body(item), break_=leave, continue_=head)

        if isinstance(option, generators.Generator):
            option.run(trip, variables)
        else:
            control.scope(lambda done: _drive(option, trip, done, variables), variables)

    def whole(leave: joins.Join) -> None:
        loop = functools.partial(each_source, iterable, run, variables)
        if isinstance(iterable, Boxed) and builder().block.recall(("started by", iterable.value)) == site():
            # Only the loop holds this generator, so Python closes it as soon as the loop is left.
            loop = functools.partial(exceptions.with_cleanup, loop, lambda _: _close(iterable), variables)
        with_targets(loop, break_=leave)
        if orelse:
            orelse()

    effort.resuming(lambda: control.scope(whole, variables))
    if class_of(iterable) in (list, tuple, dict):
        lifetimes.keep_until_here(iterable)


def _close(generator: Boxed) -> bool:
    builder().host(GeneratorType.close, generator.value)
    return False


def for_each(iterable: Any, body: Callable[[Any], Any]) -> None:
    for_stmt(iterable, body, None, None)


def _drive(iterable: Any, trip: Callable[[Any, joins.Join], None], done: joins.Join, variables: Any) -> None:
    tracer, b = current(), builder()
    source = cursors.cursor(iterable)

    def stop(test: Operand) -> None:
        loops.leave_if(test, done)

    def staged_trip(head: joins.Join, item: Callable[[], Any]) -> None:
        b.emit("poll")
        trip(item(), head)

    count = source.limit.value if isinstance(source.limit, Const) else None
    is_short = count is not None and count <= (_UNROLLED_COMPREHENSION if tracer.targets.in_comprehension else 1)
    if source.is_static or is_short or (count is not None and site() in tracer.lessons.unrolled):
        for index in itertools.count():
            if source.limit is not None:
                stop(b.at_most(source.limit, index))
            item = source.fetch(as_value(index), stop)
            if index >= loops.MOST_UNROLLED_TRIPS:
                refuse(f"this loop would be unrolled more than {index} times", "loop over an array or a range")
            effort.count_copy()
            control.scope(functools.partial(trip, item), variables)
    elif class_of(iterable) is range and isinstance((bounds := counts.range_bounds(iterable))[2], Const):
        start, end, step = bounds[0], bounds[1], bounds[2].value
        loops.counted_loop(start, end, step, lambda head, i: staged_trip(head, lambda: python_int(i)), variables)
    else:
        limit = INT_MAX if source.limit is None else source.limit
        loops.counted_loop(0, limit, 1, lambda head, i: staged_trip(head, lambda: source.fetch(i, stop)), variables)
