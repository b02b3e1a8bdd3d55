"""Whether `ravel` and `reshape` view or copy depends on memory order, which shows once one side is written."""

import pickle

import numpy as np
import pytest

import autograph as ag

C = np.arange(6.0).reshape(2, 3)
FORTRAN = np.asfortranarray(C)


def mixed(x, n):
    y = (x if n else C) + 1
    y.ravel()[0] = -1
    return y


def carried(x, n):
    for _ in range(n):
        x = x * 2 if n < 9 else x + C
    flat = x.reshape(-1)
    x[0, 0] = -1
    return flat


def from_host(x, n):
    rows = [x]
    for _ in range(n):
        rows.append(x)
    y = rows[-1] * 2
    y.reshape(-1)[0] = -1
    return y


def recursive(x, n):
    if n:
        return recursive(x, n - 1)
    y = x + 1
    y.ravel()[0] = -1
    return y


def as_contiguous(x, n):
    y = (x if n else C) + 1
    np.ascontiguousarray(y)[0, 0] = -1
    return y


def result_made_contiguous(x, n):
    y = np.ascontiguousarray((x if n else C) + 1)
    y.ravel()[0] = -1
    return y


def made_contiguous(x, n):
    y = np.ascontiguousarray(x if n else C) + 1
    y.ravel()[0] = -1
    return y


def only_read(x, n):
    y = (x if n else C) + 1
    y[0, 0] = -1
    return y.ravel()[::-1] * 2


@pytest.mark.parametrize("program", [mixed, carried, from_host, recursive, as_contiguous])
def test_a_guess_that_would_show_is_refused(agrees, program):
    staged = agrees(program, (C, np.int64(0)), (C, np.int64(2)))
    with pytest.raises(ag.StagingError, match=r"orders\.py:\d+: the memory order"):
        staged(FORTRAN, np.int64(2))


@pytest.mark.parametrize("program", [made_contiguous, result_made_contiguous, only_read])
def test_a_guess_that_cannot_show_is_allowed(agrees, program):
    agrees(program, (C, np.int64(1)), (FORTRAN, np.int64(1)), (FORTRAN, np.int64(0)))


def test_a_frozen_array_keeps_its_order(stage):
    def program(scale):
        results = FORTRAN * scale, FORTRAN + 1, FORTRAN.T + 1, C.T * 2
        for each in results:
            each.ravel()[0] = -1
        return results

    frozen = stage(program).get_concrete_function(np.float64(2)).freeze()
    for got, want in zip(frozen(np.float64(3)), program(np.float64(3)), strict=True):
        assert (got.tolist(), got.strides) == (want.tolist(), want.strides)


def transposed_mix(x, n):
    y = (x if n else C).T + 1
    y.T.ravel()[0] = -1
    return y


def split_at_run_time(x, n):
    y = x.reshape(n, 1, -1, 3)[:, 0, 0] + 1
    y.ravel()[0] = -1
    return y


@pytest.mark.parametrize("program", [transposed_mix, split_at_run_time])
def test_a_guess_about_a_view_is_checked(agrees, program):
    staged = agrees(program, (C, np.int64(2)))
    with pytest.raises(ag.StagingError, match=r"orders\.py:\d+: the memory order"):
        staged(FORTRAN, np.int64(2))


def written_on_the_next_trip(x, n):
    y, total = (x if n else C) + 1, 0.0
    for _ in range(n):
        flat = y.reshape(-1)
        flat[0] += 1
        total += flat[0]
    return total


def test_a_write_may_show_on_a_later_trip(agrees):
    staged = agrees(written_on_the_next_trip, (C, np.int64(2)))
    with pytest.raises(ag.StagingError, match="the memory order"):
        staged(FORTRAN, np.int64(2))


def test_a_write_to_the_reshape_of_a_temporary_is_allowed(agrees):
    def program(x, n):
        for _ in range(n):
            flat = ((x if n > 1 else C) + 1).reshape(-1)
            flat += 1
            x = flat.reshape(2, 3).T.copy().T
        return x

    agrees(program, (C, np.int64(2)), (FORTRAN, np.int64(2)))


def test_an_array_that_is_only_a_model_passes_on_its_order(agrees):
    def program(x, n):
        for _ in range(n):
            x = x * 2
        y = np.zeros_like(x)
        y.ravel()[1] = 1
        return y

    agrees(program, (C, np.int64(2)), (FORTRAN, np.int64(2)))


def weighted(y):
    return np.sum(y * y * C)


def written_through(x):
    y = x * 2
    y.ravel()[1] = 0
    return weighted(y)


def written_under(x):
    y = np.cumsum(x, 1)
    flat = y.reshape(-1)
    y[0, 1] = 0
    return np.sum(flat * flat)


def written_as_contiguous(x):
    y = x * 2
    np.ascontiguousarray(y)[0, 1] = 0
    return weighted(y)


