"""The exponential and the functions made from it, on vectors.

Each writes its argument as `n * ln(2) + r`, so that `exp(x) = 2 ** n * exp(r)` with a small `r`.
"""

import math

from autograph.runtime.native.elementwise import coefficients
from autograph.runtime.native.elementwise.calls import library_call, patched
from autograph.runtime.native.elementwise.expression import Lanes, at_least, at_most, copysign, fma, where
from autograph.runtime.native.elementwise.floating_point import (
    LN2,
    exponent_bias,
    fraction_bits,
    from_exponent_field,
    nearest_multiple,
    polynomial,
    power_of_two,
    scale,
    split,
)

_LN2 = math.log(2)


def _saturating_exponent(x: Lanes) -> int:
    """Beyond this, in either direction, a power of two is infinite or zero."""
    return exponent_bias(x) + fraction_bits(x) + 2


def largest_normal_argument(x: Lanes) -> float:
    """Within this of zero, `exp` is a normal number with room to spare."""
    return (exponent_bias(x) - 3) * _LN2


def _clamped(x: Lanes, limit: float) -> Lanes:
    return at_least(at_most(x, limit), -limit)


def _reduce(x: Lanes) -> tuple[Lanes, Lanes]:
    n, _ = nearest_multiple(x, _LN2)
    high, low = split(LN2, x.dtype)
    return n, fma(n, -low, fma(n, -high, x))


def _reconstruct(n: Lanes, r: Lanes) -> Lanes:
    return scale(fma(r * r, polynomial(r, coefficients.EXP[r.bits]), r + 1), n)


def exp(x: Lanes) -> Lanes:
    return _reconstruct(*_reduce(_clamped(x, _saturating_exponent(x) * _LN2)))


def exp2(x: Lanes) -> Lanes:
    x = _clamped(x, _saturating_exponent(x))
    n, _ = nearest_multiple(x, 1)
    return _reconstruct(n, (x - n) * _LN2)


def precise_exp(x: Lanes, correction: Lanes) -> Lanes:
    """`exp(x + correction)`, so close before its one last rounding that a representable result comes out exact."""
    limit = _saturating_exponent(x) * _LN2
    correction = where(abs(x) < limit, correction, 0)
    x = _clamped(x, limit)
    n, _ = nearest_multiple(x, _LN2)
    high, low = split(LN2, x.dtype)
    r_high, r_low = fma(n, -high, x), fma(n, -low, correction)
    r = r_high + r_low
    head = r + 1
    lost = (1 - head) + r_high + r_low
    return scale(head + fma(r * r, polynomial(r, coefficients.EXPM1[x.bits]), lost), n)


def expm1(x: Lanes) -> Lanes:
    n, r = _reduce(at_least(at_most(x, (exponent_bias(x) + 1.25) * _LN2), -50))
    small = fma(r * r, polynomial(r, coefficients.EXPM1[x.bits]), r)
    half = power_of_two(n - 1)  # the whole would overflow a little before the result does
    return where(abs(x) < 2.0**-60, x, fma(half, small, half - 0.5) * 2)


def tanh(x: Lanes) -> Lanes:
    """The addition formula, on `tanh(r)` and `tanh(n * ln(2) / 2) = (2 ** n - 1) / (2 ** n + 1)`."""
    magnitude = at_most(abs(x), 20)
    n, field = nearest_multiple(magnitude, _LN2 / 2, offset=exponent_bias(x))
    r = fma(n, -_LN2 / 2, magnitude)  # the constant's error grows with n, but the slope of tanh falls faster
    square = r * r
    small = fma(square * r, polynomial(square, coefficients.TANH[x.bits]), r)
    power = from_exponent_field(field)
    less, more = power - 1, power + 1
    return copysign(fma(more, small, less) / fma(less, small, more), x)


def _hyperbolic(name: str, x: Lanes) -> Lanes:
    """The addition formulas. `sinh(r)` and `cosh(r) - 1` are the odd and the even terms of `expm1(r)`."""
    magnitude = abs(x)
    n, r = _reduce(magnitude)
    square, terms = r * r, coefficients.EXPM1[x.bits]
    even, odd = square * polynomial(square, terms[::2]), fma(square * r, polynomial(square, terms[1::2]), r)
    up, down = power_of_two(n - 1), power_of_two(-1 - n)
    same, other = (up - down, up + down) if name == "sinh" else (up + down, up - down)
    result = fma(other, odd, fma(same, even, same))
    if name == "sinh":
        result = copysign(result, x)
    return patched(result, magnitude > largest_normal_argument(x), lambda: library_call(name, x))


def sinh(x: Lanes) -> Lanes:
    return _hyperbolic("sinh", x)


def cosh(x: Lanes) -> Lanes:
    return _hyperbolic("cosh", x)


def erf(x: Lanes) -> Lanes:
    magnitude = at_most(abs(x), 4 if x.bits == 32 else 6)  # where erf rounds to 1
    near = fma(magnitude, polynomial(magnitude * magnitude, coefficients.ERF[x.bits]), magnitude)
    far = 1 - _reconstruct(*_reduce(polynomial(magnitude - 1, coefficients.ERFC[x.bits])))
    return copysign(where(magnitude < 1, near, far), x)
