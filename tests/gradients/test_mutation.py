import tracemalloc

import numpy as np
import pytest

import autograph as ag

X = np.array([0.7, -1.3, 0.4, 1.9, -0.2, 1.1])


def overwrites_its_argument(x):
    for i in range(1, 6):
        x[i] = x[i] * x[i - 1] + np.sin(x[0])
    return x @ x


def overwrites_a_factor(x):
    y = np.exp(x)
    z = y * y
    y[::2] = x[1::2] ** 2
    y *= z
    return np.sum(y * z)


def overlapping_assignment(x):
    y = x * 1
    for _ in range(3):
        y[1:] = y[:-1]
        y[:3] *= y[3:]
    return np.sum(np.sin(y))


def writes_through_views(x):
    table = np.zeros((2, 3))
    flat, column = table.reshape(-1), table.T[1]
    flat[:] = x
    column *= x[:2]
    table[::-1, 0] += column
    return np.sum(table**3)


def writes_through_a_reshaped_argument(x):
    x.reshape(2, 3)[1] *= x[:3]
    return np.sum(x**2)


def autoregression(x):
    history = np.zeros(12)
    history[0] = 1
    for t in range(1, 12):
        history[t] = np.tanh(history[:t] @ history[:t]) * x[t % 6]
        history[0] *= x[0]
    return history.sum()


def table_in_a_branch(x):
    if x[0] > 0:
        table = np.outer(x, x)
        for i in range(6):
            table[i] = np.tanh(table @ table[i - 1])
            if i == 4:
                return table.sum()
    return x[0]


def table_for_each_trip(x):
    total = 0.0
    for i in range(3):
        table = x * i
        for j in range(1, 6):
            table[j] = np.sin(table @ x + total)
        total += table[-1] * table[2]
    return total


def double_buffer(x):
    old, new = x.copy(), np.zeros(6)
    for _ in range(5):
        new[1:-1] = np.sin(old[:-2] * old[2:])
        old, new = new, old
    return old @ x + new.sum()


def fresh_then_written(x):
    y = x * 2
    for i in range(4):
        y[i] = y[i] * y[i + 1]
        y = np.sin(y)
    return y.sum()


def repeated_indices(x):
    y, index = np.sin(x), np.array([0, 2, 0, 5])
    for _ in range(2):
        y[index] = y[:4] * x[index]
        np.add.at(y, index, x[2:] * y[1])
        np.subtract.at(y, index[:2], y[4:] ** 2)
    return np.sum(y * y)


def masks(x):
    y = x * x
    for limit in np.array([1.0, 0.3]):
        y[y > limit] = np.cos(y[y > limit])
        y[x < 0] = x[0]
        y += y * x
    return np.sum(y[x > 0.5] ** 2)


def index_array_that_changes(x):
    index, total = np.arange(3), 0.0
    for i in range(3):
        total += np.prod(x[index])
        index[i] += 2
    return total


def constant_factor_that_changes(x):
    weights = np.ones(6)
    first = np.sum(np.sin(x * weights))
    weights[2] = 7
    return first * (x @ weights)


def zero_dimensional(x):
    cell = np.array(x[0])
    for value in x:
        cell[...] = cell * value + 1
    return cell


PROGRAMS = [
    *(overwrites_its_argument, overwrites_a_factor, overlapping_assignment, writes_through_views, autoregression),
    *(writes_through_a_reshaped_argument, table_in_a_branch, table_for_each_trip, double_buffer, fresh_then_written),
    *(repeated_indices, masks, index_array_that_changes, constant_factor_that_changes, zero_dimensional),
]


@pytest.mark.parametrize("program", PROGRAMS)
def test_matches_differences(check, program):
    check(program, X)


@pytest.mark.parametrize("program", [overlapping_assignment, table_in_a_branch, double_buffer, repeated_indices, masks])
def test_compiles_natively(check, program):
    check(program, X, second_order=False, backends=["native"])


def test_memory_follows_the_elements_written():
    def relax(x):
        table = x.copy()
        for i in range(400):
            table[i] = np.tanh(table @ table)
        return table.sum()

    gradient, x = ag.grad(relax, backend="numpy"), np.full(20_000, 1e-3)
    gradient(x)
    tracemalloc.start()
    gradient(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * x.nbytes


def test_write_to_one_of_two_arrays_is_refused():
    def either(x):
        a, b = x * 1, x * 2
        chosen = a if x[0] > 0 else b
        chosen[0] = x[1]
        return a.sum()

    line = either.__code__.co_firstlineno + 3
    with pytest.raises(ag.StagingError, match=rf"test_mutation.py:{line}: this write may also change 'a'"):
        ag.grad(either, backend="numpy")(X)


def test_write_to_overlapping_arguments_is_refused():
    def shift(x, out):
        out[0] = 3 * x[1]
        return x @ x + out[0]

    gradient, x = ag.grad(shift, backend="numpy"), X.copy()
    np.testing.assert_allclose(gradient(x, np.zeros(6)), 2 * X + 3 * np.eye(6)[1])
    with pytest.raises(ag.StagingError, match="shares memory"):
        gradient(x, x[:])


def test_an_overlapping_assignment_reads_what_numpy_has_overwritten(check):
    def shuffle(x):
        m = np.outer(x[:4], np.sin(x[4:]))
        for i in range(len(m)):
            m[i] = m[:, 3 - i]
        x[::2] = x[:4]
        x[2:6] = x[::2]
        x[::-2] = x[:3:-1]
        return np.sum(np.cos(m) * np.arange(16).reshape(4, 4)) + x**2 @ np.arange(8)

    check(shuffle, np.linspace(0.2, 1.5, 8), backends=["numpy", "native"])


def test_an_overlapping_assignment_under_two_names_is_refused_when_it_matters(check):
    def spread(x, c):
        y = x * 2
        source = y if c else x
        y[::2] = source[:4]
        return y @ y

    check(spread, np.arange(8.0), np.False_)
    with pytest.raises(ag.StagingError, match=f":{spread.__code__.co_firstlineno + 3}: .*overwritten.*copy"):
        ag.grad(spread, backend="numpy")(np.arange(8.0), np.True_)
