"""The parameters of a concrete function: their names, types and defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autograph.runtime.trace_types.base import TraceType
from autograph.runtime.trace_types.inference import trace_type


@dataclass(frozen=True)
class Signature:
    """Each argument can be passed by position or by name. The function itself gets the last by `keywords`."""

    names: tuple[str, ...]
    types: tuple[TraceType, ...]
    keywords: tuple[str, ...] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __str__(self) -> str:
        return f"({', '.join(f'{name}: {type}' for name, type in zip(self.names, self.types, strict=True))})"

    def bind(self, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """One argument for each name."""
        rest = self.names[len(args) :]
        if len(args) > len(self.names):
            raise TypeError(f"{function}{self} takes {len(self.names)} arguments, not {len(args)}")
        for name in kwargs:
            if name not in rest:
                problem = "two values for" if name in self.names else "the unexpected argument"
                raise TypeError(f"{function}{self} got {problem} {name!r}")
        try:
            return [*args, *(kwargs[name] if name in kwargs else self.defaults[name] for name in rest)]
        except KeyError as missing:
            raise TypeError(f"{function}{self} is missing the argument {missing}") from None

    def cast(self, function: str, args: Sequence[Any]) -> list[Any]:
        try:
            return [type.cast(arg, name) for name, type, arg in zip(self.names, self.types, args, strict=True)]
        except TypeError as misfit:
            raise TypeError(f"{function}(): the argument {misfit}") from None

    def check(self, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """Raises `TypeError` unless there are no values or specs at all, or they fit."""
        if args or kwargs:
            self.cast(function, [trace_type(each).example() for each in self.bind(function, args, kwargs)])

    def placeholders(self) -> list[Any]:
        return [type.placeholder() for type in self.types]

    def examples(self) -> list[Any]:
        return [type.example() for type in self.types]
