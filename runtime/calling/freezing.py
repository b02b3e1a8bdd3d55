"""Cuts a trace loose from outside state, as that is now."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autograph.runtime.calling.ordering import Orders
from autograph.runtime.calling.writes import written_arrays
from autograph.runtime.errors import StagingError
from autograph.runtime.graph.builder import Builder, boxed, scalar
from autograph.runtime.graph.dead_code import has_effect, remove_dead_code
from autograph.runtime.graph.ir import Const, Graph, Node, Value
from autograph.runtime.graph.ops import OPS
from autograph.runtime.graph.orders import Depths, depths_of_real, positions, shared_order
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import OBJECT, ArrayType, ScalarType, Type
from autograph.runtime.tracing.trace import Trace


def _constant(real: Any, type: Type) -> Const:
    if isinstance(type, ArrayType):
        snapshot = np.array(real, order="C")
        snapshot.flags.writeable = False
        return Const(ArrayType(type.dtype, snapshot.shape), snapshot)
    return scalar(real, type.dtype) if isinstance(type, ScalarType) else boxed(real)


def _reals(inputs: Sequence[Value]) -> list[Any] | None:
    """`None` unless they are all constants."""
    known = [value for value in inputs if isinstance(value, Const)]
    if len(known) < len(inputs):
        return None
    return [value.dtype.type(value.value) if isinstance(value.type, ScalarType) else value.value for value in known]


class _OutsideReader(Rewriter):
    """Does now each read that depends on no argument, except of the objects that the graph will still look into."""

    def __init__(self, builder: Builder, live: Collection[int]) -> None:
        super().__init__(builder)
        self._live = live

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        reals = _reals(inputs)
        if reals is None or not node.outputs or any(id(real) in self._live for real in reals):
            return super().operation(node, inputs)
        return _constant(OPS[node.op].run(*reals, **node.attrs), node.outputs[0].type)


class _Folder(Rewriter):
    def __init__(self, builder: Builder, graph: Graph, depths: dict[Value, Depths]) -> None:
        super().__init__(builder)
        self._orders = Orders(graph, depths)
        self._written = written_arrays(graph, escapes=("box",))
        self._returned = written_arrays(graph, escapes=("return",))
        self._reals: dict[Value, Any] = {}  # of the arrays that only the caller may change

    def in_place_of(self, old: Value, real: Any) -> Value:
        """A constant is read-only and outlives the call, so whatever may change it gets a copy."""
        if not old.is_array:
            return _constant(real, old.type)
        b, follows = self.builder, old.node and old.node.may_be_reordered
        order = self._orders.shared([old]) if follows else shared_order([depths_of_real(real)])
        constant = _constant(real.transpose(order), old.type)
        is_changeable = old in self._written or old in self._returned
        result = b.transposed(b.copy(constant) if is_changeable else constant, positions(order))
        if old not in self._written:
            self._reals[result] = constant.value.transpose(positions(order))
        return result

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        reals = _reals([boxed(self._reals[value]) if value in self._reals else value for value in inputs])
        if reals is None or has_effect(node) or node.op == "box" or not any(value.is_array for value in inputs):
            return super().operation(node, inputs)
        if self._orders.departs(node):  # it stays, for the sake of the check on its order
            return super().operation(node, inputs)
        with np.errstate(all="ignore"):
            result = OPS[node.op].run(*reals, **node.attrs)
        if node.op == "view" and result.size > reals[0].size:  # a broadcast takes no memory as it is
            return super().operation(node, inputs)
        return self.in_place_of(node.outputs[0], result)


def _with_guards_read(trace: Trace, kept: int, live: Collection[int]) -> Trace:
    """Keeps the first `kept` inputs."""
    guards = Graph(trace.guards.name)
    guards.body.params = [Value(OBJECT) for _ in trace.guards.body.params]
    b = Builder(guards.body)
    sources = (_OutsideReader(b, live).inline(trace.guards, guards.body.params) or [])[:kept]
    finish(guards, b, sources)
    remove_dead_code(guards)
    inputs = [each._replace(source=source) for each, source in zip(trace.inputs, sources, strict=False)]
    return dataclasses.replace(trace, guards=guards, inputs=inputs)


def detached(trace: Trace) -> Trace:
    """Its guards look only at the arguments. It captures, for good, the objects that it captures now."""
    return _with_guards_read(trace, len(trace.inputs), live=())


def frozen(trace: Trace, objects: Sequence[Any]) -> Trace:
    """`objects` are the current ones for its inputs."""
    old, count = trace.graph, len(trace.graph.inputs)
    written = written_arrays(old, escapes=())
    for capture in filter(written.__contains__, old.captures):
        raise StagingError(f"{old.name} writes to {capture.name!r}, so it cannot be frozen; pass it as an argument")
    graph = Graph(old.name)
    graph.body.params = [Value(value.type) for value in old.inputs]
    captured = list(zip(old.captures, objects[count:], strict=True))
    depths = {value: depths_of_real(real) for value, real in captured if value.is_array}
    folder = _Folder(Builder(graph.body), old, depths)
    constants = [folder.in_place_of(value, real) for value, real in captured]
    finish(graph, folder.builder, folder.inline(old, [*graph.body.params, *constants]))
    graph.variables = {name: folder.values[value] for name, value in old.variables.items() if value in folder.values}
    remove_dead_code(graph, keeps_orders=True)
    live = {id(real) for value, real in captured if value.type == OBJECT}
    return dataclasses.replace(_with_guards_read(trace, count, live), graph=graph)
