"""Spares the division in `(i + 1) % n`, and the second one in `k % 10, k // 10`."""

from collections.abc import Hashable

from autograph.runtime.graph import affine
from autograph.runtime.graph.affine import Sum, as_sum
from autograph.runtime.graph.builder import identity_of
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.types import INT
from autograph.runtime.passes.editor import Editor


def simplify_remainders(graph: Graph) -> None:
    """This hides the range of a remainder, so it follows the passes that prove indices in range."""
    if any(_divides(node, "remainder") for node in graph.body.walk()):
        _Remainders(graph).run()


def _divides(node: Node, name: str) -> bool:
    if node.op != "map" or node.attrs["name"] != name or node.outputs[0].type != INT:
        return False
    divisor = node.inputs[1]
    return not (isinstance(divisor, Const) and divisor.value.bit_count() == 1)


def _operands(node: Node) -> Hashable:
    return tuple(map(identity_of, node.inputs))


class _Remainders(Editor):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._beside_a_quotient: set[Node] = set()

    def edit(self, block: Block) -> None:
        quotients = {_operands(node) for node in block.nodes if _divides(node, "floor_divide")}
        self._beside_a_quotient.update(n for n in block.nodes if _divides(n, "remainder") and _operands(n) in quotients)
        super().edit(block)

    def visit(self, node: Node) -> None:
        if _divides(node, "remainder") and (result := self._wrapped(*node.inputs) or self._from_quotient(node)):
            self.replaced[node.outputs[0]] = result
        else:
            self.keep(node)

    def _least(self, total: Sum) -> int:
        return affine.lowest(self.builder.block, total)

    def _wrapped(self, number: Value, period: Value) -> Value | None:
        """If the number is at most one period out of range."""
        b = self.builder
        x, n = as_sum(b.block, number), as_sum(b.block, period)
        if self._least(x.plus(n)) < 0 or self._least(n.times(2).plus(x, -1)) <= 0:
            return None
        raised = b.where(b.less(number, 0), b.map("add", number, period), number)
        return b.where(b.less(number, period), raised, b.map("subtract", number, period))

    def _from_quotient(self, remainder: Node) -> Value | None:
        b, (number, divisor) = self.builder, remainder.inputs
        if remainder not in self._beside_a_quotient or self._least(as_sum(b.block, divisor)) <= 0:
            return None
        return b.map("subtract", number, b.map("multiply", b.map("floor_divide", number, divisor), divisor))
