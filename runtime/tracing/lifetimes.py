"""Keeps a real generator alive for as long as a variable has it, since its `finally` clauses run when it dies.

A back end drops an object after its last use, as Python does a temporary. So such variables also go in a dict.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.tracing.context import Retrace, builder, current, is_ours
from autograph.runtime.tracing.records import Local
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import Boxed, Choice, parts


def _objects_in(value: Any) -> list[Value]:
    if isinstance(value, Boxed):
        return [value.value]
    if isinstance(value, OneShot):
        return _objects_in(value.sources)
    members = value.values() if isinstance(value, Local) else parts(value) or ()
    return [each for member in members if not isinstance(member, Local | Choice) for each in _objects_in(member)]


def _may_hold_generator(value: Value) -> bool:
    """Whether it is one, or an iterator made of one."""
    node = value.node
    if value in current().real_generators or node is None:
        return node is not None
    if node.op == "host":
        callee, *operands = node.inputs
        wraps = isinstance(callee, Const) and (callee.value is iter or hasattr(callee.value, "__next__"))
        return wraps and any(map(_may_hold_generator, operands))
    exits = [each for block in node.blocks for each in block.walk() if each.attrs.get("target") is node]
    return any(_may_hold_generator(each.inputs[node.outputs.index(value)]) for each in exits if each.op == "exit")


def _holds_generator(value: Any) -> bool:
    return any(map(_may_hold_generator, _objects_in(value)))


def note_assignment(name: str, value: Any) -> None:
    tracer = current()
    frame = tracer.calls[-1]
    code = frame.function.code
    if name in tracer.lessons.held_names.get(code, ()):
        b = builder()
        b.host(operator.setitem, tracer.holders[frame.began], boxed(name), b.emit("tuple", *_objects_in(value)))
    if not tracer.real_generators or is_ours(code.co_filename):
        return
    if isinstance(value, OneShot) and _holds_generator(value):
        value.cannot_be_kept()  # only a real iterator holds on to its sources
    if name not in tracer.lessons.held_names.get(code, ()) and _holds_generator(value):
        tracer.lessons.held_names.setdefault(code, set()).add(name)
        raise Retrace


def holding_variables(body: Callable[[], Any]) -> Any:
    """Runs the body of the innermost call."""
    tracer, b = current(), builder()
    frame = tracer.calls[-1]
    if is_holding := frame.function.code in tracer.lessons.held_names:
        tracer.holders[frame.began] = b.host(dict)
    for name, value in zip(frame.function.code.co_varnames, frame.values, strict=False):
        note_assignment(name, value)
    result = body()
    if is_holding:
        b.host(dict.clear, tracer.holders[frame.began])
    return result
