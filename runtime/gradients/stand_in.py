"""A differentiated function gets copies of its argument's containers. What it stores in them is passed on."""

import operator
from collections.abc import Iterator
from typing import Any

from autograph.runtime.gradients import trees
from autograph.runtime.graph.builder import boxed
from autograph.runtime.tracing import control
from autograph.runtime.tracing.context import builder, refuse
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Boxed

_CAUSE = "the function changes the structure of an argument, or hands it to the host"
_ADVICE = "work on a copy, such as `list(argument)` or `dict(argument)`"


class StandIn:
    def __init__(self, original: Any, copy: Record) -> None:
        self._original, self._copy = original, copy
        self._given = trees.members_of(copy) or {}

    def copy_back(self) -> None:
        now = trees.members_of(self._copy) or {}
        changed = [key for key in self._given | now if now.get(key, UNBOUND) is not self._given.get(key, UNBOUND)]

        def store(original: Record) -> None:
            if original.cls is list and len(now) != len(self._given):
                original.restructure()[:] = now.values()
                return
            for key in changed:
                original.set(key, now.get(key, UNBOUND))

        if changed:
            control.each_option(self._original, store)


class RealStandIn:
    """One that is an object when the graph runs, as a long list is if a loop goes through it. It must not change."""

    def __init__(self, original: Any, copy: Boxed) -> None:
        members = (trees.members_of(original) or {}).values()
        if copy.cls not in (list, dict) or any(isinstance(member, Record) for member in members):
            refuse(_CAUSE, _ADVICE)
        self._copy = copy.value
        self._given = builder().host(list.copy if copy.cls is list else dict.copy, copy.value)

    def copy_back(self) -> None:
        b = builder()
        b.require(b.emit("is", b.host(_holds_the_same, self._copy, self._given), boxed(True)), _CAUSE, _ADVICE)


def _holds_the_same(first: Any, second: Any) -> bool:
    if isinstance(first, dict):
        return list(first) == list(second) and _holds_the_same(first.values(), second.values())
    return len(first) == len(second) and all(map(operator.is_, first, second))


def watch(original: Any, copy: Any) -> Iterator[StandIn | RealStandIn]:
    """Of each container in a tree and its copy."""
    if not isinstance(copy, tuple) and trees.members_of(original) is not None:
        yield RealStandIn(original, copy) if isinstance(copy, Boxed) else StandIn(original, copy)
    for key, member in (trees.members_of(copy) or {}).items():
        yield from watch(trees.member(original, key), member)
