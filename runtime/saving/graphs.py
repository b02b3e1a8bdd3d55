"""Graphs as JSON. A value is the number of its definition, and a jump's target is its depth."""

from typing import Any

import numpy as np

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.ir import Block, Const, Following, Graph, Node, Undefined, Value
from autograph.runtime.graph.types import MAX_SIZE, OBJECT, ArrayType, ScalarType, Type
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.saving.constants import ConstantReader, ConstantWriter, Unsavable
from autograph.runtime.trace_types.plain_data import decode_dtype

_HIGHEST_RANK = 64


def encode_type(type: Type) -> Any:
    if isinstance(type, ArrayType):
        return [type.dtype.name, list(type.shape)]
    return [type.dtype.name] if isinstance(type, ScalarType) else []


def decode_type(data: Any) -> Type:
    match data:
        case []:
            return OBJECT
        case [name] if is_native_dtype(dtype := decode_dtype(name)):
            return ScalarType(dtype)
        case [name, list(shape)] if is_native_dtype(dtype := decode_dtype(name)) and len(shape) <= _HIGHEST_RANK:
            if all(size is None or (type(size) is int and 0 <= size <= MAX_SIZE) for size in shape):
                return ArrayType(dtype, tuple(shape))
    raise ValueError(f"{data!r:.60} is not a type")


class GraphWriter:
    def __init__(self, graphs: list[Graph], constants: ConstantWriter) -> None:
        self._graphs = graphs
        self._constants = constants
        self._numbers: dict[Value, int] = {}
        self._dead: dict[Value, int] = {}

    def encode(self, graph: Graph) -> Any:
        self._numbers, self._dead = {}, {}
        return {
            "name": graph.name,
            "body": self._block(graph.body, []),
            "captures": graph.capture_count,
            "results": list(map(encode_type, graph.result_types)),
            "variables": {name: self._numbers[v] for name, v in graph.variables.items() if v in self._numbers},
        }

    def _define(self, values: list[Value]) -> Any:
        self._numbers.update({value: len(self._numbers) + offset for offset, value in enumerate(values)})
        return [[encode_type(value.type), value.name] for value in values]

    def _operand(self, value: Value) -> Any:
        if isinstance(value, Const):
            return [encode_type(value.type), self._constants.encode(value.value)]
        return [encode_type(value.type)] if isinstance(value, Undefined) else self._numbers[value]

    def _attribute(self, name: str, value: Any, enclosing: list[Node]) -> Any:
        if name == "target":
            return enclosing.index(value)
        if name == "graph":
            return self._graphs.index(value)
        return encode_type(value) if name == "to" else self._constants.encode(value)

    def _block(self, block: Block, enclosing: list[Node]) -> Any:
        return {"params": self._define(block.params), "nodes": [self._node(node, enclosing) for node in block.nodes]}

    def _node(self, node: Node, enclosing: list[Node]) -> Any:
        try:
            inputs = list(map(self._operand, node.inputs))
            attrs = {name: self._attribute(name, value, enclosing) for name, value in node.attrs.items()}
        except Unsavable as what:
            raise refusal(node.location or self._graphs[0].name, f"uses {what}") from None
        blocks = [self._block(block, [*enclosing, node]) for block in node.blocks]
        fields = {"inputs": inputs, "attrs": attrs, "blocks": blocks, "follows": self._following(node)}
        fields["outputs"] = self._define(node.outputs)
        return {"op": node.op, **{name: part for name, part in fields.items() if part}, "at": node.location}

    def _following(self, node: Node) -> Any:
        if not node.following:
            return None
        models, axes, *flags = node.following
        return [list(map(self._model, models)), list(axes), *flags]

    def _model(self, array: Value) -> Any:
        """An array that the graph no longer computes is described once, and then has a negative number."""
        if array in self._numbers:
            return self._numbers[array]
        if array in self._dead:
            return self._dead[array]
        data: dict[str, Any] = {"type": encode_type(array.type)}
        if node := array.node:
            data |= {"op": node.op, "inputs": list(map(self._model, node.order_sources))}
            data |= {"axes": node.attrs["axes"] if node.op == "view" else (), "follows": self._following(node)}
        self._dead[array] = ~len(self._dead)
        return data


