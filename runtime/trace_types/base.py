"""What every trace type can do."""

from __future__ import annotations

import abc
import reprlib
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np


class TraceType(abc.ABC):
    """A set of values that one trace can serve. A subclass must be immutable, with equality and a hash.

    A value's leaves are the arrays and numbers in it that are inputs of a graph.
    """

    _by_tag: ClassVar[dict[str, type[TraceType]]] = {}
    tag: ClassVar[str]

    def __init_subclass__(cls, tag: str | None = None) -> None:
        cls.tag = tag or f"{cls.__module__}.{cls.__qualname__}"
        TraceType._by_tag[cls.tag] = cls

    @abc.abstractmethod
    def join(self, other: TraceType) -> TraceType | None:
        """The most specific type above both, if there is one. It defines subtyping."""

    @abc.abstractmethod
    def cast(self, value: Any, path: str = "the value") -> Any:
        """`value` itself if it is of this type, else a conversion that loses nothing. Raises `self.misfit`."""

    def widened(self) -> TraceType:
        """For the type of a single number, that of every number of its class."""
        return self

    def is_subtype_of(self, other: TraceType) -> bool:
        return self.join(other) == other

    def most_specific_common_supertype(self, others: Sequence[TraceType]) -> TraceType | None:
        common: TraceType | None = self
        for other in others:
            common = None if common is None else common.join(other)
        return common

    def leaf_types(self) -> list[Leaf]:
        return []

    def flatten(self, value: Any) -> list[Any]:
        """The leaves of a value of this type, in the order of `leaf_types`."""
        return []

    @abc.abstractmethod
    def unflatten(self, leaves: Iterator[Any]) -> Any:
        """The reverse of `flatten`. It takes only its own leaves, and must not look at them."""

    def placeholder(self) -> Any:
        """What to trace with: a value with specs for leaves."""
        return self.unflatten(leaf.placeholder() for leaf in self.leaf_types())

    def example(self) -> Any:
        """A real value of this type."""
        return self.unflatten(leaf.example() for leaf in self.leaf_types())

    def misfit(self, value: Any, path: str, advice: str = "") -> TypeError:
        is_array = isinstance(value, np.ndarray)
        given = f"{value.dtype}{list(value.shape)}" if is_array else reprlib.repr(value)
        if is_array and not self.leaf_types():
            advice = "describe an array as ag.ArraySpec(shape, dtype)"
        return TypeError(f"{path} must be {self}, not {given} ({type(value).__name__}){advice and '; '}{advice}")

    def to_json(self) -> Any:
        """Raises `TypeError` if the type holds a live object."""
        return [self.tag, self.state()]

    @staticmethod
    def from_json(data: Any) -> TraceType:
        tag, state = data
        if tag not in TraceType._by_tag:
            raise ValueError(f"the trace type {tag!r} is unknown; import the module that defines it")
        return TraceType._by_tag[tag].from_state(state)

    def state(self) -> Any:
        """What `from_state` needs, as plain JSON data."""
        raise TypeError(f"{self} has no JSON form")

    @classmethod
    def from_state(cls, state: Any) -> Self:
        raise ValueError(f"{cls.__name__} has no JSON form")


class Leaf(TraceType):
    """The type of one input of a graph. The tracer takes it in place of a value."""

    def leaf_types(self) -> list[Leaf]:
        return [self]

    def flatten(self, value: Any) -> list[Any]:
        return [value]

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        return next(leaves)

    def placeholder(self) -> Any:
        return self

    @abc.abstractmethod
    def example(self) -> Any: ...
