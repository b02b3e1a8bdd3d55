"""Diagonals and triangles of matrices."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, flat
from autograph.runtime.tracing.context import builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array


@composite(np.tri)
def tri(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Any:
    return (np.arange(N)[:, None] + k >= np.arange(N if M is None else M)).astype(dtype, copy=False)


def _lower_part(m: Any, k: int) -> Any:
    if m.ndim == 0:
        ops.decline("on a scalar")
    return tri(m.shape[-min(m.ndim, 2)], m.shape[-1], k, bool)


@composite(np.tril)
def tril(m: Any, k: int = 0) -> Any:
    m = array_of(m)
    return np.where(_lower_part(m, k), m, m.dtype.type(0))


@composite(np.triu)
def triu(m: Any, k: int = 0) -> Any:
    m = array_of(m)
    return np.where(_lower_part(m, k - 1), m.dtype.type(0), m)


@composite(np.tril_indices)
def tril_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return np.nonzero(tri(n, m, k, bool))


@composite(np.triu_indices)
def triu_indices(n: int, k: int = 0, m: int | None = None) -> Any:
    return np.nonzero(~tri(n, m, k - 1, bool))


@composite(np.diag_indices)
def diag_indices(n: int) -> Any:
    positions = np.arange(n)
    return positions, positions


@primitive()
def _main_diagonal(matrix: Any) -> Any:
    """Unlike `np.diagonal`, it can be written."""
    b = builder()
    return Array(ops.rearranged(matrix.value, [((0, 1), b.map("minimum", *b.dims(matrix.value)), 1)]))


@composite(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    v = array_of(v)
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        ops.decline("on this array")
    matrix = np.zeros((len(v) + abs(k),) * 2, v.dtype)
    _main_diagonal(matrix[max(-k, 0) :, max(k, 0) :])[:] = v
    return matrix


@composite(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, np.ndarray) or array_of(a).ndim != 2:
        ops.decline("except on a matrix")
    diagonal = _main_diagonal(a)
    if np.ndim(val) == 0:
        diagonal[:] = val
    elif len(values := flat(val)):
        diagonal[:] = values[np.arange(len(diagonal)) % len(values)]


@composite(np.trace, np.ndarray.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return np.sum(np.diagonal(array_of(a), offset, axis1, axis2), -1, dtype)
