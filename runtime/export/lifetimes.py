"""How long each value of a graph is needed."""

import math
from collections.abc import Callable

from autograph.runtime.graph.ir import Block, Graph, Node, Value


class Lifetimes:
    """A use of a value counts as a use of its `owner`. The graph's parameters are needed to the end."""

    def __init__(self, graph: Graph, owner: Callable[[Value], Value]) -> None:
        self._owner = owner
        self._ages = {node: age for age, node in enumerate(graph.body.walk())}
        self._births: dict[Value, int] = {}
        self._last_uses: dict[Value, float] = dict.fromkeys(graph.body.params, math.inf)
        self._scan(graph.body, [])

    def _scan(self, block: Block, loops: list[range]) -> None:
        for node in block.nodes:
            age = self._ages[node]
            for value in map(self._owner, node.inputs):
                # A loop that is younger than the value comes back to this use.
                end = next((loop.stop for loop in loops if loop.start > self._births.get(value, -1)), age)
                self._last_uses[value] = max(end, self._last_uses.get(value, end))
            self._births.update(dict.fromkeys(node.outputs, age))
            for inner in node.blocks:
                self._births.update(dict.fromkeys(inner.params, age))
                own = [range(age, self._ages[inner.nodes[-1]])] if node.op in ("for", "while") else []
                self._scan(inner, loops + own)

    def is_needed(self, value: Value, at: Node) -> bool:
        return self._last_uses.get(value, -1) >= self._ages[at]
