"""Every native loop and cast against NumPy, on edge values and seeded random ones."""

import itertools
import math
import operator
from ctypes import c_int64, c_void_p
from functools import cache, partial

import numpy as np
import pytest

from autograph.runtime.graph.ufunc_loops import NAMES, is_native
from autograph.runtime.native import elementwise, engine, ir
from autograph.runtime.native.target import host

DTYPES = [np.dtype(code) for code in "? i1 u1 i2 u2 i4 u4 i8 u8 f4 f8 c8 c16".split()]
INTEGERS = [dtype for dtype in DTYPES if dtype.kind in "iu"]
FLOATS = [dtype for dtype in DTYPES if dtype.kind == "f"]
RANDOM_COUNT = 3000

ROUNDED = set(
    """power cbrt exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 hypot erf erfc
    sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arccosh arctanh""".split()
)
ROUNDED_IF_COMPLEX = {"multiply", "square", "absolute"}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def join(real, imag):
    return np.stack([real, imag], axis=-1).view(real.dtype.char.upper())[..., 0]


def overflows(operation):
    def reference(a, b):
        exact = operation(a.astype(object), b.astype(object))
        return (exact < -(2**63)) | (exact >= 2**63)

    return reference


# The ops that are no ufunc: their number of operands, and what they mean.
EXTRAS = {
    "where": (3, np.where),
    "complex": (2, join),
    "real": (1, np.real),
    "imag": (1, np.imag),
    "erf": (1, lambda x: np.array([math.erf(item) for item in x], x.dtype)),
    "erfc": (1, lambda x: np.array([math.erfc(item) for item in x], x.dtype)),
    "add_overflows": (2, overflows(operator.add)),
    "subtract_overflows": (2, overflows(operator.sub)),
    "multiply_overflows": (2, overflows(operator.mul)),
}


