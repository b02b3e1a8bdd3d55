"""What is known of a staged Python number while tracing. It spares most arithmetic a check for overflow or zero."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_LARGEST_EXPONENT = 128  # beyond it, no power of two fits a dtype


@dataclass(frozen=True)
class Interval:
    """Both ends are included. A finite end is an `int`."""

    least: Any = -math.inf
    most: Any = math.inf

    def __contains__(self, number: int) -> bool:
        return bool(self.least <= number <= self.most)

    def __le__(self, other: "Interval") -> bool:
        return bool(other.least <= self.least and self.most <= other.most)

    def __or__(self, other: "Interval") -> "Interval":
        return spanning(self.least, self.most, other.least, other.most)

    def __and__(self, other: "Interval") -> "Interval":
        """Nothing reaches code where two true bounds exclude each other, so `other` will do there."""
        least, most = max(self.least, other.least), min(self.most, other.most)
        return Interval(least, most) if least <= most else other

    def __add__(self, other: "Interval") -> "Interval":
        return Interval(self.least + other.least, self.most + other.most)

    def __neg__(self) -> "Interval":
        return Interval(-self.most, -self.least)

    def __sub__(self, other: "Interval") -> "Interval":
        return self + -other

    def __mul__(self, other: "Interval") -> "Interval":
        return _at_corners(lambda a, b: a and b and a * b, self, other)

    @property
    def magnitude(self) -> Any:
        return max(-self.least, self.most)


ANY = Interval()
ZERO = Interval(0, 0)
NOT_NEGATIVE = Interval(0)


def spanning(*numbers: Any) -> Interval:
    return Interval(min(numbers), max(numbers))


@dataclass(frozen=True)
class Bounds:
    """
    Attributes:
        origin: Stands for a number that a loop carries, as it was when the current trip began.
        offset: How far this number is from `origin`, if it has one.
        pace: The sum of the sizes of the steps from `origin`, where a step in an inner loop counts once.
    """

    values: Interval = ANY
    origin: object = None
    offset: Interval = ZERO
    pace: Any = 0

    def __or__(self, other: "Bounds") -> "Bounds":
        origin = self.origin if self.origin is other.origin else None
        return Bounds(self.values | other.values, origin, self.offset | other.offset, max(self.pace, other.pace))

    def within(self, limits: Interval) -> "Bounds":
        return Bounds(self.values & limits, self.origin, self.offset, self.pace)

    def moved(self, distance: Interval, pace: Any = None) -> "Bounds":
        pace = distance.magnitude if pace is None else pace
        return Bounds(self.values + distance, self.origin, self.offset + distance, self.pace + pace)


def of_integer_result(name: str, *operands: Bounds) -> Bounds:
    """The bounds of Python's result for an operator on integers, whose own bounds are finite."""
    first, last = operands[0], operands[-1]
    if name == "add":
        # Of two carried numbers, a sum more often goes back into the first: `total += count`.
        return first.moved(last.values) if first.origin else last.moved(first.values)
    if name == "sub":
        return first.moved(-last.values)
    return Bounds(_RULES[name](*(operand.values for operand in operands)))


def of_float_result(name: str, *operands: Bounds) -> Bounds:
    """Rounding cannot take a sum or a product of positive numbers to zero, which is all that matters of a float."""
    least = min(operand.values.least for operand in operands)
    if name not in ("add", "mul") or least < 0:
        return Bounds()
    return Bounds(Interval(min(1, getattr(operator, name)(*(operand.values.least for operand in operands)))))


def _at_corners(function: Callable[[Any, Any], Any], first: Interval, second: Interval) -> Interval:
    return spanning(*(function(a, b) for a in (first.least, first.most) for b in (second.least, second.most)))


def _quotient(dividend: Interval, divisor: Interval) -> Interval:
    if divisor.most <= 0:
        return _quotient(-dividend, -divisor & Interval(1))
    if divisor.least < 0:
        return dividend | -dividend | ZERO
    return _at_corners(operator.floordiv, dividend, divisor & Interval(1))


def _power(base: Interval, exponent: Interval) -> Interval:
    if base.magnitude > 1 and exponent.most > _LARGEST_EXPONENT:
        return ANY
    most = max(1, base.magnitude) ** max(0, exponent.most)
    return Interval(-most if base.least < 0 else min(1, base.least), most)


def _bitwise(first: Interval, second: Interval) -> Interval:
    both = first | second
    limit = 1 << max(both.most, ~both.least).bit_length()
    return Interval(-limit if both.least < 0 else 0, limit - 1)


def _masked(first: Interval, second: Interval) -> Interval:
    masks = [operand.most for operand in (first, second) if operand.least >= 0]
    return Interval(0, min(masks)) if masks else _bitwise(first, second)


_SHIFTS = Interval(0, _LARGEST_EXPONENT)
_RULES: dict[str, Callable[..., Interval]] = {
    "mul": operator.mul,
    "floordiv": _quotient,
    "mod": lambda _, divisor: Interval(min(0, divisor.least + 1), max(0, divisor.most - 1)),
    "pow": _power,
    "lshift": lambda number, count: _at_corners(operator.lshift, number, count & _SHIFTS),
    "rshift": lambda number, count: _at_corners(operator.rshift, number, count & _SHIFTS),
    "and": _masked,
    "or": _bitwise,
    "xor": _bitwise,
    "neg": operator.neg,
    "abs": lambda number: Interval(max(0, number.least, -number.most), number.magnitude),
    "invert": lambda number: Interval(~number.most, ~number.least),
}
