"""Random draws continue NumPy's stream, whether they are native or run on the host."""

import numpy as np
import pytest

import autograph as ag
from tests.numpy.staging import assert_same, function_of

SHARED = [
    "rng.random(), rng.random(3), rng.random((k, 2)), rng.random(())",
    "rng.standard_normal(), rng.standard_normal((k, 3)), rng.standard_exponential(), rng.standard_exponential(k)",
    "rng.normal(), rng.normal(k, 0.5, 3), rng.normal(v), rng.normal(v, 2, (k, 3)), rng.normal(scale=np.float32(3))",
    "rng.uniform(), rng.uniform(-1, k, size=[2, 2]), rng.uniform(v, 9), rng.exponential(k), rng.exponential(v, 3)",
    "rng.choice(9), rng.choice(v), rng.choice(v, (k, 2)), rng.choice(k, 5), rng.choice([4, 5, 6])",
    "rng.normal(0, -k)",
    "rng.normal(v, 1, 2)",
    "rng.uniform(0, np.inf)",
    "rng.uniform(k, 0)",
    "rng.choice(v[:0])",
    "rng.random(-k)",
    "rng.choice(3, p=v / 6), rng.choice(v, (k, 9), p=[0.5, 0, 0.5]), rng.choice(9, 7, False), rng.choice(v, 3, False)",
    "rng.choice(4, 0, replace=False), rng.choice(99, k * 40, replace=False)",
    "rng.choice(3, p=v)",
    "rng.choice(3, p=v - 5 / 3)",
    "rng.choice(k, p=v / 6)",
    "rng.choice(k, 3, replace=False)",
    "rng.poisson(), rng.poisson(k * 40, (k, 2)), rng.poisson(v - 1), rng.poisson(v, (k, 3))",
    "rng.poisson(-k)",
    "rng.poisson(v, k)",
]
MODERN = [
    "rng.integers(10), rng.integers(-k, 2**40, 3), rng.integers(k, k + 1), rng.integers(-(2**63), 2**63 - 1, (k, 2))",
    "rng.integers(2**32), rng.integers(0, 0, 0)",
    "rng.integers(k, k)",
]
LEGACY = [line.replace("integers", "randint") for line in MODERN]
MODERN += [
    "rng.gamma(k), rng.gamma(v / 4, v[:, None]), rng.gamma(k - 2, 1, 2), rng.standard_gamma(0.3, k)",
    "rng.beta(v / 4, k), rng.chisquare(k), rng.standard_t(k, 3), rng.lognormal()",
    "rng.binomial(k, 0.4), rng.binomial(k * 500, v / 3), rng.binomial([0, 70], 0.6, (k, 2)), rng.geometric(v / 3)",
    "rng.lognormal(-v, 0.5), rng.laplace(k, k - 2), rng.choice(20000, 40, replace=False)",
    "rng.beta(k - 2, 1)",
    "rng.binomial(9, v)",
]
LEGACY += ["rng.random_sample(), rng.rand(), rng.rand(k, 2), rng.randn(k + 1)"]
ON_HOST = [
    "rng.gamma(k) * 2, rng.beta(v, 1) * 2, rng.poisson(3) + 1, rng.binomial(9, 0.5, (k, 2)) + 1",
    "rng.permutation(k + 3) + 1, rng.permutation(v) * 2, rng.dirichlet(v, k).sum(0), rng.multinomial(9, v / 6) + 1",
    "v[rng.choice(3, p=v / 6)], rng.choice(v, k, replace=False) * 2, rng.multivariate_normal(v, np.eye(3)) * 2",
    "a = v.copy(); rng.shuffle(a); a * 2, rng.normal()",
]
GENERATORS = {
    "PCG64": (lambda: np.random.default_rng(1), MODERN),
    "MT19937": (lambda: np.random.Generator(np.random.MT19937(1)), MODERN),
    "RandomState": (lambda: np.random.RandomState(1), LEGACY),
}


def assert_same_stream(lines, make, backend, folder):
    plain = function_of(lines, ["rng", "v", "k"], folder)
    ours, theirs, rest = make(), make(), (np.array([1.0, 2.0, 3.0]), np.int64(2))
    staged = ag.function(plain, backend=backend).get_concrete_function(ours, *rest)
    for _ in range(3):
        assert_same(lines, staged(ours, *rest), plain(theirs, *rest))
        assert ours.standard_normal() == theirs.standard_normal()
    return staged.explain()


@pytest.mark.parametrize(
    ("name", "backend"), [*((name, "native") for name in GENERATORS), ("PCG64", "numpy"), ("RandomState", "numpy")]
)
def test_common_draws_are_native(name, backend, tmp_path):
    make, own = GENERATORS[name]
    assert assert_same_stream(SHARED + own, make, backend, tmp_path) == ""


@pytest.mark.parametrize("name", ["PCG64", "RandomState"])
def test_code_after_other_draws_stays_native(name, tmp_path):
    reasons = assert_same_stream(ON_HOST, GENERATORS[name][0], "numpy", tmp_path)
    assert "Python object" not in reasons
    assert "known only" not in reasons


def test_global_and_local_generators():
    def walk(seed):
        np.random.seed(seed)
        own = np.random.default_rng(seed)
        return np.random.randn(3) + np.random.rand() + np.random.gamma(2.0) + own.normal(size=3)

    staged = ag.function(walk)
    for seed in range(3):
        got, after = staged(seed), np.random.randn()
        assert np.array_equal(got, walk(seed))
        assert after == np.random.randn()
    assert "rand`" not in staged.get_concrete_function(0).explain()
