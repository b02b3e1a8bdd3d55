"""Joins a trace's three graphs into one entry, from the call's objects to the result's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.calling import ambient, ordering
from autograph.runtime.calling.order_checks import OrderChecks, has_pinned_order_at_stake
from autograph.runtime.calling.writes import written_inputs
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.graph.ops import dense_axes
from autograph.runtime.graph.orders import Depths, depths_of_real
from autograph.runtime.graph.rewrite import Rewriter, finish
from autograph.runtime.graph.types import INT, OBJECT, ArrayType, Type
from autograph.runtime.passes.aliases import is_fresh
from autograph.runtime.tracing.guards import GuardMiss
from autograph.runtime.tracing.trace import Trace


class Layout(NamedTuple):
    """What one compiled entry assumes of an input, beyond its trace."""

    type: Type
    dense: int = 0
    writeable: bool = False
    fixed: int | None = None  # the value of a Python int
    depths: Depths | None = None  # an array's memory order, unless every input is C-contiguous


class Variant(NamedTuple):
    layouts: tuple[Layout, ...]
    is_disjoint: bool  # whether no input that the graph may write to overlaps another

    @property
    def generality(self) -> tuple[int, int]:
        """Lower for one that assumes more: of sizes and values first, then of layout."""
        unknown = sum(_unknown_count(layout.type) for layout in self.layouts if layout.fixed is None)
        return unknown, -self.is_disjoint - sum(layout.dense + layout.writeable for layout in self.layouts)


def _unknown_count(type: Type) -> int:
    return type.shape.count(None) if isinstance(type, ArrayType) else 1


def unknown_count(trace: Trace) -> int:
    """How many sizes, numbers and objects a trace leaves open."""
    return sum(_unknown_count(each.type) for each in trace.inputs)


def _pairs(trace: Trace, written: Sequence[int]) -> list[tuple[int, int]]:
    arrays = [position for position, each in enumerate(trace.inputs) if isinstance(each.type, ArrayType)]
    return [(first, other) for first in written for other in arrays if other < first or other not in written]


def _sizing_inputs(trace: Trace) -> list[int]:
    """The positions of the Python ints from which a size or a count of trips is computed."""
    pending: list[Value] = []
    for node in trace.graph.body.walk():
        if node.op == "for":
            pending += node.inputs[:2]
        pending += [size for value in node.outputs for size in value.dims or ()]
    reached = set()
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            pending += value.node.inputs if value.node and value.node.op == "map" else ()
    pairs = enumerate(zip(trace.inputs, trace.graph.body.params, strict=True))
    return [position for position, (each, param) in pairs if each.python and each.type == INT and param in reached]


def can_specialise(trace: Trace, variant: Variant) -> bool:
    has_open_size = any(isinstance(each.type, ArrayType) and None in each.type.shape for each in variant.layouts)
    return has_open_size or any(variant.layouts[position].fixed is None for position in _sizing_inputs(trace))


def _depths(trace: Trace, objects: Sequence[Any], positions: Sequence[int]) -> list[Depths | None]:
    matters = positions and (ordering.depends_on_order(trace.graph) or has_pinned_order_at_stake(trace.graph))
    return [depths_of_real(real) if matters and i in positions else None for i, real in enumerate(objects)]


def _with_several_axes(trace: Trace) -> list[int]:
    return [position for position, param in enumerate(trace.graph.body.params) if len(param.shape) > 1]


def loosest_variant(trace: Trace, objects: Sequence[Any]) -> Variant:
    """It assumes only the order of each array's axes in memory, which the results follow."""
    pairs = zip(trace.inputs, _depths(trace, objects, _with_several_axes(trace)), strict=True)
    return Variant(tuple(Layout(each.type, depths=depths) for each, depths in pairs), is_disjoint=False)


def variant_for(trace: Trace, objects: Sequence[Any], is_exact: bool) -> Variant:
    """`is_exact` also fixes the arrays' shapes, and the ints that decide sizes."""
    layouts, written, fixed = [], written_inputs(trace.graph), _sizing_inputs(trace) if is_exact else []
    ordered = _with_several_axes(trace)
    is_plain = all(objects[position].flags.c_contiguous for position in ordered)  # `dense` then implies the order
    depths = _depths(trace, objects, () if is_plain else ordered)
    for position, (each, real) in enumerate(zip(trace.inputs, objects, strict=True)):
        if isinstance(each.type, ArrayType):
            type = ArrayType(each.type.dtype, real.shape) if is_exact else each.type
            writeable = position in written and real.flags.writeable
            layouts.append(Layout(type, dense_axes(real), writeable, depths=depths[position]))
        else:
            layouts.append(Layout(each.type, fixed=real if position in fixed else None))
    overlaps = any(np.may_share_memory(objects[first], objects[other]) for first, other in _pairs(trace, written))
    return Variant(tuple(layouts), not overlaps)


class _Linker(Rewriter):
    def __init__(self, builder: Builder, graph: Graph, given: dict[Value, Depths]) -> None:
        super().__init__(builder)
        self._orders = ordering.Orders(graph, given)
        self._order_checks = OrderChecks(graph, self._orders)

    def miss_unless(self, holds: Value) -> None:
        b = self.builder
        b.branch(holds, list, lambda: b.terminate("return"))
        b.assume(holds, True)

    def before(self, node: Node) -> None:
        self._order_checks.emit(self.builder, node, self.values)

    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        if node.op == "check" and node.attrs["error"] is GuardMiss:
            self.miss_unless(inputs[0])
            return None
        b = self.builder
        if node.op == "stride" and is_fresh(array := inputs[0]):
            return b.product(array.dtype.itemsize, *b.dims(array)[node.attrs["axis"] + 1 :])
        return self._orders.reordered(b, node, inputs) or super().operation(node, inputs)


def link(trace: Trace, variant: Variant, checks_ambient_state: bool = False) -> Graph:
    """It returns nothing for a call that does not fit."""
    entry, written = Graph(trace.graph.name), written_inputs(trace.graph)
    entry.body.params = [Value(OBJECT) for _ in trace.guards.body.params]
    b = Builder(entry.body)
    pairs = zip(trace.graph.body.params, variant.layouts, strict=True)
    linker = _Linker(b, trace.graph, {param: each.depths for param, each in pairs if each.depths})
    if checks_ambient_state:
        linker.miss_unless(ambient.emit_may_run(b, entry.name))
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
        if layout.depths:
            linker.miss_unless(ordering.has_depths(b, real, layout.depths))
        if layout.writeable:
            linker.miss_unless(b.emit("writeable", real))
        if layout.fixed is not None:
            linker.miss_unless(b.equal(real, layout.fixed))
            real = as_value(layout.fixed)
        arguments.append(real)
    if variant.is_disjoint:
        for first, other in _pairs(trace, written):
            linker.miss_unless(b.negate(b.emit("overlaps", arguments[first], arguments[other])))
    outputs = linker.inline(trace.graph, arguments)
    finish(entry, b, None if outputs is None else linker.inline(trace.result, outputs))
    entry.result_types = [OBJECT]
    remove_dead_code(entry)
    return entry
