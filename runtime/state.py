"""A handler's view of the variables that a functional statement may change."""

import enum
import sys
from collections.abc import Callable, Iterable, Mapping
from types import CellType, FrameType
from typing import Any, TypeAlias

from autograph.runtime.errors import Location

Block: TypeAlias = Callable[..., Any]
"""A nested function of converted code. It shares the user's variables through its closure."""

Variables: TypeAlias = tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]
"""The constant with which converted code describes a statement: `State.names`, `.live` and `.changed`."""

NO_VARIABLES: Variables = ((), (), ())

# Converted code keeps early exits in variables with these names, followed by a number where they repeat or clash.
RETURN_VALUE = "return_value"
EXIT_FLAGS = ("did_return", "did_break", "did_continue")


class Unbound(enum.Enum):
    """The type of `UNBOUND`, which stands for the value of a variable that has none."""

    UNBOUND = enum.auto()


UNBOUND = Unbound.UNBOUND


def cells_of(block: Block) -> dict[str, CellType]:
    """The variables that `block` shares with the code around it."""
    return dict(zip(block.__code__.co_freevars, block.__closure__ or (), strict=True))


def read_cell(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def is_ours(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith("autograph.")


def user_location() -> Location:
    """The innermost line on the stack that is not autograph's."""
    frame = sys._getframe()
    while frame.f_back and is_ours(frame):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


class State:
    """The variables of one run of an `if`, a loop or a conditional expression.

    Attributes:
        names: The local variables that the statement may assign or delete, exit flags included. A local `x` counts
            as assigned by `x[i] = v`, which `Handler.set_item` may turn into a new value of `x`.
        live: Those of `names` that may be read later: after the statement or, for a loop, on its next trip.
        changed: What else the statement's own text writes to: `"self.count"`, `"table[]"`, `"self.rows[]"`,
            `"results.append()"` or `"global total"`.
        location: The user's line.
    """

    def __init__(self, variables: Variables, *blocks: Block | None) -> None:
        names, live, self.changed = variables
        self.location = user_location()
        self.blocks = tuple(block for block in blocks if block is not None)
        self.cells = {name: cell for block in self.blocks for name, cell in cells_of(block).items()}
        # The end of an `elif` chain is described by the whole chain's constant, but shares fewer variables.
        self.names = tuple(name for name in names if name in self.cells)
        self.live = frozenset(live).intersection(self.names)

    def get(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """The values of `self.names`, or of any others in `self.cells`, with `UNBOUND` for those that have none."""
        return {name: read_cell(self.cells[name]) for name in (self.names if names is None else names)}

    def set(self, values: Mapping[str, Any]) -> None:
        """Assigns the variables; `UNBOUND` deletes one."""
        for name, value in values.items():
            if value is UNBOUND:
                del self.cells[name].cell_contents
            else:
                self.cells[name].cell_contents = value
