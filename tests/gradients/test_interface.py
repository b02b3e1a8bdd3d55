import numpy as np
import pytest
import scipy.linalg
import scipy.special

import autograph as ag

X = np.array([0.7, 1.3, 0.4])


def line_of(function, offset):
    return rf"test_interface.py:{function.__code__.co_firstlineno + offset}: "


def test_argnums_and_keywords():
    def product(a, b, *, scale=1.0):
        return a * b * b * scale

    assert ag.grad(product, -1)(2.0, 3.0, scale=2.0) == 24
    assert ag.value_and_grad(product, (1, 0), "numpy")(2.0, 3.0) == (18, (12, 9))


def test_other_routes_to_an_argument_are_constants():
    def outer(x):
        return ag.grad(lambda y, z: np.sum(y * z * x))(x, x)

    np.testing.assert_allclose(ag.function(outer, backend="numpy")(X), X * X)


def test_gradients_are_separate_writeable_arrays():
    first, second, unused = ag.grad(lambda a, b, c: np.sum(a + b), (0, 1, 2))(X, X, X)
    first += 1
    assert (first.tolist(), second.tolist(), unused.tolist()) == ([2] * 3, [1] * 3, [0] * 3)


def test_effects_happen_once_and_outside_state_is_live(capsys):
    weights, history, rng = np.ones(3), [], np.random.default_rng(0)

    def noisy(x):
        total = 0.0
        for _ in range(2):
            total += rng.normal() * (x @ weights)
            history.append(total)
            print("total", total)
        return total

    gradient, draws = ag.grad(noisy), np.random.default_rng(0).normal(size=4)
    np.testing.assert_allclose(gradient(X), draws[:2].sum() * weights)
    weights[0] = 5
    np.testing.assert_allclose(gradient(X), draws[2:].sum() * weights)
    assert len(history) == 4
    assert capsys.readouterr().out.splitlines() == [f"total {each}" for each in history]


def test_exception_reaches_the_callers_handler():
    def picky(x):
        if x < 0:
            raise ValueError("negative")
        return x * x

    @ag.function
    def careful(x):
        try:
            return ag.grad(picky)(x)
        except ValueError:
            return -1.0

    assert [careful(np.float64(x)) for x in (3, -3)] == [6, -1]


def test_staged_function_keeps_its_backend():
    gradient = ag.grad(ag.function(lambda x: x**3, backend="numpy"))
    assert (gradient.backend, gradient(2.0)) == ("numpy", 12)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ag.grad(np.sin)(X), "real floating-point scalar, not float64\\[3\\]"),
        (lambda: ag.grad(lambda x: None)(1.0), "real floating-point scalar, not NoneType"),
        (lambda: ag.grad(np.sin)(1), "argument 0 has no gradient"),
        (lambda: ag.grad(np.sin, 1)(1.0), "argnums is 1, but the call has 1"),
        (lambda: ag.grad(np.sin, "x"), "argnums is an int or a tuple"),
        (lambda: ag.grad(3), "of a callable"),
        (lambda: ag.register_gradient(np.sin, None), "two callables"),
    ],
)
def test_misuse(call, message):
    with pytest.raises(TypeError, match=message):
        call()


def test_registered_gradient_replaces_the_body_and_old_traces():
    def rounded(x, step):
        return np.floor(x / step) * step

    def program(x):
        total = 0.0
        for i in range(3):
            total += rounded(x * i, 0.5) @ X
        return total

    gradient = ag.grad(program)
    np.testing.assert_array_equal(gradient(X), 0)
    ag.register_gradient(rounded, lambda g, result, x, step: (g, None))
    np.testing.assert_allclose(gradient(X), 3 * X)


