"""The type of a value that passes through a framework's `cond` or loop."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

Shape: TypeAlias = tuple[Any, ...] | None
"""`None` for an unknown rank, and as a size for an unknown size."""

NUMBER_KINDS: tuple[type, ...] = (bool, int, float, complex)
"""Python's number types. Each can stand for the values of those before it."""


@dataclass(frozen=True)
class ArrayType:
    """
    Attributes:
        dtype: The framework's own.
        kind: The one of `NUMBER_KINDS` that the dtype belongs to, if any.
        weak: Whether it takes the dtype of the array that it meets, as a Python number does.
        is_weak_array: Whether it does so although it is the framework's own, and has the framework's arithmetic.
        varying: The axes of a device mesh along which the value differs.
        sharding: How it is split over devices, if the framework makes that part of the type.
        narrower_kinds: What else a Python number is on some paths, as an `int` that meets a `float` is.
    """

    dtype: Any
    shape: Shape
    kind: type | None
    weak: bool = False
    varying: frozenset[Any] = frozenset()
    sharding: Any = field(default=None, compare=False)
    is_weak_array: bool = False
    narrower_kinds: frozenset[type] = frozenset()

    @property
    def is_number(self) -> bool:
        """Whether this is a Python number."""
        return self.weak and self.shape == () and not self.is_weak_array

    @property
    def python_types(self) -> frozenset[type]:
        return self.narrower_kinds | {self.kind} if self.is_number and self.kind else frozenset()

    def __str__(self) -> str:
        if self.is_number and self.kind:
            return f"a Python {self.kind.__name__}"
        name = getattr(self.dtype, "name", None) or str(self.dtype).removeprefix("torch.")
        sizes = "..." if self.shape is None else ", ".join("?" if size is None else str(size) for size in self.shape)
        return f"{name}[{sizes}]"

    def holds_kind_of(self, other: "ArrayType") -> bool:
        return bool(self.kind and other.kind and widest_kind(self.kind, other.kind) is self.kind)


def widest_kind(*kinds: type | None) -> type:
    return max(filter(None, kinds), key=NUMBER_KINDS.index)


def promoted(first: ArrayType, second: ArrayType) -> ArrayType | None:
    """The one whose dtype serves for both. Only Python numbers and booleans give way: others would change value."""
    if first.dtype == second.dtype:
        return second if first.weak else first
    for wide, narrow in sorted([(first, second), (second, first)], key=lambda pair: pair[0].weak):
        if (narrow.weak or narrow.kind is bool) and wide.holds_kind_of(narrow):
            return wide
    return None


def relaxed_shape(first: Shape, second: Shape) -> Shape:
    """The most specific shape that describes both."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))
