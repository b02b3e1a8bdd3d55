import inspect

import numpy as np
import pytest

import autograph as ag


def prints(x, n):
    print(x)  # refused
    return x


def prints_before_raising(x, n):
    if n > 0:
        print("giving up")  # refused
        raise ValueError(f"{n}")
    return x


def calls_the_host(x, n):
    return np.linalg.eigvals(np.outer(x, x))  # refused


def factorial(n):
    return np.int64(1) if n <= 1 else n * factorial(n - 1)


def recurses(x, n):
    return factorial(n)  # refused


def writes_to_a_chosen_view(x, n):
    half = x[:2] if n > 0 else x[2:]
    half[0] = 1  # refused
    return x.sum()


def cleans_up(x, n):
    try:
        x[n] = 1  # refused
    finally:
        x[0] = 2


def selects_by_data(x, n):
    return x[x > n] * 2  # refused


def assert_refused(target, function):
    lines, first = inspect.getsourcelines(function)
    line = first + next(k for k, text in enumerate(lines) if "# refused" in text)
    with pytest.raises(ag.StagingError, match=rf"test_refusals\.py:{line}: (JAX|ONNX) cannot express"):
        target.run(function, np.arange(4.0), np.int64(2))


@pytest.mark.parametrize(
    "function", [prints, prints_before_raising, calls_the_host, recurses, writes_to_a_chosen_view, cleans_up]
)
def test_a_refusal_names_the_line(target, function):
    assert_refused(target, function)


def test_jax_refuses_a_size_from_data(on_jax):
    assert_refused(on_jax, selects_by_data)


@pytest.mark.parametrize("size", [3, 50])
@pytest.mark.parametrize("factorise", [np.linalg.inv, np.linalg.cholesky])
def test_a_factorisation_is_refused_for_its_host_call(on_jax, factorise, size):
    def factorised(x):
        return factorise(x)

    with pytest.raises(ag.StagingError, match="code that runs on the host"):
        on_jax.run(factorised, np.eye(size))


def test_jax_refuses_to_write_to_arguments_that_overlap(on_jax):
    def accumulate(total, x):
        total += x
        total += x

    x = np.ones(4)
    on_jax.run(accumulate, x[::2], x[1::2])
    assert x.tolist() == [3, 1, 3, 1]
    with pytest.raises(ag.StagingError, match="`total`, which shares memory with `x`"):
        on_jax.run(accumulate, x[1:], x[:-1])


def test_onnx_refuses_results_that_are_no_tensors(on_onnx):
    def optional(x):
        return x if x[0] > 0 else None

    def text(x):
        return x, "done"

    for function in (optional, text):
        with pytest.raises(ag.StagingError, match=r"test_refusals\.py:\d+: ONNX cannot express a result"):
            on_onnx.model(function, np.ones(2))


def test_to_onnx_takes_a_concrete_function():
    with pytest.raises(TypeError, match="get_concrete_function"):
        ag.to_onnx(ag.function(prints))