def written_in_a_likeness(x):
    y = np.ones_like(x)
    y.ravel()[1] = 0
    return weighted(y * x)


def written_through_a_copy(x):
    y = (x * 2).copy()
    y.ravel()[1] = 0
    return weighted(y)


def written_temporary(x):
    flat = (x * 2).reshape(-1)
    flat[1] = 0
    return np.sum(flat * flat)


def assert_gradient(staged, program, x):
    value, gradient = staged(x)
    steps = [np.array(x, order="K") for _ in range(x.size)]
    for step, index in zip(steps, np.ndindex(x.shape), strict=True):
        step[index] += 1e-6
    assert value == program(x)
    assert np.allclose(gradient.ravel(), [(program(step) - value) / 1e-6 for step in steps], atol=1e-3)


@pytest.mark.parametrize("program", [written_through, written_under, written_as_contiguous, written_in_a_likeness])
def test_a_gradient_refuses_an_order_that_would_show(stage, program):
    staged = stage(lambda x: ag.value_and_grad(program)(x))
    assert_gradient(staged, program, C)
    with pytest.raises(ag.StagingError, match=rf"orders\.py:{program.__code__.co_firstlineno + 1}: the memory order"):
        staged(FORTRAN)


@pytest.mark.parametrize("program", [written_through_a_copy, written_temporary])
def test_a_gradient_allows_an_order_that_cannot_show(program):
    assert_gradient(ag.value_and_grad(program), program, FORTRAN)


CUBE = np.arange(24.0).reshape(2, 3, 4)
GAPPED = np.asfortranarray(np.repeat(CUBE, 2, 0))[::2]


def write_through(compute):
    def program(x):
        y = compute(x)
        y.reshape(-1)[1] = -1
        return y

    return program


@pytest.mark.parametrize(
    ("compute", "usual", "unusual"),
    [
        (lambda x: np.einsum("bij,bkj->bik", x, x), CUBE, np.asfortranarray(CUBE)),
        (lambda x: np.tile(x, 1), C, FORTRAN),
        (lambda x: np.zeros_like(np.tile(x, 1)), C, FORTRAN),
        (lambda x: np.array(x), C, np.broadcast_to(C[0], C.shape)),
        (lambda x: np.pad(x, 1), np.asfortranarray(CUBE), GAPPED),
        (lambda x: np.delete(x, 1, 1), np.asfortranarray(CUBE), GAPPED),
        (lambda x: x @ x, np.ones((2, 2, 2, 2)), np.ones((2, 2, 2, 2)).swapaxes(0, 1)),
    ],
)
def test_a_function_that_keeps_another_order_is_refused_where_that_would_show(compute, usual, unusual):
    program = write_through(compute)
    staged = ag.function(program, backend="numpy")
    assert np.array_equal(staged(usual), program(usual))
    with pytest.raises(ag.StagingError, match=r"orders\.py:\d+: the memory order"):
        staged(unusual)


def test_a_quantile_is_in_c_order():
    program = write_through(lambda x: np.quantile(x, 0.25, 1))
    cube = np.asfortranarray(CUBE)
    assert np.array_equal(ag.function(program, backend="numpy")(cube), program(cube))


def several_results(x):
    double = x * 2
    results = x + 1, x.T + 1, np.zeros_like((double + double).T), x * FORTRAN, np.cumsum(x, 0), x[:, [0, 2]]
    for each in results:
        each.ravel()[1] = -1
    return results


@pytest.mark.parametrize("detach", [lambda f: pickle.loads(pickle.dumps(f)), lambda f: f.freeze()])
def test_a_loaded_or_frozen_function_follows_its_arguments(stage, detach):
    detached = detach(stage(several_results).get_concrete_function(C))
    for x in (C, FORTRAN):
        for got, want in zip(detached(x), several_results(x), strict=True):
            assert (got.tolist(), got.strides) == (want.tolist(), want.strides)


def test_a_loaded_gradient_keeps_its_checks():
    concrete = ag.function(lambda x: ag.value_and_grad(written_through)(x), backend="numpy").get_concrete_function(C)
    loaded = pickle.loads(pickle.dumps(concrete))
    assert_gradient(loaded, written_through, C)
    with pytest.raises(ag.StagingError, match="the memory order"):
        loaded(FORTRAN)


def test_the_jax_back_end_refuses_an_order_that_would_show():
    pytest.importorskip("jax")
    staged = ag.function(written_through, backend="jax")
    assert staged(C) == written_through(C)
    with pytest.raises(ag.StagingError, match=r"orders\.py:\d+: the memory order"):
        staged(FORTRAN)


def test_an_onnx_model_is_refused_if_the_order_of_a_capture_would_show():
    pytest.importorskip("onnx")
    concrete = ag.function(lambda scale: written_through(FORTRAN) * scale).get_concrete_function(np.float64(2))
    with pytest.raises(ag.StagingError, match=r"orders\.py:\d+: the memory order"):
        ag.to_onnx(concrete)
