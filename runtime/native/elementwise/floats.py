"""The loops on float32 and float64."""

import math
import operator
from collections.abc import Callable
from functools import partial

from autograph.runtime.native.elementwise import exponential, logarithm, trigonometry
from autograph.runtime.native.elementwise.calls import library_call, outlined, patched
from autograph.runtime.native.elementwise.common import REAL_RULES
from autograph.runtime.native.elementwise.expression import (
    Complex,
    Lanes,
    Rule,
    copysign,
    fma,
    isfinite,
    isinf,
    isnan,
    signbit,
    sqrt,
    where,
)
from autograph.runtime.native.elementwise.floating_point import exponent_bias, fraction_bits
from autograph.runtime.native.elementwise.power import power
from autograph.runtime.native.target import host


def _fmod(a: Lanes, b: Lanes) -> Lanes:
    """Exact: while the quotient has digits after the point, its truncation is right or one too large."""
    if not host().has_fma:
        return library_call("fmod", a, b)
    dividend, divisor = abs(a), abs(b)
    quotient = dividend / divisor
    rest = fma(-quotient.intrinsic("trunc"), divisor, dividend)
    result = copysign(where(rest < 0, rest + divisor, rest), a)
    rare = (quotient >= 2.0 ** fraction_bits(a)) | divisor.equals(math.inf)
    return patched(result, rare, lambda: library_call("fmod", a, b))


def _has_wrong_sign(rest: Lanes, b: Lanes) -> Lanes:
    return where(b < 0, rest > 0, rest < 0)


def _remainder(a: Lanes, b: Lanes) -> Lanes:
    rest = _fmod(a, b)
    return copysign(where(_has_wrong_sign(rest, b), rest + b, rest), b)


def _floor_divide(a: Lanes, b: Lanes) -> Lanes:
    rest = _fmod(a, b)
    quotient = (a - rest) / b
    quotient = where(_has_wrong_sign(rest, b), quotient - 1, quotient)
    whole = quotient.intrinsic("floor")
    whole = where(quotient - whole > 0.5, whole + 1, whole)  # the division may have fallen just short
    return where(b.equals(0), a / b, copysign(whole, a / b))


def _extremum(name: str, beats: Callable[[Lanes, Lanes], Lanes], a: Lanes, b: Lanes) -> Lanes:
    """NaN wins. Between zeros of opposite sign NumPy takes what the CPU does, which on x86 is the second."""
    if not host().is_x86:
        return a.intrinsic(name, b)
    if b.constant is not None and abs(b.constant) > 0:
        a, b = b, a  # a tie no longer matters, and the test for NaN folds away
    winner = where(beats(a, b), a, b)
    if a.constant is None and b.constant is None:
        winner = winner.intrinsic("arithmetic.fence")  # or LLVM merges the two choices, and loses x86's `max`
    return where(isnan(a), a, winner)


def hypot(a: Lanes, b: Lanes) -> Lanes:
    """The root of the sum of squares, scaled by a power of two where those would overflow or underflow."""
    a, b = abs(a), abs(b)
    size, limit, factor = a + b, 2.0 ** (exponent_bias(a) // 3), 2.0 ** (exponent_bias(a) * 3 // 4)
    huge, tiny = size > limit, size < 1 / limit
    before = where(huge, 1 / factor, where(tiny, a.like(factor), 1))
    after = where(huge, factor, where(tiny, a.like(1 / factor), 1))
    x, y = a * before, b * before
    length = sqrt(x.intrinsic("fmuladd", x, y * y)) * after
    return where(a.equals(math.inf) | b.equals(math.inf), math.inf, length)


def _vector_math(name: str, rule: Callable[..., Lanes], *operands: Lanes) -> Lanes:
    """On a scalar, libm is as quick as our polynomials, needs no compiling, and is what `math` gives."""
    x = operands[0]
    if not host().has_fma or (x.width == 1 and name not in _SLOW_IN_LIBM) or (x.bits == 32 and name in _ROUGH_IN_NUMPY):
        return library_call(name, *operands)
    return rule(*operands) if name in _INLINED else outlined(name, rule, *operands)


def _logaddexp(a: Lanes, b: Lanes) -> Lanes:
    gap = where(a.equals(b), 0, -abs(a - b))  # equal infinities have no difference
    excess = logarithm.log1p(exponential.exp(gap))
    result = where(a > b, a, b) + excess
    # Where the sum cancels, only NumPy's own roundings come within a few ULP of NumPy.
    return patched(result, abs(result) < excess * 0.99, lambda: library_call("logaddexp", a, b))


def _in_precision(x: Lanes, numerator: float, denominator: float) -> Lanes:
    """`x` times a ratio that is itself worked out in the precision of `x`, as NumPy's is."""
    return x * (x.like(numerator) / denominator)


_VECTOR_MATH: dict[str, Callable[..., Lanes]] = {
    "exp": exponential.exp,
    "exp2": exponential.exp2,
    "expm1": exponential.expm1,
    "sinh": exponential.sinh,
    "cosh": exponential.cosh,
    "tanh": exponential.tanh,
    "erf": exponential.erf,
    "log": logarithm.log,
    "log2": logarithm.log2,
    "log10": logarithm.log10,
    "log1p": logarithm.log1p,
    "logaddexp": _logaddexp,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "arctan": trigonometry.arctan,
    "arctan2": trigonometry.arctan2,
}
_INLINED = frozenset({"exp", "exp2", "tanh", "log", "log2", "log10", "sin", "cos"})
_SLOW_IN_LIBM = frozenset({"tanh"})
# In float32 NumPy's own are 3 ULP out, which can leave ours 5 from them.
_ROUGH_IN_NUMPY = frozenset({"tan", "log10"})
LIBRARY_ONLY = ("cbrt", "arcsin", "arccos", "arcsinh", "arccosh", "arctanh", "logaddexp2", "erfc")

RULES: dict[str, Rule] = {
    **REAL_RULES,
    **{name: partial(_vector_math, name, rule) for name, rule in _VECTOR_MATH.items()},
    **{name: partial(library_call, name) for name in LIBRARY_ONLY},
    **{name: partial(Lanes.intrinsic, name=name) for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint")},
    "divide": operator.truediv,
    "reciprocal": lambda x: 1 / x,
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "fmod": _fmod,
    "power": power,
    "hypot": hypot,
    "sign": lambda x: where(x > 0, 1, where(x < 0, -1, x + 0.0)),
    "heaviside": lambda x, at_zero: where(x > 0, 1, where(x < 0, 0, where(x.equals(0), at_zero, x))),
    "copysign": copysign,
    "signbit": signbit,
    "isnan": isnan,
    "isinf": isinf,
    "isfinite": isfinite,
    "maximum": partial(_extremum, "maximum", operator.gt),
    "minimum": partial(_extremum, "minimum", operator.lt),
    "fmax": lambda a, b: where(isnan(a), b, where(b > a, b, a)),
    "fmin": lambda a, b: where(isnan(a), b, where(b < a, b, a)),
    **dict.fromkeys(["deg2rad", "radians"], lambda x: _in_precision(x, math.pi, 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: _in_precision(x, 180, math.pi)),
    "complex": Complex,
}
