"""The kernel whose vectors run along the depth: each element of the result is a dot product, a few of them at once.

It suits operands that are contiguous that way, as in `a @ b.T`, a row-major matrix times a vector, or two vectors.
The result must be contiguous along its columns.
"""

from typing import Any

import numpy as np

from autograph.runtime.native.ir import Value
from autograph.runtime.native.matmul.operands import Index, Product, ceil_div, is_at_most, next_power_of_two
from autograph.runtime.native.matmul.sharing import Range, each_region, tile_starts
from autograph.runtime.native.matmul.vectors import Span, VectorEmitter, full_width, parts_of
from autograph.runtime.native.target import host

_SUMS_IN_FLIGHT = 4  # loads allow about one multiply-add a cycle, which takes four


def _width(p: Product, dtype: np.dtype[Any]) -> int:
    """Gathering a strided vector pays only where several columns then use it."""
    adjacent = (dtype.itemsize, -dtype.itemsize)
    if p.right_step not in adjacent or (p.left_step not in adjacent and (p.rows != 1 or p.columns == 1)):
        return 1
    return min(full_width(dtype), next_power_of_two(p.depth)) if isinstance(p.depth, int) else full_width(dtype)


def dot_cost(p: Product, dtype: np.dtype[Any]) -> float:
    """In vector instructions, to compare with other ways to the same product."""
    rows, columns, depth = p.estimated_sizes()
    loading = 1 if rows == 1 else 1.25
    return rows * columns * (ceil_div(depth, _width(p, dtype)) * parts_of(dtype) * loading + 2)


def dots(e: VectorEmitter, p: Product) -> None:
    rows, columns, _ = p.estimated_sizes()
    is_tall = rows > columns
    if not e.unrolled:
        rows = min(rows, 4 if host().vector_registers > 16 else 2)
        columns = min(columns, 8 if rows == 1 else 4)

    def region(e: VectorEmitter, p: Product, row_range: Range, column_range: Range) -> None:
        # The larger operand passes once, and the smaller comes from the cache.
        if is_tall:
            tiles = ((i, j) for i in e.each(*row_range, rows) for j in e.each(*column_range, columns))
        else:
            tiles = ((i, j) for j in e.each(*column_range, columns) for i in e.each(*row_range, rows))
        for row, column in tiles:
            lefts = tile_starts(e, p.left, row, rows, p.rows, p.left_row)
            rights = tile_starts(e, p.right, column, columns, p.columns, p.right_column)
            _finish(e, p, row, column, _multiply(e, p, lefts, rights))

    each_region(e, p, (rows, columns), region)


def _multiply(e: VectorEmitter, p: Product, lefts: list[Value], rights: list[Value]) -> list[list[Value]]:
    """For each row and column, a vector whose lanes add up to their dot product."""
    width, count = _width(p, e.dtype), len(lefts) * len(rights)

    def step(k: Index, sums: list[Value], span: Span) -> list[Value]:
        shared = [e.right_factor(e.load(e.at(left, (k, p.left_step)), span, p.left_step)) for left in lefts]
        before, after = iter(sums), []
        for right in rights:
            factor = e.left_factor(e.load(e.at(right, (k, p.right_step)), span, p.right_step))
            after += [e.multiply_add(next(before), factor, other) for other in shared]
        return after

    chains = 1 if is_at_most(p.depth, 4 * width) else ceil_div(_SUMS_IN_FLIGHT, count)

    def whole_step(k: Index, sums: list[Value]) -> list[Value]:
        groups = (sums[chain * count : (chain + 1) * count] for chain in range(chains))
        return [sum for chain, group in enumerate(groups) for sum in step(k, group, Span(chain * width, width, width))]

    def partial_step(k: Index, sums: list[Value]) -> list[Value]:
        return step(k, sums, Span(0, e.min(e.sub(p.depth, k), width) if width > 1 else 1, width))

    whole = e.round_down(p.depth, chains * width)
    sums = e.fold(0, whole, chains * width, [e.zero(width)] * (chains * count), whole_step)
    sums = [e.total(sums[position::count]) for position in range(count)]
    if chains * width > 1:
        sums = e.fold(whole, p.depth, width, sums, partial_step)
    return [sums[row :: len(lefts)] for row in range(len(lefts))]


def _finish(e: VectorEmitter, p: Product, row: Index, column: Index, tile: list[list[Value]]) -> None:
    width, columns = _width(p, e.dtype), len(tile[0])
    is_whole = isinstance(p.columns, int) and p.columns % columns == 0
    for start, sums in zip(tile_starts(e, p.out, row, len(tile), p.rows, p.out_row), tile, strict=True):
        if width == 1:
            for place, value in zip(tile_starts(e, start, column, columns, p.columns, e.itemsize), sums, strict=True):
                e.store(value, place, Span(0, 1, 1), e.itemsize)
            continue
        for first in range(0, columns, width):
            group = sums[first : first + width]
            # A group past the edge has a count of zero or less, and stores nothing.
            count = len(group) if is_whole else e.min(e.sub(e.sub(p.columns, column), first), len(group))
            span = Span(first, count, next_power_of_two(len(group)))
            e.store(e.sums(group), e.at(start, (column, e.itemsize)), span, e.itemsize)
