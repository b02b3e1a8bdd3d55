"""Trains a small network to tell two spirals apart. Batches, gradients, Adam and early stopping are one graph."""

from itertools import pairwise

import numpy as np

import autograph as ag

Layers = list[tuple[np.ndarray, np.ndarray]]


def spirals(rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
    labels, radius = rng.integers(2, size=count), rng.uniform(0.1, 1, count)
    angle = 7 * radius + np.pi * labels + rng.normal(0, 0.15, count)
    return 2 * radius[:, None] * np.stack([np.cos(angle), np.sin(angle)], axis=1), labels


def scores(layers: Layers, x: np.ndarray) -> np.ndarray:
    for weights, bias in layers[:-1]:
        x = np.tanh(x @ weights + bias)
    weights, bias = layers[-1]
    return np.asarray(x @ weights + bias)


def cross_entropy(layers: Layers, x: np.ndarray, labels: np.ndarray) -> float:
    z = scores(layers, x)
    return float(np.mean(np.logaddexp(z[:, 0], z[:, 1]) - z[np.arange(len(x)), labels]))


def adam(value: np.ndarray, gradient: np.ndarray, moments: np.ndarray, step: int) -> None:
    moments[0] += 0.1 * (gradient - moments[0])
    moments[1] += 0.001 * (gradient**2 - moments[1])
    value -= 0.01 * (moments[0] / (1 - 0.9**step)) / (np.sqrt(moments[1] / (1 - 0.999**step)) + 1e-8)


@ag.function
def train(layers: Layers, x: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> tuple[int, float]:
    """Updates the layers in place, until the loss is low."""
    moments = [[np.zeros((2, *value.shape)) for value in layer] for layer in layers]
    average = 1.0
    for step in range(1, 5001):
        batch = rng.integers(len(x), size=64)
        loss, gradients = ag.value_and_grad(cross_entropy)(layers, x[batch], labels[batch])
        for layer in zip(layers, gradients, moments, strict=True):
            for value, gradient, own_moments in zip(*layer, strict=True):
                adam(value, gradient, own_moments, step)
        average += 0.05 * (loss - average)
        if average < 0.01:
            break
    return step, average


def main() -> None:
    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(0, rows**-0.5, (rows, columns)), np.zeros(columns)) for rows, columns in pairwise([2, 32, 32, 2])
    ]
    steps, loss = train(layers, *spirals(rng, 1000), rng)
    x, labels = spirals(rng, 1000)
    print(f"loss {loss:.3f} after {steps} steps, from {train.trace_count} trace")
    print(f"accuracy on new points: {np.mean(scores(layers, x).argmax(axis=1) == labels):.1%}")


if __name__ == "__main__":
    main()
