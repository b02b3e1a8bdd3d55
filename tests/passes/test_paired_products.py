import numpy as np
import pytest

import autograph as ag


def normal_equations(x, w, y):
    return (x @ w) @ x


def both_sides(x, w, y):
    return np.concatenate([y @ x, x @ w])


def logistic_step(x, w, y):
    chance = 1 / (1 + np.exp(-(x @ w)))
    return np.concatenate([x.T @ (chance - y), chance])


def softmax_step(x, w, y):
    scores = np.exp(x @ np.outer(w, [1.0, 2.0, 3.0]))
    return x.T @ (scores / scores.sum(axis=1, keepdims=True) - y[:, None])


def centred(x, w, y):
    fitted = x @ w
    return (fitted - fitted.mean()) @ x


def clipped_in_place(x, w, y):
    fitted = x @ w
    fitted[:5] = 0
    return fitted @ x


def reversed_rows(x, w, y):
    return (x @ w)[::-1] @ x


def changed_between(x, w, y):
    fitted = x @ w
    x[0, 0] = 100
    return fitted @ x


@pytest.mark.parametrize(("rows", "order"), [(2000, "C"), (1999, "C"), (2000, "F")])
@pytest.mark.parametrize(
    ("function", "is_paired"),
    [
        *((function, True) for function in (normal_equations, both_sides, logistic_step, softmax_step)),
        *((function, False) for function in (centred, clipped_in_place, reversed_rows, changed_between)),
    ],
)
def test_two_products_share_a_pass_only_if_each_row_stands_alone(optimised_nodes, function, is_paired, rows, order):
    random = np.random.default_rng(0)
    x, w, y = random.normal(size=(rows, 100)), random.normal(size=100) / 10, random.normal(size=rows)
    got, expected = (each(x.copy(order), w, y) for each in (ag.function(function), function))
    np.testing.assert_allclose(got, expected, rtol=1e-9, strict=True)
    if order == "C":
        assert any("parallel" in node.attrs for node in optimised_nodes) == is_paired