def refusal(where: object, cause: str) -> StagingError:
    return StagingError(
        f"{where}: this {cause}, which cannot be saved; a file holds arrays, plain data, and calls of NumPy's and "
        "Python's own array and number functions, so move the rest out of the function"
    )


class GraphReader:
    """It checks the form of what it reads. `validation` checks the meaning."""

    def __init__(self, constants: ConstantReader) -> None:
        self._constants = constants
        self._graphs: list[Graph] = []
        self._values: dict[int, Value] = {}
        self._dead: list[Value] = []

    def decode(self, encoded: list[Any]) -> list[Graph]:
        self._graphs = [Graph(str(data["name"])) for data in encoded]
        for graph, data in zip(self._graphs, encoded, strict=True):
            self._values, self._dead = {}, []
            graph.body = self._block(data["body"], None, [])
            graph.capture_count = range(len(graph.body.params) + 1).index(data["captures"])
            graph.result_types = list(map(decode_type, data["results"]))
            graph.variables = {name: self._values[number] for name, number in data["variables"].items()}
        return self._graphs

    def _define(self, encoded: Any, node: Node | None) -> list[Value]:
        values = [Value(decode_type(type), node, name and str(name)) for type, name in encoded]
        self._values.update(enumerate(values, len(self._values)))
        return values

    def _operand(self, data: Any) -> Value:
        if isinstance(data, int):
            return self._values[data]
        declared = decode_type(data[0])
        if len(data) == 1:
            return Undefined(declared)
        real = self._constants.decode(data[1])
        if isinstance(declared, ScalarType):
            if not isinstance(real, int | float | complex | np.number | np.bool_):
                raise ValueError(f"{real!r:.60} is not a number")
            return scalar(real, declared.dtype)
        if isinstance(declared, ArrayType):
            if type(real) is not np.ndarray or real.flags.writeable or ArrayType(real.dtype, real.shape) != declared:
                raise ValueError(f"a constant is not a read-only {declared}")
        return Const(declared, real)

    def _attribute(self, name: str, data: Any, enclosing: list[Node]) -> Any:
        if name in ("target", "graph"):
            return dict(enumerate(enclosing if name == "target" else self._graphs))[data]
        return decode_type(data) if name == "to" else self._constants.decode(data)

    def _block(self, data: Any, parent: Block | None, enclosing: list[Node]) -> Block:
        block = Block(parent, self._define(data["params"], None))
        block.nodes = [self._node(each, block, enclosing) for each in data["nodes"]]
        return block

    def _node(self, data: Any, block: Block, enclosing: list[Node]) -> Node:
        attrs = {name: self._attribute(name, each, enclosing) for name, each in data.get("attrs", {}).items()}
        node = Node(data["op"], map(self._operand, data.get("inputs", ())), attrs, _location(data["at"]))
        node.blocks = [self._block(each, block, [*enclosing, node]) for each in data.get("blocks", ())]
        node.following = self._following(data.get("follows"))
        node.outputs = self._define(data.get("outputs", ()), node)
        return node

    def _following(self, data: Any) -> Following | None:
        if data is None:
            return None
        models, axes, *flags = data
        return Following(list(map(self._model, models)), tuple(axes), *map(bool, flags))

    def _model(self, data: Any) -> Value:
        if isinstance(data, int):
            return self._values[data] if data >= 0 else self._dead[~data]
        array = Value(decode_type(data["type"]))
        if "op" in data:
            array.node = Node(data["op"], map(self._model, data["inputs"]), {"axes": tuple(map(tuple, data["axes"]))})
            array.node.following = self._following(data["follows"])
        self._dead.append(array)
        return array


def _location(data: Any) -> Location | None:
    match data:
        case None:
            return None
        case [str(file), int(line), str(function)] if 0 <= line < 2**31:
            return Location(file, line, function)
    raise ValueError(f"{data!r:.60} is not a location")
