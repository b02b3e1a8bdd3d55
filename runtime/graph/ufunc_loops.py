"""Which elementwise loops have native code. Any other loop is a host call."""

from typing import Any

import numpy as np

_COMPARISONS = "equal not_equal less less_equal greater greater_equal"
_LOGIC = "logical_and logical_or logical_xor logical_not"
_BITWISE = "bitwise_and bitwise_or bitwise_xor invert"
_EVERY_DTYPE = f"add multiply absolute maximum minimum fmax fmin isnan isinf isfinite where {_COMPARISONS} {_LOGIC}"
_NUMBERS = f"{_EVERY_DTYPE} subtract power negative positive sign conjugate square real imag"
_REALS = f"{_NUMBERS} reciprocal floor_divide remainder fmod floor ceil trunc"
_INTEGERS = f"{_REALS} {_BITWISE} left_shift right_shift bitwise_count gcd lcm"
_INEXACT = """
    divide rint sqrt exp exp2 expm1 log log2 log10 log1p
    sin cos tan arcsin arccos arctan sinh cosh tanh arcsinh arccosh arctanh
"""
_FLOATS = f"""
    {_REALS} {_INEXACT} fabs cbrt copysign signbit heaviside hypot arctan2 deg2rad rad2deg radians degrees
    logaddexp logaddexp2 erf erfc complex
"""

_BY_KIND = {
    "b": frozenset(f"{_EVERY_DTYPE} {_BITWISE} floor ceil trunc real imag".split()),
    "i": frozenset(_INTEGERS.split()),
    "u": frozenset(_INTEGERS.split()),
    "f": frozenset(_FLOATS.split()),
    "c": frozenset(f"{_NUMBERS} {_INEXACT}".split()),
}
_OVERFLOW_TESTS = frozenset({"add_overflows", "subtract_overflows", "multiply_overflows"})

NAMES = _OVERFLOW_TESTS.union(*_BY_KIND.values())
"""Every name that is native for some dtype."""


def is_native_dtype(dtype: np.dtype[Any]) -> bool:
    """Whether native code can hold elements of `dtype`, and cast them to every other such dtype."""
    return dtype.isnative and (dtype.kind in "biu" or dtype.char in "fdFD")


def is_native(name: str, dtype: np.dtype[Any]) -> bool:
    """Whether the loop of `name` whose inputs all have `dtype` is native.

    `name` is a ufunc's `__name__`, or one of: `where` (`dtype` is that of the two choices), `complex` (that of the
    parts), `real`, `imag`, `erf`, `erfc`, and on int64 `add_overflows`, `subtract_overflows` and `multiply_overflows`.
    """
    if name in _OVERFLOW_TESTS:
        return dtype == np.int64
    return is_native_dtype(dtype) and name in _BY_KIND[dtype.kind]
