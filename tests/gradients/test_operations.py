import math

import numpy as np
import pytest

import autograph as ag
from autograph.runtime.gradients.derivatives import DERIVATIVES
from autograph.runtime.graph.ufunc_loops import NAMES, is_native

UFUNCS = [getattr(np, name) for name in sorted(DERIVATIVES) if isinstance(getattr(np, name, None), np.ufunc)]
X = np.array([0.3, 0.55, 0.8])
M = np.array([[2.0, 0.3, -0.5], [0.1, 1.5, 0.4], [-0.7, 0.2, 3.0]])


def test_every_floating_point_loop_has_a_rule():
    for name in NAMES:
        ufunc = getattr(np, name, None)
        is_predicate = isinstance(ufunc, np.ufunc) and all(types[-1] in "?O" for types in ufunc.types)
        assert name in DERIVATIVES or is_predicate or not is_native(name, np.dtype(float)), name


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufunc(check, ufunc):
    shift = 1.0 if ufunc is np.arccosh else 0.0

    def program(x, y):
        result = ufunc(x + shift) if ufunc.nin == 1 else ufunc(x, y) + ufunc(-y[0] * y[1] + 1, x)
        return np.sum(result * y)

    check(program, X, np.array([0.65, 0.21, 1.3]), argnums=(0, 1))


@pytest.mark.parametrize("ufunc", [u for u in UFUNCS if is_native(u.__name__, np.dtype(complex))], ids=str)
def test_complex_ufunc(check, ufunc):
    def program(z):
        result = ufunc(z) if ufunc.nin == 1 else ufunc(z, z[::-1] * (1 + 0.5j))
        return np.sum((result * (2 - 1j)).real)

    check(program, np.array([0.3 + 0.4j, 0.8 - 0.2j]), second_order=False)


ARRAY_PROGRAMS = {
    "math": lambda m: math.erf(m[0, 1]) * math.erfc(m[1, 0]) + math.sqrt(m[0, 0]) * float(m[1, 1]) ** 3,
    "powers": lambda m: m**3 + m**0 + m**1 + 2.0**m + abs(m) ** 0.5,
    "where": lambda m: np.where(m > 0, m * m, m[0]) + np.clip(m, 0, 1),
    "broadcast": lambda m: m[0] * m[:, :1] + m[None, 1, 2] * np.broadcast_to(m[1], (2, 3, 3)),
    "slices": lambda m: m[::-1, 1:] * m.T[:, ::2] + np.diagonal(m)[:2],
    "reshape": lambda m: m.T.reshape(-1) * m.ravel() + m[:, 1:].reshape(-1).sum(),
    "windows": lambda m: np.lib.stride_tricks.sliding_window_view(m.ravel(), 4) ** 2,
    "gather": lambda m: m[[0, 0, 2], [1, 1, 2]] * m[:, [2, 2, 0]] + np.broadcast_to(m[0], (2, 3))[[0, 1, 1]],
    "sums": lambda m: m.sum(0) * m.mean(1, keepdims=True) + m.std(),
    "extremes": lambda m: m.max(0) * m.min(1) + m.max(),
    "products": lambda m: m.prod(0) * m.prod(),
    "products with zeros": lambda m: np.prod(m - M * np.tril(np.ones((3, 3))), axis=1),
    "scans": lambda m: np.cumsum(m, 0) * np.cumprod(m, 1),
    "joining": lambda m: np.concatenate([m, m * m]) @ np.stack([m[0], m[1]], 1) * np.array([m[0, 0], 1.0]),
    "matmul": lambda m: (m @ m.T) @ m[0] + m[1] @ m + np.outer(m[0], m[1]) + m[0] @ m[2],
    "batched matmul": lambda m: np.stack([m, m * m]) @ m[:, :2],
    "einsum": lambda m: np.einsum("ij,jk,k->i", m, m, m[0]) + np.trace(m),
    "norm": lambda m: np.linalg.norm(m) * np.linalg.norm(m, axis=0),
    "sort": lambda m: np.sort(m, 0) * np.sort(m, None)[:3],
    "complex": lambda m: np.abs((m + 1j * m.T) @ (m[0] - 2j)) + np.exp(1j * m).imag + np.prod(m[0] + 1j).real,
    "solve": lambda m: np.linalg.solve(m, m[0] ** 2) + np.linalg.solve(np.stack([m, m.T]), m * m),
    "inv": lambda m: np.linalg.inv(m),
    "det": lambda m: np.linalg.det(m) + np.linalg.slogdet(m)[1],
    "cholesky": lambda m: np.linalg.cholesky(m),
    "pinv": lambda m: np.linalg.pinv(m[:2]) @ np.linalg.pinv(m[:, 1:]),
    "eigh": lambda m: np.linalg.eigh(m)[1] ** 2 * np.linalg.eigh(m, "U")[0] + np.linalg.eigvalsh(m),
}


@pytest.mark.parametrize("name", ARRAY_PROGRAMS)
def test_array_operation(check, name):
    program = ARRAY_PROGRAMS[name]
    check(lambda m: np.sum(np.sin(program(m))), M)


def test_singular_values(check):
    check(lambda m: np.linalg.svdvals(m[:2]) @ X[:2], M, second_order=False)


def test_large_systems_run_on_the_host():
    rng = np.random.default_rng(0)
    a, b, direction = rng.normal(size=(90, 90)), rng.normal(size=90), rng.normal(size=(90, 90))

    def program(a):
        covariance = a @ a.T + 90 * np.eye(90)
        return (
            b @ np.linalg.solve(covariance, b) + np.linalg.cholesky(covariance).sum() + np.linalg.inv(covariance)[0, 1]
        )

    slope = (program(a + 1e-6 * direction) - program(a - 1e-6 * direction)) / 2e-6
    np.testing.assert_allclose(np.sum(ag.grad(program, backend="numpy")(a) * direction), slope, rtol=1e-6)


def test_ties_split_evenly():
    gradient = ag.grad(lambda x: np.max(x) + np.maximum(x[0], x[1]), backend="numpy")
    np.testing.assert_array_equal(gradient(np.array([2.0, 2.0, 1.0])), [1, 1, 0])


def test_gradient_has_the_dtype_of_its_argument():
    gradient = ag.grad(lambda x, y: np.sum(x * y * x), (0, 1))
    of_x, of_y = gradient(np.float32([1, 2]), np.float64(3))
    assert (of_x.dtype, type(of_y)) == (np.float32, np.float64)
    assert (of_x.tolist(), of_y) == ([6, 12], 5)


def test_third_derivative():
    def power(x):
        result = 1.0
        while result < 20:
            result = result * x
        return result

    assert ag.grad(ag.grad(ag.grad(power)))(2.0) == 5 * 4 * 3 * 2**2
