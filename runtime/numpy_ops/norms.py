"""Norms of vectors and matrices, other than those that need singular values."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, known
from autograph.runtime.tracing.registry import composite


def _euclidean(x: Any, axis: Any, keepdims: bool) -> Any:
    squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
    return np.sqrt(np.sum(squares, axis, keepdims=keepdims))


def _extreme(values: Any, sign: float, axis: Any, keepdims: bool) -> Any:
    return np.max(values, axis, keepdims=keepdims, initial=0) if sign > 0 else np.min(values, axis, keepdims=keepdims)


def _of_vectors(x: Any, ord: Any, axis: Any, keepdims: bool) -> Any:
    if ord is None or ord == 2:
        return _euclidean(x, axis, keepdims)
    sizes = np.abs(x)
    if ord in (np.inf, -np.inf):
        return _extreme(sizes, ord, axis, keepdims)
    if ord in (0, 1):
        return np.sum(sizes if ord else (x != 0).astype(sizes.dtype), axis, keepdims=keepdims)
    return np.sum(sizes ** float(ord), axis, keepdims=keepdims) ** np.reciprocal(sizes.dtype.type(ord))


@composite(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x, ord = array_of(x), known(ord, "`ord`")
    x = x if x.dtype.kind in "fc" else x.astype(float)
    axes = ops.axis_tuple(axis, x.ndim)
    if (ord is None and axis is None) or (len(axes) == 2 and ord in (None, "fro")):
        return _euclidean(x, axes, keepdims)
    if len(axes) == 1 and not isinstance(ord, str):
        return _of_vectors(x, ord, axes, keepdims)
    if len(axes) != 2 or ord not in (1, -1, np.inf, -np.inf):
        ops.decline("with this `ord`")
    return _extreme(np.sum(np.abs(x), axes[0 if ord in (1, -1) else 1], keepdims=True), ord, axes, keepdims)
