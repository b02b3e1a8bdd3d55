"""NumPy's elementwise operations, composed from simpler ones, for each that a target has no exact match for.

`quotient` is integer division that truncates, by a divisor that is neither 0 nor -1.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from autograph.runtime.export.refusals import Inexpressible
from autograph.runtime.export.target import Tensor
from autograph.runtime.graph.types import INT_MIN

Rule = Callable[..., Tensor]


def composed(name: str, operands: Sequence[Tensor]) -> Tensor:
    dtype = operands[0].dtype
    rule = _BY_KIND[dtype.kind].get(name) or _ANY_KIND.get(name)
    if rule is None:
        raise Inexpressible(f"`{name}` of {dtype}")
    return rule(*operands)


def _same(x: Tensor) -> Tensor:
    return x


def _filled(x: Tensor, value: bool | int) -> Tensor:
    return x.target.constant(np.asarray(value, bool if isinstance(value, bool) else x.dtype)).broadcast(x.dims)


def _repeat_while(test: Rule, step: Callable[..., Sequence[Tensor]], *initial: Tensor) -> list[Tensor]:
    """Steps every element for as long as any of them passes the test."""
    target, dims = initial[0].target, max(initial, key=lambda each: len(each.shape)).dims
    state = [each.broadcast(dims) for each in initial]
    types = [each.type for each in state]
    return target.loop(lambda now: target.any(test(*now)), lambda now: list(step(*now)), state, types)


# Integers


def _truncated(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """C's quotient and remainder; both are 0 for a divisor of 0. A processor traps on that, and on `MIN / -1`."""
    if b.number not in (None, 0, -1):
        quotient = a.map("quotient", b)
        return quotient, a - quotient * b
    is_special = b.equals(0) | b.equals(-1) if b.dtype.kind == "i" else b.equals(0)
    divisor = is_special.choose(1, b)
    quotient = a.map("quotient", divisor)
    return is_special.choose(a * b, quotient), a - quotient * divisor


def _has_wrong_sign(remainder: Tensor, divisor: Tensor) -> Tensor:
    return ~remainder.equals(0) & ((remainder < 0) ^ (divisor < 0))


def _floor_divide_integers(a: Tensor, b: Tensor) -> Tensor:
    quotient, remainder = _truncated(a, b)
    return quotient - _has_wrong_sign(remainder, b).astype(a.dtype)


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    remainder = a.map("fmod", b)
    return _has_wrong_sign(remainder, b).choose(remainder + b, remainder)


def _integer_power(base: Tensor, exponent: Tensor) -> Tensor:
    def step(result: Tensor, square: Tensor, bits: Tensor) -> list[Tensor]:
        return [(bits & 1).equals(0).choose(result, result * square), square * square, bits.map("quotient", 2)]

    return _repeat_while(lambda result, square, bits: bits > 0, step, _filled(base, 1), base, exponent)[0]


def _gcd(a: Tensor, b: Tensor) -> Tensor:
    def step(x: Tensor, y: Tensor) -> list[Tensor]:
        return [y.equals(0).choose(x, y), x.map("fmod", y)]

    return abs(_repeat_while(lambda x, y: ~y.equals(0), step, a, b)[0])


def _shifted(direction: str, x: Tensor, count: Tensor) -> Tensor:
    """Of a uint64. NumPy shifts every bit out for a count that is too large or negative."""
    count = count.astype(np.uint64)
    return (count < 64).choose(x.map(direction, count & 63), 0)


def _right_shift(x: Tensor, count: Tensor) -> Tensor:
    sign = 0 - (x < 0).astype(x.dtype)
    return _shifted("shift_down", (x ^ sign).astype(np.uint64), count).astype(x.dtype) ^ sign


def _bitwise_count(x: Tensor) -> Tensor:
    bits = abs(x).astype(f"u{x.dtype.itemsize}").astype(np.uint64)
    for width, mask in ((1, 0x5555555555555555), (2, 0x3333333333333333), (4, 0x0F0F0F0F0F0F0F0F)):
        bits = (bits & mask) + (bits.map("shift_down", width) & mask)
    return (bits * 0x0101010101010101).map("shift_down", 56).astype(np.uint8)


