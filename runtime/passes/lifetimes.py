"""How long each value of a graph is needed."""

from collections.abc import Callable, Iterable

from autograph.runtime.graph.ir import Block, Node, Value


class Lifetimes:
    """`used_by` gives the values that a node needs."""

    def __init__(self, body: Block, used_by: Callable[[Node], Iterable[Value]]) -> None:
        self._used_by = used_by
        self._ages = {node: age for age, node in enumerate(body.walk())}
        self._births: dict[Value, int] = {}
        self._last_uses: dict[Value, int] = {}
        self._scan(body, [])

    def _scan(self, block: Block, loops: list[range]) -> None:
        for node in block.nodes:
            age = self._ages[node]
            for value in self._used_by(node):
                # A loop that is younger than the value comes back to this use.
                end = next((loop.stop for loop in loops if loop.start > self._births.get(value, -1)), age)
                self._last_uses[value] = max(end, self._last_uses.get(value, end))
            self._births.update(dict.fromkeys(node.outputs, age))
            for inner in node.blocks:
                self._births.update(dict.fromkeys(inner.params, age))
                own = [range(age, age + sum(1 for _ in inner.walk()))] if node.op in ("for", "while") else []
                self._scan(inner, loops + own)

    def is_needed(self, value: Value, at: Node) -> bool:
        return self._last_uses.get(value, -1) >= self._ages[at]
