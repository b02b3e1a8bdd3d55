"""Bounds the Python ints that a loop carries, by assuming bounds for a trip and seeing that the trip keeps them."""

import math
from dataclasses import dataclass, replace
from typing import Any

from autograph.runtime.frameworks.bounds import ANY, ZERO, Bounds, Interval
from autograph.runtime.frameworks.layout import Path
from autograph.runtime.frameworks.limits import Limits

MOST_TRIPS = 2**53
"""Of all the loops of one run. At a nanosecond each they take three months, so a counter of 64 bits needs no check."""

_MOST_CORRECTIONS = 2  # each costs another trace of the body
_LONGEST_BOUND = 1_000_000  # a larger limit is a safety net, and a derivative that made all its trips would not fit
_COUNTING = Interval(0, 1)


@dataclass(frozen=True)
class _Guess:
    """How one number changes: a trip moves it by `step`, or sets it to one of `resets`."""

    step: Interval = _COUNTING
    resets: Interval | None = None
    corrections: int = 0
    pace: Any = math.inf

    def corrected(self, found: Bounds, is_step: bool) -> "_Guess":
        if self.corrections >= _MOST_CORRECTIONS:
            return _Guess(ZERO, ANY, self.corrections)
        if is_step:
            step = found.offset | (self.step if self.corrections else ZERO)
            return _Guess(step, self.resets, self.corrections + 1, found.pace)
        return replace(self, resets=found.values | (self.resets or found.values), corrections=self.corrections + 1)


def _distance(step: Interval, pace: Any, trips: int) -> Interval:
    """A step may stand for a whole inner loop, which cannot make `MOST_TRIPS` on every trip of this one."""
    return step * Interval(0, max(0, trips)) & Interval(-pace * MOST_TRIPS, pace * MOST_TRIPS)


@dataclass(eq=False)
class _Carried:
    """One number in one trace of the loop. It is the `origin` of what a trip computes from that number."""

    initial: Bounds
    guess: _Guess
    after_trip: Bounds | None = None

    def guessed_after(self, trips: int) -> Interval:
        values = self.initial.values
        return (values | (self.guess.resets or values)) + _distance(self.guess.step, self.guess.pace, trips)


class Induction:
    """`guesses` outlives the loop, so that tracing an outer statement again repeats no wrong guess."""

    def __init__(self, guesses: dict[Any, Any], trips: int) -> None:
        self._guesses = guesses
        self._trips = max(0, min(trips, MOST_TRIPS))
        self._carried: dict[Path, _Carried] = {}
        self.limits: Limits = {}
        """What the loop's test implies."""

    def start_from(self, initial: dict[Path, Bounds]) -> None:
        self._carried = {path: _Carried(bounds, self._guesses.get(path, _Guess())) for path, bounds in initial.items()}

    def in_test(self) -> dict[Path, Bounds]:
        return {path: Bounds(number.guessed_after(self._trips), number) for path, number in self._carried.items()}

    def in_body(self) -> dict[Path, Bounds]:
        return {
            path: Bounds(number.guessed_after(self._trips - 1) & self.limits.get(number, ANY), number)
            for path, number in self._carried.items()
        }

    def holds_for(self, after_trip: dict[Path, Bounds]) -> bool:
        """Whether a trip that gave these bounds kept to the guesses. Corrects those that it did not keep to."""
        corrected = {}
        for path, number in self._carried.items():
            number.after_trip = found = after_trip[path]
            is_step = found.origin is number
            if not (is_step and found.offset <= number.guess.step and found.pace <= number.guess.pace):
                if not found.values <= number.guessed_after(self._trips - 1):
                    corrected[path] = number.guess.corrected(found, is_step)
        self._guesses |= corrected
        return not corrected

    def most_trips(self) -> int | None:
        """For a loop such as `while steps < 50 and error > tolerance: ...; steps += 1`, once a trip has been traced."""
        bounds = []
        for number in self._carried.values():
            if number.after_trip and number.after_trip.origin is number:
                step, room = number.after_trip.offset, self.limits.get(number, ANY) - number.initial.values
                step, room = (-step, -room) if step.most < 0 else (step, room)
                if step.least > 0 and room.most < _LONGEST_BOUND * step.least:
                    bounds.append(max(0, room.most // step.least + 1))
        return min(bounds, default=None)

    def afterwards(self) -> dict[Path, Bounds]:
        final = {}
        for path, number in self._carried.items():
            found = number.after_trip or Bounds()
            reached = number.initial.values | found.values
            moved = number.initial.moved(_distance(found.offset, found.pace, self._trips), found.pace)
            final[path] = moved.within(reached) if found.origin is number else Bounds(reached)
        return final