def _multiply_overflows(a: Tensor, b: Tensor) -> Tensor:
    is_inexact = ~_truncated(a * b, a)[0].equals(b)
    return (~a.equals(0) & is_inexact) | (a.equals(-1) & b.equals(INT_MIN))


# Floats


def _floor_divide_floats(a: Tensor, b: Tensor) -> Tensor:
    """From the remainder, as NumPy does: `floor(1 / 0.1)` is 10, but `1 // 0.1` is 9."""
    remainder = a.map("fmod", b)
    quotient = (a - remainder) / b - _has_wrong_sign(remainder, b).astype(a.dtype)
    floor = quotient.map("floor")
    rounded = floor + (quotient - floor > 0.5).astype(a.dtype)
    return b.equals(0).choose(a / b, rounded.map("copysign", a / b))


def _log1p(x: Tensor) -> Tensor:
    """Kahan's: the second factor undoes the rounding of `1 + x`."""
    rounded = 1 + x
    return (rounded.equals(1) | x.equals(math.inf)).choose(x, rounded.map("log") * (x / (rounded - 1)))


def _expm1(x: Tensor) -> Tensor:
    power = x.map("exp")
    return power.equals(1).choose(x, (abs(x) < 1).choose((power - 1) * x / power.map("log"), power - 1))


def _half_exp(x: Tensor) -> Tensor:
    """It is finite a little beyond where `exp` is."""
    root = (0.5 * x).map("exp")
    return 0.5 * root * root


def _sinh(x: Tensor) -> Tensor:
    grown = abs(x).map("expm1")
    return (abs(x) > 20).choose(_half_exp(abs(x)), 0.5 * (grown + grown / (grown + 1))).map("copysign", x)


def _arcsinh(x: Tensor) -> Tensor:
    size = abs(x)
    near = (size + size * size / (1 + (1 + size * size).map("sqrt"))).map("log1p")
    return (size > 1e9).choose(size.map("log") + math.log(2), near).map("copysign", x)


def _arccosh(x: Tensor) -> Tensor:
    near = (x - 1 + (x - 1).map("sqrt") * (x + 1).map("sqrt")).map("log1p")
    return (x > 1e9).choose(x.map("log") + math.log(2), near)


def _arctan(x: Tensor) -> Tensor:
    """A step of Newton's method, which converges cubically here, from the float32 result."""
    is_steep = abs(x) > 1
    slope = is_steep.choose(1 / abs(x), abs(x))
    guess = slope.astype(np.float32).map("arctan").astype(x.dtype)
    sine, cosine = guess.map("sin"), guess.map("cos")
    angle = (slope < 1e-9).choose(slope, guess + (slope * cosine - sine) / (cosine + slope * sine))
    return is_steep.choose(math.pi / 2 - angle, angle).map("copysign", x)


def _arctan2(y: Tensor, x: Tensor) -> Tensor:
    slope = abs(y).equals(abs(x)).choose((~y.equals(0)).astype(y.dtype), abs(y / x))
    angle = slope.map("arctan")
    return x.map("signbit").choose(math.pi - angle, angle).map("copysign", y)


def _hypot(a: Tensor, b: Tensor) -> Tensor:
    large, small = abs(a).map("maximum", abs(b)), abs(a).map("minimum", abs(b))
    length = large.equals(0).choose(large, large * (1 + (small / large).map("square")).map("sqrt"))
    return (a.map("isinf") | b.map("isinf")).choose(math.inf, length)


def _cbrt(x: Tensor) -> Tensor:
    root = abs(x).map("power", 1 / 3)
    refined = root - (root - abs(x) / (root * root)) / 3
    return (x.equals(0) | x.map("isinf")).choose(x, refined.map("copysign", x))


def _log_of_sum(a: Tensor, b: Tensor, log_of_base: float) -> Tensor:
    gap = a.equals(b).choose(0, abs(a - b))
    return a.map("maximum", b) + (gap * -log_of_base).map("exp").map("log1p") / log_of_base


