"""Stages loops. What a loop carries is found by tracing its body until the kinds stop changing."""

from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.builder import Operand
from autograph.runtime.graph.ir import Const, Node, Value
from autograph.runtime.graph.types import INT
from autograph.runtime.tracing import control, effort, joins, kinds, loop_memory, operators
from autograph.runtime.tracing.context import Retrace, builder, current, refuse, site, with_targets
from autograph.runtime.tracing.heap import Variable, Variables
from autograph.runtime.tracing.values import Number

Code = Callable[[], Any]
MOST_UNROLLED_TRIPS = 2000
_TRIALS_BEFORE_BOXING = 12
_MOST_PINS = 6


def while_stmt(test: Code, body: Code, orelse: Code | None, variables: Variables | None) -> None:
    def run(leave: "joins.Join | None") -> None:
        def trip(head: "joins.Join", index: None) -> None:
            control.branch(operators.test(test()), control.nothing, done.jump)
            builder().emit("poll")
            with_targets(body, break_=leave or done, continue_=head, in_comprehension=False)

        done = joins.Join(builder().new_node("while"), variables)
        _stage(done.node, trip, variables)
        done.finish()
        if orelse:
            orelse()

    if orelse:
        control.scope(run, variables)
    else:
        run(None)


def counted_loop(
    start: Operand,
    stop: Operand,
    step: int,
    trip: Callable[["joins.Join", Value], None],
    variables: Variables | None = None,
) -> None:
    """`trip(head, index)` may jump to `head`, to skip the rest of itself."""
    b = builder()
    is_empty = b.refined(b.at_most(stop, start) if step > 0 else b.at_most(start, stop))
    if isinstance(is_empty, Const) and is_empty.value:
        return
    node = b.new_node("for", start, stop, step=step)
    state = _stage(node, trip, variables)
    b.place(node)
    joins.assign_state(state, [node.add_output(type) for type in joins.state_types(state)])


def _stage(node: Node, trip: Callable[["joins.Join", Any], None], variables: Variables | None) -> "joins.State":
    tracer, here = current(), site()
    head = joins.Join(node, variables)
    state, remember = loop_memory.first_guess(head, here)
    index_types = [INT] if node.op == "for" else []
    arrivals, outer_began, trials = len(tracer.arrivals), tracer.loop_began, 0

    outer_assigned = tracer.assigned_in_loops

    def body() -> None:
        params = tracer.builder.block.params
        if index_types:
            tracer.unrollable[params[0]] = here, node
        joins.assign_state(state, params[len(index_types) :])
        trip(head, params[0] if index_types else None)

    while True:
        effort.count_copy()
        node.blocks.clear()
        tracer.loop_began, tracer.assigned_in_loops = head.since, outer_assigned + head.variables.assigned
        try:
            head.run(tracer.builder.new_block(node, [*index_types, *joins.state_types(state)]), body)
        finally:
            tracer.loop_began, tracer.assigned_in_loops = outer_began, outer_assigned
        places = list(dict.fromkeys([*state, *head.changed_places()]))
        places = [place for place in places if place is not head.result]
        wider = head.merged(places, head.kinds_now(places) | state)
        changed = [p for p in places if wider[p] != (state[p] if p in state else head.kinds_now([p])[p])]
        if not changed:
            break
        trials += 1
        if trials > 2 * _TRIALS_BEFORE_BOXING:
            refuse(f"the type of {changed[0].name or 'a container'!r} changes on every trip", "give it one type")
        boxed = changed if trials > _TRIALS_BEFORE_BOXING else []
        state = wider | {place: kinds.widest(wider[place]) for place in boxed if isinstance(place, Variable)}
        tracer.take_back_arrivals(arrivals)
    remember(state)
    node.inputs += joins.flatten_state(state)
    head.close(state, "repeat", target=node)
    return state


def leave_if(test: Operand, target: "joins.Join") -> None:
    control.branch(test, target.jump)


def demand_constant(value: Any, may_pin: bool = True) -> None:
    """Traces again if a number can be made a constant: by unrolling loops, or by a trace for each outside value."""
    if not isinstance(value, Number):
        return
    tracer = current()
    unroll, pin, seen, pending = set(), set(), set(), [value.value]
    while pending:
        source = pending.pop()
        if source in seen or isinstance(source, Const):
            continue
        seen.add(source)
        if source in tracer.unrollable:
            place, loop = tracer.unrollable[source]
            start, stop = loop.inputs[:2]
            if isinstance(start, Const) and isinstance(stop, Const):
                if len(range(start.value, stop.value, loop.attrs["step"])) > MOST_UNROLLED_TRIPS:
                    return
            unroll.add(place)
            pending += [start, stop]
        elif source in tracer.guards.inputs:
            path = tracer.guards.inputs[source].path
            if not may_pin or tracer.guards.history.get((path, "pins"), 0) >= _MOST_PINS:
                return
            pin.add(path)
        elif source.node and source.node.op in ("map", "dim") and not source.is_array:
            pending += source.node.inputs
        else:
            return
    if not (unroll <= tracer.lessons.unrolled and pin <= tracer.lessons.pinned):
        tracer.lessons.unrolled |= unroll
        tracer.lessons.pinned |= pin
        raise Retrace(0 if pin else min(each.serial for each in seen if each in tracer.unrollable))
