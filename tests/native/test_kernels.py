"""Reductions and layouts that random graphs of small whole numbers do not reach: NaN, rounding, great sizes."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

from autograph.runtime.graph.builder import scalar
from tests.native.entries import assert_agree, compiled, counted, sliced

RNG = np.random.default_rng(0)


def reductions(names, axes):
    return lambda b, x: [b.emit("reduce", x, name=name, axes=axis) for name in names for axis in axes]


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(1, 3), (3, 5), (37, 43), (300, 301)])
def test_extremes_find_the_first_nan_or_tie(shape, dtype):
    x = RNG.choice([-np.inf, -1, 0, 2, np.inf], shape).astype(dtype)
    x.flat[RNG.integers(0, x.size, shape[0] // 2)] = np.nan
    x[0] = -np.inf
    assert_agree(reductions(["maximum", "argmax", "argmin"], [(0,), (1,)]), x)
    assert_agree(reductions(["minimum", "argmax"], [(0,)]), x.ravel().copy(), fixed_sizes=False)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8"])
def test_integer_reductions_wrap(dtype):
    x = RNG.integers(0, 256, (5, 8 * 70), np.uint8).view(dtype) if dtype != "?" else RNG.random((5, 70)) < 0.9
    assert_agree(reductions(["add", "multiply", "minimum", "argmax"], [(0,), (1,)]), x.copy())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_long_sum_is_about_as_accurate_as_a_pairwise_one(dtype):
    x = np.full(3_000_001, 0.1, dtype)
    (total,) = compiled(reductions(["add"], [(0,)]), x, fixed_sizes=False)(x)
    assert math.isclose(total, float(x[0]) * x.size, rel_tol=16 * np.finfo(dtype).eps)


def test_a_sum_does_not_depend_on_the_number_of_threads():
    program = (
        "import numpy as np; from tests.native.entries import compiled;"
        "x = np.random.default_rng(0).normal(size=(700, 901));"
        "body = lambda b, x: [b.emit('reduce', b.map('sin', x), name='add', axes=a) for a in [(0, 1), (0,), (1,)]];"
        "print([each.tobytes().hex() for each in compiled(body, x)(x)])"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"AUTOGRAPH_NUM_THREADS": count})
        for count in "13"
    }
    assert len(outputs) == 1


def test_one_compiled_kernel_serves_every_length_and_stride():
    def body(b, x, y):
        return [b.map("multiply", x, y), b.emit("reduce", b.map("multiply", x, y), name="add", axes=(0,))]

    memory = np.arange(400.0)
    entry = compiled(body, memory[::2], memory[::2], fixed_sizes=False)
    for length in range(70):
        for x in (memory[:length], memory[: 3 * length : 3], memory[:length][::-1], np.broadcast_to(2.0, length)):
            product, total = entry(x, memory[5 : 5 + length])
            assert list(product) == list(x * memory[5 : 5 + length]) and total == product.sum()


@pytest.mark.parametrize("where", [0, 777, 4999, None])
def test_any_and_all_stop_early(where):
    x = np.zeros(5000, bool)
    x[slice(0) if where is None else where] = True
    assert_agree(reductions(["logical_or"], [(0,)]), x)
    assert_agree(reductions(["logical_and"], [(0,)]), ~x)


@pytest.mark.parametrize("trips", [0, 1, 4])
@pytest.mark.parametrize("size", [3, 12, 5000])
def test_a_carried_array_keeps_its_identity_and_spares_its_source(size, trips):
    def body(b, x, trips):
        def trip(index, array):
            return [b.where(b.map("less", array, scalar(3, x.dtype)), b.map("square", array), array)]

        return counted(b, 0, trips, [x], trip)

    assert_agree(body, np.linspace(0, 6, size), np.int64(trips))


def test_a_carried_array_that_has_a_second_name_is_not_overwritten():
    def body(b, x):
        def trip(index, array, second):
            (kept,) = b.branch(b.equal(index, 2), lambda: [array], lambda: [second])
            return [b.map("add", array, array), kept]

        return counted(b, 0, 5, [x, x], trip)

    assert_agree(body, np.arange(5000.0))


def test_a_new_axis_merges_with_one_whose_size_is_known_only_at_run_time():
    def body(b, x, column):
        b.emit("assign", column, b.view(x, [0], [((0,), 20, 1), ((), 1, 0)]))
        return []

    assert_agree(body, np.arange(20.0), np.zeros((20, 1)), fixed_sizes=False)


def test_a_recurrence_through_memory():
    def body(b, x, start):
        def trip(j):
            b.emit("store", x, b.map("add", b.emit("load", x, b.subtract(j, 1)), b.emit("load", x, j)), j)

        counted(b, start, 50, [], trip)
        return [sliced(b, x, (1, 4))]

    for start in (1, 20, 10**15):
        assert_agree(body, np.arange(50.0), np.int64(start))


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.float32, np.int64, np.complex64, np.complex128])
def test_selection_by_a_mask_of_every_length(dtype):
    def body(b, x, mask):
        count = b.emit("reduce", b.cast(mask, np.dtype(np.int64)), name="add", axes=tuple(range(len(mask.shape))))
        return [b.emit("compress", x, mask, count)]

    generator = np.random.default_rng(0)
    values, mask = (generator.integers(0, 9, 400) * 1.5).astype(dtype), generator.random(400) < 0.6
    entry = compiled(body, values[::2], mask, fixed_sizes=False)
    for length in range(140):
        for x in (values[:length], values[: 2 * length : 2]):
            np.testing.assert_array_equal(entry(x, mask[:length])[0], x[mask[:length]], strict=True)
    assert_agree(body, values[:396].reshape(6, 66)[:, ::-1], mask[:396].reshape(6, 66))


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "f8", "c16"])
@pytest.mark.parametrize("columns", [2, 3, 4, 5, 6, 8])
def test_short_rows_are_taken_apart_and_put_together(columns, dtype):
    def body(b, x, y):
        across = b.emit("reduce", x, name="add", axes=(1,))
        spread = b.view(across, [0], [((0,), b.dims(x)[0], 1), ((), columns, 0)])
        b.emit("assign", y, b.map("multiply", b.map("add", x, spread), y))
        return [across, y, *reductions(["add", "argmax"], [(0,), (1,)])(b, y)]

    x, y = RNG.integers(0, 3, (2, 601, columns)).astype(dtype)
    assert_agree(body, x.copy(), y.copy())


@pytest.mark.parametrize("length", [3, 13, 500])
@pytest.mark.parametrize("extreme", [-0.0, -5.0, -np.inf, -np.nan])
def test_the_greatest_magnitude(extreme, length):
    x = np.zeros(length)
    x[length // 2] = extreme
    assert_agree(lambda b, x: [b.emit("reduce", b.map("absolute", x), name="maximum", axes=(0,))], x)


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16"])
@pytest.mark.parametrize("spacing", [2, 3, 4])
def test_spaced_elements_leave_their_gaps_alone(spacing, dtype):
    def body(b, x, y):
        some, others = (b.view(each, [0], [((0,), 204, spacing)]) for each in (x, y))
        b.emit("assign", others, b.map("add", some, others))
        return [y, b.emit("reduce", others, name="argmax", axes=(0,))]

    assert_agree(body, *(RNG.integers(0, 3, 203 * spacing + 1).astype(dtype) for _ in range(2)))
