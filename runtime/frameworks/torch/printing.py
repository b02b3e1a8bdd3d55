"""Spells text as a format and its arguments, which is all that PyTorch's `print` operator takes."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from autograph.runtime.errors import StagingError
from autograph.runtime.state import user_location

_MARK = "\ud800"  # half of a surrogate pair, which no text that can be printed contains
_FIELD = re.compile(f"{_MARK}(.)_*{_MARK}", re.DOTALL)
_FIRST_FIELD = 0xE000
_LONG_FIELD = 200


class Field:
    """Stands for a tensor while the text is put together, and leaves a mark where it is shown."""

    def __init__(self, tensor: Any, uses: list[tuple[str, list[Any]]], padding: int) -> None:
        self._tensor, self._uses, self._padding = tensor, uses, padding
        self.is_number = False

    def __format__(self, spec: str) -> str:
        return self._mark("{:{}}", spec)

    def __repr__(self) -> str:
        return self._mark("{}" if self.is_number else "{!r}")

    def __float__(self) -> NoReturn:
        raise _refusal()

    __int__ = __index__ = __float__

    def _mark(self, field: str, *spec: str) -> str:
        self._uses.append((field, [self._tensor, *spec]))
        return f"{_MARK}{chr(_FIRST_FIELD + len(self._uses) - 1)}{'_' * self._padding}{_MARK}"


def as_format(text: Callable[[Sequence[Any]], str], tensors: Sequence[Any]) -> tuple[str, list[Any]]:
    """All of the user's text goes in as arguments, so that none of it is read as a format."""
    spellings = []
    for padding in (0, _LONG_FIELD):
        uses: list[tuple[str, list[Any]]] = []
        spellings.append(_FIELD.split(text([Field(tensor, uses, padding) for tensor in tensors])))
    if spellings[0] != spellings[1]:  # the marks were padded or cut, as by `%10s`
        raise _refusal()
    pieces = [
        uses[ord(piece) - _FIRST_FIELD] if position % 2 else ("{}", [piece])
        for position, piece in enumerate(spellings[0])
    ]
    return "".join(field for field, _ in pieces), [argument for _, arguments in pieces for argument in arguments]


def _refusal() -> StagingError:
    return StagingError(
        f"{user_location()}: PyTorch cannot format a tensor in this way when its graph runs; "
        'write an f-string with a format, such as f"{x:8.2f}"'
    )