def edge_values(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        small = [0, 1, 2, 3, 7, 10, info.bits - 1, info.bits, info.bits + 1, 2**26 + 1, 2**32, 2**53 - 1, 2**53 + 1]
        numbers = [*small, *(-number for number in small), info.min, info.min + 1, info.max - 1, info.max]
        return np.array([number for number in numbers if info.min <= number <= info.max], dtype)
    info = np.finfo(dtype)
    sizes = [0, 1, 2.5, np.inf, np.nan, info.max, info.smallest_subnormal]
    if dtype.kind == "f":
        sizes += [0.1, 0.5, 0.75, 1.5, 2, 3, 1 - info.epsneg, 1 + info.eps, np.pi / 2, np.pi, 20, 1e5, 1e12, 1e22]
        sizes += [info.tiny, info.eps, 1 / info.eps, 1 / info.eps + 1, 2**31, 2**63, np.sqrt(info.max), info.max / 3]
        sizes += [np.log(info.max) + step for step in (-0.2, 0.2, 1)] + [np.log(info.smallest_subnormal), info.maxexp]
    values = np.array([*sizes, *(-size for size in sizes)], info.dtype)
    return values if dtype.kind == "f" else join(*np.meshgrid(values, values)).ravel()


def random_values(dtype, rng, count):
    """Values of every size, a third each of them any bit pattern, moderate, and small."""
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    if dtype.kind == "c":
        return join(*(random_values(np.finfo(dtype).dtype, rng, count) for _ in range(2)))
    anything = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype)
    if dtype.kind == "f":
        anything = np.where(np.isnan(anything), np.nan, anything)  # NumPy's loops disagree on signalling NaNs
        moderate, small = rng.normal(size=count) * 2 ** rng.uniform(-12, 12, count), rng.normal(size=count)
    else:
        moderate, small = anything >> (4 * dtype.itemsize), rng.integers(-70, 70, count)
    return np.choose(np.arange(count) * 3 // count, [anything, moderate.astype(dtype), small.astype(dtype)])


@cache
def samples(*dtypes):
    """Arrays that hold every combination of edge values, and then random ones."""
    rng = np.random.default_rng(0)
    grids = np.meshgrid(*map(edge_values, dtypes))
    return [np.concatenate([grid.ravel(), random_values(grid.dtype, rng, RANDOM_COUNT)]) for grid in grids]


class Kernels:
    """Loops over arrays, compiled together as one module because that is much quicker."""

    def __init__(self, width):
        self.width = width
        self.module = ir.Module()
        self.pending = []

    def add(self, body, inputs, result_dtype):
        """Have `run` apply `body(fn, *operands)` to the inputs. A complex array's parts are passed apart."""
        fn = self.module.function(f"kernel{len(self.pending)}", ir.VOID, [ir.I64, ir.PTR])
        count, table = fn.parameters
        pointers = (fn.load(ir.PTR, fn.offset(table, slot, ir.PTR)) for slot in itertools.count())
        with fn.loop(0, count, self.width) as loop:

            def address(dtype):
                return fn.offset(next(pointers), loop.index, ir.memory_type(dtype))

            def load(dtype):
                stored = fn.load(ir.memory_type(dtype, self.width), address(dtype))
                return fn.convert("trunc", stored, ir.register_type(dtype, self.width))

            result = body(
                fn, *[(load(x.dtype), load(x.dtype)) if x.dtype.kind == "c" else load(x.dtype) for x in inputs]
            )
            for part in result if result_dtype.kind == "c" else [result]:
                assert part.type == ir.register_type(result_dtype, self.width)
                fn.store(fn.convert("zext", part, ir.memory_type(result_dtype, self.width)), address(result_dtype))
        fn.ret()
        self.pending.append((fn.name, inputs, result_dtype))

    def add_loop(self, name, inputs, result_dtype):
        """An input that is a NumPy scalar becomes a constant operand."""
        dtype = inputs[-1].dtype

        def body(fn, *loaded):
            loaded = iter(loaded)
            operands = [next(loaded) if x.ndim else ir.dtype_constant(dtype, x.item(), self.width) for x in inputs]
            return elementwise.emit(fn, name, operands, dtype, self.width)

        self.add(body, [x for x in inputs if x.ndim], result_dtype)

    def run(self):
        code = engine.load(self.module)
        for name, inputs, result_dtype in self.pending:
            count = len(inputs[0])
            arrays = [
                np.resize(part, count + self.width)
                for x in (*inputs, np.zeros(count, result_dtype))
                for part in ((x.real, x.imag) if x.dtype.kind == "c" else (x,))
            ]
            code.function(name, None, c_int64, c_void_p)(count, (c_void_p * 8)(*(x.ctypes.data for x in arrays)))
            yield (join(*arrays[-2:]) if result_dtype.kind == "c" else arrays[-1])[:count]


def apply(name, *inputs, width):
    kernels = Kernels(width)
    kernels.add_loop(name, inputs, inputs[0].dtype)
    return next(kernels.run())


def mismatches(actual, expected, ulps):
    """Where the two differ by more than `ulps`, which for complex numbers are those of the larger part."""
    if expected.dtype.kind not in "fc":
        return actual != expected
    pairs = [(actual.real, expected.real), (actual.imag, expected.imag)]
    largest = np.fmax(*(np.where(np.isfinite(want), abs(want), 0) for _, want in pairs))
    allowed = ulps * np.spacing(np.minimum(largest, np.finfo(largest.dtype).max / 1.5))
    wrong = np.zeros(len(expected), bool)
    for got, want in pairs:
        close = np.where(got == want, np.signbit(got) == np.signbit(want), abs(got - want) <= allowed)
        wrong |= ~(close | (np.isnan(got) & np.isnan(want)))
    return wrong


def report(label, inputs, actual, expected, wrong):
    return [
        f"{label}{tuple(np.broadcast_to(x, wrong.shape)[i].item() for x in inputs)} = {actual[i]}, not {expected[i]}"
        for i in np.flatnonzero(wrong)[:3]
    ]


def reference(name, inputs, width):
    if name in EXTRAS:
        return EXTRAS[name][1](*inputs)
    if inputs[0].dtype.kind == "c" and name in ("multiply", "square") and width == 1:
        return np.array([a * b for a, b in zip(inputs[0], inputs[-1], strict=True)])  # overflows as scalars do
    return getattr(np, name)(*inputs)


def check_loops(cases, width):
    """Compare each (name, inputs) with NumPy."""
    kernels = Kernels(width)
    references = [reference(name, inputs, width) for name, inputs in cases]
    for (name, inputs), expected in zip(cases, references, strict=True):
        kernels.add_loop(name, inputs, expected.dtype)
    failures = []
    for (name, inputs), expected, actual in zip(cases, references, kernels.run(), strict=True):
        rounded = name in ROUNDED or (inputs[0].dtype.kind == "c" and name in ROUNDED_IF_COMPLEX)
        wrong = mismatches(actual, expected, 4 if rounded else 0)
        if name in ("fmax", "fmin"):
            wrong &= inputs[0] != inputs[1]  # which zero NumPy picks depends on the position in the array
        failures += report(name, inputs, actual, expected, wrong)
    assert not failures, "\n".join(failures)


def inputs_for(name, dtype):
    if name == "where":
        a, b = samples(dtype, dtype)
        return [np.arange(len(a)) % 3 == 0, a, b]
    inputs = samples(*[dtype] * (EXTRAS[name][0] if name in EXTRAS else getattr(np, name).nin))
    if name == "power" and dtype.kind == "i":
        return [inputs[0], inputs[1] & np.iinfo(dtype).max]
    return inputs


def scalar_and_full_width(dtypes):
    return [pytest.param(dtype, width, id=f"{dtype}x{width}") for dtype in dtypes for width in (1, host().lanes(dtype))]


# Three lanes fill no register, so they take the portable code even where the CPU has special instructions.
@pytest.mark.parametrize(("dtype", "width"), [*scalar_and_full_width(DTYPES), *((dtype, 3) for dtype in FLOATS)])
def test_every_native_loop(dtype, width):
    check_loops([(name, inputs_for(name, dtype)) for name in sorted(NAMES) if is_native(name, dtype)], width)


@pytest.mark.parametrize(("dtype", "width"), scalar_and_full_width(INTEGERS))
def test_constant_integer_operands(dtype, width):
    (x,) = samples(dtype)
    divisors = np.array([0, 1, 2, 7, 64, -1, -3, np.iinfo(dtype).max // 2 + 1]).astype(dtype)
    cases = [(name, [x, divisor]) for name in ("floor_divide", "remainder", "fmod") for divisor in divisors]
    check_loops(cases + [("power", [x, dtype.type(exponent)]) for exponent in (0, 1, 2, 13)], width)


@pytest.mark.parametrize(("dtype", "width"), scalar_and_full_width(FLOATS))
def test_constant_float_operands(dtype, width):
    (x,) = samples(dtype)
    x = np.concatenate([x, 2 ** np.arange(np.finfo(dtype).minexp, np.finfo(dtype).maxexp, 0.37, dtype)])
    exponents = [*np.arange(-4, 5.5, 0.5), 12, -13, 32, 33, 1 / 3, np.inf, np.nan]
    cases = [("power", [x, dtype.type(exponent)]) for exponent in exponents]
    cases += [("power", [dtype.type(base), x]) for base in (2, 10, 0.9, 1, 0, -2)]
    cases += [(name, [x, dtype.type(bound)]) for name in ("maximum", "minimum") for bound in (0, -1, np.nan)]
    check_loops(cases, width)


@pytest.mark.parametrize("exponent", [2, 3, -2])
def test_constant_complex_exponents(exponent):
    (z,) = samples(np.dtype(complex))
    actual = apply("power", z, np.complex128(exponent), width=host().lanes(z.dtype))
    assert not mismatches(actual, z**exponent, 4).any()


def test_integer_power_ends_on_a_negative_exponent():
    assert apply("power", np.array([1, 1]), np.array([-1, -(2**63)]), width=2).tolist() == [1, 1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.skipif(not host().has_fma, reason="these are then NumPy's own loops")
def test_representable_results_are_exact(dtype):
    vectorised = partial(apply, width=host().lanes(dtype))
    base, exponent = (grid.ravel() for grid in np.meshgrid(np.arange(-40, 41), np.arange(24)))
    exact = base.astype(object) ** exponent.astype(object)
    fits = abs(exact) < 2 ** np.finfo(dtype).nmant
    assert vectorised("power", base[fits].astype(dtype), exponent[fits].astype(dtype)).tolist() == exact[fits].tolist()
    if dtype == np.float64:
        assert vectorised("log10", np.array([10**n for n in range(23)], dtype)).tolist() == list(range(23))
    whole = np.arange(-120, 120, dtype=dtype)
    assert vectorised("log2", vectorised("exp2", whole)).tolist() == whole.tolist()


@pytest.mark.parametrize("name", ["exp", "log", "log1p", "sin", "power", "arctan2", "arcsin"])
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_lane_does_not_depend_on_its_neighbours(name, dtype):
    inputs = inputs_for(name, dtype)
    order = np.random.default_rng(1).permutation(len(inputs[0]))
    in_order = apply(name, *inputs, width=host().lanes(dtype))
    assert not mismatches(apply(name, *(x[order] for x in inputs), width=3), in_order[order], 0).any()


@pytest.mark.parametrize("width", [1, 8])
def test_every_cast(width):
    kernels = Kernels(width)
    pairs = list(itertools.product(DTYPES, DTYPES))
    for source, target in pairs:
        kernels.add(partial(elementwise.cast, from_dtype=source, to_dtype=target, width=width), samples(source), target)
    failures = []
    for (source, target), actual in zip(pairs, kernels.run(), strict=True):
        (x,) = samples(source)
        expected = x.astype(target)
        wrong = mismatches(actual, expected, 0)
        if source.kind in "fc" and target == np.uint32:
            wrong &= (x.real > -(2**31)) & (x.real < 2**32)  # beyond this, NumPy depends on the position in the array
        failures += report(f"{source} to {target}", [x], actual, expected, wrong)
    assert not failures, "\n".join(failures)


def test_a_cast_constant_still_gets_the_cheap_code():
    fn = ir.Module().function("f", ir.F64, [ir.F64])
    two = elementwise.cast(fn, ir.constant(ir.I64, 2), np.dtype(int), np.dtype(float), 1)
    fn.ret(elementwise.emit(fn, "power", [fn.parameters[0], two], np.dtype(float), 1))
    assert "call" not in str(fn)


def test_costs_rank_the_loops():
    costs = [elementwise.cost(name, np.dtype(float)) for name in ("add", "divide", "exp", "power")]
    assert costs == sorted(set(costs))
