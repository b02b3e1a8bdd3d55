"""A small kernel as straight-line code: each array is one vector, and each view of it a shuffle."""

import itertools
import math
import operator
from collections.abc import Sequence

from autograph.runtime.graph.ir import Value
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array, constants
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import Function
from autograph.runtime.native.kernels.access import load_lanes, store_lanes, widened
from autograph.runtime.native.kernels.operands import Evaluator, Operands
from autograph.runtime.native.kernels.reductions import Reducer, State
from autograph.runtime.native.matmul.indices import IndexEmitter
from autograph.runtime.native.matmul.operands import Index, next_power_of_two
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.kernels import Kernel, Term, walk

MOST_SCALARS = 3  # so few elements are quicker apart, as they are usually read and written one by one
MOST_LANES = 64
_MOST_CYCLES = 160
_MOST_SCATTERED = 16

Point = tuple[int, ...]


def _count(sizes: Sequence[int], axes: Sequence[int]) -> tuple[int, int]:
    """The points along the axes that are kept, and along those that are reduced."""
    return math.prod(s for axis, s in enumerate(sizes) if axis not in axes), math.prod(sizes[axis] for axis in axes)


def is_unrolled(kernel: Kernel, operands: Operands, costs: Costs) -> bool:
    sizes = constants(operands.sizes)
    if sizes is None or 0 in sizes or kernel.is_ordered:
        return False
    width = math.prod(map(next_power_of_two, _count(sizes, kernel.reduced_axes)))
    if width > MOST_LANES:
        return False
    terms = walk(kernel.roots)
    if any(term.op == "read" and term.operands for term in terms):
        return False
    if width > _MOST_SCATTERED and any(constants(array.strides) is None for array in operands.arrays.values()):
        return False
    size = width * max(term.dtype.itemsize for term in terms)
    return size <= costs.vector_bytes or (
        size <= costs.register_bytes and costs.arithmetic(terms) * size <= _MOST_CYCLES * costs.vector_bytes
    )


def _offsets(e: IndexEmitter, array: Array, points: Sequence[Point]) -> list[Index]:
    found: dict[Point, Index] = {}
    for point in points:
        if point not in found:
            found[point] = 0
            for position, stride in zip(point, array.strides, strict=True):
                found[point] = e.add(found[point], e.mul(position, stride))
    return [found[point] for point in points]


def _padded(points: list[Point]) -> list[Point]:
    return points + points[:1] * (next_power_of_two(len(points)) - len(points))


def _points(sizes: Sequence[int]) -> list[Point]:
    return list(itertools.product(*map(range, sizes)))


def _pieces(array: Array) -> list[list[Point]]:
    sizes = constants(array.sizes)
    assert sizes is not None
    points = _points(sizes)
    return [[point] for point in points] if len(points) <= MOST_SCALARS else [points]


def piece_count(array: Array) -> int:
    return len(_pieces(array))


def load_whole(e: IndexEmitter, array: Array) -> list[Element]:
    """All of a small array, in the form that `store_whole` takes."""
    pieces = map(_padded, _pieces(array))
    return [widened(e.fn, load_lanes(e, array, _offsets(e, array, piece)), len(piece)) for piece in pieces]


def store_whole(e: IndexEmitter, elements: Sequence[Element], array: Array) -> None:
    for element, piece in zip(elements, _pieces(array), strict=True):
        store_lanes(e, element, array, dict(enumerate(_offsets(e, array, piece))))


class _Lanes(Evaluator):
    def __init__(self, fn: Function, operands: Operands, points: list[Point]) -> None:
        super().__init__(fn, operands, {})
        self.points = points

    def leaf(self, term: Term) -> Element:
        if term.op == "index":
            return ir.constant_vector(ir.I64, [point[term.axis] for point in self.points])
        e, array = IndexEmitter(self.fn), self.operands.arrays[term.source]
        return load_lanes(e, array, _offsets(e, array, self.points))


def emit_unrolled(fn: Function, kernel: Kernel, operands: Operands) -> dict[Value, Element]:
    """The lanes run over the kept axes fastest, so that a reduction halves the vector until those are left."""
    sizes, axes, e = constants(operands.sizes), kernel.reduced_axes, IndexEmitter(fn)
    assert sizes is not None
    kept = _points([1 if axis in axes else size for axis, size in enumerate(sizes)])
    reduced = _points([size if axis in axes else 1 for axis, size in enumerate(sizes)])
    if len(kept) * len(reduced) <= MOST_SCALARS:
        groups = [([one], [[other] for other in reduced]) for one in kept]
    else:
        groups = [(kept, [reduced])]
    stores: list[tuple[Element, Array, dict[int, Point]]] = []
    results: dict[Value, Element] = {}
    reducers = [Reducer(fn, reduction) for reduction in kernel.reductions]
    for columns, pieces in groups:
        width = next_power_of_two(len(columns))
        states: dict[Reducer, State] = {}
        for rows in pieces:
            points = [tuple(map(operator.add, row, column)) for row in _padded(rows) for column in _padded(columns)]
            real = {
                row * width + column: points[row * width + column]
                for row in range(len(rows))
                for column in range(len(columns))
            }
            evaluate = _Lanes(fn, operands, points)
            for write in kernel.writes:
                stores.append((widened(fn, evaluate(write.term), len(points)), operands.arrays[write.target], real))
            for reducer in reducers:
                state = reducer.of_points(evaluate, axes, len(points))
                if len(rows) * width < len(points):
                    is_real = ir.constant_vector(ir.I1, [lane < len(rows) * width for lane in range(len(points))])
                    state = reducer.chosen(is_real, state, reducer.initial(len(points)))
                state = reducer.narrowed(state, width)
                states[reducer] = (
                    reducer.combine(states[reducer], state, is_in_order=True) if reducer in states else state
                )
        for reducer, state in states.items():
            if reducer.target.is_array:
                places = [tuple(at for axis, at in enumerate(column) if axis not in axes) for column in columns]
                stores.append((reducer.result(state), operands.arrays[reducer.target], dict(enumerate(places))))
            else:
                results[reducer.target] = reducer.result(state)
    for element, array, lanes in stores:
        store_lanes(e, element, array, dict(zip(lanes, _offsets(e, array, list(lanes.values())), strict=True)))
    return results
