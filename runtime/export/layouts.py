"""Answers a graph's questions about memory, of which a tensor has no notion, as NumPy would."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from autograph.runtime.export.buffers import Origins
from autograph.runtime.export.refusals import Inexpressible, refusing_at
from autograph.runtime.graph.builder import Builder, Operand, as_value
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.ops import split_view
from autograph.runtime.graph.rewrite import Rewriter
from autograph.runtime.graph.types import Type
from autograph.runtime.passes.aliases import VIEWS

# Each answer may remove the branch that holds a later question, which might have no answer.
QUESTIONS = ("unrelated", "stride", "overlaps", "writeable")


class Argument(NamedTuple):
    """What is assumed of a parameter."""

    type: Type
    strides: tuple[int, ...] | None = None  # unless it is C-contiguous
    is_read_only: bool = False
    number: int | None = None  # its value, if that is to be a constant


def strided_params(graph: Graph, arguments: Sequence[Argument]) -> set[Value]:
    return {param for param, each in zip(graph.body.params, arguments, strict=True) if each.strides}


class MemoryFolder(Rewriter):
    """Answers one of `QUESTIONS`. The parameters share no memory."""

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
            if node.op == "overlaps" and self._question == "unrelated" and self._are_unrelated(*node.inputs):
                return as_value(False)
            if node.op == self._question == "overlaps":
                return self._overlap(*node.inputs)
        return super().operation(node, inputs)

    def _are_unrelated(self, first: Value, second: Value) -> bool:
        return set(self._origins.ancestors(first)).isdisjoint(self._origins.ancestors(second))

    def _overlap(self, first: Value, second: Value) -> Value:
        """Two buffers that may be one array are taken to be. The answer only orders writes, which is then harmless."""
        b, buffers = self.builder, {self._origins.buffer(first), self._origins.buffer(second)}
        sources = (each.node for buffer in buffers for each in self._origins.ancestors(buffer))
        if len(buffers) > 1 and any(node and node.op in VIEWS for node in sources):
            raise Inexpressible("this write, whose arrays overlap or not by the path taken", "copy its source")
        (low, high), (other_low, other_high) = self._span(first), self._span(second)
        has_elements = (b.less(0, size) for array in (first, second) for size in b.dims(self[array]))
        return b.all(*has_elements, b.less(low, other_high), b.less(other_low, high))

    def _span(self, array: Value) -> tuple[Value, Value]:
        b, low = self.builder, self._offset(array)
        high = b.add(low, array.dtype.itemsize)
        for size, stride in zip(b.dims(self[array]), self._strides(array), strict=True):
            reach = b.product(b.subtract(size, 1), stride)
            low, high = b.add(low, b.map("minimum", reach, 0)), b.add(high, b.map("maximum", reach, 0))
        return low, high

    def _offset(self, array: Value) -> Value:
        """In bytes, from the first element of its buffer."""
        if not (node := self._origins.view_node(array)):
            return as_value(0)
        b, total = self.builder, self._offset(node.inputs[0])
        if node.op == "view":
            offsets = split_view(node.inputs[1:], node.attrs["axes"])[0]
            for offset, stride in zip(offsets, self._strides(node.inputs[0]), strict=True):
                total = b.add(total, b.product(self[offset], stride))
        return b.add(total, array.dtype.itemsize if node.attrs.get("imag") else 0)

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
