"""Native matrix products, against NumPy's."""

import ctypes
import random

import numpy as np
import pytest

from autograph.runtime.native import engine, ir
from autograph.runtime.native.ir import I64, PTR, VOID
from autograph.runtime.native.matmul import Matrix, emit_matmul, plan_packing

DTYPES = [np.dtype(code) for code in "dfDFqiHb?"]
LAYOUTS = ["rows", "columns", "gaps", "reversed", "unaligned", "broadcast"]


def sample(shape, dtype, layout="rows", seed=0):
    """Small whole numbers, so that every order of summation gives the same result."""
    rng, dtype = np.random.default_rng([seed, *shape]), np.dtype(dtype)
    values = rng.integers(-4, 5, shape)
    if dtype.kind == "c":
        values = values + 1j * rng.integers(-4, 5, shape)
    values = rng.random(shape) < 0.15 if dtype.kind == "b" else values.astype(dtype)
    match layout:
        case "columns":
            return np.ascontiguousarray(values.mT).mT
        case "gaps":
            return values.repeat(2, -1).repeat(3, -2)[..., ::3, ::2]
        case "reversed":
            return values[..., ::-1, ::-1]
        case "unaligned":
            return np.frombuffer(b"\0" + values.tobytes(), dtype, offset=1).reshape(shape)
        case "broadcast":
            return np.broadcast_to(values[..., :1, :], shape)
    return values


class Compiled:
    """A product specialised for `left` and `right`, but for what `dynamic` names: m, k, n, batch, or strides.

    `pack` is a side to pack first, where that is planned.
    """

    def __init__(self, left, right, dynamic=(), pack=None):
        self.module = ir.Module()
        fn = self.module.function("product", VOID, [PTR] * 5)
        out, *data, table, buffer = fn.parameters
        batch, slots = ["batch"] * (left.ndim - 2), iter(range(4 * left.ndim))

        def field(value, is_dynamic):
            pointer = fn.offset(table, next(slots), I64)
            return fn.load(I64, pointer) if is_dynamic else value

        def describe(pointer, array, axes):
            shape = tuple(field(size, axis in dynamic) for size, axis in zip(array.shape, [*batch, *axes], strict=True))
            is_known = [stride in (0, array.itemsize) or not dynamic for stride in array.strides]
            strides = (field(s, "strides" in dynamic or not k) for s, k in zip(array.strides, is_known, strict=True))
            return Matrix(pointer, shape, tuple(strides))

        operands = [describe(data[0], left, "mk"), describe(data[1], right, "kn")]
        self.packing = None if pack is None else plan_packing(*operands, left.dtype, pack)
        if self.packing:
            operands[pack] = self.packing.emit(fn, buffer, operands[pack])
        emit_matmul(fn, out, *operands, left.dtype)
        fn.ret()
        self._function = engine.load(self.module).function("product", None, *[ctypes.c_void_p] * 5)

    def __call__(self, left, right):
        shape = left.shape[:-1] + right.shape[-1:]
        sizes = (int(np.prod(shape)) * left.itemsize, self.packing.nbytes if self.packing else 0)
        out, buffer = (np.full(size + 512, 0xFF, np.uint8) for size in sizes)
        table = np.array([*left.shape, *left.strides, *right.shape, *right.strides])
        self._function(*(array.ctypes.data for array in (out[256:], left, right, table, buffer[256:])))
        for memory in (out, buffer):
            assert (memory[:256] == 0xFF).all() and (memory[-256:] == 0xFF).all(), "wrote outside its memory"
        return out[256:-256].view(left.dtype).reshape(shape)

    def check(self, left, right):
        result, expected = self(left, right), left @ right
        np.testing.assert_array_equal(result, expected, strict=True)
        if left.dtype.kind == "b":
            assert result.tobytes() == expected.tobytes()


def check(left, right, **options):
    compiled = Compiled(left, right, **options)
    compiled.check(left, right)
    return compiled


def random_case(seed):
    """Sizes on both sides of each kernel's edges, in any layout, with any of them known only at run time."""
    rng = random.Random(seed)
    sizes = rng.choice([[1, 2, 3, 4, 5], [0, 1, 1, 2, 3, 7, 8, 10, 13, 16, 33], [1, 1, 3, 10, 17, 64, 70, 130, 300]])
    m, k, n = rng.choices(sizes, k=3)
    batch = rng.choice([(), (), (), (2,), (3, 1, 2)])
    dtype = rng.choices(DTYPES, [5, 3, 2, 2, 1, 1, 1, 1, 1])[0]
    operands = []
    for side, shape in enumerate([(m, k), (k, n)]):
        stored = tuple(rng.choice([size, 1]) for size in batch) + shape
        layout = rng.choices(LAYOUTS, [5, 5, 1, 1, 1, 1])[0]
        operands.append(np.broadcast_to(sample(stored, dtype, layout, side), batch + shape))
    dynamic = rng.sample(["m", "k", "n", "batch", "strides"], rng.choice([0, 0, 0, 1, 2, 4]))
    return *operands, {"dynamic": dynamic, "pack": rng.choice([None, 0, 1])}


@pytest.mark.parametrize("seed", range(120))
def test_random_products(seed):
    left, right, options = random_case(seed)
    check(left, right, **options)
