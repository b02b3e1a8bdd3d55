"""Refuses control flow on another library's staged values: their handler cannot run inside our graph."""

from __future__ import annotations

from typing import Any

from autograph.runtime import dispatch
from autograph.runtime.graph.builder import boxed
from autograph.runtime.tracing.context import current, refuse
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import Boxed

_CAUSE = "a test or a loop is on a value whose type has its own handler, from `ag.register`"
_ADVICE = "use `ag.convert` without `ag.function`, or pass a plain array"


def note(real: Any) -> None:
    """Of each outside value. Only a trace that has met such a type checks its Python objects."""
    current().meets_registered_type |= dispatch.is_registered(real if isinstance(real, type) else type(real))


def check(value: Any) -> None:
    if not current().meets_registered_type:
        return
    b = current().builder
    if isinstance(value, Record) and dispatch.is_registered(value.cls):
        refuse(_CAUSE, _ADVICE)
    if isinstance(value, Boxed) and value.cls not in dispatch.PLAIN_TYPES:
        b.require(b.emit("is", b.host(dispatch.handler_of, value.value), boxed(None)), _CAUSE, _ADVICE)
