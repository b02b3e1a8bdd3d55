"""Flattens the object that a traced function returns into tensors, for a target that has no Python around it."""

import numpy as np

from autograph.runtime.export.refusals import Inexpressible, refusing_at
from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Const, Graph, Value
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.tracing.boxing import make_record
from autograph.runtime.tracing.values import assemble


def with_flat_results(graph: Graph, result: Graph, target: str) -> Graph:
    """A copy of `graph` that returns the numbers and arrays in the object that `result` makes of its outputs.

    Those outputs also hold tags, such as whether a number is Python's or NumPy's, which are no results of the user's.
    """
    flat = Graph(graph.name)
    flat.body.params = [Value(param.type, name=param.name) for param in graph.body.params]
    flat.capture_count = graph.capture_count
    b = Builder(flat.body)
    outputs = Rewriter(b).inline(graph, flat.body.params)
    if outputs is not None:
        b.location = graph.body.nodes[-1].location or result.body.nodes[-1].location
        with refusing_at(b.location, target):
            outputs = _Flattener(b, dict(zip(result.body.params, outputs, strict=True))).leaves(result.outputs[0])
    finish(flat, b, outputs)
    return flat


class _Flattener:
    def __init__(self, builder: Builder, outputs: dict[Value, Value]) -> None:
        self._builder, self._outputs = builder, outputs

    def leaves(self, value: Value) -> list[Value]:
        node = value.node
        if value.type != OBJECT or value in self._outputs:
            return [self._copy(value)]
        if isinstance(value, Const):
            return _constants_in(value.value)
        assert node is not None
        members = node.inputs
        if node.op == "if":
            options = [block.nodes[-1].inputs[node.outputs.index(value)] for block in node.blocks]
            sides = [self.leaves(option) for option in options]
            return self._merged(self._copy(node.inputs[0]), *sides)
        if node.op == "host" and isinstance(maker := members[0], Const) and maker.value is make_record:
            members = members[3:]
        elif node.op == "host" and isinstance(maker := members[0], Const) and maker.value is assemble:
            members = members[2:]
        elif node.op not in ("box", "tuple", "list"):
            raise Inexpressible("a result that Python must make", "return numbers and arrays, or containers of them")
        return [leaf for member in members for leaf in self.leaves(member)]

    def _copy(self, value: Value) -> Value:
        if value.node is None:
            return self._outputs.get(value, value)
        return self._builder.emit(value.node.op, *map(self._copy, value.node.inputs), **value.node.attrs)

    def _merged(self, test: Value, first: list[Value], second: list[Value]) -> list[Value]:
        b = self._builder
        ranks = [[None if leaf.type == OBJECT else len(leaf.shape) for leaf in side] for side in (first, second)]
        if ranks[0] != ranks[1] or None in ranks[0]:
            raise Inexpressible("a result whose structure depends on the path", "return the same kinds on every path")
        dtypes = [np.result_type(one.dtype, other.dtype) for one, other in zip(first, second, strict=True)]
        return b.branch(test, lambda: list(map(b.cast, first, dtypes)), lambda: list(map(b.cast, second, dtypes)))


def _constants_in(real: object) -> list[Value]:
    if isinstance(real, tuple):
        return [leaf for member in real for leaf in _constants_in(member)]
    if real is None:
        return []
    if isinstance(real, int | float | complex | np.number | np.bool_) and np.asarray(real).dtype.kind != "O":
        return [scalar(real, np.asarray(real).dtype)]
    raise Inexpressible(f"a result of class {type(real).__name__}", "return numbers and arrays, or containers of them")
