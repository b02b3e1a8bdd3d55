"""Finds the C state of NumPy's random generators, and the C functions that NumPy exports to draw from it."""

import ctypes
import functools
import struct
from typing import Any, NamedTuple

import numpy as np

WHOLE_DRAWS = ("integers", "randint", "poisson", "geometric", "binomial")
WITH_PARAMETERS = (
    "gamma",
    "standard_gamma",
    "beta",
    "chisquare",
    "standard_t",
    "lognormal",
    "laplace",
    *WHOLE_DRAWS[2:],
)
BINOMIAL_WORDS = 32  # room for NumPy's `binomial_t`, whose first member says whether the rest is set

_EXPORTS = [
    f"random_{name}" for name in ("standard_normal", "standard_exponential", "bounded_uint64_fill", *WITH_PARAMETERS)
]
_WORD = struct.calcsize("P")
NEXT_DOUBLE = 3 * _WORD  # in NumPy's `bitgen_t`, whose first member is the state
_BITGEN_BYTES = 5 * _WORD


class Interface(NamedTuple):
    functions: dict[str, int]
    bitgen: dict[type, int]  # the offset of the `bitgen_t` in an instance
    has_spare: int  # the offsets in a `RandomState` of the second of a pair of normal numbers, and of its flag
    spare: int


def _offset_of(pattern: bytes, generator: Any) -> int:
    return ctypes.string_at(id(generator), type(generator).__basicsize__).index(pattern)


@functools.cache
def interface() -> Interface | None:
    """The layout is private, so we look for known contents in an instance. `None` leaves all draws to the host."""
    bits = np.random.PCG64(0)
    bitgen = ctypes.string_at(bits.ctypes.bit_generator.value or 0, _BITGEN_BYTES)
    legacy = np.random.RandomState(bits)
    legacy.standard_normal()
    state: Any = legacy.get_state(legacy=False)
    try:
        library = ctypes.CDLL(np.random._generator.__file__)
        functions = {name: ctypes.cast(getattr(library, name), ctypes.c_void_p).value or 0 for name in _EXPORTS}
        offsets: dict[type, int] = {
            type(each): _offset_of(bitgen, each) for each in (np.random.Generator(bits), legacy)
        }
        flag = _offset_of(struct.pack("id", 1, state["gauss"]), legacy)
    except (OSError, AttributeError, ValueError):
        return None
    return Interface(functions, offsets, flag, flag + struct.calcsize("id") - 8)
