"""Gives each array of a graph the memory order that NumPy would, once the order of the inputs is known.

A trace takes its inputs, and what comes out of its branches and loops, to be in C order. So one trace serves any.
"""

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Graph, Node, Undefined, Value
from autograph.runtime.graph.orders import (
    Depths,
    Order,
    depths_of,
    depths_of_real,
    is_plain,
    positions,
    reduce_in_order,
    shared_order,
)


def depends_on_order(graph: Graph) -> bool:
    nodes = graph.body.walk()
    return any(node.may_be_reordered or (node.op == "assign" and len(node.inputs[0].shape) > 1) for node in nodes)


def steps_of(b: Builder, array: Value) -> list[Value]:
    """The size of each stride; 0 for an axis that takes no steps."""
    strides = (b.map("absolute", b.emit("stride", array, axis=axis)) for axis in range(len(array.shape)))
    return [b.where(b.equal(size, 1), 0, stride) for size, stride in zip(b.dims(array), strides, strict=True)]


def has_depths(b: Builder, array: Value, depths: Depths) -> Value:
    """An empty array has any."""
    sizes, steps = b.dims(array), steps_of(b, array)
    tests = [(b.equal if depth is None else b.less)(0, step) for depth, step in zip(depths, steps, strict=True)]
    moving = sorted((depth, axis) for axis, depth in enumerate(depths) if depth is not None)
    for (outer_depth, outer), (inner_depth, inner) in itertools.pairwise(moving):
        tests.append((b.equal if outer_depth == inner_depth else b.less)(steps[inner], steps[outer]))
    return b.any(b.all(*tests), *(b.equal(size, 0) for size in sizes))


class Orders:
    """Where paths bring arrays of different orders together, C order wins."""

    def __init__(self, graph: Graph, given: Mapping[Value, Depths], reorders: bool = True) -> None:
        """Without `reorders`, every node counts as pinned."""
        self._reorders = reorders
        self._received = dict(given)
        self._made: dict[Value, Depths | None] = {}
        while self._spread(graph):
            self._made.clear()

    def _spread(self, graph: Graph) -> bool:
        """Whether an order changed that may already have been used."""
        changed = False
        for node in graph.body.walk():
            for value, receiver in transfers(node):
                if len(receiver.shape) > 1 and not isinstance(value, Undefined):
                    new = self.depths(value)
                    if (old := self._received.setdefault(receiver, new)) != new:
                        self._received[receiver] = positions(shared_order([old, new]))
                        changed |= self._received[receiver] != old
            if node.may_be_reordered:
                self.depths(node.outputs[0])  # in program order, so that the recursion stays shallow
        return changed

    def depths(self, array: Value) -> Depths:
        return depths_of(array, self._of_base)

    def _of_base(self, array: Value) -> Depths | None:
        if array in self._received or not array.node:
            return self._received.get(array)
        if array not in self._made:
            if self.is_followed(array.node):
                self._made[array] = positions(self._order_of(array.node))
            elif array.node.op == "reshape":
                self._made[array] = self._reshaped(array.node.inputs[0], array)
        return self._made.get(array)

    def _reshaped(self, source: Value, result: Value) -> Depths | None:
        """A reshape that only splits axes, or joins neighbours in memory, is a view. NumPy says which, of a dummy."""
        depths = positions(self.shared([source]))
        sizes, wanted = ([size for size in each.shape if size] for each in (source, result))
        if is_plain(depths) or (len(sizes), len(wanted)) != (len(source.shape), len(result.shape)):
            return None
        stored = [sizes[axis] for axis in positions(depths)]
        strides = [math.prod(stored[depth + 1 :]) for depth in depths]
        dummy = np.lib.stride_tricks.as_strided(np.empty(0, np.int8), sizes, strides)
        with contextlib.suppress(ValueError):
            return depths_of_real(np.reshape(dummy, wanted, copy=False))
        return None

    def is_followed(self, node: Node) -> bool:
        return self._reorders and node.may_be_reordered

    def departs(self, node: Node) -> bool:
        """Whether it stays in C order where NumPy's result would not, or might not."""
        if not node.following or self.is_followed(node):
            return False
        if not node.following.models:
            return True
        order = self._order_of(node)
        if node.op != "gather":  # where an axis of size 1 comes makes no difference
            sizes = node.following.models[0].shape
            order = [position for position in order if sizes[node.following.axes[position]] != 1]
        return not is_plain(order)

    def _order_of(self, node: Node) -> Order:
        assert node.following
        models, axes, only_fortran, *_ = node.following
        if node.op == "gather":  # the indices' axes come first, then those that they leave
            count, rank = len(node.inputs) - 1, len(node.inputs[1].shape)
            rest = [axis - count + rank for axis in self.shared(node.inputs[:1]) if axis >= count]
            return [*(range(rank) if rest else self.shared(models)), *rest]
        order = [axes.index(axis) for axis in self.shared(models) if axis in axes]
        return sorted(order) if only_fortran and not is_plain(order[::-1]) else order

    def shared(self, arrays: Sequence[Value]) -> Order:
        return shared_order([self.depths(each) for each in arrays])

    def reordered(self, b: Builder, node: Node, inputs: Sequence[Value]) -> Value | None:
        """The copy of a node, in memory order; or `None` if the node is right as it is."""
        if node.op == "assign":
            order = self.shared(node.inputs[:1])
            return None if is_plain(order) else b.emit("assign", *(b.transposed(each, order) for each in inputs))
        if node.op == "reshape" and node.following and node.following.is_pinned:
            return inputs[0]
        if not node.may_be_reordered:
            return None
        order = self.shared(node.inputs[:1]) if node.op == "reduce" else self._order_of(node)
        if is_plain(order):
            return inputs[0] if node.op == "reshape" else None
        if node.op == "reduce":
            made, order = reduce_in_order(b, inputs[0], order, **node.attrs)
        elif node.op == "reshape":
            made = b.copy(b.transposed(inputs[0], order))
        elif node.op == "gather":
            array, *indices = inputs
            count, rank = len(indices), len(indices[0].shape)
            array = b.transposed(array, [*range(count), *(axis - rank + count for axis in order[rank:])])
            made = b.emit("gather", array, *(b.transposed(each, order[:rank]) for each in indices))
        elif node.op == "map":
            made = b.emit("map", *(b.transposed(each, order) for each in inputs), **node.attrs)
        else:
            filler, sizes = inputs[: -len(order)], inputs[-len(order) :]
            made = b.emit(node.op, *filler, *(sizes[axis] for axis in order), **node.attrs)
        return b.transposed(made, positions(order))
