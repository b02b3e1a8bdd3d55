"""The kernel whose vectors run along the columns.

A tile of the result stays in registers. For each step of the depth, it gains the outer product of a few elements of
`left`, broadcast from wherever they lie, and a few vectors of `right`. With one row, this is a vector times a matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograph.runtime.native.ir import I8, Value
from autograph.runtime.native.matmul.operands import Index, Product, ceil_div, is_at_most
from autograph.runtime.native.matmul.packing import pack_panel
from autograph.runtime.native.matmul.sharing import CHUNKS_PER_THREAD, Range, each_region, steps_of, tile_starts
from autograph.runtime.native.matmul.vectors import Span, VectorEmitter, cover, full_width, parts_of
from autograph.runtime.native.target import host

_SUMS_IN_FLIGHT = 8  # two multiply-adds begin each cycle, and take four
_MAX_VECTORS = 8
_CACHE_LINE = 64
_PANEL_BYTES = 24 << 10  # leaves room in the first-level cache for the rows of `left`
_CACHED_BYTES = 512 << 10  # an operand above this is taken not to stay in the second-level cache
_LONG_ROW_BYTES = 1 << 10
_ROWS_WORTH_PACKING = 64
_ROW_BLOCK_TILES = 32

# How many steps of the depth a tile takes before it is added to the result.
_STREAMED_DEPTH = 16  # few enough rows of `right` for the CPU to prefetch along each
_STRIDED_DEPTH = 256
_CONTIGUOUS_DEPTH = 1024


@dataclass(frozen=True)
class _Plan:
    rows: int
    panel: int
    depth: int
    packs: bool = False
    prefetches_left: bool = False
    prefetches_right: bool = False
    streams: bool = False
    """Whether `right` comes from memory, so that long runs of its rows matter more than anything else."""


def tile_cost(p: Product, dtype: np.dtype[Any]) -> float:
    """In vector instructions, to compare with other ways to the same product."""
    rows, columns, depth = p.estimated_sizes()
    width = full_width(dtype)
    vectors = max(1, ceil_div(2 * columns, width) / 2)  # half a vector is often half the price
    gathering = 0 if _has_vectors(p, dtype) else depth * columns
    scattering = 0 if p.out_column == dtype.itemsize else 1.5 * rows * columns * ceil_div(depth, _STRIDED_DEPTH)
    return rows * depth * vectors * parts_of(dtype) + gathering + scattering


def _has_vectors(p: Product, dtype: np.dtype[Any]) -> bool:
    return bool(p.panel) or p.right_column == dtype.itemsize


def tile_shape(p: Product, dtype: np.dtype[Any]) -> tuple[int, int]:
    """The rows and columns of a tile that fits the registers, and leaves as little over at the edges as it can."""
    registers, parts, width = host().vector_registers, parts_of(dtype), full_width(dtype)
    usual = 8 if registers > 16 else 6 // parts
    if not isinstance(p.rows, int):
        rows = min(usual, 6)
    elif p.rows <= (12 if registers > 16 else usual):
        rows = p.rows
    else:
        total = p.rows
        # Each tile also loads `right`, which costs about as much as half a row.
        rows = min(range(usual, usual // 2, -1), key=lambda rows: ceil_div(total, rows) * (rows + 0.5))
    if p.panel:
        return rows, p.panel
    most = min(_MAX_VECTORS, (registers - 2 * parts) // (rows + parts))
    if not isinstance(p.columns, int):
        return rows, min(most, 4) * width
    needed = ceil_div(p.columns, width)
    sums = _SUMS_IN_FLIGHT if rows > 1 else _SUMS_IN_FLIGHT // 2  # a single row is held back by its loads
    fewest = max(ceil_div(most, 2), ceil_div(sums, rows))
    exact = (count for count in range(most, fewest - 1, -1) if needed % count == 0)
    return rows, min(needed, next(exact, most)) * width


def _plan(p: Product, dtype: np.dtype[Any]) -> _Plan:
    tile_rows, panel = tile_shape(p, dtype)
    rows, columns, depth = p.estimated_sizes()
    size = depth * columns * dtype.itemsize
    is_one_stream = bool(p.panel) or columns <= panel
    is_large = size > _CACHED_BYTES or not (isinstance(p.depth, int) and isinstance(p.columns, int))
    packs = not _has_vectors(p, dtype) or (not is_one_stream and rows >= _ROWS_WORTH_PACKING and size > _PANEL_BYTES)
    streams = is_large and not is_one_stream and rows <= 2 * tile_rows and columns * dtype.itemsize >= _LONG_ROW_BYTES
    # Blocks begin from zero, so the CPU can overlap those of a tile that has too few sums to keep it busy.
    is_latency_bound = tile_rows * panel < full_width(dtype) * _SUMS_IN_FLIGHT // 2
    if packs:
        block = _PANEL_BYTES // (panel * dtype.itemsize)
    elif (streams or is_latency_bound) and p.out_column == dtype.itemsize:
        block = _STREAMED_DEPTH // 2 if streams and rows == 1 else _STREAMED_DEPTH  # one row is cheap to add
    else:
        block = _CONTIGUOUS_DEPTH if is_one_stream else _STRIDED_DEPTH
    if isinstance(p.depth, int) and p.depth > block:
        block = ceil_div(p.depth, ceil_div(p.depth, block))
    # The CPU cannot foresee a walk down the columns of a large matrix, so each tile fetches for the next.
    prefetches_left = (
        p.left_row == dtype.itemsize and rows > tile_rows and rows * depth * dtype.itemsize > _CACHED_BYTES
    )
    prefetches_right = is_large and not is_one_stream and not packs and rows > 1
    return _Plan(tile_rows, panel, block, packs, prefetches_left, prefetches_right, streams)


def tiles(e: VectorEmitter, p: Product) -> None:
    if e.unrolled:
        rows, columns, depth = p.estimated_sizes()
        plan = _Plan(rows, p.panel or columns, max(depth, 1))
    else:
        plan = _plan(p, e.dtype)

    def region(e: VectorEmitter, p: Product, rows: Range, columns: Range) -> None:
        for row_block in _blocks(e, rows, plan.rows * _ROW_BLOCK_TILES, p.rows):
            # An empty depth still has a block, which writes the zeros.
            for first_step in e.each(0, e.max(p.depth, 1), plan.depth):
                is_even = isinstance(p.depth, int) and p.depth > 0 and p.depth % plan.depth == 0
                steps = plan.depth if is_even else e.min(e.sub(p.depth, first_step), plan.depth)
                block = steps_of(e, p, first_step, steps)
                for column in e.each(*columns, plan.panel):
                    _panel(e, block, plan, row_block, column, first_step)

    each_region(e, p, (plan.rows, plan.panel), region, 1 if plan.streams else CHUNKS_PER_THREAD)


def _blocks(e: VectorEmitter, rows: Range, size: int, total: Index) -> Iterator[Range]:
    """Parts of `rows` that stay in the cache while all the panels pass over them."""
    if is_at_most(total, size):
        yield rows
        return
    for first in e.each(*rows, size):
        yield first, e.min(e.add(first, size), rows[1])


def _panel(e: VectorEmitter, p: Product, plan: _Plan, rows: Range, column: Index, first_step: Index) -> None:
    """The tiles in `rows` of the panel that starts at `column`."""
    rest = p.columns % plan.panel if isinstance(p.columns, int) else None
    remaining = plan.panel if rest == 0 else e.min(e.sub(p.columns, column), plan.panel)
    p = p._replace(out=e.at(p.out, (column, p.out_column)), right=e.at(p.right, (column, p.right_column)))
    if plan.packs:
        p = _packed(e, p, plan, remaining)
    if plan.packs or p.panel:
        p = p._replace(right_column=e.itemsize)

    def down(p: Product, spans: list[Span]) -> None:
        for row in e.each(*rows, plan.rows):
            _finish(e, p, row, spans, _multiply(e, p, plan, row, spans), first_step)

    def edge() -> None:
        if rest is not None:
            down(p, cover(rest, e.width))
            return
        for first in e.each(0, remaining, e.width):
            moved = p._replace(out=e.at(p.out, (first, p.out_column)), right=e.at(p.right, (first, p.right_column)))
            down(moved, [Span(0, e.min(e.sub(remaining, first), e.width), e.width)])

    e.choose(e.equal(remaining, plan.panel), lambda: down(p, cover(plan.panel, e.width)), edge)


def _packed(e: VectorEmitter, p: Product, plan: _Plan, columns: Index) -> Product:
    """`p` with its first `columns` copied to the stack, unless it turns out to have too few rows to repay that."""
    buffer, step = e.fn.alloca(I8, plan.depth * plan.panel * e.itemsize, align=_CACHE_LINE), plan.panel * e.itemsize

    def pack() -> None:
        pack_panel(e, buffer, plan.panel, p.right, (p.depth, columns), (p.right_step, p.right_column))

    pays = p.right_column != e.itemsize or e.at_most(_ROWS_WORTH_PACKING, p.rows)
    e.choose(pays, pack, lambda: None)
    right = e.fn.select(pays, buffer, p.right) if isinstance(pays, Value) else buffer
    return p._replace(right=right, right_step=e.select(pays, step, p.right_step))


def _multiply(e: VectorEmitter, p: Product, plan: _Plan, row: Index, spans: list[Span]) -> list[Value]:
    """The sums of one tile, row by row."""
    starts = tile_starts(e, p.left, row, plan.rows, p.rows, p.left_row)
    zeros = [e.zero(span.width) for _ in starts for span in spans]

    def step(k: Index, sums: list[Value]) -> list[Value]:
        source, offset = e.at(p.right, (k, p.right_step)), e.mul(k, p.left_step)
        vectors = [e.right_factor(e.load(source, span, p.right_column)) for span in spans]
        if plan.prefetches_left:
            e.prefetch(e.at(starts[-1], (offset, 1), (plan.rows, e.itemsize)))
        if plan.prefetches_right:
            panel_bytes = plan.panel * e.itemsize
            for ahead in range(panel_bytes, 2 * panel_bytes, _CACHE_LINE):
                e.prefetch(e.at(source, (ahead, 1)))
        before, after = iter(sums), []
        for start in starts:
            element = e.broadcast(e.at(start, (offset, 1)), spans[0].width)
            after += [e.multiply_add(next(before), element, vector) for vector in vectors]
        return after

    # A tiny product waits on the latency of its sums, so each is made as several shorter ones.
    chains = max(1, min(_SUMS_IN_FLIGHT // len(zeros), plan.depth // 2)) if e.unrolled else 1
    partial = [e.fold(first, p.depth, chains, zeros, step) for first in range(chains)]
    return [e.total(terms) for terms in zip(*partial, strict=True)]


def _finish(e: VectorEmitter, p: Product, row: Index, spans: list[Span], sums: list[Value], first_step: Index) -> None:
    """Put a tile in the result, adding it to what earlier blocks of the depth left there."""
    rows = len(sums) // len(spans)
    if e.unrolled or p.out_column == e.itemsize:
        places = [(start, span) for start in tile_starts(e, p.out, row, rows, p.rows, p.out_row) for span in spans]
        _update(e, places, p.out_column, sums, first_step)
        return
    # Transposing by way of the stack takes far less code than in registers.
    row_bytes = len(spans) * e.width * e.itemsize
    staged = e.fn.alloca(I8, rows * row_bytes, align=_CACHE_LINE)
    whole = [span._replace(length=span.width) for span in spans]
    _update(e, [(e.at(staged, (i, row_bytes)), span) for i in range(rows) for span in whole], e.itemsize, sums, 0)
    element = Span(0, 1, 1)
    for j in e.each(0, e.add(spans[-1].start, spans[-1].length)):
        values = [e.load(e.at(staged, (j, e.itemsize), (i, row_bytes)), element, e.itemsize) for i in range(rows)]
        starts = tile_starts(e, e.at(p.out, (j, p.out_column)), row, rows, p.rows, p.out_row)
        _update(e, [(start, element) for start in starts], e.itemsize, values, first_step)


def _update(
    e: VectorEmitter, places: list[tuple[Value, Span]], stride: Index, values: list[Value], first_step: Index
) -> None:
    # Every load comes before any store, because a tile at the edge repeats its last row.
    if isinstance(first_step, Value):
        with e.fn.if_(e.fn.icmp("ne", first_step, 0), values) as branch:
            earlier = (e.load(start, span, stride) for start, span in places)
            branch.carried = list(map(e.plus, earlier, values))
        values = branch.carried
    for (start, span), value in zip(places, values, strict=True):
        e.store(value, start, span, stride)
