"""Solves, inverts and factorises matrices, also in stacks.

LAPACK takes the large ones, where it is faster, and those so near to singular that rounding decides the outcome.
Like NumPy, we work in double precision whatever the input.
"""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, ask_numpy, check, decline_if_certain, fresh
from autograph.runtime.numpy_ops.factorisations import factorise, factorise_hermitian, magnitude, solve_in_place
from autograph.runtime.numpy_ops.products import core_mismatch
from autograph.runtime.tracing.registry import composite, primitive

_LARGEST = 100
_LARGEST_CHOLESKY = 2000
_SlogdetResult: Any = type(np.linalg.slogdet(np.empty((0, 0))))


def _square(a: Any, largest: int = _LARGEST) -> Any:
    a = array_of(a)
    if a.ndim < 2:
        ops.decline("on this array")
    check(a.shape[-1] == a.shape[-2], np.linalg.LinAlgError, "Last 2 dimensions of the array must be square")
    decline_if_certain(a.shape[-1] > largest, "at this size, where LAPACK is faster")
    return a


@primitive()
def _dtypes(*arrays: Any) -> tuple[Any, Any]:
    """Of the result, and of the work."""
    result = np.result_type(*(each.value.dtype if each.value.dtype.kind in "fc" else float for each in arrays))
    return result, np.result_type(result, np.float64)


def _succeeds(kernel: Any, a: Any, other: Any, largest: int = _LARGEST) -> Any:
    """Runs `kernel` on each matrix of a stack, and the matching part of `other`."""
    if a.shape[-1] > largest:
        return False
    if a.ndim == 2:
        return kernel(a, other)
    for index in range(len(a)):
        if not _succeeds(kernel, a[index], None if other is None else other[index, ...], largest):
            return False
    return True


@composite(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    a, b = _square(a), array_of(b)
    if b.ndim == 0:
        ops.decline("on a scalar")
    dtype, work = _dtypes(a, b)
    columns = b[:, None] if b.ndim == 1 else b
    message = core_mismatch("solve1", "(m,m),(m)->(m)") if b.ndim == 1 else core_mismatch("solve", "(m,m),(m,n)->(m,n)")
    check(columns.shape[-2] == a.shape[-1], ValueError, message, columns.shape[-2], a.shape[-1])
    batch = ops.broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    x = fresh(np.broadcast_to(columns, batch + columns.shape[-2:]), work)
    solution = x[..., 0] if b.ndim == 1 else x
    if _succeeds(solve_in_place, fresh(np.broadcast_to(a, batch + a.shape[-2:]), work), x):
        return fresh(solution, dtype)
    return fresh(ask_numpy(fresh(solution, dtype), np.linalg.solve, fresh(a), fresh(b)))


@composite(np.linalg.inv)
def inv(a: Any) -> Any:
    a = _square(a)
    dtype, work = _dtypes(a)
    x = fresh(np.broadcast_to(np.eye(a.shape[-1]), a.shape), work)
    if not _succeeds(solve_in_place, fresh(a, work), x):
        x[...] = ask_numpy(fresh(x, dtype), np.linalg.inv, fresh(a))
    return x.astype(dtype, copy=False)


def _determinant(a: Any, out: Any) -> Any:
    product = a.dtype.type(factorise(a, None))
    for k in range(len(a)):
        product *= a[k, k]
        if not 1e-290 < magnitude(product) < 1e290:
            return False
    out[()] = product
    return True


@composite(np.linalg.det)
def det(a: Any) -> Any:
    a = _square(a)
    dtype, work = _dtypes(a)
    products = np.empty(a.shape[:-2], work)
    if _succeeds(_determinant, fresh(a, work), products):
        return products.astype(dtype)[()]
    return ask_numpy(products.astype(dtype)[()], np.linalg.det, fresh(a))


def _sign_and_logarithm(a: Any, out: Any) -> Any:
    sign = factorise(a, None)
    sizes = np.abs(np.diagonal(a))
    out[0], out[1] = sign * np.prod(np.sign(np.diagonal(a))), np.sum(np.log(sizes))
    return sign != 0


@composite(np.linalg.slogdet)
def slogdet(a: Any) -> Any:
    a = _square(a)
    dtype, work = _dtypes(a)
    pairs = np.empty((*a.shape[:-2], 2), work)
    succeeded = _succeeds(_sign_and_logarithm, fresh(a, work), pairs)
    parts = _SlogdetResult(pairs[..., 0].astype(dtype)[()], pairs[..., 1].real.astype(np.finfo(dtype).dtype)[()])
    return parts if succeeded else ask_numpy(parts, np.linalg.slogdet, fresh(a))


@composite(np.linalg.cholesky)
def cholesky(a: Any, /) -> Any:
    a = _square(a, _LARGEST_CHOLESKY)
    dtype, work = _dtypes(a)
    lower = np.zeros(a.shape, work)
    if not _succeeds(factorise_hermitian, np.asarray(a, work), lower, _LARGEST_CHOLESKY):
        lower[...] = ask_numpy(fresh(lower, dtype), np.linalg.cholesky, fresh(a))
    return lower.astype(dtype, copy=False)


@composite(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> Any:
    a = array_of(a)
    if a.ndim != 2 or array_of(n).dtype.kind != "i" or np.ndim(n):
        ops.decline("with these arguments")
    check(a.shape[0] == a.shape[1], np.linalg.LinAlgError, "Last 2 dimensions of the array must be square")
    if n == 0:
        return np.eye(len(a), dtype=a.dtype)
    square, bits = np.linalg.inv(a) if n < 0 else a, abs(int(n))
    while bits % 2 == 0:
        square, bits = square @ square, bits // 2
    power = square
    while bits > 1:
        square, bits = square @ square, bits // 2
        if bits % 2:
            power = power @ square
    return power
