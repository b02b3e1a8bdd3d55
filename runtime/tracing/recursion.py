"""Makes a graph of its own for a function that calls itself on data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from autograph.runtime.graph.ir import Const, Graph, Node, Undefined, Value, next_serial
from autograph.runtime.tracing import functions, host, joins, kinds
from autograph.runtime.tracing.context import Retrace, Targets, current, is_ours, make_dynamic, refuse, with_targets
from autograph.runtime.tracing.heap import Place, Variable
from autograph.runtime.tracing.records import Local
from autograph.runtime.tracing.values import Array, Boxed, Choice, Number, as_number, is_constant, parts

_DEEPEST_CONSTANT_RECURSION = 6
_MOST_TRIALS = 30


def key_of(function: functions.Function, values: Sequence[Any]) -> Hashable:
    """The function and its arguments' structure. Recursion over a changing structure ends by itself."""
    if is_ours(function.code.co_filename):
        return None
    return (function.code.co_filename, function.code), tuple(map(_structure, values))


def _structure(value: Any) -> Hashable:
    if isinstance(value, Number | Array | Boxed | Choice) or value is None or as_number(value) is not None:
        return None
    if isinstance(value, Local):
        return value.sites, tuple(map(_structure, value.values())) if value.cls is list else id(value)
    members = parts(value)
    return kinds.identity(value) if members is None else tuple(map(_structure, members))


def is_recursive(key: Any, values: Sequence[Any]) -> bool:
    tracer = current()
    if key is None:
        return False
    if key[0] in tracer.lessons.recursive:
        return True
    repeats = sum(frame.key == key for frame in tracer.calls)
    nested = sum(bool(frame.key) and frame.key[0] == key[0] for frame in tracer.calls)
    has_data = any(isinstance(value, Number | Array | Boxed | Choice) for value in values)
    counts_down = any(is_constant(value) and as_number(value) is not None for value in values)
    if repeats >= (1 if has_data and not counts_down else _DEEPEST_CONSTANT_RECURSION) or nested > 40:
        tracer.lessons.recursive.add(key[0])
        raise Retrace
    return False


@dataclass
class _Outline:
    """The graph takes the arguments and the `shared` places that it changes, and returns the result and those."""

    graph: Graph
    since: int
    parameters: list[Place]
    result: Place
    shared: list[Place]
    entry: joins.State
    exit: joins.State | None = None
    widened: bool = False
    may_stop: bool = False  # whether it may raise `StopIteration`


def note_stop_iteration() -> None:
    """The code being traced may raise one."""
    for outline in current().outlined.values():
        outline.widened |= not outline.may_stop
        outline.may_stop = True


def call(key: Any, body: Callable[[Sequence[Any]], Any], values: Sequence[Any]) -> Any:
    tracer, function = current(), key[0]
    if function in tracer.outlined:
        return _emit_call(tracer.outlined[function], values)
    parameters = [Place(name) for name in function[1].co_varnames[: len(values)]]
    outline = _Outline(Graph(function[1].co_name), next_serial(), parameters, Place(""), [], {})
    tracer.outlined[function] = outline
    try:
        _widen_entry(outline, values)
        for _ in range(_MOST_TRIALS):
            outline.widened = False
            _trace_body(outline, body)
            if not outline.widened:
                return _emit_call(outline, values)
    finally:
        del tracer.outlined[function]
    refuse(f"the types in the recursion of {outline.graph.name!r} keep changing", "give them one type")


def _widen_entry(outline: _Outline, values: Sequence[Any]) -> None:
    for place, value in zip(outline.parameters, values, strict=True):
        place.write(value)
        if isinstance(value, Local) and value.place.born > outline.since:
            make_dynamic(*value.sites)  # the caller can still reach it, so a copy will not do
    for place in [*outline.parameters, *outline.shared]:
        kind = kinds.loosened(kinds.kind_of(place.read(), outline.since))
        wider = kinds.join(outline.entry.get(place, kind), kind)
        outline.widened |= wider != outline.entry.get(place)
        outline.entry[place] = wider


