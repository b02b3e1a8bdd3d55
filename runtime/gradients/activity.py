"""Finds the active values: those that depend on the inputs and on which the result depends."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.gradients import derivatives, hosts
from autograph.runtime.gradients.arrays import is_inexact
from autograph.runtime.gradients.memory import Memory, operands_of
from autograph.runtime.gradients.region import Region
from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Const, Node, Undefined, Value
from autograph.runtime.graph.types import OBJECT

Edges = defaultdict[Hashable, list[Hashable]]

_ON_CONTAINERS = frozenset({"tuple", "list", "item", "lookup", "attribute"})
_ATOMS = (str, bytes, int, float, complex, tuple, slice, np.generic, np.dtype, type(None))


def _reached(edges: Edges, starts: Iterable[Hashable]) -> dict[Hashable, None]:
    """Nearest first."""
    reached = dict.fromkeys(starts)
    pending = list(reached)
    for item in pending:
        fresh = [other for other in dict.fromkeys(edges.get(item, ())) if other not in reached]
        reached.update(dict.fromkeys(fresh))
        pending += fresh
    return reached


class Activity:
    """An array stands for its base, and a container for all that it ever holds.

    `rules` gives, for each node that has a registered gradient, the values from which its outputs are computed.
    """

    def __init__(
        self, region: Region, memory: Memory, inputs: Sequence[Value], rules: Mapping[Node, Sequence[Value]]
    ) -> None:
        self._region, self._memory, self._rules = region, memory, rules
        objects = (value for node in region.nodes for value in node.inputs if value.type == OBJECT)
        self._outside = [value for value in objects if isinstance(value, Const) or region.is_free(value)]
        self._users: Edges = defaultdict(list)
        self._sources: Edges = defaultdict(list)
        for node in region.nodes:
            for source, user in self._flows(node):
                first, second = self._key(source), self._key(user)
                if first is not None and second is not None:
                    self._users[first].append(second)
                    self._sources[second].append(first)
        self._varied = _reached(self._users, map(self._key, inputs))
        self._useful = _reached(self._sources, map(self._key, region.body.nodes[-1].inputs))

    def _key(self, item: Any) -> Hashable:
        if not isinstance(item, Value):
            return item  # type: ignore[no-any-return]
        if isinstance(item, Const):
            is_container = item.type == OBJECT and not (isinstance(item.value, _ATOMS) or callable(item.value))
            return id(item.value) if is_container else None
        if isinstance(item, Undefined) or not (item.type == OBJECT or is_inexact(item)):
            return None
        return self._memory.base(item)

    def _flows(self, node: Node) -> Iterator[tuple[Value | Node, Value | Node]]:
        if node in self._rules:
            yield from ((source, output) for source in self._rules[node] for output in node.outputs)
        elif node.blocks or node.op in ("exit", "repeat"):
            for value, receiver in transfers(node) if node.attrs.get("target") not in self._rules else ():
                yield from [(value, receiver), (receiver, value)][: 1 + (value.type == OBJECT)]
        elif node.op in _ON_CONTAINERS or (node.op == "host" and hosts.only_moves(node)):
            for value in node.inputs:
                yield from ((value, node), (node, value))
            yield from ((node.outputs[0], node), (node, node.outputs[0]))
        elif node.op in ("host", "call"):
            yield from ((value, node) for value in operands_of(node))
            yield from ((node, output) for output in node.outputs)
            yield from ((node, base) for base, writes in self._memory.writes.items() if node in writes)
            if node.op == "host" and hosts.may_read_outside_state(node):
                yield from ((value, node) for value in self._outside)
            if node.op == "call" or hosts.may_write(node):
                watched = self.outside_operands(node)
                yield from (
                    (node, each) for each in operands_of(node) if _may_be_container(each) and each not in watched
                )
        elif node.op == "map":
            for position, value in enumerate(node.inputs):
                if is_inexact(value) and is_inexact(node.outputs[0]) and derivatives.rule_for(node, position):
                    yield value, node.outputs[0]
        elif node.op in ("store", "assign", "scatter", "place"):
            yield node.inputs[1], node.inputs[0]
        elif node.op != "type":
            yield from ((value, output) for value in node.inputs for output in node.outputs)

    def outside_operands(self, node: Node) -> list[Value]:
        """The outside objects that a callback gets, such as its instance. `stashes` watches what it does to them."""

        def is_outside(value: Value) -> bool:
            if isinstance(value, Const) or self._region.is_free(value):
                return True
            return value.node is not None and value.node.op == "attribute" and is_outside(value.node.inputs[0])

        if not (node.op == "host" and hosts.may_read_outside_state(node)):
            return []
        return [value for value in node.inputs if _may_be_container(value) and is_outside(value)]

    def is_varied(self, item: Value | Node) -> bool:
        return self._key(item) is not None and self._key(item) in self._varied

    def is_useful(self, value: Value) -> bool:
        return self._key(value) is not None and self._key(value) in self._useful

    def is_active(self, value: Value) -> bool:
        return value.type != OBJECT and self.is_varied(value) and self.is_useful(value)

    def opaque_source(self, boxed: Value) -> Node | None:
        """The first call, if any, that computes an object from the inputs in a way that the graph does not show."""
        among_objects: Edges = defaultdict(list)
        for user, sources in self._sources.items():
            if not isinstance(user, Value) or user.type == OBJECT:
                among_objects[user] = sources
        for item in reversed(_reached(among_objects, [self._key(boxed)])):
            if isinstance(item, Node) and item in self._varied and item.op in ("host", "call"):
                if item.op == "call" or not (hosts.only_moves(item) or hosts.joins(item)):
                    return item
        return None


def _may_be_container(value: Value) -> bool:
    return value.type == OBJECT and not (value.node and value.node.op == "box")
