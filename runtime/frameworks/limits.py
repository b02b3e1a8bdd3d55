"""Learns from a loop's test how far its counters can have gone while the body runs: `while i < n` caps `i`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias

from autograph.runtime.frameworks.bounds import ANY, Bounds, Interval

Limits: TypeAlias = dict[object, Interval]
"""By `Bounds.origin`."""

# By a test's identity: the test, which keeps that identity its own, and the limits that hold if it is true.
_implied: ContextVar[dict[int, tuple[Any, Limits]] | None] = ContextVar("implied_limits", default=None)

_BESIDE: dict[str, Callable[[Interval], Interval]] = {
    "lt": lambda other: Interval(most=other.most - 1),
    "le": lambda other: Interval(most=other.most),
    "gt": lambda other: Interval(other.least + 1),
    "ge": lambda other: Interval(other.least),
}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@contextmanager
def learning() -> Iterator[None]:
    token = _implied.set({})
    try:
        yield
    finally:
        _implied.reset(token)


def implied_by(test: Any) -> Limits:
    return (_implied.get() or {}).get(id(test), (test, {}))[1]


def note_comparison(test: Any, name: str, left: Bounds, right: Bounds) -> None:
    if name in _BESIDE:
        sides = [(left, _BESIDE[name](right.values)), (right, _BESIDE[_MIRRORED[name]](left.values))]
        _note(test, *({side.origin: limit - side.offset} for side, limit in sides if side.origin))


def note_conjunction(test: Any, *parts: Any) -> Any:
    """Returns `test`, which is true only if all of `parts` are."""
    _note(test, *map(implied_by, parts))
    return test


def _note(test: Any, *all_limits: Limits) -> None:
    if (implied := _implied.get()) is not None:
        merged: Limits = {}
        for limits in all_limits:
            merged |= {origin: limit & merged.get(origin, ANY) for origin, limit in limits.items()}
        implied[id(test)] = test, merged
