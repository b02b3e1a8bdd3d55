"""Gradients of the NumPy functions that go to the host for large arguments, written in NumPy themselves."""

from collections.abc import Callable
from typing import Any

import numpy as np


def _adjoint(matrix: Any) -> Any:
    return np.swapaxes(matrix, -1, -2).conj()


def _onto_triangle(symmetric: Any, is_upper: bool) -> Any:
    """The cotangent of a matrix of which one triangle was read, from that of the symmetric matrix it stood for."""
    both = symmetric + _adjoint(symmetric)
    return (np.triu(both) if is_upper else np.tril(both)) * (1 - 0.5 * np.eye(both.shape[-1]))


def _solve(g: Any, x: Any, a: Any, b: Any) -> Any:
    if np.ndim(b) == 1:
        of_b = np.linalg.solve(_adjoint(a), g[..., None])
        return -of_b @ _adjoint(x[..., None]), of_b[..., 0]
    of_b = np.linalg.solve(_adjoint(a), g)
    return -of_b @ _adjoint(x), of_b


def _inv(g: Any, inverse: Any, a: Any) -> Any:
    return -_adjoint(inverse) @ g @ _adjoint(inverse)


def _det(g: Any, determinant: Any, a: Any) -> Any:
    return np.asarray(g * np.conjugate(determinant))[..., None, None] * _adjoint(np.linalg.inv(a))


def _slogdet(g: Any, result: Any, a: Any) -> Any:
    scale = g[1] + 1j * np.imag(g[0] * np.conjugate(result[0])) if a.dtype.kind == "c" else g[1]
    return np.asarray(scale)[..., None, None] * _adjoint(np.linalg.inv(a))


def _cholesky(g: Any, factor: Any, a: Any, upper: bool = False) -> Any:
    lower, of_lower = (_adjoint(factor), _adjoint(g)) if upper else (factor, g)
    inverse = np.linalg.inv(lower)
    middle = np.tril(_adjoint(lower) @ of_lower) * (1 - 0.5 * np.eye(a.shape[-1]))
    return _onto_triangle(_adjoint(inverse) @ middle @ inverse, upper)


def _eigh(g: Any, result: Any, a: Any, UPLO: str = "L") -> Any:
    values, vectors = result
    gaps, turns = values[..., None, :] - values[..., None], _adjoint(vectors) @ g[1]
    is_diagonal = np.eye(a.shape[-1]) == 1
    is_idle = is_diagonal | ((turns == 0) & (gaps == 0))  # equal eigenvalues do no harm if their vectors are unused
    middle = np.where(is_diagonal, g[0][..., None], turns / np.where(is_idle, 1, gaps))
    return _onto_triangle(vectors @ middle @ _adjoint(vectors), UPLO == "U")


def _eigvalsh(g: Any, values: Any, a: Any, UPLO: Any = "L") -> Any:
    vectors = np.linalg.eigh(a, UPLO)[1]
    return _onto_triangle(vectors * g[..., None, :] @ _adjoint(vectors), UPLO == "U")


def _pinv(g: Any, inverse: Any, a: Any, *settings: Any, **named_settings: Any) -> Any:
    """For changes that keep the rank."""
    turned, back = _adjoint(g), _adjoint(inverse)
    outside_range = (turned - a @ inverse @ turned) @ inverse @ back
    return -back @ g @ back + outside_range + back @ inverse @ (turned - turned @ inverse @ a)


def _svdvals(g: Any, values: Any, a: Any) -> Any:
    left, _, right = np.linalg.svd(a, full_matrices=False)
    return left * g[..., None, :] @ right


def _sort(g: Any, ordered: Any, a: Any, axis: Any = -1, kind: Any = None, stable: Any = None) -> Any:
    ranks = np.argsort(np.argsort(a, axis, stable=True), axis)
    return np.take_along_axis(g, ranks, axis).reshape(a.shape)


RULES: dict[Callable[..., Any], Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: _inv,
    np.linalg.det: _det,
    np.linalg.slogdet: _slogdet,
    np.linalg.cholesky: _cholesky,
    np.linalg.eigh: _eigh,
    np.linalg.eigvalsh: _eigvalsh,
    np.linalg.pinv: _pinv,
    np.linalg.svdvals: _svdvals,
    np.sort: _sort,
}
