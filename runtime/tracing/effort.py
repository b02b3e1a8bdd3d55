"""Keeps the work of a trace in proportion to the code, and ends a trace that runs away."""

from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.ir import next_serial
from autograph.runtime.tracing.context import Retrace, current, is_ours, refuse

MOST_COPIES = 20_000


def count_copy() -> None:
    """Before each trace of the body of a loop or a function."""
    tracer = current()
    tracer.copies += not is_ours(tracer.calls[-1].function.code.co_filename) if tracer.calls else 0
    if tracer.copies > MOST_COPIES:
        cause = f"unrolled loops and inlined calls make more than {MOST_COPIES:,} copies of their bodies"
        refuse(cause, "loop over an array or a range, not over a tuple or a list of objects")


def resuming(code: Callable[[], Any]) -> Any:
    """Runs only `code` again after a lesson that bears on nothing older, so that one attempt can learn many."""
    tracer, began = current(), next_serial()
    arrivals = len(tracer.arrivals)
    while True:
        try:
            return code()
        except Retrace as lesson:
            if not tracer.is_scouting or lesson.since < began:
                raise
            tracer.has_resumed = True
            tracer.take_back_arrivals(arrivals)
