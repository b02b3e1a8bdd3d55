"""How long each loop takes, roughly, for deciding what to recompute and what to share among threads."""

from typing import Any

import numpy as np

from autograph.runtime.native.elementwise import complexes, floats

_INTEGER = {"multiply": 2, "reciprocal": 12, "floor_divide": 20, "remainder": 20, "fmod": 16, "power": 30}
_INTEGER |= {"gcd": 400, "lcm": 400, "multiply_overflows": 24}

_FLOAT = dict.fromkeys(floats.LIBRARY_ONLY, 100) | {"logaddexp2": 400, "erfc": 400}
_FLOAT |= {"divide": 8, "reciprocal": 8, "sqrt": 12, "hypot": 20, "fmod": 12, "remainder": 16, "floor_divide": 32}
_FLOAT |= dict.fromkeys(["exp", "exp2", "tanh", "log", "log2", "log10"], 16)
_FLOAT |= dict.fromkeys(["expm1", "log1p", "sinh", "cosh", "sin", "cos", "tan", "arctan", "arctan2"], 24)
_FLOAT |= {"erf": 48, "logaddexp": 48, "power": 64}

_COMPLEX = dict.fromkeys(complexes.LIBRARY_ONLY, 600) | dict.fromkeys(["maximum", "minimum", "fmax", "fmin"], 60)
_COMPLEX |= {"multiply": 4, "square": 4, "divide": 24, "reciprocal": 24, "absolute": 20, "exp": 48, "power": 600}


def cost(name: str, dtype: np.dtype[Any]) -> int:
    """Cycles for one full vector, when no operand is constant."""
    if dtype.kind == "c":
        return _COMPLEX.get(name, 2)
    return (_FLOAT if dtype.kind == "f" else _INTEGER).get(name, 1)
