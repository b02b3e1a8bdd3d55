"""Reads and writes the user's variables where a block cannot do so in Python's own words.

A variable is passed as `lambda: x`, whose closure holds its cell.
"""

from types import CellType
from typing import Any

from autograph.runtime.dispatch import PLAIN_TYPES, Handler, MaybeBound, handler_of
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import Block


def read(variable: Block, is_surely_bound: bool = False) -> Any:
    """The value of a local that may have none. To a block it is a free variable, for which Python says `NameError`."""
    try:
        value = variable()
    except NameError:
        pass
    else:
        return assign(variable, value.read(is_surely_bound)) if issubclass(type(value), MaybeBound) else value
    (name,) = variable.__code__.co_freevars
    try:
        raise UnboundLocalError(f"cannot access local variable {name!r} where it is not associated with a value")
    except UnboundLocalError as error:
        drop_own_frame(error)
        raise


def assign(variable: Block, value: Any) -> Any:
    """`x := value` in a lambda block, where it would otherwise bind a local of the lambda."""
    if variable.__closure__:
        variable.__closure__[0].cell_contents = value
    else:
        variable.__globals__[variable.__code__.co_names[0]] = value
    return value


def subscripted(value: Any, variable: Block, alias_rank: int | None) -> Any:
    """What to assign into for `x[i] = v`. From `alias_rank` dimensions up, another name may see the same memory."""
    if type(value) in PLAIN_TYPES or (handler := handler_of(value)) is None or not variable.__closure__:
        return value
    may_be_aliased = alias_rank is not None and len(getattr(value, "shape", ())) >= alias_rank
    return _StagedItems(handler, variable.__closure__[0], variable.__code__.co_freevars[0], may_be_aliased)


class _StagedItems:
    def __init__(self, handler: Handler, cell: CellType, name: str, may_be_aliased: bool) -> None:
        self._handler = handler
        self._cell = cell
        self._name = name
        self._may_be_aliased = may_be_aliased

    def __getitem__(self, key: Any) -> Any:
        return self._cell.cell_contents[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self._cell.cell_contents
        self._cell.cell_contents = self._handler.set_item(target, key, value, self._name, self._may_be_aliased)
