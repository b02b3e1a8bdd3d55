"""Text and arguments that are put together when the graph runs, from the real values of staged arrays."""

import operator
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.state import UNBOUND, Block, cells_of, read_cell, user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class StagedText:
    """Formatted text that shows staged values. Each handler has a subclass, through which dispatch finds it."""

    def __init__(self, handler: "FrameworkHandler", compute: Callable[..., Any], operands: Sequence[Any]) -> None:
        self._handler = handler
        self.arrays, fill = split_staged(handler, tuple(operands))
        self.text: Callable[[Sequence[Any]], Any] = lambda real: compute(*fill(real))

    def __add__(self, other: Any) -> Any:
        return self._handler.format_text(operator.add, (self, other))

    def __radd__(self, other: Any) -> Any:
        return self._handler.format_text(operator.add, (other, self))

    def __repr__(self) -> NoReturn:
        raise StagingError(
            f"{user_location()}: this text shows a staged value, so it is known only when the graph runs; "
            "pass it to the builtin `print`"
        )


def split_staged(handler: "FrameworkHandler", value: Any) -> tuple[list[Any], Callable[[Sequence[Any]], Any]]:
    """The staged arrays within `value`, and a function that makes a copy of it with others in their place."""
    arrays: list[Any] = []

    def template(part: Any) -> Callable[[Sequence[Any]], Any]:
        position = len(arrays)
        if isinstance(part, StagedText):
            arrays.extend(part.arrays)
            return lambda real: part.text(real[position : position + len(part.arrays)])
        if (array_type := handler.array_type(part)) and handler.is_staged(part):
            arrays.append(handler.convert(part, array_type))
            is_number = array_type.weak and array_type.shape == ()
            kind = array_type.kind if is_number else None
            return lambda real: handler.real_value(real[position], kind)
        if (parts := handler.parts_of(part)) is None:
            return lambda real: part
        children = {key: template(child) for key, child in parts.children.items()}
        return lambda real: parts.rebuild({key: fill(real) for key, fill in children.items()})

    return arrays, template(value)


class Message(NamedTuple):
    """The text of a failure, as a function of the real values of `arrays`."""

    text: Callable[[Sequence[Any]], str]
    arrays: Sequence[Any] = ()

    @classmethod
    def of_error(cls, location: Location, error: BaseException) -> "Message":
        text = f"{location}: {type(error).__name__}: {error}".removesuffix(": ")
        return cls(lambda _: text)

    @classmethod
    def of_assert(cls, handler: "FrameworkHandler", location: Location, block: Block | None) -> "Message":
        """Runs `block` only when the assertion fails, as Python does, so that an f-string shows real values."""
        if block is None:
            return cls.of_error(location, AssertionError())
        arrays, fill = split_staged(handler, [read_cell(cell) for cell in cells_of(block).values()])

        def text(real: Sequence[Any]) -> str:
            try:
                cells = tuple(CellType() if value is UNBOUND else CellType(value) for value in fill(real))
                detail = FunctionType(block.__code__, block.__globals__, closure=cells)()
            except Exception as error:  # the failure of the assertion matters more than that of its message
                detail = f"(the message could not be computed: {type(error).__name__})"
            return cls.of_error(location, AssertionError(detail)).text(())

        return cls(text, arrays)
