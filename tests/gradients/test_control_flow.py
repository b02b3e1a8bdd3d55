import numpy as np
import pytest

import autograph as ag

X = np.array([0.7, -1.3, 0.4, 1.9, -0.2])


def branches(x):
    if x[0] > 0:
        y = np.sin(x) * x[1]
        if x[1] > 0:
            y = y * y
    else:
        y = x * 3
    return y @ x


def early_returns(x):
    total = x[0] * x[1]
    if total > 5:
        return 0
    for value in x:
        total = total * 0.5 + value**2
        if total > 3:
            return total * value
    return np.exp(total)


def newton(x):
    target, root = x @ x, 1.0
    while abs(root * root - target) > 1e-13:
        root = 0.5 * (root + target / root)
    return root


def break_and_continue(x):
    total = 1.0
    for i in range(10**12):
        if i % 3 == 1:
            continue
        total = np.sin(total) + x[i % 5] * total
        if i > 40:
            break
        total += x[0]
    else:
        total = 0.0
    return total


def return_from_three_loops(x):
    total = 0.3
    for i in range(5):
        j = 0
        while j <= i:
            for k in range(4, j, -2):
                total = np.tanh(total * x[k]) + x[i] * x[j]
                if i == 3 and j == 2:
                    return total * x[k]
                if k == 3:
                    break
            j += 1
    return total


def rectangular(x):
    state = np.ones(5)
    for i in range(3):
        for j in range(1, 5, 2):
            state = np.tanh(state * x[j] + x * i)
    return state.sum()


def triangular(x):
    total = 0.0
    for i in range(5):
        for j in range(i):
            total = np.cos(total) * x[j] + x[i]
        if i % 2:
            for _ in range(20):
                total = np.sin(total + x[0])
    return total


def loop_in_a_branch(x):
    y = x
    if x[0] > 0:
        for _ in range(3):
            y = np.sin(y) * x
    return np.sum(y * y)


def no_trips(x):
    y = x * x
    for _ in range(int(x[4])):
        y = y * x
    return y.sum()


def optional_state(x):
    previous, total = None, 0
    for i in range(4):
        current = np.sin(x * i)
        if previous is not None:
            total += previous @ current
        previous = current
    return total


def growing_array(x):
    y = x[:1]
    for i in range(1, 5):
        y = np.concatenate([np.sin(y) * x[i], x[:i]])
    return np.sum(y * y)


def swapped_scalars(x):
    a, b = x[0], x[1]
    for value in x:
        a, b = b * value, a + b
    return a


def caught_exception(x):
    total = 0.0
    for i in range(7):
        try:
            total = total * x[0]
            total += x[i] ** 2
        except IndexError:
            total = np.sin(total)
    return total


def generator(x):
    return sum(a * b for a, b in zip(x, x[::-1], strict=True) if a > 0) + max(x[0], x[2] ** 2) * min(x)


PROGRAMS = [
    *(branches, early_returns, newton, break_and_continue, return_from_three_loops, rectangular, triangular),
    *(loop_in_a_branch, no_trips, optional_state, growing_array, swapped_scalars, caught_exception, generator),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_matches_differences(check, program):
    check(program, X)
    check(program, -X[::-1] * 0.4, second_order=False)


@pytest.mark.parametrize("program", [early_returns, break_and_continue, triangular, optional_state, growing_array])
def test_compiles_natively(check, program):
    check(program, X, second_order=False, backends=["native"])


def test_one_trace_serves_every_path_and_size():
    def power(x):
        total = x.sum()
        while total < 50:
            total = total * np.sum(x * x)
        return total

    gradient = ag.grad(power, backend="numpy")
    for size in (2, 3, 4, 5):
        x = np.linspace(1, 2, size)
        trips = round(np.log(power(x) / x.sum()) / np.log(x @ x))
        np.testing.assert_allclose(gradient(x), power(x) * (1 / x.sum() + trips * 2 * x / (x @ x)))
    assert gradient.trace_count == 2


def test_general_shapes_broadcast():
    gradient = ag.grad(lambda a, b: np.sum(np.sin(a * b)), (0, 1), "numpy")
    for first, second in [((2, 3), (2, 3)), ((4, 5), (4, 5)), ((1, 2), (3, 2)), ((3, 1), (3, 4))]:
        a, b = np.full(first, 0.5), np.full(second, 0.25)
        for found, own, other in zip(gradient(a, b), (a, b), (b, a), strict=True):
            repeats = np.broadcast(a, b).size / own.size
            np.testing.assert_allclose(found, np.full(own.shape, np.cos(0.125) * other[0, 0] * repeats))


def guarded_root(x):
    return np.sqrt(x) if x > 0 else 2 * x


def computed_before_the_test(x):
    y = x * np.log(x)
    if x > 0:
        return y
    return 2 * x


def selected(x):
    return np.where(x > 0, x * np.log(x), 2 * x)


@pytest.mark.parametrize("program", [guarded_root, computed_before_the_test, selected])
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_untaken_side_leaks_no_nan(program, backend):
    gradient = ag.grad(program, backend=backend)
    assert [gradient(np.float64(x)) for x in (-1, 0)] == [2, 2]
