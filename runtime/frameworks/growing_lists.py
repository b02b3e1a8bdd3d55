"""Replaces a local list by the framework's own, once a staged block is seen to change its length."""

import gc
import sys
from collections.abc import Iterator
from types import CellType
from typing import TYPE_CHECKING, Any

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.array_type import ArrayType
from autograph.runtime.frameworks.places import StagedList, Variable
from autograph.runtime.frameworks.reachable import Reachable
from autograph.runtime.state import State, read_cell

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class GrowingLists:
    """The lists of one statement. Only the variable can be given the new list, so nothing else may hold the old one."""

    def __init__(
        self, handler: "FrameworkHandler", state: State, location: Location, outer: "GrowingLists | None"
    ) -> None:
        self._handler = handler
        self._location = location
        self._grown: dict[Variable, ArrayType] = {}
        self._cells = {
            name: cell
            for name, cell in state.cells.items()
            if handler.has_growing_lists and type(read_cell(cell)) is list and _is_resized(name, state)
        }
        # An outer statement holds references of its own, so it is the one that can count the user's.
        self._is_shared: dict[int, bool] = dict(outer._is_shared) if outer else {}
        for cell in self._cells.values():
            if id(cell.cell_contents) not in self._is_shared:
                self._is_shared[id(cell.cell_contents)] = _has_other_holders(cell)

    def have_grown(self, reachable: Reachable) -> bool:
        """Called after a block has run. Notes the lists that need replacing."""
        for name, cell in self._cells.items():
            variable = reachable.variable(cell)
            if variable.local and type(variable.saved) is list and (item_type := self._new_items(variable, reachable)):
                if self._is_shared[id(variable.saved)]:
                    raise StagingError(
                        f"{self._location}: the length of '{name}' depends on the data, and something else holds the "
                        "same list and would not see it change; start a new list here, and return it"
                    )
                self._grown[variable] = item_type
        return bool(self._grown)

    def take_over(self) -> Iterator[tuple[Variable, StagedList]]:
        """Makes the replacements. Called outside the statement's blocks, where they will be used."""
        while self._grown:
            variable, item_type = self._grown.popitem()
            yield variable, self._handler.growing_list(variable.saved, item_type)

    def _new_items(self, variable: Variable, reachable: Reachable) -> ArrayType | None:
        now: Any = variable.read()
        if isinstance(now, StagedList):
            return self._handler.item_type(now) if now.origin is variable.saved else None
        before = reachable.places[id(variable.saved)].saved
        if now is variable.saved and len(now) != len(before):
            return self._handler.item_type([*before, *now])
        return None


def _is_resized(name: str, state: State) -> bool:
    return any(f"{name}.{method}()" in state.changed for method in ("append", "extend", "pop"))


def _has_other_holders(cell: CellType) -> bool:
    alone = CellType([])
    if sys.getrefcount(cell.cell_contents) > sys.getrefcount(alone.cell_contents):
        gc.collect()  # an earlier trace may have left garbage that holds it
    return sys.getrefcount(cell.cell_contents) > sys.getrefcount(alone.cell_contents)
