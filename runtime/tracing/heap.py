"""The mutable state of a trace, with a trail of changes so that a branch or a trial can be taken back."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import CellType
from typing import Any, NamedTuple

from autograph.runtime.graph.ir import next_serial
from autograph.runtime.tracing.values import UNBOUND


class Place:
    """Something that holds one value. `born` orders it against the joins that began before or after it."""

    def __init__(self, name: str, value: Any = UNBOUND, born: int | None = None) -> None:
        self.name = name
        self.born = next_serial() if born is None else born
        self.trailed_at = -1  # its last position in the trail
        self._value = value

    def read(self) -> Any:
        return self._value

    def write(self, value: Any) -> None:
        self._value = value


class Result(Place):
    """What a path brings to a join. It is read at once, so it stays out of the trail, which every jump copies."""

    def __init__(self) -> None:
        super().__init__("")
        self.trailed_at = sys.maxsize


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
        self._trail: list[tuple[Place, Any, int]] = []
        self._floor = 0  # the innermost mark that will be rolled back to
        self.touched: list[Place] = []  # on any path so far
        self._variables: dict[int, Variable] = {}

    def variables(self, closure: Any) -> tuple[Variable, ...]:
        """The variables that a lambda closes over."""
        cells = zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True)
        return tuple(self.variable(name, cell) for name, cell in cells)

    def variable(self, name: str, cell: CellType) -> Variable:
        if id(cell) not in self._variables:
            self._variables[id(cell)] = Variable(name, cell)
        return self._variables[id(cell)]

    def touch(self, places: Iterable[Place]) -> None:
        """To be called before the places change."""
        for place in places:
            if place.trailed_at < self._floor:
                self._trail.append((place, place.read(), place.trailed_at))
                place.trailed_at = len(self._trail) - 1
                self.touched.append(place)

    def write(self, place: Place, value: Any) -> None:
        self.touch([place])
        place.write(value)

    def mark(self) -> int:
        return len(self._trail)

    def changes_since(self, mark: int) -> dict[Place, Any]:
        return {place: place.read() for place, _, earlier in self._trail[mark:] if earlier < mark}

    @contextlib.contextmanager
    def rolled_back_to(self, mark: int) -> Iterator[None]:
        """Takes back, at its end, every change since `mark`."""
        outer, self._floor = self._floor, mark
        try:
            yield
        finally:
            self._floor = outer
            while len(self._trail) > mark:
                place, old, earlier = self._trail.pop()
                place.trailed_at = earlier
                place.write(old)
