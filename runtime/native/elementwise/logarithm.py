"""Logarithms on vectors. Each writes its argument as `(1 + f) * 2 ** k`, with a small `f`."""

import math
from fractions import Fraction

from autograph.runtime.native.elementwise import coefficients
from autograph.runtime.native.elementwise.expression import Lanes, fma, isfinite, where
from autograph.runtime.native.elementwise.floating_point import LN2, decompose, polynomial, precise_log, scale, split

_LOG10_OF_2 = LN2 / precise_log(10.0)


def _reduced_log(f: Lanes) -> Lanes:
    """`log(1 + f)`. In float64, a division costs less than the dozen terms that it saves."""
    terms = coefficients.LOG[f.bits]
    if f.bits == 32:
        return fma(f * f, polynomial(f, terms), f)
    s = f / (f + 2)
    square = s * s
    return fma(s, fma(square, polynomial(square, terms), -f), f)  # 2s = f - sf, and f is exact


def _natural(f: Lanes, k: Lanes) -> Lanes:
    high, low = split(LN2, f.dtype)
    return fma(k, high, fma(k, low, _reduced_log(f)))


def log(x: Lanes) -> Lanes:
    m, k = decompose(x)
    return _natural(m - 1, k)


def log2(x: Lanes) -> Lanes:
    m, k = decompose(x)
    return fma(_reduced_log(m - 1), 1 / math.log(2), k)


def log10(x: Lanes) -> Lanes:
    m, k = decompose(x)
    high, low = split(_LOG10_OF_2, x.dtype)
    factor, factor_low = split(_LOG10_OF_2 / LN2, x.dtype)
    natural = _reduced_log(m - 1)
    return fma(k, high, fma(natural, factor, fma(natural, factor_low, k * low)))


def log1p(x: Lanes) -> Lanes:
    _, k = decompose(x + 1)
    factor = scale(x.like(1), -k)
    f = fma(x, factor, factor - 1)  # from x itself, as x + 1 has lost its low digits
    return where(x.equals(0), x, _natural(where(isfinite(k), f, 0), k))


def log_in_two_parts(x: Lanes) -> tuple[Lanes, Lanes]:
    """`log(x)` as an unevaluated sum, with the dozen extra bits that `power` needs.

    This is `k ln(2) + 2s + s³ (2/3 + s² P(s²))`, where each `_low` is the rounding error of its namesake.
    """
    m, k = decompose(x)
    f, divisor = m - 1, m + 1
    divisor_low = m - (divisor - 1)
    inverse = 1 / divisor
    s = f * inverse
    s_low = fma(-s, divisor_low, fma(-s, divisor, f)) * inverse

    square = s * s
    cube = square * s
    cube_low = fma(fma(s, s, -square), s, fma(square, s, -cube))
    two_thirds, two_thirds_low = split(Fraction(2, 3), x.dtype)
    rest = polynomial(square, coefficients.PRECISE_LOG[x.bits])
    factor = fma(square, rest, two_thirds)
    factor_low = fma(square, rest, two_thirds - factor) + two_thirds_low
    tail = cube * factor
    tail_low = fma(cube_low, factor, fma(cube, factor_low, fma(cube, factor, -tail)))

    ln2, ln2_low = split(LN2, x.dtype, spare_bits=8 if x.bits == 32 else 11)
    whole = k * ln2  # exact, thanks to the spare bits
    head = fma(s, 2, whole)
    head_low = fma(s, 2, whole - head)
    total = head + tail
    total_low = head - total + tail
    slope = fma(fma(square, square, square), 2, 2)  # of the series at s, which is 2 / (1 - s²)
    return total, fma(k, ln2_low, fma(s_low, slope, tail_low)) + (head_low + total_low)
