"""Circular functions and the arctangent, on vectors."""

import math

from autograph.runtime.native.elementwise import coefficients
from autograph.runtime.native.elementwise.calls import library_call, patched
from autograph.runtime.native.elementwise.expression import Lanes, copysign, fma, signbit, where
from autograph.runtime.native.elementwise.floating_point import PI, exponent_bias, nearest_multiple, polynomial, split


def is_too_large(x: Lanes) -> Lanes:
    """Whether three floats' worth of pi are too few to reduce the angle `x`."""
    return abs(x) > (1e5 if x.bits == 32 else 1e12)


def _reduce(x: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """For `x = n * pi / 2 + r`: the low bits of `n`, `sin(r)` and `cos(r)`."""
    n, quadrant = nearest_multiple(x, math.pi / 2)
    r = x
    for piece in split(PI / 2, x.dtype, 3):
        r = fma(n, -piece, r)
    square = r * r
    cube = fma(square, r, 0.0)  # never -0, which would turn the sine of -0 into +0
    sine = fma(cube, polynomial(square, coefficients.SIN[x.bits]), r)
    return quadrant, sine, fma(square, polynomial(square, coefficients.COS[x.bits]), 1)


def _turned(quadrant: Lanes, sine: Lanes, cosine: Lanes) -> Lanes:
    """The sine of an angle that is `quadrant` quarter turns further on."""
    sign = (quadrant & 2) << (quadrant.bits - 2)
    return (where((quadrant & 1).equals(0), sine, cosine).view("i") ^ sign).view("f")


def sin_and_cos(x: Lanes) -> tuple[Lanes, Lanes]:
    """Right unless `is_too_large(x)`. LLVM drops whichever is not used."""
    quadrant, sine, cosine = _reduce(x)
    return _turned(quadrant, sine, cosine), _turned(quadrant + 1, sine, cosine)


def sin(x: Lanes) -> Lanes:
    return patched(sin_and_cos(x)[0], is_too_large(x), lambda: library_call("sin", x))


def cos(x: Lanes) -> Lanes:
    return patched(sin_and_cos(x)[1], is_too_large(x), lambda: library_call("cos", x))


def tan(x: Lanes) -> Lanes:
    quadrant, sine, cosine = _reduce(x)
    even = (quadrant & 1).equals(0)
    result = where(even, sine, -cosine) / where(even, cosine, sine)
    return patched(result, is_too_large(x), lambda: library_call("tan", x))


def _first_quadrant(y: Lanes, x: Lanes) -> tuple[Lanes, Lanes]:
    """The angle of a point with no negative coordinate, as a count of eighth turns and a remainder."""
    steep = y > x
    small, large = where(steep, x, y), where(steep, y, x)
    diagonal = small + small > large  # then turn back by an eighth; the difference is exact
    t = where(diagonal, small - large, small) / where(diagonal, small + large, where(large.equals(0), 1, large))
    t = where(steep, -t, t)
    square = t * t
    remainder = fma(square * t, polynomial(square, coefficients.ARCTAN[t.bits]), t)
    return where(diagonal, 1, where(steep, t.like(2), 0)), remainder


def _angle(eighths: Lanes, remainder: Lanes) -> Lanes:
    high, low = split(PI / 4, eighths.dtype)
    return fma(eighths, high, fma(eighths, low, remainder))


def arctan(x: Lanes) -> Lanes:
    return copysign(_angle(*_first_quadrant(abs(x), x.like(1))), x)


def arctan2(y: Lanes, x: Lanes) -> Lanes:
    eighths, remainder = _first_quadrant(abs(y), abs(x))
    left = signbit(x)
    result = copysign(_angle(where(left, 4 - eighths, eighths), where(left, -remainder, remainder)), y)
    may_overflow = abs(x) + abs(y) > 2.0 ** exponent_bias(x)
    return patched(result, may_overflow, lambda: library_call("arctan2", y, x))
