"""Copies a graph into the form that the lowering takes: one `return`, and no question about memory left."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from autograph.runtime.export.buffers import Origins
from autograph.runtime.export.refusals import Inexpressible, refusing_at
from autograph.runtime.graph.builder import Builder, Operand, as_value
from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.ops import split_view
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import ScalarType, Type
from autograph.runtime.passes.masks import Masks
from autograph.runtime.passes.sharing import Sharing


class Argument(NamedTuple):
    """What is assumed of a parameter."""

    type: Type
    strides: tuple[int, ...] | None = None  # unless it is C-contiguous
    is_read_only: bool = False
    number: int | None = None  # its value, if that is to be a constant


def strided_params(graph: Graph, arguments: Sequence[Argument]) -> set[Value]:
    return {param for param, each in zip(graph.body.params, arguments, strict=True) if each.strides}


def prepared(graph: Graph, arguments: Sequence[Argument], target: str) -> Graph:
    graph = _copied(graph, arguments, _Simplifier(graph))
    for question in ("stride", "writeable"):  # strides decide the branches that make views or copies
        graph = _copied(graph, arguments, _MemoryFolder(graph, arguments, target, question))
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
    def __init__(self, graph: Graph) -> None:
        super().__init__(Builder(Block()))
        self._updates = _updates_of_selections(graph)

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        b = self.builder
        if node.op == "poll":  # no signal is handled inside a target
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


class _MemoryFolder(Rewriter):
    """Answers `stride` or `writeable`, which a tensor has no notion of, as NumPy would."""

    def __init__(self, graph: Graph, arguments: Sequence[Argument], target: str, question: str) -> None:
        super().__init__(Builder(Block()))
        self._arguments: Mapping[Value, Argument] = dict(zip(graph.body.params, arguments, strict=True))
        self._origins = Origins(graph, strided_params(graph, arguments))
        self._target, self._question = target, question

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        with refusing_at(node.location, self._target):
            if node.op == self._question == "stride":
                return as_value(self._strides(node.inputs[0])[node.attrs["axis"]])
            if node.op == self._question == "writeable":
                return as_value(self._is_writeable(node.inputs[0]))
        return super().operation(node, inputs)

    def _strides(self, array: Value) -> Sequence[Operand]:
        b, array = self.builder, self._origins.origin(array)
        if self._origins.is_dense(array):
            dims = b.dims(self[array])
            return [b.product(array.dtype.itemsize, *dims[axis + 1 :]) for axis in range(len(dims))]
        if array in self._arguments:
            return self._arguments[array].strides or ()
        if isinstance(array, Const):
            return tuple(array.value.strides)
        node = array.node
        if node is None or node.op not in ("view", "part"):
            raise Inexpressible("a result that depends on the layout that an array happens to have", "copy the array")
        base = self._strides(node.inputs[0])
        if node.op == "part":
            return base
        strides = []
        for moved, step in zip(node.attrs["axes"], split_view(node.inputs[1:], node.attrs["axes"])[2], strict=True):
            total = as_value(0)
            for axis in moved:
                total = b.add(total, b.product(self[step], base[axis]))
            strides.append(total)
        return strides

    def _is_writeable(self, array: Value) -> bool:
        if self._is_read_only(self._origins.origin(array)):
            return False
        if view := self._origins.view_node(array):
            return self._is_writeable(view.inputs[0])
        if any(map(self._is_read_only, self._origins.ancestors(array))):
            raise Inexpressible("a write to an array that is read-only on some paths", "copy that array first")
        return True

    def _is_read_only(self, array: Value) -> bool:
        if array in self._arguments:
            return self._arguments[array].is_read_only
        return isinstance(array, Const) or bool(array.node and array.node.attrs.get("readonly"))
