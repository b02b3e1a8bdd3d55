"""Traces one call of a function, again and again until an attempt has nothing more to learn."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from autograph.runtime.errors import ConversionError, Location, StagingError
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.identities import exposed_arrays
from autograph.runtime.graph.ir import Graph, Value
from autograph.runtime.locks import compiling
from autograph.runtime.tracebacks import add_location
from autograph.runtime.tracing import (
    boxing,
    calls,
    dynamic,
    kinds,
    outside,
    outside_records,
    packing,
    rechecks,
    recursion,
    stack_room,
    syntax,
)
from autograph.runtime.tracing.context import (
    Diverged,
    Frontend,
    Lessons,
    Retrace,
    Tracer,
    activated,
    frame_location,
    refuse,
)
from autograph.runtime.tracing.guards import Guards, History, Input, Path
from autograph.runtime.tracing.heap import Heap
from autograph.runtime.tracing.recording import RecordingBuilder

_ATTEMPTS_BEFORE_SCOUTING = 4
_MOST_ATTEMPTS = 200


@dataclass(frozen=True)
class Trace:
    """Three graphs that run one after another.

    Attributes:
        guards: From the call's arguments to the object for each of `inputs`; raises `GuardMiss` if they do not fit.
        graph: The function itself.
        result: From the outputs of `graph` to the object that the function returns.
    """

    guards: Graph
    inputs: list[Input]
    graph: Graph
    result: Graph


def _as_staging_error(error: Exception, start: Location | None) -> BaseException:
    """The program's own exceptions go into the graph, so any other is a failure to stage."""
    reached = [frame_location(frame, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    location = next(filter(None, reversed(reached)), start)
    if isinstance(error, StagingError | ConversionError | stack_room.StackTooSmall):
        return add_location(error.with_traceback(None), location)  # the tracer's frames would bury the user's
    advice = "move it out of the staged function, or into one marked with `RunMode.PY_FUNC`"
    refusal = StagingError(f"{location}: this cannot be staged ({type(error).__name__}: {error}); {advice}")
    refusal.__cause__ = error
    return refusal


def trace_call(
    function: Any, arguments: Sequence[Any], keywords: Sequence[str], frontend: Frontend, history: History
) -> Trace:
    """The last of `arguments` go by `keywords`. An `ArraySpec` stands for an array."""
    stack_room.require(stack_room.TO_START)
    lessons = Lessons()
    code = function.__code__ if isinstance(function, FunctionType) else None
    name = getattr(function, "__name__", type(function).__name__)
    with compiling(), np.errstate():  # a new error state tells compiled entries to look for a trace
        for attempt in range(_MOST_ATTEMPTS + 1):
            graph, observed = Graph(name), {key: _copied(seen) for key, seen in history.items()}
            b = RecordingBuilder(graph.body)
            b.shares_views = not lessons.tells_views_apart
            b.location = code and Location(code.co_filename, code.co_firstlineno, name)
            tracer = Tracer(frontend, syntax, lessons, graph, b, Heap(), Guards(name, len(arguments), observed))
            tracer.is_scouting = attempt >= _ATTEMPTS_BEFORE_SCOUTING
            try:
                with activated(tracer):
                    if attempt == _MOST_ATTEMPTS:
                        cause = f"the forms of this function's containers are not settled after {attempt} passes"
                        refuse(cause, "give each one type of member, or use arrays in their place")
                    trace = _attempt(tracer, function, arguments, keywords)
            except Retrace:
                continue
            except Exception as error:
                if tracer.has_resumed:
                    continue
                failure = _as_staging_error(error, b.location)
                break
            history.update(observed)
            history.update({(path, "pins"): history.get((path, "pins"), 0) + 1 for path in lessons.pinned})
            return trace
    raise failure


def _copied(seen: Any) -> Any:
    return seen.copy() if isinstance(seen, set) else seen


def _argument_names(function: Any, count: int, keywords: Sequence[str]) -> list[str]:
    code = getattr(function, "__code__", None) if isinstance(function, FunctionType | MethodType) else None
    named = code.co_varnames[isinstance(function, MethodType) : code.co_argcount] if code else ()
    return [named[i] if i < len(named) else f"args[{i - len(named)}]" for i in range(count)] + list(keywords)


def _attempt(tracer: Tracer, function: Any, arguments: Sequence[Any], keywords: Sequence[str]) -> Trace:
    guards, graph, count = tracer.guards, tracer.graph, len(arguments) - len(keywords)
    named = zip(arguments, guards.graph.body.params, _argument_names(function, count, keywords), strict=True)
    values = [outside.read(real, source, Path(name, i)) for i, (real, source, name) in enumerate(named)]
    kind = None
    with contextlib.suppress(Diverged):
        staged = outside.read(function, boxed(function), Path(graph.name, root="function"))
        returned = calls.call(staged, values[:count], dict(zip(keywords, values[count:], strict=True)))
        kind = kinds.returned_kind(returned)
        tracer.builder.terminate("return", *packing.flatten(returned, kind, boxing.Use.READ))
        graph.result_types = packing.leaf_types(kind)
    if tracer.leaks_outside_object and tracer.changes_unknown_object and not tracer.lessons.volatile:
        tracer.lessons.volatile = True
        raise Retrace
    if tracer.has_resumed or not dynamic.reads_are_current():  # what was abandoned has left its marks
        raise Retrace
    if tracer.builder.repeated_views and tracer.builder.repeated_views & exposed_arrays(graph):
        tracer.lessons.tells_views_apart = True
        raise Retrace
    rechecks.insert()
    outside_records.expect_distinct()
    outside.expect_member_kinds()
    result = _result_graph(tracer, kind)
    graph.body.params = sorted(guards.inputs, key=lambda value: _position(guards.inputs[value].path))
    inputs = [guards.inputs[value] for value in graph.body.params]
    graph.capture_count = sum(each.path.argument is None for each in inputs)
    guards.terminate("return", *(each.source for each in inputs))
    guards.graph.result_types = [each.source.type for each in inputs]
    recursion.pass_free_values(graph)
    for each in (*graph.with_callees(), guards.graph):
        remove_dead_code(each, keeps_orders=True)
    return Trace(guards.graph, inputs, graph, result)


def _position(path: Path) -> float:
    return float("inf") if path.argument is None else path.argument


def _result_graph(tracer: Tracer, kind: kinds.Kind | None) -> Graph:
    result, b = Graph("result"), tracer.builder
    result.body.params = [Value(type) for type in tracer.graph.result_types]
    with b.inside(result.body):
        real = boxing.box(packing.build(kind, iter(result.body.params)) if kind else None, boxing.Use.READ)
        b.terminate("return", real)
    result.result_types = [real.type]
    return result
