"""Text and arguments that are put together when the graph runs, from the real values of staged arrays."""

import math
import operator
from collections.abc import Callable, Sequence
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.matching import Matchable
from autograph.runtime.frameworks.reachable import location_behind_framework
from autograph.runtime.state import UNBOUND, Block, cells_of, read_cell, user_location
from autograph.runtime.text import DeferredText

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class MissingAttribute(StagingError, AttributeError):
    """Lets `hasattr` go on, which is how libraries ask what a value is."""


class Unknown:
    """Stands for a staged value in text that cannot wait for it."""

    def __repr__(self) -> str:
        return "?"

    def __format__(self, _: str) -> str:
        return repr(self)

    def __float__(self) -> float:
        return math.nan


class StagedText(DeferredText, Matchable):
    """Formatted text that shows staged values. Each handler has a subclass, through which dispatch finds it."""

    python_types = (str,)

    def __init__(self, handler: "FrameworkHandler", compute: Callable[..., Any], operands: Sequence[Any]) -> None:
        self._handler = handler
        self.location = user_location()
        self.arrays, fill = split_staged(handler, tuple(operands))
        self.text: Callable[[Sequence[Any]], Any] = lambda real: compute(*fill(real))

    def __add__(self, other: Any) -> Any:
        return self._handler.format_text(operator.add, (self, other))

    def __radd__(self, other: Any) -> Any:
        return self._handler.format_text(operator.add, (other, self))

    def without_values(self) -> str:
        return _attempt(self.text, [Unknown() for _ in self.arrays])

    def __getattr__(self, name: str) -> NoReturn:
        raise MissingAttribute(text_refusal())


def text_refusal(location: Location | None = None) -> str:
    return (
        f"{location or location_behind_framework()}: this text shows a staged value, so it is known only when the "
        "graph runs; pass it to the builtin `print`, to `assert` or to `raise`, or return the value and format it "
        "outside"
    )


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise StagingError(text_refusal())


_USES = "repr eq ne lt le gt ge hash bool len iter contains getitem mul rmul mod int float fspath tf_tensor"
for _name in _USES.split():
    setattr(StagedText, f"__{_name}__", _refuse)


def _attempt(compute: Callable[[Sequence[Any]], Any], real: Sequence[Any]) -> str:
    try:
        return str(compute(real))
    except Exception as error:  # the failure that is being reported matters more than that of its message
        return f"(the message could not be computed: {type(error).__name__})"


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
            kind = array_type.kind if array_type.weak and array_type.shape == () else None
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

    def without_values(self) -> str:
        return self.text([Unknown() for _ in self.arrays])

    @classmethod
    def of_error(cls, location: Location, error: BaseException) -> "Message":
        return cls._of(location, type(error), lambda _: error, ())

    @classmethod
    def of_raise(cls, handler: "FrameworkHandler", location: Location, error: BaseException) -> "Message":
        arrays, fill = split_staged(handler, (error.args, vars(error)))
        if not arrays:
            return cls.of_error(location, error)

        def with_real_values(real: Sequence[Any]) -> BaseException:
            error.args, attributes = fill(real)
            vars(error).update(attributes)
            return error

        return cls._of(location, type(error), with_real_values, arrays)

    @classmethod
    def of_assert(cls, handler: "FrameworkHandler", location: Location, block: Block | None) -> "Message":
        """Runs `block` only when the assertion fails, as Python does, so that an f-string shows real values."""
        if block is None:
            return cls.of_error(location, AssertionError())
        arrays, fill = split_staged(handler, [read_cell(cell) for cell in cells_of(block).values()])

        def detail(real: Sequence[Any]) -> Any:
            cells = tuple(CellType() if value is UNBOUND else CellType(value) for value in fill(real))
            return FunctionType(block.__code__, block.__globals__, closure=cells)()

        return cls._of(location, AssertionError, detail, arrays)

    @classmethod
    def _of(
        cls, location: Location, kind: type, detail: Callable[[Sequence[Any]], Any], arrays: Sequence[Any]
    ) -> "Message":
        return cls(lambda real: f"{location}: {kind.__name__}: {_attempt(detail, real)}".removesuffix(": "), arrays)
