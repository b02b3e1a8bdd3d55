"""The nodes that the passes add to those of `graph/ops.py`.

kernel(*values; kernel)  runs a `Kernel`; its outputs are the results of its scalar reductions
reclaim(array)           a fresh array with the same elements, which may take the memory of `array`: that is dead
pack(array; side, other) the left (0) or right (1) operand of a `matmul` with an array of shape `other`, perhaps
                         rearranged for that product and good for nothing else
roll(array, shift; axis) as `np.roll`, where the shift is from 0 to the axis's size; fusion leaves none
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from autograph.runtime.errors import Location
from autograph.runtime.graph.builder import identity_of
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.types import BOOL, INT, DType


@dataclass(frozen=True, slots=True, eq=False)
class Term:
    """One element for each point of an index space. Equal terms from one `Terms` are one object.

    scalar  `value`, everywhere
    read    the element of the array `value`; an operand moves its address by that many bytes, and a second is a
            mask, outside which the address may be invalid
    index   the point's position along `axis`
    step    the second operand where the position along `axis` is below the first, else the third; all are scalars
    rank    at how many earlier points, in C order, the operand was true
    map     the elementwise function `name` of the operands
    """

    op: str
    dtype: DType
    operands: tuple["Term", ...] = ()
    value: Value | None = None
    name: str = ""
    axis: int = 0

    @property
    def source(self) -> Value:
        assert self.value is not None
        return self.value

    @property
    def is_placed(self) -> bool:
        """Whether it depends on where the point lies along `axis`."""
        return self.op in ("index", "step")

    @property
    def is_stepwise(self) -> bool:
        """Whether it is a sum of steps, which is one number for a whole vector that crosses none of them."""
        if self.name == "add" and self.operands[1].op == "step":
            return self.operands[0].is_stepwise
        return self.op == "step"

    @property
    def is_gathered(self) -> bool:
        return self.op == "read" and not all(each.is_stepwise for each in self.operands)


def walk(roots: Iterable[Term], is_leaf: Callable[[Term], bool] | None = None) -> list[Term]:
    """Each term once, after its operands."""
    seen: dict[Term, None] = {}
    pending = [(root, False) for root in roots][::-1]
    while pending:
        term, is_ready = pending.pop()
        if is_ready or not term.operands or (is_leaf and is_leaf(term)):
            seen[term] = None
        elif term not in seen:
            pending.append((term, True))
            pending += [(operand, False) for operand in reversed(term.operands)]
    return list(seen)


def reads(roots: Iterable[Term]) -> list[Term]:
    return [term for term in walk(roots) if term.op == "read"]


class Terms:
    def __init__(self) -> None:
        self._made: dict[Hashable, Term] = {}

    def _shared(self, term: Term) -> Term:
        key = (term.op, term.dtype, term.operands, term.value and identity_of(term.value), term.name, term.axis)
        return self._made.setdefault(key, term)

    def scalar(self, value: Value) -> Term:
        return self._shared(Term("scalar", value.dtype, value=value))

    def read(self, array: Value, *operands: Term) -> Term:
        return self._shared(Term("read", array.dtype, operands, array))

    def index(self, axis: int) -> Term:
        return self._shared(Term("index", INT.dtype, axis=axis))

    def step(self, position: Term, edge: Term, before: Term, after: Term) -> Term:
        if position.op == "index":
            return self._shared(Term("step", INT.dtype, (edge, before, after), axis=position.axis))
        return self.map("where", INT.dtype, self.map("less", BOOL.dtype, position, edge), before, after)

    def rank(self, mask: Term) -> Term:
        return self._shared(Term("rank", INT.dtype, (mask,)))

    def map(self, name: str, dtype: DType, *operands: Term) -> Term:
        if name == "cast" and operands[0].dtype == dtype:
            return operands[0]
        return self._shared(Term("map", dtype, operands, name=name))

    def replaced(self, root: Term, substitutes: Mapping[Term, Term]) -> Term:
        new = dict(substitutes)
        for term in walk([root]):
            if term not in new:
                operands = tuple(new[operand] for operand in term.operands)
                new[term] = term if operands == term.operands else self._shared(replace(term, operands=operands))
        return new[root]

    def with_arrays(self, root: Term, array: Callable[[Value], Value], index: Callable[[int], Term]) -> Term:
        """The same term over another index space, given what becomes of each array and each axis."""
        new: dict[Term, Term] = {}
        for term in walk([root]):
            if term.op == "index":
                new[term] = index(term.axis)
            elif term.op == "step":
                new[term] = self.step(index(term.axis), *term.operands)
            else:
                value = array(term.source) if term.op == "read" else term.value
                new[term] = self._shared(
                    replace(term, operands=tuple(map(new.__getitem__, term.operands)), value=value)
                )
        return new[root]


@dataclass(frozen=True, slots=True)
class Write:
    """With an `offset`, which moves the address by that many bytes, the points are written in C order."""

    target: Value
    term: Term
    offset: Term | None = None
    mask: Term | None = None
    combine: str | None = None

    @property
    def terms(self) -> list[Term]:
        return [term for term in (self.term, self.offset, self.mask) if term]


@dataclass(frozen=True, slots=True)
class Reduction:
    """`target` is a scalar that the kernel defines, or an array over the axes that are kept."""

    target: Value
    term: Term
    name: str


@dataclass(slots=True)
class Kernel:
    """Statements over one index space. Every read sees memory as it was before the kernel.

    No point writes what another reads or, unless the kernel `is_ordered`, what another writes.
    """

    dims: tuple[Value, ...]
    most_points: int
    writes: list[Write] = field(default_factory=list)
    reductions: list[Reduction] = field(default_factory=list)
    reduced_axes: tuple[int, ...] = ()

    @property
    def roots(self) -> list[Term]:
        return [term for write in self.writes for term in write.terms] + [each.term for each in self.reductions]

    @property
    def targets(self) -> list[Value]:
        return [write.target for write in self.writes] + [each.target for each in self.reductions]

    @property
    def is_ordered(self) -> bool:
        return any(write.offset or write.mask for write in self.writes)

    @property
    def is_compress(self) -> bool:
        """Whether it packs the chosen points into a fresh vector. Only that has both an offset and a mask."""
        return any(write.offset and write.mask for write in self.writes)

    def values(self) -> Iterator[Value]:
        yield from self.dims
        yield from (target for target in self.targets if target.is_array)
        yield from (term.source for term in walk(self.roots) if term.value)

    def rewrite(self, term: Callable[[Term], Term], target: Callable[[Value], Value] = lambda same: same) -> None:
        self.writes = [
            Write(target(w.target), term(w.term), w.offset and term(w.offset), w.mask and term(w.mask), w.combine)
            for w in self.writes
        ]
        self.reductions = [Reduction(target(each.target), term(each.term), each.name) for each in self.reductions]

    def as_node(self, location: Location | None) -> Node:
        node = Node("kernel", (), {"kernel": self}, location)
        self.describe_in(node)
        return node

    def describe_in(self, node: Node) -> None:
        """Brings the operands and outputs of the kernel's node up to date."""
        node.inputs = list(dict.fromkeys(self.values()))
        node.outputs = [target for target in self.targets if not target.is_array]
        for output in node.outputs:
            output.node = node


def kernel_of(node: Node) -> Kernel:
    kernel: Kernel = node.attrs["kernel"]
    return kernel


def identity(reduction: str, dtype: DType) -> Any:
    """The element that changes nothing when it is reduced with others."""
    if reduction in ("add", "logical_or", "multiply", "logical_and"):
        return int(reduction in ("multiply", "logical_and"))
    seeks_least = reduction in ("minimum", "argmin")
    if dtype.kind == "b":
        return seeks_least
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if seeks_least else np.iinfo(dtype).min
    extreme = math.inf if seeks_least else -math.inf
    return complex(extreme, extreme) if dtype.kind == "c" else extreme
