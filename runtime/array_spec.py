"""The description of an array that stands in for one."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from autograph.runtime.graph.types import DType


@dataclass(frozen=True, init=False)
class ArraySpec:
    """An array's shape and dtype. `None` in the shape is a size that may vary."""

    shape: tuple[int | None, ...]
    dtype: DType

    def __init__(self, shape: Iterable[int | None], dtype: DTypeLike = np.float64) -> None:
        sizes = tuple(None if size is None else operator.index(size) for size in shape)
        if any(size is not None and size < 0 for size in sizes):
            raise ValueError(f"an ArraySpec's sizes are non-negative or None, not {sizes}")
        object.__setattr__(self, "shape", sizes)
        object.__setattr__(self, "dtype", np.dtype(dtype))
