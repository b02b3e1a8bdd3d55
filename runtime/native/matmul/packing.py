"""Copies the right operand into panels: runs of columns that the tiled kernel reads as one aligned stream."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autograph.runtime.native.ir import Function, Value
from autograph.runtime.native.matmul.operands import Index, Matrix, ceil_div
from autograph.runtime.native.matmul.vectors import Span, VectorEmitter


def pack_panel(
    e: VectorEmitter, buffer: Value, panel: int, source: Value, shape: tuple[Index, Index], strides: tuple[Index, Index]
) -> None:
    """Copy a matrix of at most `panel` columns to rows of that length, which is a whole number of vectors."""
    (depth, columns), (step, column_stride) = shape, strides

    def copy(column: Index, count: Index) -> None:
        for k in e.each(0, depth):
            value = e.load(e.at(source, (column, column_stride), (k, step)), Span(0, count, e.width), column_stride)
            target = e.at(buffer, (column, e.itemsize), (k, panel * e.itemsize))
            e.store(value, target, Span(0, e.width, e.width), e.itemsize)

    whole = e.round_down(columns, e.width)
    for column in e.each(0, whole, e.width):
        copy(column, e.width)
    for column in e.each(whole, columns, e.width):
        copy(column, e.sub(columns, column))


@dataclass(frozen=True)
class Packing:
    """How to pack a whole operand ahead of its products. The left one is packed as its transpose."""

    dtype: np.dtype[Any]
    side: int
    depth: int
    columns: int
    panel: int

    @property
    def nbytes(self) -> int:
        return ceil_div(self.columns, self.panel) * self.panel * self.depth * self.dtype.itemsize

    def emit(self, fn: Function, buffer: Value, operand: Matrix) -> Matrix:
        """Fill `buffer` from `operand`, and give the operand to use in its place."""
        e = VectorEmitter(fn, self.dtype)
        order = 1 if self.side else -1
        step, column_stride = operand.strides[-2:][::order]
        packed_strides = (self.panel * e.itemsize, self.depth * e.itemsize)

        def pack(column: Index, count: int) -> None:
            target, source = e.at(buffer, (column, packed_strides[1])), e.at(operand.data, (column, column_stride))
            pack_panel(e, target, self.panel, source, (self.depth, count), (step, column_stride))

        rest = self.columns % self.panel
        for column in e.each(0, self.columns - rest, self.panel):
            pack(column, self.panel)
        pack(self.columns - rest, rest)
        return Matrix(buffer, operand.shape, (0,) * (len(operand.shape) - 2) + packed_strides[::order], self.panel)
