"""Splits off the code that makes an exception, so that a target need only report which one, and its details."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import OPS, Effect
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.interpreter import run_graph


@dataclass(frozen=True)
class Failure:
    """`nodes` end in a `raise`, or in a `check` that fails."""

    nodes: Sequence[Node]

    @classmethod
    def of_check(cls, check: Node) -> "Failure":
        return cls([Node("check", [as_value(False), *check.inputs[1:]], check.attrs, check.location)])

    @classmethod
    def ending(cls, block: Block) -> "Failure | None":
        """The block's `raise`, with the run of nodes before it that make the exception."""
        if block.nodes[-1].op != "raise":
            return None
        start, used = len(block.nodes) - 1, set(block.nodes[-1].inputs)
        for position in reversed(range(start)):
            node = block.nodes[position]
            if node.op not in OPS or OPS[node.op].effect is Effect.WRITES:
                break
            if node.op == "host" and used.isdisjoint(node.outputs):  # it is there for its effect
                break
            used.update(node.inputs)
            if any(output.type == OBJECT for output in node.outputs):
                start = position
        return cls(block.nodes[start:])

    @property
    def details(self) -> list[Value]:
        """The values from the rest of the graph that the nodes use."""
        own = {output for node in self.nodes for output in node.outputs}
        used = (value for node in self.nodes for value in node.inputs)
        return list(dict.fromkeys(v for v in used if v not in own and not isinstance(v, Const | Undefined)))

    def throw(self, details: Sequence[Any]) -> None:
        graph = Graph("failure")
        graph.body.params, graph.body.nodes = self.details, list(self.nodes)
        run_graph(graph, details)

    def __str__(self) -> str:
        """The line, the class and as much of the message as is known without the details."""
        last = self.nodes[-1]
        where = f"{PurePath(last.location.file).name}:{last.location.line}: " if last.location else ""
        if last.op == "check":
            return f"{where}{last.attrs['error'].__name__}: {last.attrs['message'].format(*'?' * len(last.inputs))}"
        for known in (value.value for node in self.nodes for value in node.inputs if isinstance(value, Const)):
            if isinstance(known, BaseException):
                return f"{where}{type(known).__name__}: {known}"
            if isinstance(known, type) and issubclass(known, BaseException):
                return f"{where}{known.__name__}"
        return f"{where}an exception was raised"
