"""Chooses how to compute a product, from its sizes and layout."""

import math
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.native.ir import NULL, VOID, Function, Module, Value
from autograph.runtime.native.matmul.blas import emit_blas, is_large, suits_blas
from autograph.runtime.native.matmul.dots import dot_cost, dots
from autograph.runtime.native.matmul.indices import IndexEmitter
from autograph.runtime.native.matmul.long_sums import call_in_pieces
from autograph.runtime.native.matmul.operands import Index, Matrix, Product, ceil_div, is_at_most
from autograph.runtime.native.matmul.packing import Packing
from autograph.runtime.native.matmul.sharing import CHUNK_WORK, Kernel, chunks_for, each_chunk, share, work
from autograph.runtime.native.matmul.tiles import tile_cost, tile_shape, tiles
from autograph.runtime.native.matmul.vectors import VectorEmitter, full_width

_MAX_UNROLLED_COST = 96
_MAX_PACKED_BYTES = 2 << 20  # a larger operand comes from memory whatever its layout
_ITEM_WORK = 8  # the least that one product of a batch takes
_WORK_WORTH_ITS_OWN_THREADS = 64 * CHUNK_WORK


class _Axis(NamedTuple):
    """A leading axis, with the operands' strides along it."""

    size: Index
    left: Index
    right: Index


class _Choice(NamedTuple):
    kernel: Kernel
    product: Product
    cost: float

    @property
    def is_tiny(self) -> bool:
        p = self.product
        is_small = all(is_at_most(size, _MAX_UNROLLED_COST) for size in (p.rows, p.columns, p.depth))
        return is_small and max(self.cost, math.prod(p.estimated_sizes()[:2]) / 8) <= _MAX_UNROLLED_COST


def emit_matmul(fn: Function, out: Value, left: Matrix, right: Matrix, dtype: np.dtype[Any]) -> None:
    assert not (left.panel and right.panel), "only one operand may be packed"
    if _is_empty(left, right):
        return
    batch, product = _describe(IndexEmitter(fn), out, left, right, dtype)
    e = VectorEmitter(fn, dtype, is_unrolled(left, right, dtype))
    count: Index = 1
    for axis in batch:
        count = e.mul(count, axis.size)
    item_work = e.add(work(e, product), _ITEM_WORK) if batch else 0
    pieces = e.select(e.at_most(item_work, _WORK_WORTH_ITS_OWN_THREADS), count, 1)
    chunks = chunks_for(e, e.mul(item_work, count), pieces)

    def items(e: VectorEmitter, chunk: Index, captured: list[Any]) -> None:
        count, chunks, *fields = captured
        p, rest = Product(*fields[: len(product)]), fields[len(product) :]
        axes = [_Axis(*rest[first : first + 3]) for first in range(0, len(rest), 3)]
        for index in e.each(*share(e, count, 1, chunk, chunks)):
            _emit_product(e, _item(e, p, axes, index), left_is_packed=bool(left.panel))

    each_chunk(e, chunks, [count, chunks, *product, *(field for axis in batch for field in axis)], items)


def is_unrolled(left: Matrix, right: Matrix, dtype: np.dtype[Any]) -> bool:
    """Whether the product is straight-line code."""
    if _is_empty(left, right):
        return True
    batch, product = _describe(_dry_run(dtype), NULL, left, right, dtype)
    sizes = [axis.size for axis in batch if isinstance(axis.size, int)]
    choice = _choose(product, dtype, bool(left.panel))
    return len(sizes) == len(batch) and choice.is_tiny and math.prod(sizes) * max(choice.cost, 1) <= _MAX_UNROLLED_COST


def plan_packing(left: Matrix, right: Matrix, dtype: np.dtype[Any], side: int) -> Packing | None:
    """How to pack the left (0) or right (1) operand ahead of many products, if that is worth while."""
    if _is_empty(left, right) or left.panel or right.panel:
        return None
    e = _dry_run(dtype)
    batch, product = _describe(e, NULL, left, right, dtype, folds=side == 1)
    p = product if side else product.transposed()
    is_one_matrix = all((axis.right if side else axis.left) == 0 for axis in batch)
    if not (is_one_matrix and isinstance(p.depth, int) and isinstance(p.columns, int)) or is_large(e, p) is True:
        return None
    width = full_width(dtype)
    packed = _choose(p._replace(panel=width), dtype)
    panel = ceil_div(p.columns, width) * width if packed.is_tiny else tile_shape(p, dtype)[1]
    packing = Packing(dtype, side, p.depth, p.columns, panel)
    # Where packing saves no instructions, it still turns scattered, unaligned loads into one aligned stream.
    gain = _choose(product, dtype).cost / max(packed.cost, 1)
    pays = gain > 1.1 or (gain >= 1 and not packed.is_tiny and p.columns >= 2 * width)
    return packing if pays and 0 < packing.nbytes <= _MAX_PACKED_BYTES else None


