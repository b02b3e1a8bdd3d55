"""Every elementwise operation and reduction, on values at the edges of each dtype."""

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.graph import ufunc_loops

REALS = ["bool", "int8", "uint16", "int32", "int64", "uint64", "float32", "float64"]
UFUNCS = [ufunc for name in sorted(ufunc_loops.NAMES) if isinstance(ufunc := getattr(np, name, None), np.ufunc)]
OF_COMPLEX = """
    add subtract multiply divide negative conjugate absolute square exp log sin cos equal not_equal less
    maximum isnan isfinite logical_not
""".split()


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "f":
        sizes = np.array([0, 1e-20, 1e-5, 0.1, 0.5, 0.999, 1, 2.5, 3, 8, 30, 1000, 1e20, np.inf])
        return np.concatenate([sizes, -sizes, [np.nan]]).astype(dtype)
    limits = np.iinfo(dtype)
    numbers = [limits.min, limits.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, 12, 64, limits.max - 1, limits.max]
    return np.array([number for number in numbers if number >= limits.min], dtype)


def has_loop(ufunc, dtype):
    try:
        loop = ufunc.resolve_dtypes((dtype,) * ufunc.nin + (None,))
    except TypeError:
        return False
    return loop[0] == dtype and ufunc_loops.is_native(ufunc.__name__, dtype)


def check_ufuncs(target, ufuncs, values):
    def apply_all(a, b, exponents):
        results = []
        for ufunc in ufuncs:
            results.append(ufunc(a) if ufunc.nin == 1 else ufunc(a, exponents if ufunc is np.power else b))
        return results

    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    args = a, b, np.maximum(b, 0) if values.dtype.kind == "i" else b
    actual = target.run(apply_all, *args)
    with np.errstate(all="ignore"):
        expected = apply_all(*args)
    for ufunc, mine, theirs in zip(ufuncs, actual.values() if target.name == "onnx" else actual, expected, strict=True):
        mine = target.unpaired(mine, theirs) if target.name == "onnx" else mine
        if theirs.dtype.kind in "fc":
            precision = np.finfo(theirs.dtype)
            # `logaddexp` cancels near 0.
            atol = precision.eps if "logadd" in ufunc.__name__ else precision.tiny
            np.testing.assert_allclose(mine, theirs, 16 * precision.eps, atol, err_msg=ufunc.__name__, strict=True)
            # Which of two equal zeros is the greater depends on the processor in NumPy too.
            if theirs.dtype.kind == "f" and ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin):
                assert np.array_equal(*(np.signbit(each[theirs == 0]) for each in (mine, theirs))), ufunc
        else:
            np.testing.assert_array_equal(mine, theirs, err_msg=ufunc.__name__, strict=True)


@pytest.mark.parametrize("dtype", ["bool", "int8", "int64", "uint64", "float32", "float64"])
def test_ufuncs(target, dtype):
    values = edge_values(dtype)
    ufuncs = [ufunc for ufunc in UFUNCS if has_loop(ufunc, values.dtype)]
    if values.dtype.kind in "iu":
        ufuncs.remove(np.reciprocal)  # of 0, it is whatever the processor makes of infinity
    check_ufuncs(target, ufuncs, values)


def test_complex_ufuncs(target):
    values = np.array([1, -2j, 0.5 + 3j, -4 - 0.25j, 0.5 - 1j])
    check_ufuncs(target, [getattr(np, name) for name in OF_COMPLEX], values)


@pytest.mark.parametrize("dtype", REALS)
def test_reductions(target, dtype):
    def reduce_all(a, small):
        extremes = a.max(), a.min(axis=0), a.argmax(axis=1), a.argmin(), a.any(axis=0), a.all()
        return extremes, small.sum(), small.sum(axis=1), small.prod(axis=0), small[:0].sum(axis=0), small @ small.T

    values = edge_values(dtype)
    a = np.stack([values, np.roll(values, 3), np.where(values == values[1], values, values[0])])
    target.check(reduce_all, (a, np.abs(a[:, 3:9]) if a.dtype.kind == "f" else a))


def test_a_nan_is_the_extreme_wherever_it_lies(target):
    def extremes(x):
        return x.max(), x.min(), x.argmax(), x.argmin()

    positions = np.arange(5000)
    target.check(extremes, *[(np.where(positions == k, np.nan, np.sin(positions)),) for k in (0, 77, 4999, -1)])


def test_casts(target):
    def cast_all(whole, real):
        results = []
        for dtype in (*REALS, "complex64"):
            results.append((whole.astype(dtype), real.astype(dtype)))
        return results

    target.check(cast_all, (edge_values("int64"), np.array([0, 0.5, 1.9, 100.7, 300])))


def test_each_step_is_rounded_as_written(target):
    def steps(x, y):
        return (
            x / 3,
            x / y / x[::-1],
            x + 1e16 - 1e16,
            x * 3 * 0.1,
            x * 0.1 + y,
            y - x * (x / 7),
            x * (1 / y),
            1 % x.astype(int),
        )

    x, y = np.arange(1.0, 200), np.float64(7)
    actual = target.run(steps, x, y)
    np.testing.assert_array_equal(list(actual.values() if target.name == "onnx" else actual), steps(x, y))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_zero_keeps_its_sign(target, dtype):
    def zeros(x, mask):
        sums = x + 0.0, 0.0 + x, x - 0.0, x - -0.0, x + -0.0, x + np.zeros_like(x), x[1:2].sum(), x[1:2] @ x[:1]
        return *sums, np.where(mask, x, 1), np.where(~mask, x, -x), np.where(mask, -0.0, x), np.where(mask, x, x[1])

    args = np.array([0.0, -0.0, 0.0, -0.0], dtype), np.array([True, True, False, False])
    actual = target.run(zeros, *args)
    for mine, theirs in zip(actual.values() if target.name == "onnx" else actual, zeros(*args), strict=True):
        assert mine.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("operation", [lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b], ids="+-*")
def test_a_python_int_that_outgrows_64_bits_fails_the_run(target, operation):
    def on_python_ints(pair):
        return operation(int(pair[0]), int(pair[1]))

    if target.name == "onnx":
        run = target.load(target.model(on_python_ints, np.zeros(2, np.int64)))
    else:
        run = ag.function(on_python_ints, backend="jax")
    for a in edge_values("int64").tolist():
        for b in (-(2**63), -1, 0, 2, 2**63 - 1):
            if -(2**63) <= (exact := operation(a, b)) < 2**63:
                assert run(np.array([a, b])) in (exact, {"output_0": exact})
            else:
                with pytest.raises(Exception, match="64 bits"):
                    run(np.array([a, b]))
