"""Floating-point powers."""

import math
import operator

from autograph.runtime.native.elementwise.calls import library_call, outlined, patched
from autograph.runtime.native.elementwise.exponential import precise_exp
from autograph.runtime.native.elementwise.expression import Lanes, copysign, fma, isfinite, isnan, sqrt, where
from autograph.runtime.native.elementwise.floating_point import precise_log, split
from autograph.runtime.native.elementwise.integers import repeated_product
from autograph.runtime.native.elementwise.logarithm import log_in_two_parts
from autograph.runtime.native.target import host

# Plain products round at most three times for these.
_SHORT_EXPONENTS = frozenset({1, 2, 3, 4, -1, -2, -3, 1.5, 2.5, -0.5, -1.5})
_LONGEST_PRODUCT = 32


def power(x: Lanes, y: Lanes) -> Lanes:
    exponent, base = y.constant, x.constant
    if exponent == 0:
        return x.like(1)
    if exponent == 0.5:
        return sqrt(x)  # as NumPy does, though `pow` differs for -0 and -inf
    if exponent in _SHORT_EXPONENTS:
        return _short_power(x, exponent)
    if x.width == 1 or not host().has_fma:
        return library_call("power", x, y)
    if exponent is not None and abs(exponent) <= _LONGEST_PRODUCT and exponent % 1 == 0:
        return _compensated_power(x, int(exponent))
    if base is not None and 0 < base < math.inf and base != 1:
        return _exp_of_product(y, *map(x.like, split(precise_log(base), x.dtype)))
    return outlined("power", _general_power, x, y)


def _short_power(x: Lanes, exponent: float) -> Lanes:
    if exponent % 1:
        x = where(x.equals(-math.inf), math.inf, x + 0.0)  # for these exponents, -0 and -inf count as positive
    if exponent > 0:
        return _product(x, exponent)
    if exponent >= -1:
        return 1 / _product(x, -exponent)
    # Scaled, or the divisor would leave the normal range while its reciprocal is still a number.
    factor = where(abs(x) > 1, x.like(2.0**-60), 2.0**60)
    return factor / (x * factor * _product(x, -exponent - 1))


def _product(x: Lanes, exponent: float) -> Lanes:
    if exponent == 0.5:
        return sqrt(x)
    whole: Lanes = repeated_product(x, int(exponent), operator.mul)
    return whole * sqrt(x) if exponent % 1 else whole


def _compensated_power(x: Lanes, exponent: int) -> Lanes:
    """Repeated squaring of pairs (value, its rounding error)."""

    def multiply(a: tuple[Lanes, Lanes], b: tuple[Lanes, Lanes]) -> tuple[Lanes, Lanes]:
        product = a[0] * b[0]
        return product, fma(a[0], b[1], fma(a[1], b[0], fma(a[0], b[0], -product)))

    base = x, x.like(0)
    if exponent < 0:
        inverse = 1 / x
        base = inverse, inverse * fma(-inverse, x, 1)
    value, error = repeated_product(base, abs(exponent), multiply)
    return where(isfinite(error), copysign(value + error, value), value)


def _exp_of_product(y: Lanes, high: Lanes, low: Lanes) -> Lanes:
    product = y * high
    return precise_exp(product, fma(y, low, fma(y, high, -product)))


def _general_power(x: Lanes, y: Lanes) -> Lanes:
    magnitude = _exp_of_product(y, *log_in_two_parts(abs(x)))

    def special() -> Lanes:
        whole = y.intrinsic("trunc").equals(y)
        odd = whole & ((y * 0.5).intrinsic("trunc") * 2).differs(y)
        result = where(odd, copysign(magnitude, x), magnitude)
        result = where((x < 0) & isfinite(x) & ~whole, math.nan, result)
        return where(y.equals(0) | x.equals(1) | (x.equals(-1) & whole & ~odd), 1, result)

    return patched(magnitude, ~(x > 0) | isnan(magnitude), special)