def _dry_run(dtype: np.dtype[Any]) -> VectorEmitter:
    """An emitter for planning, whose code is thrown away."""
    return VectorEmitter(Module().function("plan", VOID, []), dtype)


def _known(index: Index) -> Index:
    return int(index.constant) if isinstance(index, Value) and index.constant is not None else index


def _is_empty(left: Matrix, right: Matrix) -> bool:
    return 0 in map(_known, (*left.shape[:-1], right.shape[-1]))


def _describe(
    e: IndexEmitter, out: Value, left: Matrix, right: Matrix, dtype: np.dtype[Any], folds: bool = True
) -> tuple[list[_Axis], Product]:
    """The leading axes, and the first product. Where one right operand serves many left ones, they become its rows."""

    def agreed(a: Index, b: Index) -> Index:
        return _known(a) if isinstance(_known(a), int) else _known(b)

    def stride(size: Index, given: Index, operand: Matrix) -> Index:
        return dtype.itemsize if size == 1 and not operand.panel else _known(given)

    axes = zip(left.shape[:-2], right.shape, left.strides, right.strides, strict=False)
    batch = [_Axis(agreed(a, b), _known(c), _known(d)) for a, b, c, d in axes if agreed(a, b) != 1]
    rows, columns, depth = _known(left.shape[-2]), _known(right.shape[-1]), agreed(left.shape[-1], right.shape[-2])
    left_row = _known(left.strides[-2])
    while folds and not left.panel and batch and batch[-1].right == 0:
        if rows == 1:
            left_row = batch[-1].left
        elif batch[-1].left != e.mul(rows, left_row):
            break
        rows = e.mul(rows, batch.pop().size)
    return batch, Product(
        out=out,
        left=left.data,
        right=right.data,
        rows=rows,
        columns=columns,
        depth=depth,
        out_row=dtype.itemsize if rows == 1 else e.mul(columns, dtype.itemsize),
        out_column=dtype.itemsize,
        left_row=stride(rows, left_row, left),
        left_step=stride(depth, left.strides[-1], left),
        right_column=stride(columns, right.strides[-1], right),
        right_step=stride(depth, right.strides[-2], right),
        panel=left.panel or right.panel,
    )


def _item(e: VectorEmitter, p: Product, batch: list[_Axis], index: Index) -> Product:
    """The product at a flat `index` of the batch."""
    p = p._replace(out=e.at(p.out, (e.mul(index, p.rows), e.mul(p.columns, e.itemsize))))
    for axis in reversed(batch):
        outer = 0 if axis is batch[0] else e.div(index, axis.size)
        position, index = e.sub(index, e.mul(outer, axis.size)), outer
        p = p._replace(left=e.at(p.left, (position, axis.left)), right=e.at(p.right, (position, axis.right)))
    return p


def _choose(p: Product, dtype: np.dtype[Any], left_is_packed: bool = False) -> _Choice:
    if p.panel:
        p = p.transposed() if left_is_packed else p
        return _Choice(tiles, p, tile_cost(p, dtype))
    wide = p.transposed() if p.columns == 1 else p
    choices = [_Choice(dots, wide, dot_cost(wide, dtype))]
    if wide.columns != 1:
        choices += [_Choice(tiles, way, tile_cost(way, dtype)) for way in (p, p.transposed())]
    return min(choices, key=lambda choice: choice.cost)


def _emit_product(e: VectorEmitter, p: Product, left_is_packed: bool) -> None:
    choice = _choose(p, e.dtype, left_is_packed)
    if choice.is_tiny:
        choice.kernel(VectorEmitter(e.fn, e.dtype, unrolled=True), choice.product)
    else:
        e.choose(suits_blas(e, p), lambda: emit_blas(e, p), lambda: call_in_pieces(e, choice.kernel, choice.product))
