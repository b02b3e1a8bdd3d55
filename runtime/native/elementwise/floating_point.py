"""What the math functions are made of: polynomials, constants beyond working precision, and exponent arithmetic.

Where AVX-512 has an instruction for one of these, the portable version gives the same result.
"""

import math
from collections.abc import Sequence
from decimal import Context
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from autograph.runtime.native import ir
from autograph.runtime.native.elementwise.expression import Lanes, fma, where
from autograph.runtime.native.target import host

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")


def precise_log(number: float) -> Fraction:
    context = Context(prec=60)
    return Fraction(context.ln(context.create_decimal_from_float(number)))


LN2 = precise_log(2.0)


def fraction_bits(x: Lanes) -> int:
    return 23 if x.bits == 32 else 52


def exponent_bias(x: Lanes) -> int:
    return 127 if x.bits == 32 else 1023


@cache
def split(number: Fraction, dtype: np.dtype[Any], count: int = 2, spare_bits: int = 0) -> tuple[float, ...]:
    """`count` floats that add up to `number`, the first with `spare_bits` trailing zeros.

    All have the same sign, so that their products with an infinity or a zero still add up to the right thing.
    """
    pieces: list[float] = []
    for _ in range(count):
        digits = np.finfo(dtype).nmant + 1 - (0 if pieces else spare_bits)
        unit = Fraction(2) ** (math.frexp(number)[1] - digits)
        piece = math.trunc(number / unit) * unit
        pieces.append(float(piece))
        number -= piece
    return tuple(pieces)


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Estrin's scheme, whose latency is logarithmic in the degree."""
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        terms = [fma(x, terms[i + 1], terms[i]) if i + 1 < len(terms) else terms[i] for i in range(0, len(terms), 2)]
        if len(terms) > 1:
            x = x * x
    return terms[0]


def nearest_multiple(x: Lanes, unit: float, offset: int = 0) -> tuple[Lanes, Lanes]:
    """The whole number `n` nearest `x / unit`, and integers whose low bits are those of `n + offset`."""
    shift = _integer_shift(x) + offset
    shifted = fma(x, 1 / unit, shift)
    return shifted - shift, shifted.view("i")


def _integer_shift(x: Lanes) -> int:
    """Adding this rounds to a whole number, and leaves that in the low bits."""
    return 3 << (fraction_bits(x) - 1)


def from_exponent_field(field: Lanes) -> Lanes:
    """The power of two whose biased exponent is in the low bits of `field`."""
    return (field << fraction_bits(field)).view("f")


def power_of_two(n: Lanes) -> Lanes:
    """`2 ** n`, for a whole `n` that gives a normal number."""
    return from_exponent_field((n + (_integer_shift(n) + exponent_bias(n))).view("i"))


def scale(x: Lanes, n: Lanes) -> Lanes:
    """`x * 2 ** n` for a whole `n`, rounded once even where it overflows or underflows."""
    if _fills_avx512_register(x):
        return _avx512("scalef", x, n.value)
    half = (n * 0.5).intrinsic("floor")
    return x * power_of_two(half) * power_of_two(n - half)


def decompose(x: Lanes) -> tuple[Lanes, Lanes]:
    """`m` in [0.75, 1.5) and `k` with `x = m * 2 ** k`. Where `log(x)` is infinite or NaN, so is `k`."""
    if _fills_avx512_register(x):
        m = _avx512("getmant", x, ir.constant(ir.I32, 0b1111))  # this interval, unsigned, and NaN if negative
        return m, _avx512("getexp", x) - _avx512("getexp", m)
    digits = fraction_bits(x)
    subnormal = x < 2.0 ** (1 - exponent_bias(x))
    bits = where(subnormal, x * 2.0**digits, x).view("i")
    exponent = (bits - x.like(0.75).view("i")) >> digits
    k = exponent.convert("trunc", np.dtype(np.int32)).convert("sitofp", x.dtype)
    k = where(subnormal, k - digits, k)
    k = where(x > 0, where(x < math.inf, k, x), where(x.equals(0), x.like(-math.inf), math.nan))
    return (bits - (exponent << digits)).view("f"), k


def _fills_avx512_register(x: Lanes) -> bool:
    return host().has_avx512 and x.bits * x.width in (128, 256, 512)


def _avx512(name: str, x: Lanes, *operands: ir.Value) -> Lanes:
    size = x.bits * x.width
    every_lane = ir.constant(f"i{max(8, x.width)}", -1)
    current_rounding = [ir.constant(ir.I32, 4)] if size == 512 else []
    intrinsic = f"llvm.x86.avx512.mask.{name}.p{'s' if x.bits == 32 else 'd'}.{size}"
    return x.like(x.fn.call(intrinsic, x.value.type, [x.value, *operands, x.value, every_lane, *current_rounding]))
