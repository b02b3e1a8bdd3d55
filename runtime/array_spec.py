"""The descriptions of an array and of a number that stand in for one."""

import operator
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from autograph.runtime.graph.types import INT_MAX, INT_MIN, PYTHON_SCALARS, ArrayType, DType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.trace_types.base import Leaf, TraceType


def _converted(value: Any, dtype: DType) -> Any:
    """An array of `dtype` with the same values, or `None`. As in NumPy, a Python float may round to any float."""
    if not (type(value) in (np.ndarray, list, tuple, *PYTHON_SCALARS) or isinstance(value, np.generic)):
        return None
    try:
        given = np.asarray(value)
        if not {given.dtype.kind, dtype.kind} <= set("biufc"):
            return given if given.dtype == dtype else None
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            result = given.astype(dtype)
            if isinstance(value, np.ndarray | np.generic):
                # NumPy calls int64 to float64 safe, though large values round.
                is_exact = np.can_cast(given.dtype, dtype) and np.array_equal(result.astype(given.dtype), given, True)
            elif given.dtype.kind in "fc" and np.can_cast(given.dtype, dtype, "same_kind"):
                is_exact = np.array_equal(np.isfinite(result), np.isfinite(given))
            else:
                is_exact = result.tolist() == np.asarray(value, object).tolist()
    except (ValueError, OverflowError):
        return None
    return result if is_exact else None


@dataclass(frozen=True, init=False)
class ArraySpec(Leaf, tag="array"):
    """An array's shape and dtype. `None` in the shape is a size that may vary."""

    shape: tuple[int | None, ...]
    dtype: DType

    def __init__(self, shape: Iterable[int | None], dtype: DTypeLike = np.float64) -> None:
        try:
            sizes = tuple(None if size is None else operator.index(size) for size in shape)
        except TypeError:
            raise TypeError(
                f"an ArraySpec's shape is a tuple of ints, with None for a size that varies, not {shape!r}; "
                "write, for example, ArraySpec((None, 3), np.float32)"
            ) from None
        if any(size is not None and size < 0 for size in sizes):
            raise ValueError(f"an ArraySpec's sizes are non-negative or None, not {sizes}")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", np.dtype(dtype))

    def __str__(self) -> str:
        return str(ArrayType(self.dtype, self.shape))

    def join(self, other: TraceType) -> TraceType | None:
        if not isinstance(other, ArraySpec) or (self.dtype, len(self.shape)) != (other.dtype, len(other.shape)):
            return None
        return ArraySpec((a if a == b else None for a, b in zip(self.shape, other.shape, strict=True)), self.dtype)

    def cast(self, value: Any, path: str = "the value") -> Any:
        array = value if type(value) is np.ndarray and value.dtype == self.dtype else _converted(value, self.dtype)
        if array is None:
            advice = f"convert it with .astype(np.{self.dtype.type.__name__})"
            raise self.misfit(value, path, advice * isinstance(value, np.ndarray))
        if array.ndim != len(self.shape):
            raise self.misfit(value, path, "reshape it, as one graph serves one number of axes")
        if any(size not in (None, actual) for size, actual in zip(self.shape, array.shape, strict=True)):
            raise self.misfit(value, path, "for a size that varies, put None in the shape of an ag.ArraySpec")
        return array

    def placeholder(self) -> Any:
        return self if is_native_dtype(self.dtype) else self.example()

    def example(self) -> Any:
        return np.broadcast_to(np.zeros((), self.dtype), [1 if size is None else size for size in self.shape])

    def state(self) -> Any:
        return [list(self.shape), self.dtype.str] if self.dtype.kind not in "OVT" else super().state()

    @classmethod
    def from_state(cls, state: Any) -> Self:
        return cls(state[0], str(state[1]))


@dataclass(frozen=True)
class ScalarSpec(Leaf, tag="scalar"):
    """Any number of one class: `bool`, `int`, `float`, `complex`, or a NumPy scalar type such as `np.float32`."""

    cls: type

    def __post_init__(self) -> None:
        if self.cls not in PYTHON_SCALARS:
            is_numpy = isinstance(self.cls, type) and issubclass(self.cls, np.generic)
            if not (is_numpy and is_native_dtype(np.dtype(self.cls))):
                raise TypeError(f"a ScalarSpec takes a class of numbers, such as int or np.float32, not {self.cls!r}")

    def __str__(self) -> str:
        return f"any {'' if self.cls in PYTHON_SCALARS else 'np.'}{self.cls.__name__}"

    def join(self, other: TraceType) -> TraceType | None:
        return self if other.widened() == self else None

    def cast(self, value: Any, path: str = "the value") -> Any:
        is_too_large = isinstance(value, int) and not INT_MIN <= value <= INT_MAX
        if type(value) is self.cls and not is_too_large:
            return value
        array = _converted(value, np.dtype(self.cls))
        if array is None or array.ndim:
            raise self.misfit(value, path)
        return self.cls(array[()])

    def example(self) -> Any:
        return self.cls(0)

    def state(self) -> Any:
        return [np.dtype(self.cls).char, self.cls in PYTHON_SCALARS]

    @classmethod
    def from_state(cls, state: Any) -> Self:
        numpy_class = np.dtype(str(state[0])).type
        return cls(type(numpy_class(0).item()) if state[1] else numpy_class)
