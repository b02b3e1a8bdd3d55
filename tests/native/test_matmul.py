"""Native matrix products, against NumPy's."""

import ctypes
import hashlib
import itertools
import mmap
import os
import random
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from autograph.runtime.native import engine, ir
from autograph.runtime.native.ir import I64, PTR, VOID
from autograph.runtime.native.matmul import Matrix, emit_matmul, is_unrolled, plan_packing
from autograph.runtime.native.target import host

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


@pytest.mark.parametrize(
    ("m", "k", "n", "dtype", "layouts"),
    [
        (200, 784, 10, "d", "rows rows"),
        (784, 200, 10, "d", "columns rows"),
        (790, 600, 13, "f", "columns rows"),
        (790, 300, 16, "d", "columns rows"),
        (32, 256, 256, "f", "rows rows"),
        (30, 256, 250, "f", "rows columns"),
        (601, 301, 75, "d", "rows rows"),
        (131, 301, 175, "D", "columns columns"),
        (8, 700, 1001, "f", "rows rows"),
        (1001, 700, 1, "d", "rows gaps"),
        (1001, 700, 1, "d", "columns rows"),
        (200, 32, 1, "d", "rows rows"),
        (2, 2, 20001, "D", "rows rows"),
        (1, 100_003, 1, "d", "rows reversed"),
        (1, 100_003, 1, "F", "gaps rows"),
        (11, 20_011, 5, "d", "columns rows"),
        (3, 300_001, 1, "?", "rows rows"),
    ],
)
@pytest.mark.parametrize(("dynamic", "pack"), [((), None), ((), 0), ((), 1), ("k", None), ("mkn", None)])
def test_products_large_enough_for_blocks_and_threads(m, k, n, dtype, layouts, dynamic, pack):
    left, right = map(sample, [(m, k), (k, n)], [dtype] * 2, layouts.split(), [0, 1])
    check(left, right, dynamic=set(dynamic), pack=pack)


@pytest.mark.parametrize("dtype", "dF")
@pytest.mark.parametrize("layouts", ["rows rows", "columns rows", "rows columns", "gaps reversed"])
def test_one_compilation_serves_every_size(dtype, layouts):
    def operands(m, k, n):
        # Corners of larger matrices, which keep their strides.
        left, right = (sample((80, 80), dtype, layout, side) for side, layout in enumerate(layouts.split()))
        return left[:m, :k], right[:k, :n]

    compiled = Compiled(*operands(2, 2, 2), dynamic={"m", "k", "n"})
    for sizes in itertools.product([0, 1, 5, 8, 33, 79], repeat=3):
        compiled.check(*operands(*sizes))


@pytest.mark.parametrize(
    ("left", "right"),
    [((9, 40, 1, 64), (64, 48)), ((9, 40, 3, 64), (64, 48)), ((5000, 3, 3), (5000, 3, 3)), ((20, 30), (7, 50, 30, 20))],
)
@pytest.mark.parametrize("dynamic", [(), ["batch"]])
def test_long_batches(left, right, dynamic):
    batch = np.broadcast_shapes(left[:-2], right[:-2])
    check(*(np.broadcast_to(sample(shape, "d"), batch + shape[-2:]) for shape in (left, right)), dynamic=dynamic)


@pytest.mark.parametrize("dtype", "fdFD")
def test_large_products_are_blas_own_unless_it_cannot_read_them(dtype):
    rng = np.random.default_rng(0)
    left, right = (rng.standard_normal(shape).astype(dtype) for shape in [(400, 430), (410, 430)])
    compiled = Compiled(left, right.T, dynamic={"m", "k", "n", "strides"})
    compiled.check(left, right.T)  # bit for bit
    for layout in ["unaligned", "broadcast", "reversed"]:
        compiled.check(sample((400, 430), dtype, layout), sample((430, 410), dtype))


@pytest.mark.parametrize("sizes", [(4, 4, 4), (3, 7, 1), (1, 37, 1), (21, 37, 1), (21, 37, 11)])
@pytest.mark.parametrize("dynamic", [(), {"m", "k", "n"}])
def test_special_values_stay_in_their_own_sums(sizes, dynamic):
    m, k, n = sizes
    left, right = sample((m, k), "d"), sample((k, n), "d", seed=1)
    compiled = Compiled(left, right, dynamic)
    assert not np.signbit(compiled(np.zeros_like(left), -np.ones_like(right))).any()
    left[-1, -1], right[0, -1] = np.inf, np.nan if n > 1 else 1
    with np.errstate(invalid="ignore"):
        compiled.check(left, right)


def test_any_nonzero_byte_is_true():
    left, right = (np.random.default_rng(side).choice(np.uint8([0] * 9 + [2, 4, 128]), (40, 40)) for side in (0, 1))
    for other in (right, right.T, right[:, :1]):
        check(left.view(bool), other.view(bool))


