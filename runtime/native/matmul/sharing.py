"""Shares out a product: among threads, and among the places in a module that need the same kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograph.runtime.native.ir import VOID, Function, Value
from autograph.runtime.native.matmul.operands import Index, Product, is_at_most
from autograph.runtime.native.matmul.vectors import VectorEmitter, parts_of
from autograph.runtime.native.threads import emit_parallel, thread_count

Kernel = Callable[[VectorEmitter, Product], None]
Range = tuple[Index, Index]

CHUNK_WORK = 4096
"""The least `work` that is worth a chunk: 1 or 2 microseconds."""

CHUNKS_PER_THREAD = 2


def call_kernel(fn: Function, dtype: np.dtype[Any], kernel: Kernel, product: Product) -> None:
    """Emit a call to `kernel` as specialised for what is constant in `product`, defining that on first use."""
    arguments = [field for field in product if isinstance(field, Value)]
    constants = ("x" if isinstance(field, Value) else str(field) for field in product)

    def define(body: Function) -> None:
        parameters = iter(body.parameters)
        fields: list[Any] = [next(parameters) if isinstance(field, Value) else field for field in product]
        kernel(VectorEmitter(body, dtype), Product(*fields))
        body.ret()

    name = ".".join([kernel.__name__, dtype.name, *constants])
    fn.call(fn.module.helper(name, VOID, [argument.type for argument in arguments], define), VOID, arguments)


def work(e: VectorEmitter, p: Product) -> Index:
    """Roughly the cycles that a product takes: one for a vector multiply-add, and two to fetch a vector."""
    per_step = e.add(e.mul(e.mul(p.rows, p.columns), parts_of(e.dtype)), e.mul(e.add(p.rows, p.columns), 2))
    return e.div(e.mul(per_step, p.depth), e.width)


def chunks_for(e: VectorEmitter, work: Index, pieces: Index, per_thread: int = CHUNKS_PER_THREAD) -> Index:
    """Into how many chunks to split `work` that comes in so many indivisible `pieces`."""
    threads = thread_count()
    if threads == 1 or e.unrolled or is_at_most(pieces, 1):
        return 1
    chunks = e.min(e.min(e.div(work, CHUNK_WORK), pieces), threads * per_thread)
    return e.max(e.select(e.at_most(chunks, threads), chunks, e.round_down(chunks, threads)), 1)


def share(e: VectorEmitter, size: Index, piece: int, chunk: Index, chunks: Index) -> Range:
    """One chunk's part of `range(size)`, which is cut only at multiples of `piece`."""
    if chunks == 1:
        return 0, size
    pieces = e.ceil_div(size, piece)
    first, end = (e.mul(e.div(e.mul(pieces, e.add(chunk, step)), chunks), piece) for step in (0, 1))
    return first, e.min(end, size)


def each_chunk(
    e: VectorEmitter, chunks: Index, captured: list[Any], body: Callable[[VectorEmitter, Index, list[Any]], None]
) -> None:
    """As `emit_parallel`, but in place where there is known to be one chunk."""
    if chunks == 1:
        body(e, 0, captured)
    else:
        emit_parallel(e.fn, chunks, captured, lambda fn, chunk, inside: body(VectorEmitter(fn, e.dtype), chunk, inside))


def each_region(
    e: VectorEmitter,
    p: Product,
    tile: tuple[int, int],
    body: Callable[[VectorEmitter, Product, Range, Range], None],
    per_thread: int = CHUNKS_PER_THREAD,
) -> None:
    """Emit `body` for ranges of rows and columns that together cover the result, in whole tiles.

    The longer axis is split, so that no two threads read the same part of the larger operand.
    """
    tile_rows, tile_columns = tile
    by_rows = is_at_most(p.columns, tile_columns) or (
        not is_at_most(p.rows, tile_rows) and e.at_most(p.columns, p.rows)
    )
    pieces = e.select(by_rows, e.ceil_div(p.rows, tile_rows), e.ceil_div(p.columns, tile_columns))
    chunks = chunks_for(e, work(e, p), pieces, per_thread)

    def region(e: VectorEmitter, chunk: Index, captured: list[Any]) -> None:
        by_rows, chunks, *fields = captured
        p = Product(*fields)
        rows = share(e, p.rows, tile_rows, e.select(by_rows, chunk, 0), e.select(by_rows, chunks, 1))
        columns = share(e, p.columns, tile_columns, e.select(by_rows, 0, chunk), e.select(by_rows, 1, chunks))
        body(e, p, rows, columns)

    each_chunk(e, chunks, [by_rows, chunks, *p], region)


def steps_of(e: VectorEmitter, p: Product, first: Index, count: Index) -> Product:
    """The product over only `count` steps of the depth, from `first`."""
    left, right = e.at(p.left, (first, p.left_step)), e.at(p.right, (first, p.right_step))
    return p._replace(left=left, right=right, depth=count)


def tile_starts(e: VectorEmitter, pointer: Value, first: Index, tile: int, size: Index, stride: Index) -> list[Value]:
    """The addresses of `tile` rows from `first`. Past the last row they repeat it, so an edge needs no code."""
    if isinstance(size, int) and size % tile == 0:
        pointer = e.at(pointer, (first, stride))
        return [e.at(pointer, (row, stride)) for row in range(tile)]
    last = e.sub(size, 1)
    return [e.at(pointer, (e.min(e.add(first, row), last) if row else first, stride)) for row in range(tile)]
