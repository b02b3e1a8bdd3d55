"""Fits the rates of a predator-prey model by differentiating through an adaptive solver.

The solver is ordinary NumPy: a `while` loop that rejects steps and changes their size. The number of steps depends
on the rates being fitted, and the whole fit runs as one compiled graph.
"""

import numpy as np

import autograph as ag


def slope(y: np.ndarray, rates: np.ndarray) -> np.ndarray:
    prey, predators = y
    return np.array([prey * (rates[0] - rates[1] * predators), predators * (rates[2] * prey - rates[3])])


def solve(rates: np.ndarray, start: np.ndarray, times: np.ndarray, tolerance: float = 1e-6) -> np.ndarray:
    """The populations at each of `times`, by the Bogacki-Shampine method."""
    track = np.zeros((len(times), 2))
    y, t, proposed = start, 0.0, 0.01
    for i, until in enumerate(times):
        while t < until:
            h = min(proposed, until - t)
            k1 = slope(y, rates)
            k2 = slope(y + 0.5 * h * k1, rates)
            k3 = slope(y + 0.75 * h * k2, rates)
            ahead = y + h * (2 * k1 + 3 * k2 + 4 * k3) / 9
            error = h * np.max(np.abs(-5 * k1 + 6 * k2 + 8 * k3 - 9 * slope(ahead, rates))) / 72
            if error <= tolerance:
                y, t = ahead, t + h
            proposed = h * min(4.0, 0.9 * (tolerance / (error + 1e-300)) ** (1 / 3))
        track[i] = y
    return track


def misfit(log_rates: np.ndarray, start: np.ndarray, times: np.ndarray, observed: np.ndarray) -> float:
    return float(np.mean(np.log(solve(np.exp(log_rates), start, times) / observed) ** 2))


@ag.function
def fit(guess: np.ndarray, start: np.ndarray, times: np.ndarray, observed: np.ndarray) -> tuple[np.ndarray, float]:
    """Gradient descent with momentum, on the logarithms so that the rates stay positive."""
    log_rates, velocity = np.log(guess), np.zeros(4)
    for _ in range(2000):
        loss, gradient = ag.value_and_grad(misfit)(log_rates, start, times, observed)
        if gradient @ gradient < 1e-12:
            break
        velocity = 0.9 * velocity - 0.02 * gradient
        log_rates = log_rates + velocity
    return np.exp(log_rates), loss


def main() -> None:
    truth, start, times = np.array([1.1, 0.4, 0.1, 0.4]), np.array([5.0, 2.0]), np.linspace(0.5, 8, 16)
    noise = np.exp(0.01 * np.random.default_rng(0).normal(size=(len(times), 2)))
    rates, loss = fit(np.array([0.9, 0.5, 0.15, 0.5]), start, times, solve(truth, start, times) * noise)
    print("true rates:  ", truth)
    print("fitted rates:", rates.round(3))
    print(f"mean squared log error: {loss:.1e}")


if __name__ == "__main__":
    main()
