"""Large products, by the BLAS that NumPy has loaded, through the inner loop of `np.matmul`.

For operands that BLAS can read as they are, that loop allocates nothing, cannot fail and touches no Python object.
For others it would copy them or multiply slowly, depending on NumPy's version, so we keep those for our own kernels.
"""

from functools import cache
from typing import Any

import numpy as np

from autograph.runtime.native.inner_loops import inner_loop
from autograph.runtime.native.ir import I64, NULL, PTR, VOID, Value
from autograph.runtime.native.matmul.indices import Condition, as_value
from autograph.runtime.native.matmul.operands import Index, Product
from autograph.runtime.native.matmul.vectors import VectorEmitter, parts_of

# Below these, BLAS spends too much on packing, and leaves its threads spinning against ours for too little gain.
_MIN_SIZE = 64
_MIN_MULTIPLICATIONS = 2**26

_MAX_INDEX = 2**31 - 2  # of a BLAS with 32-bit integers


@cache
def _inner_loop(dtype: np.dtype[Any]) -> int | None:
    """The address of the loop for `dtype`, if that is backed by BLAS."""
    configuration: Any = np.show_config(mode="dicts")
    if dtype.char not in "fdFD" or not configuration.get("Build Dependencies", {}).get("blas", {}).get("found"):
        return None
    return inner_loop(np.matmul, dtype)[0]


def is_large(e: VectorEmitter, p: Product) -> Condition:
    sizes = (p.rows, p.columns, p.depth)
    if any(isinstance(size, int) and size < _MIN_SIZE for size in sizes):
        return False
    multiplications = e.mul(e.mul(e.mul(p.rows, p.columns), p.depth), parts_of(e.dtype) ** 2)
    in_range = (e.all(e.at_most(_MIN_SIZE, size), e.at_most(size, _MAX_INDEX)) for size in sizes)
    return e.all(e.at_most(_MIN_MULTIPLICATIONS, multiplications), *in_range)


def suits_blas(e: VectorEmitter, p: Product) -> Condition:
    large = not p.panel and is_large(e, p)
    if large is False or not _inner_loop(e.dtype):
        return False
    left = _is_readable(e, p.left, (p.rows, p.left_row), (p.depth, p.left_step))
    right = _is_readable(e, p.right, (p.columns, p.right_column), (p.depth, p.right_step))
    return e.all(large, left, right)


def _is_readable(e: VectorEmitter, data: Value, first: tuple[Index, Index], second: tuple[Index, Index]) -> Condition:
    """Whether a matrix, given by the size and stride of each axis, is aligned and has rows or columns end to end."""

    def is_multiple(number: Index, unit: int) -> Condition:
        return number % unit == 0 if isinstance(number, int) else e.equal(e.fn.and_(number, unit - 1), 0)

    layouts = (
        e.all(
            e.equal(inner_stride, e.itemsize),
            is_multiple(outer_stride, e.itemsize),
            e.at_most(e.mul(inner_size, e.itemsize), outer_stride),
            e.at_most(outer_stride, _MAX_INDEX * e.itemsize),
        )
        for (inner_size, inner_stride), (_, outer_stride) in ((first, second), (second, first))
    )
    return e.all(is_multiple(e.fn.convert("ptrtoint", data, I64), e.dtype.alignment), e.any(*layouts))


def emit_blas(e: VectorEmitter, p: Product) -> None:
    fn, name, address = e.fn, f"numpy_matmul_{e.dtype.name}", _inner_loop(e.dtype)
    assert address is not None
    fn.module.bind(name, address)

    def array(type: str, *items: Index) -> Value:
        memory = fn.alloca(type, len(items))
        for position, item in enumerate(items):
            fn.store(as_value(item), fn.offset(memory, position, type))
        return memory

    # A generalised ufunc's loop takes the outer loop's size and strides first, then those of the core axes.
    operands = array(PTR, p.left, p.right, p.out)
    sizes = array(I64, 1, p.rows, p.depth, p.columns)
    strides = array(I64, 0, 0, 0, p.left_row, p.left_step, p.right_step, p.right_column, p.out_row, p.out_column)
    fn.call(name, VOID, [operands, sizes, strides, NULL])
