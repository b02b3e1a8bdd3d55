"""Proves inequalities between int64 values, so that sizes fold and bounds checks vanish.

A value that cannot have wrapped is known as a sum of multiples of other values, its atoms. An atom has an
interval, and may have limits in terms of older atoms, as a loop's index has. All of it is kept in the
`facts` of the block in which it holds.
"""

from __future__ import annotations

from typing import NamedTuple

from autograph.runtime.graph.ir import Block, Const, Value
from autograph.runtime.graph.types import INT_MAX, INT_MIN

_SUBSTITUTIONS = 5  # how long a chain of limits a proof may follow
_LIMITS_KEPT = 3


class Sum(NamedTuple):
    constant: int
    terms: tuple[tuple[Value, int], ...] = ()  # oldest atom first

    def plus(self, other: Sum, factor: int = 1) -> Sum:
        constant = self.constant + factor * other.constant
        if not other.terms:
            return Sum(constant, self.terms)
        weights = dict(self.terms)
        for atom, weight in other.terms:
            weights[atom] = weights.get(atom, 0) + factor * weight
        terms = sorted((term for term in weights.items() if term[1]), key=lambda term: term[0].serial)
        return Sum(constant, tuple(terms))

    def times(self, factor: int) -> Sum:
        return Sum(0).plus(self, factor)


class _Range(NamedTuple):
    low: int = INT_MIN
    high: int = INT_MAX
    floors: tuple[Sum, ...] = ()
    ceilings: tuple[Sum, ...] = ()


def as_sum(block: Block, value: Value) -> Sum:
    if isinstance(value, Const):
        return Sum(value.value)
    return block.recall(("sum", value)) or Sum(0, ((value, 1),))


def define(block: Block, value: Value, total: Sum) -> None:
    block.facts["sum", value] = total
    block.facts[total] = value


def _range(block: Block, atom: Value) -> _Range:
    return block.recall(("range", atom)) or _Range()


def lowest(block: Block, total: Sum, substitutions: int = _SUBSTITUTIONS) -> int:
    """A number that the sum is never below."""
    best = total.constant
    newest_limited = None
    for atom, weight in total.terms:
        known = _range(block, atom)
        best += weight * (known.low if weight > 0 else known.high)
        limits = known.floors if weight > 0 else known.ceilings
        if limits:
            newest_limited = atom, weight, limits
    if newest_limited and substitutions:
        atom, weight, limits = newest_limited
        rest = total.plus(Sum(0, ((atom, 1),)), -weight)
        best = max(best, *(lowest(block, rest.plus(limit, weight), substitutions - 1) for limit in limits))
    return best


def interval(block: Block, total: Sum) -> tuple[int, int]:
    return lowest(block, total), -lowest(block, total.times(-1))


def assume_non_negative(block: Block, total: Sum) -> None:
    """Records `total >= 0` as a limit on its newest atom."""
    if not total.terms or abs(total.terms[-1][1]) != 1:
        return
    atom, weight = total.terms[-1]
    limit = Sum(total.constant, total.terms[:-1]).times(-weight)
    known = _range(block, atom)
    low, high = interval(block, limit)
    symbolic = (limit,) if limit.terms else ()
    if weight > 0:
        known = known._replace(low=max(known.low, low), floors=(known.floors + symbolic)[:_LIMITS_KEPT])
    else:
        known = known._replace(high=min(known.high, high), ceilings=(known.ceilings + symbolic)[:_LIMITS_KEPT])
    block.facts["range", atom] = known


def assume_between(block: Block, atom: Value, low: int, high: int) -> None:
    known = _range(block, atom)
    block.facts["range", atom] = known._replace(low=max(known.low, low), high=min(known.high, high))
