"""Who uses each value, as seen from the block that defines it."""

from collections import defaultdict
from typing import NamedTuple

from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.passes.aliases import VIEWS

LOOPS = frozenset({"for", "while"})


class Use(NamedTuple):
    node: Node
    array: Value
    """The operand itself, which may be a view of the value."""


class Uses:
    """Nodes are numbered in program order; a control node spans the numbers of those inside it."""

    def __init__(self, graph: Graph) -> None:
        self.start: dict[Node, int] = {}
        self.end: dict[Node, int] = {}
        self.enclosing: dict[Node, Node | None] = {}
        self.users: defaultdict[Value, list[Node]] = defaultdict(list)
        self._definer: dict[Value, Node | None] = {}  # the control node whose block defines the value
        self._scan(graph.body, None)

    def _scan(self, block: Block, owner: Node | None) -> None:
        self._definer.update(dict.fromkeys(block.params, owner))
        for node in block.nodes:
            self.start[node], self.enclosing[node] = len(self.start), owner
            for value in dict.fromkeys(node.inputs):
                self.users[value].append(node)
            for inner in node.blocks:
                self._scan(inner, node)
            self.end[node] = len(self.start) - 1
            self._definer.update(dict.fromkeys(node.outputs, owner))

    def through_views(self, array: Value) -> list[Use]:
        """The uses of an array and of its views, other than to make a view or to ask a size."""
        found, arrays = [], [array]
        for each in arrays:
            for node in self.users.get(each, ()):
                if node.op in VIEWS:
                    arrays.append(node.outputs[0])
                elif node.op != "dim":
                    found.append(Use(node, each))
        return found

    def nest(self, node: Node, value: Value | None = None) -> list[Node]:
        """A node and those around it, innermost first, as far out as the block that defines `value`."""
        nodes, limit = [node], self._definer.get(value) if value else None
        while (outer := self.enclosing[nodes[-1]]) is not limit and outer is not None:
            nodes.append(outer)
        return nodes

    def outermost_loop(self, node: Node, value: Value | None = None) -> Node | None:
        """Of the loops that run `node` many times for one definition of `value`."""
        return next((outer for outer in self.nest(node, value)[:0:-1] if outer.op in LOOPS), None)

    def leaves(self, node: Node) -> bool:
        """Whether a jump inside the node goes further out."""
        return any(
            each.op == "return" or self.start[each.attrs.get("target", node)] < self.start[node]
            for block in node.blocks
            for each in block.walk()
        )

    def is_inside(self, value: Value, node: Node) -> bool:
        """Whether the value is defined in one of the node's blocks, at any depth."""
        definer = self._definer.get(value)
        return definer is not None and self.start[node] <= self.start[definer] <= self.end[node]
