"""Whole programs of the kinds that people differentiate, compiled natively."""

import numpy as np
import pytest

normal = np.random.default_rng(0).normal


def soft_edit_distance(first, second):
    table = np.add.outer(np.arange(len(first) + 1.0), np.arange(len(second) + 1.0))
    for i, a in enumerate(first):
        for j, b in enumerate(second):
            table[i + 1, j + 1] = min(table[i, j] + abs(a - b), table[i, j + 1] + 1, table[i + 1, j] + 1)
    return table[-1, -1]


def adaptive_pendulum(y, length):
    t, h = 0.0, 0.1
    while t < 1:
        start = np.array([y[1], -np.sin(y[0]) / length])
        ahead = y + h * start
        change = np.array([ahead[1], -np.sin(ahead[0]) / length]) - start
        error = h * np.linalg.norm(change)
        if error < 0.01:
            y, t = ahead + h * change / 2, t + h
        h *= min(1.5, 0.08 / np.sqrt(error))
    return y @ y + t


def filter_with_gaps(transition, series):
    mean, covariance, likelihood = np.zeros(2), np.eye(2), 0.0
    for z in series:
        mean, covariance = transition @ mean, transition @ covariance @ transition.T + np.eye(2)
        if np.isnan(z).any():
            continue
        spread = covariance + 0.5 * np.eye(2)
        weights = np.linalg.solve(spread, z - mean)
        likelihood -= (z - mean) @ weights + np.linalg.slogdet(spread)[1]
        mean += covariance @ weights
        covariance -= covariance @ np.linalg.inv(spread) @ covariance
    return likelihood


def ragged_rnn(weights, inputs):
    lengths, state, outputs = np.array([2, 4]), np.zeros((2, 3)), np.zeros(inputs.shape)
    for t in range(lengths.max()):
        alive = t < lengths
        state[alive] = np.tanh((inputs[t] + state) @ weights)[alive]
        outputs[t] = state
    return np.sum(outputs**2)


def greedy_score(embeddings, state):
    score = 0.0
    while score > -3:
        logits = embeddings @ state
        token = logits.argmax()
        score += logits[token] - np.log(np.exp(logits).sum())
        state = np.tanh(state[::-1] - embeddings[token])
    return score


def descent_with_backtracking(x, matrix):
    def energy(x):
        return np.sum((matrix @ x - 1) ** 2)

    for _ in range(3):
        direction, rate = matrix.T @ (1 - matrix @ x), 4.0
        while energy(x + rate * direction) >= energy(x):
            rate /= 2
        x += rate * direction
    return energy(x)


def diffusion(grid, rate):
    while True:
        change = rate * (grid[2:, 1:-1] + grid[:-2, 1:-1] + grid[1:-1, 2:] + grid[1:-1, :-2] - 4 * grid[1:-1, 1:-1])
        grid[1:-1, 1:-1] += change
        if np.abs(change).max() < 0.01:
            return np.sum(grid**2)


CASES = {
    soft_edit_distance: (normal(size=5), normal(size=4)),
    adaptive_pendulum: (np.array([1.0, 0.2]), np.float64(0.8)),
    filter_with_gaps: (normal(size=(2, 2)), np.array([[0.3, 1.0], [np.nan, 0.0], [-0.4, 0.2]])),
    ragged_rnn: (normal(size=(3, 3)), normal(size=(4, 2, 3))),
    greedy_score: (normal(size=(4, 3)), normal(size=3)),
    descent_with_backtracking: (normal(size=2), normal(size=(3, 2))),
    diffusion: (normal(size=(4, 5)), np.float64(0.2)),
}


@pytest.mark.parametrize("program", CASES)
def test_matches_differences(check, program):
    check(program, *CASES[program], argnums=(0, 1), backends=["native"], second_order=False)
