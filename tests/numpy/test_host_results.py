"""The result of a known host call has a type, so that what follows it is native."""

import numpy as np
import pytest

import autograph as ag
from tests.numpy.staging import assert_same, function_of, quietly

LINES = [
    "np.fft.fft(m) * 2, np.fft.irfft(np.fft.rfft(m[0], k + 7)) * 2, np.fft.fftfreq(k + 3) * 2",
    "np.linalg.eigh(m @ m.T).eigenvalues * 2, np.linalg.svd(m, full_matrices=False)[2] * 2, np.linalg.qr(m).R * 2",
    "np.linalg.norm(m, 2) * 2, np.linalg.pinv(m) * 2, np.linalg.matrix_rank(m) * 2",
    "np.linalg.lstsq(m, m[:, 0])[0] * 2",
    "values, counts = np.unique(m.astype(int), return_counts=True); values * counts",
    "np.partition(m, 1) * 2, np.argpartition(m[0], k) * 2, np.lexsort((m[0], m[1])) * 2",
    "np.sort(m, None) * 2, np.argsort(m, None) * 2, np.median(m) * 2, np.linalg.inv(m @ m.T + np.eye(len(m))).shape",
    "scipy.special.gammaln(m) * 2, scipy.special.logsumexp(m, axis=1) * 2, scipy.special.expit(m[0, 0]) * 2",
    "sums = [float(m[j].max()) for j in range(k)]; np.fft.fft(sums) * 2",
    "np.modf(m)[0] * 2, scipy.linalg.toeplitz(m[0]) * 2",
]


@pytest.mark.parametrize(("shape", "dtype"), [((3, 4), "float32"), ((70, 80), "float64"), ((None, None), "float64")])
def test_code_after_host_calls_stays_native(shape, dtype, tmp_path):
    plain = function_of(LINES, ["m", "k"], tmp_path)
    staged = ag.function(plain, backend="numpy").get_concrete_function(ag.ArraySpec(shape, dtype), np.int64(2))
    m = np.random.default_rng(0).normal(size=[size or 5 for size in shape]).astype(dtype)
    assert_same(LINES, staged(m, np.int64(2)), quietly(plain, m, np.int64(2)))
    assert "Python object" not in staged.explain()
    assert "known only" not in staged.explain()


def test_result_whose_dtype_depends_on_data():
    staged = ag.function(lambda m: np.linalg.eigvals(m) * 2, backend="numpy")
    for m in (np.eye(2), np.array([[0.0, 1], [-1, 0]])):
        assert_same(["eigvals"], [staged(m)], [np.linalg.eigvals(m) * 2])


def test_errstate_may_hide_warnings():
    def quiet(x):
        with np.errstate(divide="ignore", invalid="warn"):
            return 1 / x

    staged = ag.function(quiet).get_concrete_function(np.zeros(2))
    assert np.array_equal(staged(np.zeros(2)), [np.inf, np.inf])
    assert staged.explain() == ""


@pytest.mark.parametrize("action", ["raise", "call", "log", "print"])
def test_errstate_that_traps_is_refused(action):
    def trapping(x):
        with np.errstate(divide=action):
            return 1 / x

    with pytest.raises(ag.StagingError, match=f"divide='{action}'"):
        ag.function(trapping)(np.zeros(2))
