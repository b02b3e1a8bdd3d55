"""Matrix products in native code.

    emit_matmul(fn, out, Matrix(data, shape, strides), Matrix(...), dtype)

writes `left @ right` to the pointer `out`, which is C-contiguous and overlaps neither operand. Both have `dtype`, one
rank of 2 or more, and the same leading sizes; a vector has an axis of size 1. Sizes and byte strides are Python ints
where known, which makes far better code, else `i64` values. Operands may be empty, unaligned or broadcast. A product
cannot fail, needs no GIL, and takes no memory but 48 KiB of stack. Where `is_unrolled`, it is straight-line code that
leaves operands in an `alloca` free to live in registers; otherwise it is a call.

An operand that a loop does not change may be worth rearranging once, before that loop:

    packing = plan_packing(left, right, dtype, side)     # side 0 is left; uses no `data`, nor run-time values
    if packing:
        right = packing.emit(fn, buffer, right)          # `packing.nbytes` bytes, best aligned to 64

The result stands for that operand in that product, and is good for nothing else. Pack one operand at most.
"""

from autograph.runtime.native.matmul.dispatch import emit_matmul, is_unrolled, plan_packing
from autograph.runtime.native.matmul.operands import Matrix
from autograph.runtime.native.matmul.packing import Packing

__all__ = ["Matrix", "Packing", "emit_matmul", "is_unrolled", "plan_packing"]
