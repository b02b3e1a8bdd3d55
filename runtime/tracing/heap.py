"""The mutable state of a trace, with a trail of changes so that a branch or a trial can be taken back."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from types import CellType
from typing import Any, NamedTuple

from autograph.runtime.graph.ir import next_serial
from autograph.runtime.tracing.values import UNBOUND


class Place:
    """Something that holds one value. `born` orders it against the joins that began before or after it."""

    def __init__(self, name: str, value: Any = UNBOUND, born: int | None = None) -> None:
        self.name = name
        self.born = next_serial() if born is None else born
        self.epoch = -1
        self._value = value

    def read(self) -> Any:
        return self._value

    def write(self, value: Any) -> None:
        self._value = value


class Variable(Place):
    """A local of converted code, which assigns it directly once a statement has declared it."""

    def __init__(self, name: str, cell: CellType) -> None:
        super().__init__(name)
        self._cell = cell

    def read(self) -> Any:
        return cell_value(self._cell)

    def write(self, value: Any) -> None:
        if value is UNBOUND:
            del self._cell.cell_contents
        else:
            self._cell.cell_contents = value


def cell_value(cell: CellType) -> Any:
    with contextlib.suppress(ValueError):
        return cell.cell_contents
    return UNBOUND


class Variables(NamedTuple):
    """The locals that a statement may assign, and those of them that nothing reads afterwards."""

    assigned: tuple[Place, ...] = ()
    dead: frozenset[Place] = frozenset()


class Heap:
    def __init__(self) -> None:
        self._trail: list[tuple[Place, Any]] = []
        self._epoch = 0
        self._variables: dict[int, Variable] = {}

    def variables(self, closure: Any) -> tuple[Variable, ...]:
        """The variables that a lambda closes over."""
        found = []
        for name, cell in zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True):
            if id(cell) not in self._variables:
                self._variables[id(cell)] = Variable(name, cell)
            found.append(self._variables[id(cell)])
        return tuple(found)

    def touch(self, places: Iterable[Place]) -> None:
        """To be called before the places change."""
        for place in places:
            if place.epoch != self._epoch:
                place.epoch = self._epoch
                self._trail.append((place, place.read()))

    def write(self, place: Place, value: Any) -> None:
        self.touch([place])
        place.write(value)

    def mark(self) -> int:
        self._epoch += 1
        return len(self._trail)

    def changes_since(self, mark: int) -> dict[Place, Any]:
        return {place: place.read() for place in dict.fromkeys(place for place, _ in self._trail[mark:])}

    def rollback(self, mark: int) -> None:
        self._epoch += 1
        while len(self._trail) > mark:
            place, old = self._trail.pop()
            place.write(old)
