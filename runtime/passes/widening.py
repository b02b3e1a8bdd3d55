"""Turns the scalar nodes of one trip into array nodes, with an element for each of several trips."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Block, Node, Undefined, Value
from autograph.runtime.graph.types import ScalarType
from autograph.runtime.passes.accesses import may_guard_an_index
from autograph.runtime.passes.uses import Uses


def is_elementwise(node: Node, uses: Uses, may_access: bool = True) -> bool:
    """Whether it may run for every trip, even those that would have skipped it."""
    if node.op != "if":
        return (node.op == "map" and not node.outputs[0].is_array) or (
            may_access and node.op in ("load", "store", "poll")
        )
    may_access &= not may_guard_an_index(node, uses)
    return all(
        all(is_elementwise(inner, uses, may_access) for inner in nodes)
        and last.attrs.get("target") is node
        and all(isinstance(value.type, ScalarType) and not isinstance(value, Undefined) for value in last.inputs)
        for *nodes, last in (block.nodes for block in node.blocks)
    )


class Widener(ABC):
    """A branch becomes a `where`. Subclasses say what the loads and stores become."""

    def __init__(self, loop: Node) -> None:
        self.builder = Builder(Block())
        self.builder.location = loop.location
        self.values: dict[Value, Value] = {}

    def __getitem__(self, value: Value) -> Value:
        return self.values.get(value, value)

    @abstractmethod
    def load(self, block: Block, node: Node) -> Value: ...

    @abstractmethod
    def store(self, block: Block, node: Node, mask: Value | None) -> None: ...

    def widen(self, block: Block, nodes: Sequence[Node], mask: Value | None = None) -> None:
        b = self.builder
        for node in nodes:
            if node.op == "load":
                self.values[node.outputs[0]] = self.load(block, node)
            elif node.op == "store":
                self.store(block, node, mask)
            elif node.op == "map":
                self.values[node.outputs[0]] = b.emit("map", *map(self.__getitem__, node.inputs), **node.attrs)
            elif node.op == "if":
                test = self[node.inputs[0]]
                for side, is_taken in zip(node.blocks, (test, b.negate(test)), strict=True):
                    self.widen(side, side.nodes, b.all(mask, is_taken) if mask else is_taken)
                for output, *choices in zip(
                    node.outputs, *(side.nodes[-1].inputs for side in node.blocks), strict=True
                ):
                    self.values[output] = b.where(test, *map(self.__getitem__, choices))
