"""Variables that can be assigned anywhere in a graph, and the step that turns them into ordinary values."""

from dataclasses import dataclass

from autograph.runtime.gradients.region import LOOPS, substitute
from autograph.runtime.graph.builder import Builder, Operand
from autograph.runtime.graph.ir import Block, Node, Undefined, Value
from autograph.runtime.graph.types import Type


@dataclass(eq=False)
class Variable:
    type: Type
    name: str | None = None

    def get(self, b: Builder) -> Value:
        node = b.new_node("get", variable=self)
        b.place(node)
        return node.add_output(self.type)

    def set(self, b: Builder, value: Operand) -> None:
        b.place(b.new_node("set", value, variable=self))


def promote(body: Block) -> None:
    """Replaces each `get` and `set` by outputs and carried values of the control nodes around it."""
    passed: dict[Node, list[Variable]] = {}
    replacements: dict[Value, Value] = {}

    def read(known: dict[Variable, Value], variable: Variable) -> Value:
        return known.get(variable) or Undefined(variable.type)

    def visit(block: Block, known: dict[Variable, Value]) -> None:
        for node in block.nodes:
            if node.op == "get":
                replacements[node.outputs[0]] = read(known, node.attrs["variable"])
            elif node.op == "set":
                known[node.attrs["variable"]] = replacements.get(node.inputs[0], node.inputs[0])
            elif node.op in ("exit", "repeat"):
                node.inputs += [read(known, variable) for variable in passed.get(node.attrs["target"], ())]
            elif node.blocks:
                visit_control(node, known)
        block.nodes[:] = [node for node in block.nodes if node.op not in ("get", "set")]

    def visit_control(node: Node, known: dict[Variable, Value]) -> None:
        sets = (each for block in node.blocks for each in block.walk() if each.op == "set")
        assigned = passed[node] = list(dict.fromkeys(each.attrs["variable"] for each in sets))
        if node.op in LOOPS:
            node.inputs += [read(known, variable) for variable in assigned]
            known.update({variable: Value(variable.type, name=variable.name) for variable in assigned})
            node.blocks[0].params += [known[variable] for variable in assigned]
        for block in node.blocks:
            visit(block, dict(known))
        known.update({variable: node.add_output(variable.type) for variable in assigned})

    visit(body, {})
    substitute(body, replacements)
