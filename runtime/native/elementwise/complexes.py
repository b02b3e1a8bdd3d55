"""The loops on complex64 and complex128."""

import operator
from collections.abc import Callable
from functools import partial

from autograph.runtime.native.elementwise import exponential, trigonometry
from autograph.runtime.native.elementwise.calls import library_call, outlined, patched
from autograph.runtime.native.elementwise.common import LOGIC_RULES
from autograph.runtime.native.elementwise.expression import Complex, Lanes, Rule, fma, isfinite, isinf, isnan, where
from autograph.runtime.native.elementwise.floats import hypot
from autograph.runtime.native.target import host


def _where(condition: Lanes, a: Complex, b: Complex) -> Complex:
    return Complex(where(condition, a.real, b.real), where(condition, a.imag, b.imag))


def _unfused_multiply(a: Complex, b: Complex) -> Complex:
    return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def _multiply(a: Complex, b: Complex) -> Complex:
    """NumPy fuses on arrays and not on scalars. Doing the same keeps even a chaotic iteration on NumPy's path."""
    if a.real.width == 1 or not host().has_fma:
        return _unfused_multiply(a, b)
    return Complex(fma(a.real, b.real, -(a.imag * b.imag)), fma(a.real, b.imag, a.imag * b.real))


def _by_larger_part(z: Complex) -> tuple[Lanes, Lanes, Lanes]:
    """Smith's method: whether the real part is the larger, the smaller part over the larger, and |z|² over that."""
    wide = abs(z.real) >= abs(z.imag)
    large, small = where(wide, z.real, z.imag), where(wide, z.imag, z.real)
    ratio = small / large
    return wide, ratio, large + small * ratio


def _divide(a: Complex, b: Complex) -> Complex:
    wide, ratio, norm = _by_larger_part(b)
    real, imag, factor = a.real * ratio, a.imag * ratio, 1 / norm
    quotient = Complex(
        where(wide, a.real + imag, real + a.imag) * factor, where(wide, a.imag - real, imag - a.real) * factor
    )
    by_zero = Complex(a.real * float("inf"), a.imag * float("inf"))
    return _where(b.real.equals(0) & b.imag.equals(0), by_zero, quotient)


def _power(z: Complex, exponent: Complex, multiply: Callable[[Complex, Complex], Complex] = _multiply) -> Complex:
    known = exponent.real.constant if exponent.imag.constant == 0 else None
    if known == 2:
        return multiply(z, z)  # `z ** 2` is `square` to NumPy
    if known == 3:
        zero = z.real.like(0)
        cube = _unfused_multiply(z, _unfused_multiply(z, z))
        return _where(z.real.equals(0) & z.imag.equals(0), Complex(zero, zero), cube)
    return library_call("power", z, exponent)


def _vector_exp(z: Complex) -> Complex:
    length = exponential.exp(z.real)
    sine, cosine = trigonometry.sin_and_cos(z.imag)
    rare = ~(abs(z.real) < exponential.largest_normal_argument(z.real)) | trigonometry.is_too_large(z.imag)
    return patched(Complex(length * cosine, length * sine), rare, lambda: library_call("exp", z))


def _exp(z: Complex) -> Complex:
    return outlined("exp", _vector_exp, z) if z.real.width > 1 and host().has_fma else library_call("exp", z)


def _ordered(
    strictly: Callable[[Lanes, Lanes], Lanes], on_tie: Callable[[Lanes, Lanes], Lanes], a: Complex, b: Complex
) -> Lanes:
    """NumPy orders by the real part and then the imaginary, and a NaN anywhere makes the answer false."""
    decided = strictly(a.real, b.real) & ~isnan(a.imag) & ~isnan(b.imag)
    return decided | (a.real.equals(b.real) & on_tie(a.imag, b.imag))


LIBRARY_ONLY = (
    *("sign", "maximum", "minimum", "fmax", "fmin", "sqrt", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tan", "sinh", "cosh", "tanh", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
)

RULES: dict[str, Rule] = {
    **LOGIC_RULES,
    **{name: partial(library_call, name) for name in LIBRARY_ONLY},
    "add": lambda a, b: Complex(a.real + b.real, a.imag + b.imag),
    "subtract": lambda a, b: Complex(a.real - b.real, a.imag - b.imag),
    "multiply": _multiply,
    "square": lambda z: _multiply(z, z),
    "divide": _divide,
    "power": _power,
    "exp": _exp,
    "positive": lambda z: z,
    "negative": lambda z: Complex(-z.real, -z.imag),
    "conjugate": lambda z: Complex(z.real, -z.imag),
    "absolute": lambda z: hypot(z.real, z.imag),
    "rint": lambda z: Complex(z.real.intrinsic("rint"), z.imag.intrinsic("rint")),
    "real": lambda z: z.real,
    "imag": lambda z: z.imag,
    "isnan": lambda z: isnan(z.real) | isnan(z.imag),
    "isinf": lambda z: isinf(z.real) | isinf(z.imag),
    "isfinite": lambda z: isfinite(z.real) & isfinite(z.imag),
    "equal": lambda a, b: a.real.equals(b.real) & a.imag.equals(b.imag),
    "not_equal": lambda a, b: a.real.differs(b.real) | a.imag.differs(b.imag),
    "less": partial(_ordered, operator.lt, operator.lt),
    "less_equal": partial(_ordered, operator.lt, operator.le),
    "greater": partial(_ordered, operator.gt, operator.gt),
    "greater_equal": partial(_ordered, operator.gt, operator.ge),
    "where": _where,
}

SCALAR_RULES: dict[str, Rule] = RULES | {
    "multiply": _unfused_multiply,
    "square": lambda z: _unfused_multiply(z, z),
    "power": partial(_power, multiply=_unfused_multiply),
}
"""For lanes that stand for separate scalars."""
