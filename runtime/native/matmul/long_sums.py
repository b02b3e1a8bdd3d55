"""Products with a small result and a long depth, such as a dot product, which threads can share only by their sums.

How the sums are split depends on the sizes alone, so the result does not depend on the number of threads.
"""

from typing import Any

from autograph.runtime.native.ir import I8, Value
from autograph.runtime.native.matmul.operands import Index, Product, next_power_of_two
from autograph.runtime.native.matmul.sharing import CHUNK_WORK, Kernel, call_kernel, each_chunk, share, steps_of, work
from autograph.runtime.native.matmul.vectors import Span, VectorEmitter

_MAX_RESULT_BYTES = 2 << 10
_PARTIAL_RESULT_BYTES = 16 << 10
_MAX_PIECES = 32
_STEPS_PER_CUT = 64  # keeps each piece's vectors aligned as the whole's are


def call_in_pieces(e: VectorEmitter, kernel: Kernel, p: Product) -> None:
    """As `call_kernel`, but a long product with a small result is made as the sum of several shorter ones."""
    size = p.rows * p.columns if isinstance(p.rows, int) and isinstance(p.columns, int) else None
    if size is None or size * e.itemsize > _MAX_RESULT_BYTES:
        call_kernel(e.fn, e.dtype, kernel, p)
        return
    result_bytes, width = size * e.itemsize, min(e.width, next_power_of_two(size))
    most = min(_MAX_PIECES, _PARTIAL_RESULT_BYTES // result_bytes)
    affordable = e.div(work(e, p), CHUNK_WORK)

    def piece(e: VectorEmitter, chunk: Index, captured: list[Any]) -> None:
        pieces, *fields = captured
        p = Product(*fields)
        first, end = share(e, p.depth, _STEPS_PER_CUT, chunk, pieces)
        part = steps_of(e, p, first, e.sub(end, first))._replace(out=e.at(p.out, (chunk, result_bytes)))
        call_kernel(e.fn, e.dtype, kernel, part)

    def in_pieces() -> None:
        pieces = e.round_down(e.min(affordable, most), 2)
        partial = e.fn.alloca(I8, most * result_bytes, align=e.width * e.itemsize)
        each_chunk(e, pieces, [pieces, *p._replace(out=partial)], piece)
        for first in e.each(0, size, width):
            span = Span(0, e.min(e.sub(size, first), width), width)
            total = _total(e, e.at(partial, (first, e.itemsize)), span, pieces, result_bytes)
            e.store(total, e.at(p.out, (first, e.itemsize)), span, e.itemsize)

    e.choose(e.at_most(affordable, 1), lambda: call_kernel(e.fn, e.dtype, kernel, p), in_pieces)


def _total(e: VectorEmitter, first: Value, span: Span, count: Index, stride: int) -> Value:
    def add(index: Index, total: list[Value]) -> list[Value]:
        return [e.plus(total[0], e.load(e.at(first, (index, stride)), span, e.itemsize))]

    return e.fold(0, count, 1, [e.zero(span.width)], add)[0]
