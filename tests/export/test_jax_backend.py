import types

import numpy as np
import pytest

import autograph as ag

jax = pytest.importorskip("jax")


def test_outside_state_is_never_stale():
    model = types.SimpleNamespace(weights=np.ones(3), scale=2.0, calls=np.zeros(1, np.int64))

    @ag.function(backend="jax")
    def predict(x):
        model.calls[0] += 1
        return model.scale * (model.weights @ x)

    x = np.arange(3.0)
    assert predict(x) == 6
    model.weights[2] = 5
    assert predict(x) == 22
    model.scale, model.weights = 0.5, np.full(3, 4.0)
    assert predict(x=x) == 6
    assert model.calls[0] == 3


def test_shapes_and_sizing_arguments_may_vary(on_jax):
    def padded(x, extra):
        result = np.zeros(len(x) + extra, x.dtype)
        result[: len(x)] = x
        return result

    on_jax.check(padded, *[(np.arange(n, dtype=np.float32), extra) for n, extra in enumerate([1, 2, 3, 4, 0])])


def test_python_numbers_stay_python_numbers(on_jax):
    def mix(count, rate):
        return count + 2**40, rate * 2, count > 2

    on_jax.check(mix, *[(count, count / 8) for count in range(5)])


def test_a_returned_slice_may_have_a_size_from_data(on_jax):
    def up_to_the_peak(x):
        return x[: x.argmax()]

    on_jax.check(up_to_the_peak, (np.array([1, 2, 5, 3]),), (np.array([9, 2, 5, 3]),))


def test_layouts_of_arguments(on_jax):
    def poke(a):
        a.ravel()[1] = -1  # a view of a C-contiguous array, and a copy of any other
        a[1, 0] = -2
        return a.sum()

    a = np.arange(6.0).reshape(2, 3)
    on_jax.check(poke, (a,), (np.asfortranarray(a),))
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        on_jax.run(poke, a)


def test_an_argument_is_read_before_it_is_written_back(on_jax):
    def exchange(a, b):
        old = a.copy()
        a[:] = b
        b[:] = old
        return old

    on_jax.check(exchange, (np.zeros(4096), np.ones(4096)))


def test_the_callers_precision_is_left_alone(on_jax):
    before = jax.numpy.ones(1).dtype
    result = on_jax.run(lambda i, x: i + x, np.ones(2, np.int32), np.ones(2, np.float32))
    assert result.dtype == np.float64
    assert result.flags.writeable
    assert jax.numpy.ones(1).dtype == before
