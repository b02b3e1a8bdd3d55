"""`any` and `all` over a generator, of which a trace must make the items that Python might never ask for."""

import gc
import itertools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CellType, FunctionType, GeneratorType
from typing import TYPE_CHECKING, Any

from autograph.runtime.dispatch import block_handler, leaves
from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.reachable import Reachable, variable_holding
from autograph.runtime.frameworks.statement import setting
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_MOST_ITEMS = 1000  # the generator may be endless

_may_be_skipped: ContextVar[bool] = ContextVar("may_be_skipped", default=False)


def remaining_items(handler: "FrameworkHandler", generator: Iterator[Any]) -> list[Any]:
    """The items after a staged one. `any` and `all` might stop before them, so making them must have no effect."""
    if name := variable_holding(lambda value: value is generator):
        raise _refusal(f"tracing would use up the generator '{name}'")
    reachable = Reachable(_as_blocks(generator), frozenset(), handler.attribute_of, handler.is_opaque)
    with setting(_may_be_skipped, True), setting(block_handler, handler):
        items = list(itertools.islice(generator, _MOST_ITEMS + 1))
    if len(items) > _MOST_ITEMS:
        raise _refusal(f"the generator has more than {_MOST_ITEMS} items")
    for place in reachable.places.values():
        if place.has_changed():
            raise _refusal(f"'{place.label}' would change for every item")
    return items


def refuse_if_skippable(effect: str) -> None:
    if _may_be_skipped.get():
        raise _refusal(f"{effect} would run for every item")


def _as_blocks(generator: Any) -> list[Callable[..., Any]]:
    """Functions that can reach what the generator can, or what a `map` or the like calls."""
    if isinstance(generator, map | filter | zip | enumerate):
        return [block for part in leaves(gc.get_referents(generator)) for block in _as_blocks(part)]
    if not isinstance(generator, GeneratorType):
        return [lambda: generator] if callable(generator) else []
    if generator.gi_frame is None:
        return []
    code, frame = generator.gi_code, generator.gi_frame
    values = frame.f_locals
    cells = tuple(CellType(values[name]) if name in values else CellType() for name in code.co_freevars)
    return [FunctionType(code, frame.f_globals, closure=cells)]


def _refusal(cause: str) -> StagingError:
    return StagingError(
        f"{user_location()}: `any` or `all` stops at an item that depends on the data, but {cause}; "
        "write a `for` loop with a `break`, or pass a list to compute every item"
    )
