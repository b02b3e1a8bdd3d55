"""Host calls: the real function runs, on real objects, each time that the graph does."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.printer import describe
from autograph.runtime.tracing import boxing, callbacks, kinds, shared_cells
from autograph.runtime.tracing.context import Retrace, builder, current
from autograph.runtime.tracing.values import Boxed, Staged


def call(
    function: Any,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    use: boxing.Use,
    reason: str | None,
    result: kinds.Kind | None = None,
) -> Any:
    """`reason` is what `explain` says; a call without one is bookkeeping. A `result` kind is checked."""
    b, kwargs = builder(), kwargs or {}
    if any(isinstance(each, Boxed) and each.cls is not str for each in (function, *args, *kwargs.values())):
        callbacks.refresh_copies()
    operands = [boxing.box(each, use) for each in (function, *args, *kwargs.values())]
    if current().targets.quiet and reason:
        operands.insert(0, boxed(_quietly))
    emit = functools.partial(b.host, *operands, keywords=tuple(kwargs), reason=reason)
    real = shared_cells.around(emit) if reason else emit()
    if result is None:
        return Boxed(real)
    if result == kinds.NONE:
        return None
    cause = f"{name_of(function)} gave a result of a type that the graph does not expect"
    return boxing.checked_unbox(real, result, cause, "call it in a function marked with `RunMode.PY_FUNC`")


def _quietly(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(*args, **kwargs)


def name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return name_of(function.func)
    if isinstance(function, Staged):
        return "a function that is known only when the graph runs"
    return f"`{describe(function)}`"


def may_change_outside_state() -> None:
    """From now on, outside state is read when the graph needs it, not once at its start."""
    lessons = current().lessons
    if not lessons.volatile:
        lessons.volatile = True
        raise Retrace
