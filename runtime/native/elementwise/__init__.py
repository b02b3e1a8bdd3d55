"""NumPy's elementwise loops and casts as IR, at any vector width.

In registers a bool is `i1`, and a complex number is the pair (real, imaginary). Nothing here traps or gives poison,
whatever a lane holds. Emitting may end the current block, to branch around the handling of rare inputs.

A lane's result depends neither on its position nor on its neighbours. Transcendental functions and complex products
may round differently at width 1, where they follow Python's scalars, than in vectors: finish a vector loop with a
masked trip, or split it among threads only at multiples of the width.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograph.runtime.native.elementwise import casts, complexes, floats, integers
from autograph.runtime.native.elementwise.costs import cost
from autograph.runtime.native.elementwise.expression import Element, Rule, unwrap, wrap
from autograph.runtime.native.ir import Function, width_of

__all__ = ["Element", "cast", "cost", "emit"]

_RULES: dict[str, dict[str, Rule]] = {
    "b": integers.BOOL_RULES,
    "i": integers.RULES,
    "u": integers.RULES,
    "f": floats.RULES,
    "c": complexes.RULES,
}


def emit(
    fn: Function, name: str, operands: Sequence[Element], dtype: np.dtype[Any], width: int, as_scalars: bool = False
) -> Element:
    """Apply the loop of `name` for `dtype`, a pair that `ufunc_loops.is_native` accepts, to `width` lanes.

    Operands whose `constant` is known get cheaper code, notably divisors and exponents.
    `as_scalars` rounds a complex product as at width 1.
    """
    dtypes = [np.dtype(bool), dtype, dtype] if name == "where" else [dtype] * len(operands)
    arguments = [wrap(fn, _widened(fn, operand, width), dtype) for operand, dtype in zip(operands, dtypes, strict=True)]
    rules = complexes.SCALAR_RULES if as_scalars and dtype.kind == "c" else _RULES[dtype.kind]
    return unwrap(rules[name](*arguments))


def cast(fn: Function, value: Element, from_dtype: np.dtype[Any], to_dtype: np.dtype[Any], width: int) -> Element:
    """NumPy's `astype`."""
    return unwrap(casts.cast(wrap(fn, _widened(fn, value, width), from_dtype), to_dtype))


def _widened(fn: Function, element: Element, width: int) -> Element:
    """`element` with a scalar repeated in every lane."""
    if isinstance(element, tuple):
        real, imag = (fn.splat(part, width // width_of(part.type)) for part in element)
        return real, imag
    return fn.splat(element, width // width_of(element.type))
