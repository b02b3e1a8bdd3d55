"""Copies a graph into the form that the lowering takes: one `return`, and no question about memory left."""

from collections import defaultdict
from collections.abc import Sequence

from autograph.runtime.calling.order_checks import OrderChecks
from autograph.runtime.calling.ordering import Orders
from autograph.runtime.export.layouts import QUESTIONS, Argument, MemoryFolder
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.orders import depths_of_strides
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import ArrayType, ScalarType
from autograph.runtime.passes.masks import Masks
from autograph.runtime.passes.overlapping import expand_exact_assignments
from autograph.runtime.passes.sharing import Sharing


def prepared(graph: Graph, arguments: Sequence[Argument], target: str) -> Graph:
    graph = _copied(graph, arguments, _Simplifier(graph, arguments))
    expand_exact_assignments(graph)
    for question in QUESTIONS:
        graph = _copied(graph, arguments, MemoryFolder(graph, arguments, target, question))
    _branch_on_caught_checks(graph)
    if any(node.op == "compress" for node in graph.body.walk()):
        Sharing(graph).run()  # so that equal masks, and their counts, are one value
        Masks(graph).run()  # so that `x[mask] += 1` and `x[mask].sum()` need no size from data
    return _copied(graph, arguments, Rewriter(Builder(Block())))


def _copied(graph: Graph, arguments: Sequence[Argument], rewriter: Rewriter) -> Graph:
    copy = Graph(graph.name)
    copy.body, copy.capture_count = rewriter.builder.block, graph.capture_count
    copy.body.params = [Value(new.type, name=old.name) for old, new in zip(graph.body.params, arguments, strict=True)]
    values = [
        Const(each.type, each.number) if isinstance(each.type, ScalarType) and each.number is not None else param
        for param, each in zip(copy.body.params, arguments, strict=True)
    ]
    finish(copy, rewriter.builder, rewriter.inline(graph, values))
    remove_dead_code(copy)
    return copy


def _branch_on_caught_checks(graph: Graph) -> None:
    """Makes an `if` of each `try` that cannot fail, or that holds one check and ignores the exception's object."""
    used = {value for node in graph.body.walk() for value in node.inputs}
    for node in graph.body.walk():
        if node.op == "try":
            body, handler = node.blocks
            *steps, last = body.nodes
            if not steps or ([step.op for step in steps] == ["check"] and used.isdisjoint(handler.params)):
                node.op, node.inputs = "if", steps[0].inputs[:1] if steps else [as_value(True)]
                body.nodes, handler.params = [last], []


def _updates_of_selections(graph: Graph) -> set[Node]:
    """The writes into a temporary `x[mask]`, as in `x[mask] += 1`, whose source can take its place."""
    users: defaultdict[Value, list[Node]] = defaultdict(list)
    for node in graph.body.walk():
        for value in node.inputs:
            users[value].append(node)
    found = set()
    for block in (graph.body, *(inner for node in graph.body.walk() for inner in node.blocks)):
        made_by = {output: node.op for node in block.nodes for output in node.outputs}
        for node in block.nodes:
            if node.op == "assign" and list(map(made_by.get, node.inputs)) == ["compress", "map"]:
                selection, source = node.inputs
                earlier = {user.op for user in users[selection][: users[selection].index(node)]}
                if source.is_array and users[source] == [node] and earlier <= {"map"}:
                    found.add(node)
    return found


class _Simplifier(Rewriter):
    def __init__(self, graph: Graph, arguments: Sequence[Argument]) -> None:
        super().__init__(Builder(Block()))
        self._updates = _updates_of_selections(graph)
        pairs = zip(graph.body.params, arguments, strict=True)
        given = {
            param: depths_of_strides(each.type.shape, each.strides)
            for param, each in pairs
            if each.strides and isinstance(each.type, ArrayType)
        }
        self._order_checks = OrderChecks(graph, Orders(graph, given, reorders=False))

    def before(self, node: Node) -> None:
        self._order_checks.emit(self.builder, node, self.values)

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        b = self.builder
        if node.op in ("poll", "reserve"):  # a target handles no signal, and finds its own memory
            return None
        if node in self._updates:
            self.values[node.inputs[0]] = inputs[1]
            return None
        if node.op == "load" and (source := inputs[0].node) and source.op == "compress":
            # The first bad index of an array, which an `IndexError` quotes, needs no size from data.
            if isinstance(inputs[1], Const) and inputs[1].value == 0 and b.block.nodes[-1:] == [source]:
                array, mask = (b.emit("reshape", each, b.product(*b.dims(each))) for each in source.inputs[:2])
                return b.emit("load", array, b.emit("reduce", mask, name="argmax", axes=(0,)))
        return super().operation(node, inputs)
