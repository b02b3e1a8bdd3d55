"""Points at which paths meet: the end of an `if`, a loop's head or exit, a function's return, a handler."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

from autograph.runtime.graph.ir import Block, Node, Value, next_serial
from autograph.runtime.graph.types import Type
from autograph.runtime.tracing import kinds, packing, stack_room
from autograph.runtime.tracing.context import Diverged, current
from autograph.runtime.tracing.heap import Place, Result, Variables
from autograph.runtime.tracing.values import Array, Boxed, Number

State = dict[Place, "kinds.Kind"]
"""The kinds of the places that differ between paths, in the order in which their graph values are passed."""


class Edge(NamedTuple):
    """A path's last block, which stays open until every path is known."""

    block: Block
    changes: dict[Place, Any]


class Join:
    def __init__(self, node: Node, variables: Variables | None = None) -> None:
        self.node = node
        self.variables = variables or Variables()
        self.result: Place = Result()
        self.since = next_serial()
        self.mark = current().heap.mark()
        self.edges: list[Edge] = []

    def arrive(self, value: Any = None) -> None:
        tracer = current()
        self.edges.append(Edge(tracer.builder.block, {**tracer.heap.changes_since(self.mark), self.result: value}))
        tracer.arrivals.append(self)

    def jump(self, value: Any = None) -> NoReturn:
        self.arrive(value)
        raise Diverged

    def run(self, block: Block, code: Callable[[], Any]) -> None:
        """Traces one block from the state in which the join began; where the code ends, its path arrives here."""
        tracer = current()
        stack_room.require(stack_room.TO_NEST)
        with tracer.heap.rolled_back_to(self.mark), tracer.builder.inside(block), contextlib.suppress(Diverged):
            tracer.heap.touch(self.variables.assigned)
            self.arrive(code())

    def _restore(self, edge: Edge) -> None:
        for place, value in edge.changes.items():
            current().heap.write(place, value)

    @contextlib.contextmanager
    def _at(self, edge: Edge) -> Iterator[None]:
        with current().heap.rolled_back_to(self.mark):
            self._restore(edge)
            yield

    def kinds_now(self, places: Sequence[Place]) -> State:
        seen: set[int] = set()
        values = [place.read() for place in places]  # all alive at once, as `seen` goes by address
        return {place: kinds.kind_of(value, self.since, seen) for place, value in zip(places, values, strict=True)}

    def changed_places(self) -> list[Place]:
        changed = dict.fromkeys(place for edge in self.edges for place in edge.changes)
        return [place for place in changed if place.born < self.since and place not in self.variables.dead]

    def merged(self, places: Sequence[Place], state: State) -> State:
        """`state`, widened to hold every edge."""
        state = dict(state)
        for edge in self.edges:
            with self._at(edge):
                for place, kind in self.kinds_now(places).items():
                    state[place] = kinds.join(state[place], kind) if place in state else kind
        return state

    def close(self, state: State, op: str, **attrs: Any) -> None:
        """Ends each edge with a terminator that passes the state."""
        b = current().builder
        for edge in self.edges:
            edge.block.parent = None  # the enclosing blocks have since learnt facts that do not hold in it
            with self._at(edge), b.inside(edge.block):
                b.terminate(op, *flatten_state(state), **attrs)

    def finish(self) -> Any:
        """Places the node and goes on after it. Returns the value that the paths brought."""
        b, node = current().builder, self.node
        if len(self.edges) == 1 and node.op != "while" and self.edges[0].block in node.blocks:
            (edge,) = self.edges
            if node.op != "scope":
                b.place(node)
            b.adopt(edge.block)
            with b.inside(edge.block):
                b.terminate("exit", target=node)
            self._restore(edge)
            return self.result.read()
        b.place(node)
        if not self.edges:
            b.abandon()
        state = self.merged(self.changed_places(), {})
        self.close(state, "exit", target=node)
        assign_state(state, [node.add_output(type) for type in state_types(state)])
        return self.result.read()


def state_types(state: State) -> list[Type]:
    return [type for kind in state.values() for type in packing.leaf_types(kind)]


def flatten_state(state: State) -> list[Value]:
    return [leaf for place, kind in state.items() for leaf in packing.flatten(place.read(), kind)]


def assign_state(state: State, values: Sequence[Value]) -> None:
    leaves = iter(values)
    for place, kind in state.items():
        value = packing.build(kind, leaves)
        current().heap.write(place, value)
        if place.name and not isinstance(kind, kinds.Fixed):
            name_value(place.name, value)


def name_value(name: str, value: Any) -> None:
    if isinstance(value, Number | Array | Boxed):
        tracer = current()
        value.value.name = value.value.name or name
        if len(tracer.calls) == 1:
            tracer.graph.variables[name] = value.value