def _log_to_base(x: Tensor, base: int) -> Tensor:
    """Exact at the powers of the base, which `floor` and `ceil` of the result depend on."""
    estimate = x.map("log") / math.log(base)
    whole = estimate.map("rint")
    return x.target.apply("power", _filled(x, base), whole).equals(x).choose(whole, estimate)


# Complex numbers


def _on_parts(rule: Callable[..., Tensor | tuple[Tensor, Tensor]]) -> Rule:
    def apply(*operands: Tensor) -> Tensor:
        result = rule(*(each.map(part) for each in operands for part in ("real", "imag")))
        return result if isinstance(result, Tensor) else result[0].map("complex", result[1])

    return apply


def _divide_complex(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> tuple[Tensor, Tensor]:
    """Smith's method, as in NumPy."""
    is_wide, is_zero = abs(c) >= abs(d), c.equals(0) & d.equals(0)
    ratio = is_wide.choose(d / c, c / d)
    scale = 1 / is_wide.choose(c + d * ratio, d + c * ratio)
    real = is_wide.choose(a + b * ratio, a * ratio + b) * scale
    imag = is_wide.choose(b - a * ratio, b * ratio - a) * scale
    return is_zero.choose(a / abs(c), real), is_zero.choose(b / abs(c), imag)


def _exp_complex(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    return a.map("exp") * b.map("cos"), b.equals(0).choose(b, a.map("exp") * b.map("sin"))


_ANY_KIND: dict[str, Rule] = {
    "not_equal": lambda a, b: ~a.equals(b),
    "greater": lambda a, b: b < a,
    "greater_equal": lambda a, b: b <= a,
    "logical_and": lambda a, b: a.astype(bool) & b.astype(bool),
    "logical_or": lambda a, b: a.astype(bool) | b.astype(bool),
    "logical_xor": lambda a, b: a.astype(bool) ^ b.astype(bool),
    "logical_not": lambda x: ~x.astype(bool),
    "isfinite": lambda x: ~(x.map("isnan") | x.map("isinf")),
    "maximum": lambda a, b: ((a >= b) | a.map("isnan")).choose(a, b),
    "minimum": lambda a, b: ((a <= b) | a.map("isnan")).choose(a, b),
    "fmax": lambda a, b: ((a >= b) | b.map("isnan")).choose(a, b),
    "fmin": lambda a, b: ((a <= b) | b.map("isnan")).choose(a, b),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "positive": _same,
    "conjugate": _same,
    "real": _same,
    "imag": lambda x: _filled(x, 0),
}
_WHOLE: dict[str, Rule] = {
    **dict.fromkeys(("floor", "ceil", "trunc"), _same),
    **dict.fromkeys(("isnan", "isinf"), lambda x: _filled(x, False)),
}
_BOOLS: dict[str, Rule] = {
    **_WHOLE,
    **dict.fromkeys(("add", "maximum"), lambda a, b: a | b),
    **dict.fromkeys(("multiply", "minimum"), lambda a, b: a & b),
    "absolute": _same,
    "less": lambda a, b: ~a & b,
    "less_equal": lambda a, b: ~a | b,
}
_INTEGERS: dict[str, Rule] = {
    **_WHOLE,
    "negative": lambda x: 0 - x,
    "absolute": lambda x: (x < 0).choose(-x, x),
    "sign": lambda x: (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype),
    "maximum": lambda a, b: (a < b).choose(b, a),
    "minimum": lambda a, b: (a < b).choose(a, b),
    "reciprocal": lambda x: _truncated(_filled(x, 1), x)[0],
    "floor_divide": _floor_divide_integers,
    "fmod": lambda a, b: _truncated(a, b)[1],
    "remainder": _remainder,
    "power": _integer_power,
    "gcd": _gcd,
    "lcm": lambda a, b: abs(_truncated(a, _gcd(a, b))[0]) * abs(b),
    "left_shift": lambda x, count: _shifted("shift_up", x.astype(np.uint64), count).astype(x.dtype),
    "right_shift": _right_shift,
    "bitwise_count": _bitwise_count,
    "add_overflows": lambda a, b: ((a + b) < a) ^ (b < 0),
    "subtract_overflows": lambda a, b: ((a - b) > a) ^ (b < 0),
    "multiply_overflows": _multiply_overflows,
}
_FLOATS: dict[str, Rule] = {
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
    "fabs": abs,
    "sign": lambda x: x.map("isnan").choose(x, (x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)),
    "signbit": lambda x: (x < 0) | (1 / x < 0),
    "copysign": lambda a, b: abs(a) * (1 - 2 * b.map("signbit").astype(a.dtype)),
    "trunc": lambda x: abs(x).map("floor").map("copysign", x),
    "heaviside": lambda x, at_zero: x.equals(0).choose(at_zero, 0.5 * x.map("sign") + 0.5),
    "floor_divide": _floor_divide_floats,
    "remainder": lambda a, b: _remainder(a, b).map("copysign", b),
    "exp2": lambda x: x.target.apply("power", 2, x),
    "expm1": _expm1,
    "log1p": _log1p,
    "log2": lambda x: _log_to_base(x, 2),
    "log10": lambda x: _log_to_base(x, 10),
    "logaddexp": lambda a, b: _log_of_sum(a, b, 1),
    "logaddexp2": lambda a, b: _log_of_sum(a, b, math.log(2)),
    "cbrt": _cbrt,
    "hypot": _hypot,
    "tan": lambda x: x.map("sin") / x.map("cos"),
    "sinh": _sinh,
    "cosh": lambda x: _half_exp(x) + _half_exp(-x),
    "arcsin": lambda x: x.map("arctan2", ((1 - x) * (1 + x)).map("sqrt")),
    "arccos": lambda x: ((1 - x) * (1 + x)).map("sqrt").map("arctan2", x),
    "arctan": _arctan,
    "arctan2": _arctan2,
    "arcsinh": _arcsinh,
    "arccosh": _arccosh,
    "arctanh": lambda x: (0.5 * (2 * abs(x) / (1 - abs(x))).map("log1p")).map("copysign", x),
}
_ON_PARTS: dict[str, Callable[..., Tensor | tuple[Tensor, Tensor]]] = {
    "add": lambda a, b, c, d: (a + c, b + d),
    "subtract": lambda a, b, c, d: (a - c, b - d),
    "multiply": lambda a, b, c, d: (a * c - b * d, a * d + b * c),
    "divide": _divide_complex,
    "negative": lambda a, b: (-a, -b),
    "conjugate": lambda a, b: (a, -b),
    "absolute": lambda a, b: a.map("hypot", b),
    "rint": lambda a, b: (a.map("rint"), b.map("rint")),
    "exp": _exp_complex,
    "log": lambda a, b: (a.map("hypot", b).map("log"), b.map("arctan2", a)),
    "sin": lambda a, b: (a.map("sin") * b.map("cosh"), a.map("cos") * b.map("sinh")),
    "cos": lambda a, b: (a.map("cos") * b.map("cosh"), -a.map("sin") * b.map("sinh")),
    "isnan": lambda a, b: a.map("isnan") | b.map("isnan"),
    "isinf": lambda a, b: a.map("isinf") | b.map("isinf"),
    "equal": lambda a, b, c, d: a.equals(c) & b.equals(d),
    "less": lambda a, b, c, d: ((a < c) & b.equals(b) & d.equals(d)) | (a.equals(c) & (b < d)),
    "less_equal": lambda a, b, c, d: ((a < c) & b.equals(b) & d.equals(d)) | (a.equals(c) & (b <= d)),
}
_COMPLEXES = {name: _on_parts(rule) for name, rule in _ON_PARTS.items()}
_BY_KIND = {"b": _BOOLS, "i": _INTEGERS, "u": _INTEGERS, "f": _FLOATS, "c": _COMPLEXES}
