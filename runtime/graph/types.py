"""The types of graph values: scalars, arrays of known rank, and Python objects."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]


@dataclass(frozen=True, slots=True)
class ScalarType:
    dtype: DType

    def __str__(self) -> str:
        return self.dtype.name


@dataclass(frozen=True, slots=True)
class ArrayType:
    """`None` in `shape` is a size that is known only when the graph runs."""

    dtype: DType
    shape: tuple[int | None, ...]

    def __str__(self) -> str:
        return f"{self.dtype.name}[{', '.join('?' if size is None else str(size) for size in self.shape)}]"


@dataclass(frozen=True, slots=True)
class ObjectType:
    def __str__(self) -> str:
        return "object"


Type: TypeAlias = ScalarType | ArrayType | ObjectType

OBJECT = ObjectType()
BOOL = ScalarType(np.dtype(np.bool_))
INT = ScalarType(np.dtype(np.int64))
FLOAT = ScalarType(np.dtype(np.float64))
COMPLEX = ScalarType(np.dtype(np.complex128))

INT_MIN, INT_MAX = -(2**63), 2**63 - 1
MAX_SIZE = 2**56  # above any address space, and low enough that sums of sizes cannot overflow

PYTHON_SCALARS: dict[type, ScalarType] = {bool: BOOL, int: INT, float: FLOAT, complex: COMPLEX}
PYTHON_TYPE_OF: dict[DType, type] = {scalar.dtype: cls for cls, scalar in PYTHON_SCALARS.items()}


def common_type(first: Type, second: Type) -> Type:
    """The most specific type above two that differ in their sizes at most."""
    if first == second:
        return first
    if isinstance(first, ArrayType) and isinstance(second, ArrayType):
        if first.dtype == second.dtype and len(first.shape) == len(second.shape):
            sizes = zip(first.shape, second.shape, strict=True)
            return ArrayType(first.dtype, tuple(a if a == b else None for a, b in sizes))
    raise TypeError(f"{first} and {second} have no common type")
