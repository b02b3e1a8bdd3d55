"""Puts a check before each operation that trusts its indices or its operands' sizes.

The tracer leaves out the checks that it can prove from how a value was computed. A value that is fed in its place
carries no such proof.
"""

from collections.abc import Iterator, Sequence

from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.ops import split_view
from autograph.runtime.graph.rewrite import Rewriter
from autograph.runtime.graph.types import INT


class Rechecker(Rewriter):
    def operation(self, node: Node, inputs: list[Value]) -> Value | None:
        b = self.builder
        for holds in _conditions(b, node, inputs):
            b.check(holds, ValueError, "a fed value has a size or an index that the rest of the graph does not allow")
        return super().operation(node, inputs)


def _same(b: Builder, first: Sequence[Value], second: Sequence[Value]) -> Iterator[Value]:
    return (b.equal(one, other) for one, other in zip(first, second, strict=True))


def _in_range(b: Builder, index: Value, size: Value) -> Value:
    inside = b.map("logical_and", b.at_most(0, index), b.less(index, size))
    return _reduced(b, "logical_and", inside) if index.is_array else inside


def _count(b: Builder, mask: Value) -> Value:
    return _reduced(b, "add", b.cast(mask, INT.dtype))


def _reduced(b: Builder, name: str, array: Value) -> Value:
    return b.emit("reduce", array, name=name, axes=tuple(range(len(array.shape))))


def _conditions(b: Builder, node: Node, inputs: list[Value]) -> Iterator[Value]:
    op, arrays = node.op, [value for value in inputs if value.is_array]
    if op in ("map", "assign", "compress"):
        for other in arrays[1:]:
            yield from _same(b, b.dims(arrays[0]), b.dims(other))
    if op in ("load", "store", "gather", "scatter"):
        indices = inputs[1 + (op in ("store", "scatter")) :]
        for index, size in zip(indices, b.dims(inputs[0]), strict=False):
            yield from _same(b, b.dims(index), b.dims(indices[0]))
            yield _in_range(b, index, size)
        if op == "scatter" and inputs[1].is_array:
            yield from _same(b, b.dims(inputs[1]), b.dims(indices[0]) + b.dims(inputs[0])[len(indices) :])
    elif op == "compress":
        yield b.equal(_count(b, inputs[1]), inputs[2])
    elif op == "place":
        yield from _same(b, b.dims(inputs[0]), b.dims(inputs[2]))
        yield from (b.equal(_count(b, inputs[2]), size) for size in b.dims(inputs[1]))
    elif op == "matmul":
        left, right = map(b.dims, inputs)
        yield from _same(b, (*left[:-2], left[-1]), right[:-1])
    elif op == "reduce" and node.attrs["name"] in ("maximum", "minimum", "argmax", "argmin"):
        yield from (b.less(0, b.dims(inputs[0])[axis]) for axis in node.attrs["axes"])
    elif op in ("empty", "fill", "iota", "reshape"):
        sizes = inputs[op in ("fill", "reshape") :]
        yield from (b.at_most(0, size) for size in sizes)
        if op == "reshape":
            yield b.equal(b.product(*sizes), b.product(*b.dims(inputs[0])))
    elif op == "view":
        yield from _view_conditions(b, inputs[0], inputs[1:], node.attrs["axes"])


def _view_conditions(b: Builder, array: Value, rest: list[Value], axes: Sequence[Sequence[int]]) -> Iterator[Value]:
    offsets, sizes, steps = split_view(rest, axes)
    yield from (b.at_most(0, size) for size in sizes)
    is_empty = b.any(*(b.equal(size, 0) for size in sizes))
    for axis, (offset, limit) in enumerate(zip(offsets, b.dims(array), strict=True)):
        for extreme in ("minimum", "maximum"):
            corner = as_value(offset)
            for moved, size, step in zip(axes, sizes, steps, strict=True):
                if axis in moved:
                    corner = b.add(corner, b.map(extreme, b.product(b.subtract(size, 1), step), 0))
            yield b.any(is_empty, _in_range(b, corner, limit))
