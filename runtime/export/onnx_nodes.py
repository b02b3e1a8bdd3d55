"""Writes ONNX nodes into nested graphs. A complex tensor is real there, with a last axis of size 2."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from autograph.runtime.export.refusals import Inexpressible
from autograph.runtime.graph.types import ArrayType, DType

_DEEPEST = 30  # protobuf parses 100 levels of messages, and a sub-graph takes three


def element_type(dtype: DType) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.finfo(dtype).dtype if dtype.kind == "c" else dtype))


def declaration(name: str, type: ArrayType) -> onnx.ValueInfoProto:
    shape = [*type.shape, 2] if type.dtype.kind == "c" else list(type.shape)
    return helper.make_tensor_value_info(name, element_type(type.dtype), shape)


class NodeWriter:
    """Names that it makes up begin with `/`, as no name of the user's does."""

    def __init__(self) -> None:
        self.initialisers: list[onnx.TensorProto] = []
        self._scopes: list[list[onnx.NodeProto]] = []
        self._constants: dict[object, str] = {}
        self._serials = itertools.count()

    def new_name(self, hint: str) -> str:
        return f"/{hint}_{next(self._serials)}"

    def initialiser(self, name: str, array: np.ndarray[Any, Any]) -> str:
        stored = np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
        self.initialisers.append(numpy_helper.from_array(stored, name))
        return name

    def constant(self, array: np.ndarray[Any, Any]) -> str:
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = self.initialiser(self.new_name("constant"), array)
        return self._constants[key]

    def integers(self, *numbers: int) -> str:
        return self.constant(np.array(numbers, np.int64))

    def emit(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.emit_many(op, inputs, 1, **attributes)[0]

    def emit_many(self, op: str, inputs: Sequence[str], count: int, **attributes: Any) -> list[str]:
        outputs = [self.new_name(op) for _ in range(count)]
        self._scopes[-1].append(helper.make_node(op, inputs, outputs, **attributes))
        return outputs

    def graph(
        self,
        name: str,
        inputs: Sequence[onnx.ValueInfoProto],
        fill: Callable[[], Sequence[tuple[str, onnx.ValueInfoProto]]],
    ) -> onnx.GraphProto:
        """`fill` emits the nodes, and gives the value and the declaration of each output."""
        if len(self._scopes) > _DEEPEST:
            raise Inexpressible(f"more than {_DEEPEST} levels of branches, loops and early exits", "flatten them")
        self._scopes.append([])
        outputs = fill()
        nodes = self._scopes.pop()
        # A graph may not return a value of an enclosing graph, nor one value twice. But `Identity` may cost a copy.
        own = {name for node in nodes for name in node.output} if self._scopes else set()
        for value, output in outputs:
            if value in own:
                own.remove(value)
                output.name = value
            else:
                nodes.append(helper.make_node("Identity", [value], [output.name]))
        declared = [output for _, output in outputs]
        return helper.make_graph(_needed(nodes, {output.name for output in declared}), name, inputs, declared)


def names_used(node: onnx.NodeProto) -> set[str]:
    inner = (each for attribute in node.attribute if attribute.HasField("g") for each in attribute.g.node)
    return set(node.input).union(*map(names_used, inner))


def _needed(nodes: Sequence[onnx.NodeProto], names: set[str]) -> list[onnx.NodeProto]:
    kept = []
    for node in reversed(nodes):
        if not names.isdisjoint(node.output):
            kept.append(node)
            names |= names_used(node)
    return kept[::-1]
