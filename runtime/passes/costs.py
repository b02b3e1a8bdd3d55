"""Rough costs in cycles, which decide what is recomputed, what is shared among threads, and how often to poll."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from autograph.runtime.graph import affine
from autograph.runtime.graph.ir import Block, Const, Node, Value
from autograph.runtime.graph.types import INT_MAX, DType
from autograph.runtime.passes.kernels import Kernel, Term, kernel_of, walk

TYPICAL_SIZE = 64  # stands for a size or a trip count that is known only at run time
_OBJECT_WORK = 50
_POINTS_A_TRIP = 64
_REAL_BOUND = 1 << 30


def typical(sizes: Iterable[int | None]) -> int:
    return math.prod(TYPICAL_SIZE if size is None else size for size in sizes)


def _likely(guess: int, most: int) -> int:
    """A count that has a real bound, as in a triangular loop, probably lies between the guess and the bound."""
    return min(most, math.isqrt(guess * most) if most < _REAL_BOUND else guess)


def known(size: Value) -> int | None:
    return size.value if isinstance(size, Const) else None


def trip_count(loop: Node) -> int | None:
    if loop.op != "for":
        return None
    start, stop = map(known, loop.inputs[:2])
    return None if start is None or stop is None else max(0, -((start - stop) // loop.attrs["step"]))


def most_trips(loop: Node) -> int:
    """Reads the facts that an `Editor` left in the body."""
    if loop.op != "for":
        return INT_MAX
    (body,) = loop.blocks
    low, high = affine.interval(body, affine.as_sum(body, body.params[0]))
    return max(0, high - low) // abs(int(loop.attrs["step"])) + 1


def inner_trips(nodes: Iterable[Node]) -> int:
    """The most trips that the loops among the nodes, and inside them, can make. Their kernels count as loops."""
    total = 0
    for node in nodes:
        for inner in node.blocks:
            if node.op in ("for", "while"):
                total += most_trips(node) * (1 + inner_trips(inner.nodes) + sum(map(_kernel_trips, inner.walk())))
            else:
                total += inner_trips(inner.nodes)
    return total


def _kernel_trips(node: Node) -> int:
    if node.op == "matmul":
        sizes = (*node.inputs[0].shape, node.inputs[1].shape[-1])
        return (INT_MAX if None in sizes else typical(sizes)) // _POINTS_A_TRIP
    return kernel_of(node).most_points // _POINTS_A_TRIP if node.op == "kernel" else 0


@dataclass(frozen=True)
class Costs:
    of_map: Callable[[str, DType], int]
    """For one full vector."""
    vector_bytes: int

    @property
    def register_bytes(self) -> int:
        """The size of the largest array that is worth keeping in registers."""
        return 8 * self.vector_bytes

    def is_small(self, array: Value) -> bool:
        return None not in array.shape and typical(array.shape) * array.dtype.itemsize <= self.register_bytes

    def _of_call(self, name: str, last: Value | Term) -> int:
        """A constant may turn a division into a shift, or a power into a few products."""
        if isinstance(last, Const) and not last.is_array:
            if name in ("floor_divide", "remainder") and last.dtype.kind in "iu" and last.value.bit_count() == 1:
                return 1
            if name == "power" and last.value in (1, 2, 3, 4):
                return 2 * self.of_map("multiply", last.dtype)
        return self.of_map(name, last.dtype)

    def arithmetic(self, terms: Iterable[Term]) -> int:
        """For one full vector. An indirect read is made a lane at a time."""
        return sum(
            self._of_call(term.name, term.operands[-1].value or term.operands[-1]) if term.op == "map" else 8
            for term in terms
            if term.operands and not term.is_stepwise and (term.op != "read" or term.is_gathered)
        )

    def per_point(self, kernel: Kernel) -> float:
        terms = walk(kernel.roots)
        accesses = sum(term.op == "read" for term in terms) + 2 * len(kernel.writes) + len(kernel.reductions)
        widest = max(term.dtype.itemsize for term in terms)
        return (self.arithmetic(terms) + accesses) * widest / self.vector_bytes

    def of_node(self, node: Node) -> int:
        if node.op == "kernel":
            kernel = kernel_of(node)
            points = _likely(typical(map(known, kernel.dims)), kernel.most_points)
            return 4 + int(points * self.per_point(kernel))
        if node.op == "matmul":
            left, right = node.inputs
            return 4 + typical((*left.shape, right.shape[-1])) * left.dtype.itemsize // self.vector_bytes
        if node.op == "map":
            return self._of_call(node.attrs["name"], node.inputs[-1])
        if node.op in ("for", "while"):
            trips = trip_count(node)
            return (_likely(TYPICAL_SIZE, most_trips(node)) if trips is None else trips) * self.of_block(node.blocks[0])
        if node.blocks:
            return max(map(self.of_block, node.blocks))
        return _OBJECT_WORK if node.op in ("host", "box", "call") else 1

    def of_block(self, block: Block) -> int:
        return sum(map(self.of_node, block.nodes))
