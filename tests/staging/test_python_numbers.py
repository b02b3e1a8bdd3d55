import itertools
import math
import operator

import numpy as np
import pytest

import autograph as ag

INTS = [0, 1, -1, 2, -7, 13]
FLOATS = [0.0, -0.0, 1.0, -2.0, 2.5, 1e308, math.inf, math.nan]


def pairs(first, second):
    return [(np.array(a), np.array(b)) for a, b in itertools.product(first, second)]


@pytest.mark.parametrize("name", "add sub mul truediv floordiv mod pow lshift rshift and_ xor lt ge eq".split())
@pytest.mark.parametrize("kinds", [(INTS, INTS), (INTS, FLOATS), (FLOATS, INTS), ([True, False], [True, False])])
def test_operators(agrees, name, kinds):
    function = getattr(operator, name)
    calls = pairs(*kinds)
    if name == "pow":  # a complex result is refused
        calls = [(a, b) for a, b in calls if a >= 0 or b != 2.5]
    agrees(lambda a, b: function(a.item(), b.item()), *calls)


@pytest.mark.parametrize(
    "function",
    [
        *(math.sqrt, math.log, math.log1p, math.exp, math.sin, math.acos, math.cosh, math.erf, math.floor, math.isnan),
        *(int, round, abs, bool, complex, operator.neg),
    ],
)
def test_functions_of_a_float(agrees, function):
    finite = [value for value in FLOATS if value != 1e308 or function not in (math.floor, int, round)]
    agrees(lambda a: function(float(a)), *map(np.float64, finite))


def test_large_ints_compare_exactly_with_floats(agrees):
    ints, floats = [2**53, 2**53 + 1, 2**63 - 1, -(2**63)], [2.0**53, 2.0**63, -(2.0**63)]
    agrees(lambda a, b: (int(a) == float(b), int(a) < float(b), float(b) < int(a), a == b), *pairs(ints, floats))


@pytest.mark.parametrize(
    "grow", [lambda n: n + n, lambda n: n * n, lambda n: n**5, lambda n: n << 3, lambda n: -n - n - 1]
)
def test_an_int_that_outgrows_64_bits_is_an_error_not_a_wrong_value(stage, grow):
    with pytest.raises(OverflowError, match=r"test_python_numbers\.py") as caught:
        stage(lambda n: grow(int(n)))(np.int64(2**62))
    assert isinstance(caught.value, ag.StagingError)


def test_a_complex_power_is_refused(stage):
    root = stage(lambda x: float(x) ** 0.5)
    assert root(np.float64(4)) == 2.0
    with pytest.raises(ag.StagingError, match="complex"):
        root(np.float64(-4))


def test_a_product_of_complex_scalars_is_not_fused(stage):
    staged = stage(lambda a, b: a * b)
    for a, b in np.random.default_rng(0).normal(size=(50, 4)).view(complex):
        assert staged(a, b) == a * b


@pytest.mark.parametrize("base", [-0.0, -math.inf, 6.25])
def test_a_scalar_to_the_power_of_a_half_is_not_its_root(stage, base):
    def powers(x):
        return float(x) ** 0.5, x**0.5, np.float32(x) ** 0.5, np.power(x, 0.5)

    with np.errstate(invalid="ignore"):
        assert repr(stage(powers)(np.float64(base))) == repr(powers(np.float64(base)))
