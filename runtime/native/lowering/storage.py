"""Finds memory for new arrays."""

import math
from collections.abc import Sequence

from autograph.runtime.graph.ir import Node
from autograph.runtime.graph.types import MAX_SIZE, DType
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array, constants, dense_strides
from autograph.runtime.native.ir import I1, I64, PTR, Function, Value
from autograph.runtime.native.kernels.access import clear, part_count
from autograph.runtime.native.kernels.unrolled import MOST_LANES, MOST_SCALARS
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.unit import Site
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.matmul.operands import Index, next_power_of_two
from autograph.runtime.native.support import blocks, cpython


def on_stack(frame: Frame, dtype: DType, sizes: Sequence[Index]) -> Array:
    fn, known = frame.fn, constants(sizes)
    assert known is not None
    count, register = math.prod(known), 0
    if MOST_SCALARS < count <= MOST_LANES and count * dtype.itemsize <= frame.unit.costs.register_bytes:
        register = next_power_of_two(count) * part_count(dtype)
        type = ir.memory_type(dtype, register)
        data = fn.alloca(type, align=min(64, next_power_of_two(count) * dtype.itemsize))
        fn.store(ir.constant(type, 0), data)  # a store to some lanes then depends on no earlier trip
    else:
        data = fn.alloca(
            ir.memory_type(dtype), max(count, 1) * part_count(dtype), align=64 if count > MOST_SCALARS else None
        )
        if 0 < count <= MOST_SCALARS:
            clear(fn, data, count * dtype.itemsize)  # never `undef`, which could slip past a bounds check
    return Array(
        dtype, data, tuple(sizes), dense_strides(frame.e, sizes, dtype.itemsize), dense=len(sizes), register=register
    )


def _out_of_memory(node: Node) -> Site:
    return Site(node.location, MemoryError, "Unable to allocate an array")


def new_block(frame: Frame, size: Index, node: Node, wants_zeros: bool = False) -> Value:
    """The caller must see that it is released."""
    block = frame.fn.call(blocks.ALLOCATE, PTR, [frame.context, as_value(size), ir.constant(I1, wants_zeros)])
    frame.fail_unless(cpython.is_set(frame.fn, block), _out_of_memory(node))
    return block


def reserve(frame: Frame, dtype: DType, sizes: Sequence[Index], node: Node) -> None:
    size = as_value(_byte_count(frame.fn, dtype, sizes))
    frame.fail_unless(frame.fn.call(blocks.HAS_ROOM, I1, [frame.context, size]), _out_of_memory(node))


def _byte_count(fn: Function, dtype: DType, sizes: Sequence[Index]) -> Index:
    """Unsigned, and above `MAX_SIZE` where the product would overflow."""
    size: Index = min(dtype.itemsize * math.prod(size for size in sizes if isinstance(size, int)), 2 * MAX_SIZE)
    for factor in sizes:
        if isinstance(factor, Value):
            both = fn.intrinsic("umul.with.overflow", factor, size, result="{i64, i1}")
            size = fn.select(fn.field(both, 1, I1), -1, fn.field(both, 0, I64))
    return size


def on_heap(frame: Frame, dtype: DType, sizes: Sequence[Index], node: Node) -> Array:
    fn = frame.fn
    block = new_block(frame, _byte_count(fn, dtype, sizes), node, node in frame.analyses.wants_zeros)
    strides = dense_strides(frame.e, sizes, dtype.itemsize)
    return Array(dtype, fn.offset(block, blocks.HEADER_BYTES), tuple(sizes), strides, dense=len(sizes), owner=block)


def define_result(frame: Frame, node: Node, sizes: Sequence[Index]) -> Array:
    """Memory for the node's output, where `Placement` put it."""
    (result,) = node.outputs
    if result in frame.analyses.placement.on_stack:
        frame.values[result] = on_stack(frame, result.dtype, sizes)
    else:
        frame.own(result, on_heap(frame, result.dtype, sizes, node))
    return frame.array(result)