def test_registered_gradient_of_containers(check):
    def polar(point):
        return np.hypot(point["x"], point["y"]), np.arctan2(point["y"], point["x"])

    def vjp(g, result, point):
        (of_radius, of_angle), radius, x, y = g, result[0], point["x"], point["y"]
        return (
            {
                "y": of_radius * y / radius + of_angle * x / radius**2,
                "x": (of_radius * x - of_angle * y / radius) / radius,
            },
        )

    ag.register_gradient(polar, vjp)
    check(lambda v: np.sum(polar({"x": v, "y": v[::-1] ** 2})[0]) + polar({"x": v[0], "y": v[1]})[1], X)


def test_host_calls_need_a_registered_gradient(check):
    def program(x):
        logs = scipy.special.gammaln(x * 2)
        return logs @ x

    with pytest.raises(ag.StagingError, match=line_of(program, 1) + ".*gammaln.* has no gradient.*register_gradient"):
        ag.grad(program)(X)
    ag.register_gradient(scipy.special.gammaln, lambda g, result, x: (g * scipy.special.digamma(x),))
    check(program, X, second_order=False, backends=["numpy", "native"])


def test_registered_python_function():
    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC, return_dtypes=np.float64)
    def cube(x):
        return x**3

    def program(params):
        return cube(params["a"]) * params["b"][0]

    with pytest.raises(ag.StagingError, match=line_of(program, 1) + ".*cube.* has no gradient"):
        ag.grad(program)({"a": 2.0, "b": X})
    ag.register_gradient(cube, lambda g, result, x: (3 * g * result / x,))
    gradient = ag.grad(program)({"a": 2.0, "b": X})
    np.testing.assert_allclose([gradient["a"], *gradient["b"]], [12 * X[0], 8, 0, 0])


def test_registered_host_call_of_unknown_type(check):
    def vjp(g, result, a, b):
        return g @ b.T, a.T @ g

    ag.register_gradient(np.linalg.matmul, vjp)
    check(lambda x: np.sum(np.linalg.matmul(np.outer(x, x), np.diag(x)) ** 2), X)


def test_cotangent_of_the_wrong_shape_is_refused():
    def double(x):
        return 2 * x

    ag.register_gradient(double, lambda g, result, x: (g[:2],))
    with pytest.raises(ag.StagingError, match="no cotangent of the shape of its argument"):
        ag.grad(lambda x: double(x).sum(), backend="numpy")(X)


def test_host_call_that_only_steers_needs_no_gradient(check):
    check(lambda x: x @ x if scipy.linalg.norm(x) > 1 else x[0], X, second_order=False)


def test_result_of_an_unknown_function_is_refused():
    def program(x):
        return 2 * scipy.linalg.norm(x)

    with pytest.raises(ag.StagingError, match=line_of(program, 1) + ".*norm.* has no gradient"):
        ag.grad(program, backend="numpy")(X)


def test_host_call_that_reads_what_was_stored_outside_is_refused():
    state = {"last": np.float64(0)}

    @ag.do_not_convert(run_as=ag.RunMode.PY_FUNC, return_dtypes=np.float64)
    def recall():
        return state["last"]

    def program(x):
        state["last"] = x[0] * 2
        return recall() * x[1]

    with pytest.raises(ag.StagingError, match=line_of(program, 2) + ".*recall.* has no gradient"):
        ag.grad(program, backend="numpy")(X)
    ag.register_gradient(recall, lambda g, result: ())
    np.testing.assert_allclose(ag.grad(program, backend="numpy")(X), [0, 2 * X[0], 0])


def test_host_call_that_writes_is_refused():
    def program(x):
        y = x * 2
        np.random.default_rng(3).shuffle(y)
        return y @ X

    with pytest.raises(ag.StagingError, match=line_of(program, 2) + ".*changed an array on the host"):
        ag.grad(program, backend="numpy")(X)


def test_recursion_is_refused_only_if_it_is_active():
    def power(x, n):
        return 1.0 if n == 0 else x * power(x, n - 1)

    assert ag.grad(lambda x, y, n: x * power(y, n), backend="numpy")(1.0, np.float64(2), np.int64(3)) == 8
    with pytest.raises(ag.StagingError, match="'power' is recursive"):
        ag.grad(power, backend="numpy")(2.0, np.int64(3))
