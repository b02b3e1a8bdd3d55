"""LU and Cholesky factors of one matrix. Each row or column is finished at once, by a product with the earlier ones.

A function here gives up at a pivot so small that rounding decides whether the matrix is singular.
"""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops.composing import fresh

_TINY = 12  # up to this size, scalar loops beat calls of a product
_PANEL = 48
_LEAST_PIVOT = 1e-12  # relative to the largest element
_LEAST_INVERTIBLE = 1e-290


def magnitude(x: Any) -> Any:
    return np.abs(x.real) + np.abs(x.imag) if x.dtype.kind == "c" else np.abs(x)


def _deduct(row: Any, weights: Any, rows: Any, size: int) -> None:
    """`row -= weights @ rows`, in a matrix of that size."""
    if size <= _TINY:
        for j in range(len(row)):
            rest = row[j]
            for k in range(len(weights)):
                rest -= weights[k] * rows[k, j]
            row[j] = rest
    else:
        row -= weights @ rows


def _divide(row: Any, pivot: Any) -> None:
    if pivot.dtype.kind == "c":
        row *= 1 / pivot
    else:
        row /= pivot


def _swap_rows(matrix: Any, first: int, second: int) -> None:
    for column in range(matrix.shape[1]):
        matrix[first, column], matrix[second, column] = matrix[second, column], matrix[first, column]


def factorise(a: Any, x: Any) -> float:
    """Crout's method with partial pivoting, which leaves L and U in `a`, and permutes the rows of `x` alike.

    Gives the permutation's sign, or 0 if it gave up.
    """
    n, sign = len(a), 1.0
    least = max(_LEAST_PIVOT * np.max(magnitude(a), initial=0.0), _LEAST_INVERTIBLE)
    for k in range(n):
        _deduct(a[k:, k], a[:k, k], a[k:, :k].T, n)
        pivot, largest = k, magnitude(a[k, k])
        for i in range(k + 1, n):
            if magnitude(a[i, k]) > largest:
                pivot, largest = i, magnitude(a[i, k])
        if not least < largest < 1 / _LEAST_INVERTIBLE:
            return 0.0
        if pivot != k:
            sign = -sign
            _swap_rows(a, k, pivot)
            if x is not None:
                _swap_rows(x, k, pivot)
        _divide(a[k + 1 :, k], a[k, k])
        _deduct(a[k, k + 1 :], a[k, :k], a[:k, k + 1 :], n)
    return sign


def solve_in_place(a: Any, x: Any) -> bool:
    n = len(a)
    if factorise(a, x) == 0:
        return False
    for k in range(n):
        _deduct(x[k], a[k, :k], x[:k], n)
    for k in range(n - 1, -1, -1):
        _deduct(x[k], a[k, k + 1 :], x[k + 1 :], n)
        _divide(x[k], a[k, k])
    return True


def _finish_columns(panel: Any, given: Any, lower: Any) -> bool:
    """The rows of `panel` are some columns of `given`, less what all the columns before those take from them."""
    for k in range(len(panel)):
        _deduct(panel[k, k:], np.conjugate(panel[:k, k]), panel[:k, k:], len(panel))
        square = panel[k, k].real
        if not square > _LEAST_PIVOT * np.abs(given[k, k].real):
            return False
        root = np.sqrt(square)
        _divide(panel[k, k + 1 :], panel.dtype.type(root))
        panel[k, :k], panel[k, k] = 0, root
    lower[...] = panel.T
    return True


def factorise_hermitian(a: Any, lower: Any) -> bool:
    """Cholesky's method. It reads the lower triangle of `a`, and leaves most of the upper one of `lower` as it is."""
    if len(a) <= _PANEL:
        return _finish_columns(fresh(a.T), a, lower)
    for first in range(0, len(a), _PANEL):
        end, finished = first + _PANEL, lower[first:, :first]
        rest = a[first:, first:end] - finished @ fresh(np.conjugate(finished[:_PANEL]).T)
        if not _finish_columns(fresh(rest.T), a[first:, first:end], lower[first:, first:end]):
            return False
    return True
