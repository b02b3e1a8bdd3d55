"""Finds the containers that can be unboxed, and the places where each must become an object after all."""

import collections
import heapq
import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.types import INT
from autograph.runtime.passes.containers.layouts import Layout, Number, joined, layout_of, numbers_in
from autograph.runtime.passes.uses import Uses

_deque, _defaultdict = collections.deque, collections.defaultdict

# For each class and function: the operation's name, and whether each further operand is a key, an item or an index.
_READS = {"length": ("length", ""), "item": ("item", "-"), np.array: ("array", "-"), np.asarray: ("array", "-")}
_OF_DICTS = {
    "length": ("length", ""),
    "lookup": ("lookup", "k"),
    operator.contains: ("contains", "k"),
    operator.getitem: ("get", "k"),
    operator.setitem: ("put", "ki"),
}
_OPERATIONS: dict[type, dict[Any, tuple[str, str]]] = {
    list: _READS
    | {list.append: ("append", "i"), list.pop: ("pop", ""), operator.setitem: ("set_item", "ni")}
    | {heapq.heappush: ("heap_push", "i"), heapq.heappop: ("heap_pop", "")},
    _deque: {"length": ("length", ""), _deque.append: ("append", "i"), _deque.pop: ("pop", "")}
    | {_deque.popleft: ("pop_front", "")},
    dict: _OF_DICTS,
    _defaultdict: _OF_DICTS,
    set: {"length": ("length", ""), operator.contains: ("contains", "k"), set.add: ("put", "k")},
}


@dataclass
class Plan:
    cls: type
    first_items: list[Value]
    copies: Value | None = None
    """How many times `[item] * n` repeats its item."""
    default: Value | None = None
    key: Layout | None = None
    item: Layout | None = None
    operations: dict[Node, tuple[str, dict[str, Value]]] = field(default_factory=dict)
    """With their operands by role."""
    cuts: list[Node] = field(default_factory=list)
    """From each of these to the end of its block, the container is an object."""


def _call(node: Node) -> tuple[Any, list[Value]]:
    """The function, or else the op; and the operands."""
    if node.op == "host" and isinstance(node.inputs[0], Const) and not node.attrs.get("keywords"):
        return node.inputs[0].value, node.inputs[1:]
    return node.op, node.inputs


def _constants(values: list[Value]) -> list[Any]:
    return [value.value if isinstance(value, Const) else value for value in values]


class Planner:
    def __init__(self, graph: Graph) -> None:
        self.uses = Uses(graph)
        self._block: dict[Node, Block] = {node: block for block in graph.blocks() for node in block.nodes}

    def plans(self) -> Iterator[tuple[Node, Plan]]:
        for node in self.uses.start:
            if (plan := self._creation(node)) and self._follow(plan, node.outputs[0]) and self._lay_out(plan):
                yield node, plan

    def _creation(self, node: Node) -> Plan | None:
        function, operands = _call(node)
        given = _constants(operands)
        if node.op == "list":
            return Plan(list, operands)
        if (function is dict or function is set) and not operands:
            return Plan(function, [])
        if function is _deque and len(given) == 2 and type(given[0]) is tuple and not given[0] and given[1] is None:
            return Plan(_deque, [])
        if function is _defaultdict and len(given) == 1 and (given[0] is int or given[0] is float):
            return Plan(_defaultdict, [], default=boxed(given[0]()))
        if function is operator.mul and self._is_index(operands[1]) and (item := self._only_item(operands[0], node)):
            return Plan(list, [item], copies=operands[1])
        return None

    def _only_item(self, display: Value, user: Node) -> Value | None:
        others = [node for node in self.uses.users[display] if node is not user]
        if not (display.node and display.node.op == "list") or any(_call(n)[0] is not list.append for n in others):
            return None
        is_before = all(self.uses.start[node] < self.uses.start[user] for node in others)
        is_straight = all(self._block[node] is self._block[display.node] for node in others)
        items = display.node.inputs + [node.inputs[2] for node in others]
        return items[0] if is_before and is_straight and len(items) == 1 else None

    def _is_index(self, value: Value) -> bool:
        layout = layout_of(value, self.uses)
        dtypes = [cls.dtype for cls in layout.classes] if isinstance(layout, Number) else []
        return bool(dtypes) and all(dtype.kind != "b" and np.can_cast(dtype, INT.dtype) for dtype in dtypes)

    def _operation(self, plan: Plan, container: Value, node: Node) -> tuple[str, dict[str, Value]] | None:
        function, (first, *rest) = _call(node)
        known = _OPERATIONS[plan.cls].items()
        name, roles = next((entry for key, entry in known if key is function or key == node.op), ("", ""))
        if function is list.pop and len(rest) == 1 and isinstance(rest[0], Const) and type(rest[0].value) is int:
            name, rest = {0: "pop_front", -1: "pop"}.get(rest[0].value, ""), []
        if not name or first is not container or len(rest) != len(roles):
            return None
        operands = dict(zip(roles, rest, strict=True))
        if not all(layout_of(value, self.uses) for role, value in operands.items() if role in "ki"):
            return None
        return (name, operands) if "n" not in operands or self._is_index(operands["n"]) else None

    def _follow(self, plan: Plan, container: Value) -> bool:
        """Says whether it is worth while."""
        uses, boxed_until = self.uses, -1
        for user in uses.users[container]:
            if uses.start[user] <= boxed_until:
                continue
            if operation := self._operation(plan, container, user):
                plan.operations[user] = operation
                continue
            cut = next(node for node in uses.nest(user, container) if self._is_final(node, container))
            plan.operations = {n: each for n, each in plan.operations.items() if uses.start[n] < uses.start[cut]}
            plan.cuts = [node for node in plan.cuts if uses.start[node] < uses.start[cut]] + [cut]
            boxed_until = uses.end[self._block[cut].nodes[-1]]
        repeated = {name for node, (name, _) in plan.operations.items() if uses.outermost_loop(node, container)}
        return bool(repeated - {"append"} if plan.cuts else repeated)

    def _is_final(self, node: Node, container: Value) -> bool:
        """Whether nothing uses the container once the node's block has been left from there."""
        uses, nodes = self.uses, self._block[node].nodes
        assert container.node
        if self._block[node] is self._block[container.node]:
            return True
        if any(outer.op == "try" for outer in uses.nest(node, container)[1:]):
            return False
        for jump in (each for first in nodes[nodes.index(node) :] for each in _with_inner(first)):
            target = jump.attrs.get("target")
            if target and uses.start[container.node] < uses.start[target] < uses.start[node]:
                is_last = uses.start[uses.users[container][-1]] <= uses.end[target]
                if jump.op == "repeat" or not is_last or uses.outermost_loop(target, container):
                    return False
        return True

    def _lay_out(self, plan: Plan) -> bool:
        def of_role(role: str, more: list[Value]) -> Layout | None:
            values = more + [operands[role] for _, operands in plan.operations.values() if role in operands]
            return joined(layout_of(value, self.uses) for value in values)

        plan.key, plan.item = of_role("k", []), of_role("i", [*plan.first_items, *filter(None, [plan.default])])
        if plan.cls in (list, _deque):
            return plan.item is not None
        has_whole_keys = plan.key and all(np.dtype(number.dtype).kind in "biu" for number in numbers_in(plan.key))
        return bool(has_whole_keys and (plan.item or plan.cls is set))


def _with_inner(node: Node) -> Iterator[Node]:
    yield node
    for block in node.blocks:
        yield from block.walk()