@pytest.mark.skipif(os.name != "posix", reason="needs mprotect")
@pytest.mark.parametrize("sizes", [(3, 3, 3), (1, 37, 1), (21, 37, 1), (1, 37, 21), (21, 13, 11)])
@pytest.mark.parametrize("layout", ["rows", "columns", "reversed"])
@pytest.mark.parametrize("dynamic", [(), {"m", "k", "n"}])
def test_nothing_is_read_outside_the_operands(sizes, layout, dynamic):
    def fenced(shape, at_end):
        pages = np.frombuffer(mmap.mmap(-1, 3 * mmap.PAGESIZE), np.float32).reshape(3, -1)
        for page in pages[::2]:
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(page.ctypes.data), mmap.PAGESIZE, 0) == 0
        size = shape[0] * shape[1]
        flat = pages[1, -size:] if at_end else pages[1, :size]
        flat[:] = sample((size,), "f")
        rows = flat.reshape(shape)
        return {"rows": rows, "columns": flat.reshape(shape[::-1]).T, "reversed": rows[::-1, ::-1]}[layout]

    dynamic = {axis for axis, size in zip("mkn", sizes, strict=True) if axis in dynamic and size > 1}
    compiled = Compiled(fenced(sizes[:2], False), fenced(sizes[1:], False), dynamic)
    for at_end in (False, True):
        compiled.check(fenced(sizes[:2], at_end), fenced(sizes[1:], at_end))


def constant_matrix(data, shape, itemsize=8):
    return Matrix(data, shape, (shape[1] * itemsize, itemsize))


@pytest.mark.skipif(host().vector_registers * host().vector_bytes < 512, reason="too few registers")
@pytest.mark.parametrize(("n", "columns"), [(4, 4), (4, 1), (3, 3), (3, 1)])
def test_tiny_products_leave_their_operands_in_registers(n, columns):
    module, dtype = ir.Module(), np.dtype("d")
    fn = module.function("cube", VOID, [PTR] * 3)
    out, left, right = fn.parameters
    middle = fn.alloca(ir.F64, n * columns + 4096)  # a frame that would show, were it kept
    left = constant_matrix(left, (n, n))
    assert is_unrolled(left, constant_matrix(right, (n, columns)), dtype)
    emit_matmul(fn, middle, left, constant_matrix(right, (n, columns)), dtype)
    emit_matmul(fn, out, left, constant_matrix(middle, (n, columns)), dtype)
    fn.ret()
    assert not re.search(r"\b(rsp|sp)\b", engine.assembly(module))
    a, b, result = sample((n, n), "d"), sample((n, columns), "d", seed=1), np.empty((n, columns))
    engine.load(module).function("cube", None, *[ctypes.c_void_p] * 3)(result.ctypes.data, a.ctypes.data, b.ctypes.data)
    np.testing.assert_array_equal(result, a @ (a @ b))


def test_equal_products_share_a_kernel():
    module = ir.Module()
    fn = module.function("twice", VOID, [PTR] * 3)
    out, *operands = fn.parameters
    for pair in (operands, operands[::-1]):
        emit_matmul(fn, out, *(constant_matrix(data, (20, 20)) for data in pair), np.dtype("d"))
    assert len(module.functions) == 2


def test_packing_is_planned_where_it_pays():
    def plan(left, right, side):
        return plan_packing(constant_matrix(ir.NULL, left), constant_matrix(ir.NULL, right), np.dtype("d"), side)

    assert plan((200, 16), (16, 1), 0) and plan((32, 256), (256, 256), 1)
    assert not plan((4, 4), (4, 4), 1) and not plan((200, 16), (16, 1), 1) and not plan((4000, 4000), (4000, 1), 0)


def test_results_do_not_depend_on_the_number_of_threads():
    def digest(threads):
        path = os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])
        environment = os.environ | {"AUTOGRAPH_NUM_THREADS": threads, "PYTHONPATH": path}
        return subprocess.run([sys.executable, __file__], env=environment, check=True, capture_output=True).stdout

    assert digest("1") == digest("3") != b""


def print_digest_of_inexact_products():
    rng = np.random.default_rng(0)
    for m, k, n in [(1, 300_000, 1), (7, 30_000, 3), (1, 700, 900), (900, 700, 1), (90, 700, 110)]:
        left, right = rng.standard_normal((m, k), np.float32), rng.standard_normal((k, n), np.float32)
        result = Compiled(left, right)(left, right)
        np.testing.assert_allclose(result, left.astype(float) @ right, rtol=0, atol=1e-5 * k**0.5)
        print(hashlib.sha256(result.tobytes()).hexdigest())


if __name__ == "__main__":
    print_digest_of_inexact_products()
