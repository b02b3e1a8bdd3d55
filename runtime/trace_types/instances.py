"""The type of any other object: its class. What a trace reads of it is checked by that trace's guards."""

import types
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from autograph.runtime.trace_types.base import TraceType


class InstanceType(TraceType, tag="instance"):
    """A function's type also has its code. An iterator is never stepped, and no object is hashed or compared."""

    def __init__(self, example: Any) -> None:
        self.cls = type(example)
        self.code = _code_of(example)
        self._example: Callable[[], Any]
        try:
            self._example = weakref.ref(example)
        except TypeError:
            self._example = lambda: example

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InstanceType) and self.cls is other.cls and self.code is other.code

    def __hash__(self) -> int:
        return hash((id(self.cls), id(self.code)))

    def __repr__(self) -> str:
        return f"the function {self.code.co_qualname}" if self.code else f"an instance of {self.cls.__name__}"

    def join(self, other: TraceType) -> TraceType | None:
        return self if self == other else None

    def cast(self, value: Any, path: str = "the value") -> Any:
        if type(value) is not self.cls or _code_of(value) is not self.code:
            raise self.misfit(value, path)
        return value

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        if (example := self._example()) is None:
            raise ReferenceError(f"{self} cannot be traced, as the one that this type was made from is gone")
        return example


def _code_of(value: Any) -> types.CodeType | None:
    return value.__code__ if type(value) is types.FunctionType else None
