"""Each size takes another way through the factorisations: scalar loops, products, panels, LAPACK."""

import numpy as np
import pytest

import autograph as ag

RANDOM = np.random.default_rng(0)


def random_matrix(n, dtype):
    parts = RANDOM.normal(size=(2, n, n))
    return parts[0] + 1j * parts[1] if dtype is complex else parts[0]


def systems(a):
    return np.linalg.solve(a, a[0]), np.linalg.inv(a), *np.linalg.slogdet(a)


def cholesky(a):
    return np.linalg.cholesky(a)


@pytest.mark.parametrize(("n", "dtype"), [(12, complex), (13, float), (50, complex), (101, float)])
def test_systems_agree_with_lapack(n, dtype):
    staged, a = ag.function(systems), random_matrix(n, dtype)
    for scale in (1, 1e-300, 1e300):
        for ours, numpys in zip(staged(a * scale), systems(a * scale), strict=True):
            assert type(ours) is type(numpys)
            np.testing.assert_allclose(ours, numpys, atol=1e-11 * np.abs(numpys).max(), strict=True)
    a[:, -1] = 0
    with pytest.raises(np.linalg.LinAlgError, match="Singular"):
        staged(a)


@pytest.mark.parametrize(("n", "dtype"), [(12, complex), (48, float), (49, complex), (150, float)])
def test_cholesky_reads_only_the_lower_triangle(n, dtype):
    staged, root = ag.function(cholesky), random_matrix(n, dtype)
    a = root @ root.conj().T + np.eye(n)
    a[np.triu_indices(n, 1)] = np.nan
    np.testing.assert_allclose(staged(a), cholesky(a), atol=1e-11, strict=True)
    a[-1, -1] = 0
    with pytest.raises(np.linalg.LinAlgError, match="not positive definite"):
        staged(a)


def test_gradient_through_products_and_panels():
    def loss(a):
        return np.linalg.slogdet(a)[1] + 2 * np.log(np.diagonal(np.linalg.cholesky((a + a.T) / 2))).sum()

    root = random_matrix(50, float)
    a = root @ root.T + np.eye(50)
    np.testing.assert_allclose(ag.grad(loss)(a), 2 * np.linalg.inv(a), atol=1e-11)