def _trace_body(outline: _Outline, body: Callable[[Sequence[Any]], Any]) -> None:
    tracer, graph = current(), outline.graph
    graph.body.params = [Value(type) for type in joins.state_types(outline.entry)]
    graph.body.nodes.clear()
    graph.body.facts.clear()
    done, arrivals = joins.Join(tracer.builder.new_node("scope")), len(tracer.arrivals)
    done.since, done.result = outline.since, outline.result

    def enter() -> Any:
        joins.assign_state(outline.entry, graph.body.params)
        return with_targets(lambda: body([place.read() for place in outline.parameters]), Targets())

    touched = len(tracer.heap.touched)
    done.run(graph.body, enter)
    for place in tracer.heap.touched[touched:]:  # also on the paths that raise
        if place.born < outline.since and place not in (*outline.parameters, *outline.shared):
            outline.shared.append(place)
    _widen_entry(outline, [place.read() for place in outline.parameters])
    if done.edges:
        wider = done.merged([outline.result, *outline.shared], outline.exit or {})
        outline.widened |= wider != outline.exit
        outline.exit = wider
        graph.result_types = joins.state_types(wider)
        if not outline.widened:
            done.close(wider, "return")
    tracer.take_back_arrivals(arrivals)


def _keep_for_handler(place: Place) -> None:
    """A call that raises returns nothing, so the handler must find what it changed in a real object."""
    if isinstance(place, Variable):
        refuse(f"a recursive function assigns the `nonlocal` {place.name!r} inside a `try`", "return its value instead")
    if place.born == 0:
        host.may_change_outside_state()
    else:
        make_dynamic(*place.read().sites)


def _emit_call(outline: _Outline, values: Sequence[Any]) -> Any:
    tracer, b = current(), current().builder
    saved = [place.read() for place in outline.parameters]
    _widen_entry(outline, values)
    arguments = joins.flatten_state(outline.entry)
    for place, value in zip(outline.parameters, saved, strict=True):
        place.write(value)
    for place in outline.shared if tracer.targets.raise_ or (outline.may_stop and tracer.targets.stop_) else ():
        _keep_for_handler(place)

    def emit() -> list[Value]:
        node = b.new_node("call", *arguments, graph=outline.graph)
        b.place(node)
        return [node.add_output(type) for type in joins.state_types(outline.exit or {})]

    results = b.catching(emit, may_stop=outline.may_stop)
    if outline.exit is None:
        b.abandon()
    joins.assign_state(outline.exit or {}, results)
    return outline.result.read()


def pass_free_values(main: Graph) -> None:
    """Gives each called graph a parameter for every value of its caller that it uses."""
    graphs = main.with_callees()
    free: dict[Graph, list[Value]] = {graph: [] for graph in graphs}

    def passed_by(node: Node) -> list[Value]:
        return free[node.attrs["graph"]] if node.op == "call" else []

    growing = len(graphs) > 1
    while growing:
        growing = False
        for graph in graphs[1:]:
            nodes = list(graph.body.walk())
            known = {*graph.body.params, *free[graph]}
            known.update(value for node in nodes for value in node.outputs)
            known.update(param for node in nodes for block in node.blocks for param in block.params)
            for node in nodes:
                for value in [*node.inputs, *passed_by(node)]:
                    if value not in known and not isinstance(value, Const | Undefined):
                        known.add(value)
                        free[graph].append(value)
                        growing = True
    for graph in graphs:
        own = {value: Value(value.type, name=value.name) for value in free[graph]}
        graph.body.params += own.values()
        for node in graph.body.walk() if len(graphs) > 1 else ():
            node.inputs = [own.get(value, value) for value in [*node.inputs, *passed_by(node)]]
