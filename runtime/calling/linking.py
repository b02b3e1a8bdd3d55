"""Joins a trace's three graphs into one entry, from the call's objects to the result's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.graph.ops import OPS, Effect, dense_axes
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import OBJECT, ArrayType, Type
from autograph.runtime.tracing.guards import GuardMiss
from autograph.runtime.tracing.trace import Trace


class Layout(NamedTuple):
    """What one compiled entry assumes of an input, beyond its trace."""

    type: Type
    dense: int = 0
    writeable: bool = False


class Variant(NamedTuple):
    layouts: tuple[Layout, ...]
    is_disjoint: bool  # whether no input that the graph may write to overlaps another


def written_inputs(graph: Graph) -> list[int]:
    """The positions of the array parameters that a write may reach."""
    sources: dict[Value, list[Value]] = {}
    pending: list[Value] = []
    for function in graph.with_callees():
        for node in function.body.walk():
            arrays = [value for value in node.inputs if value.is_array]
            if node.op in ("view", "part", "reshape"):
                sources[node.outputs[0]] = arrays
            elif node.op in ("while", "for", "exit", "repeat"):
                target = node.attrs.get("target", node)
                for receiver in (*target.outputs, *target.blocks[0].params):
                    sources.setdefault(receiver, []).extend(arrays)
            elif node.op in ("call", "box"):
                pending += arrays
            elif node.op in OPS and OPS[node.op].effect is Effect.WRITES:
                pending.append(node.inputs[0])
    reached = set()
    while pending:
        if (value := pending.pop()) not in reached and value.is_array:
            reached.add(value)
            pending += sources.get(value, ())
    return [position for position, param in enumerate(graph.body.params) if param in reached]


def _pairs(trace: Trace, written: Sequence[int]) -> list[tuple[int, int]]:
    arrays = [position for position, each in enumerate(trace.inputs) if isinstance(each.type, ArrayType)]
    return [(first, other) for first in written for other in arrays if other < first or other not in written]


def variant_for(trace: Trace, written: Sequence[int], objects: Sequence[Any], exact_shapes: bool) -> Variant:
    layouts = []
    for position, (each, real) in enumerate(zip(trace.inputs, objects, strict=True)):
        if isinstance(each.type, ArrayType):
            type = ArrayType(each.type.dtype, real.shape) if exact_shapes else each.type
            layouts.append(Layout(type, dense_axes(real), position in written and real.flags.writeable))
        else:
            layouts.append(Layout(each.type))
    overlaps = any(np.may_share_memory(objects[first], objects[other]) for first, other in _pairs(trace, written))
    return Variant(tuple(layouts), not overlaps)


class _Linker(Rewriter):
    def miss_unless(self, holds: Value) -> None:
        b = self.builder
        b.branch(holds, list, lambda: b.terminate("return"))
        b.assume(holds, True)

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        if node.op == "check" and node.attrs["error"] is GuardMiss:
            self.miss_unless(inputs[0])
            return None
        return super().operation(node, inputs)


def link(trace: Trace, written: Sequence[int], variant: Variant) -> Graph:
    """It returns nothing for a call that does not fit."""
    entry = Graph(trace.graph.name)
    entry.body.params = [Value(OBJECT) for _ in trace.guards.body.params]
    b = Builder(entry.body)
    linker = _Linker(b)
    objects = linker.inline(trace.guards, entry.body.params)
    assert objects is not None
    arguments = []
    for position, (each, layout, real) in enumerate(zip(trace.inputs, variant.layouts, objects, strict=True)):
        if layout.type != OBJECT:
            attrs: dict[str, Any] = {"to": layout.type, "python": each.python, "dense": layout.dense}
            linker.miss_unless(b.emit("matches", real, **attrs))
            is_separate = variant.is_disjoint and isinstance(layout.type, ArrayType)
            region = (position + 1 if position in written else 0) if is_separate else None
            real = b.emit("unbox", real, **attrs, region=region)
        if layout.writeable:
            linker.miss_unless(b.emit("writeable", real))
        arguments.append(real)
    if variant.is_disjoint:
        for first, other in _pairs(trace, written):
            linker.miss_unless(b.negate(b.emit("overlaps", arguments[first], arguments[other])))
    outputs = linker.inline(trace.graph, arguments)
    finish(entry, b, None if outputs is None else linker.inline(trace.result, outputs))
    entry.result_types = [OBJECT]
    remove_dead_code(entry)
    return entry
