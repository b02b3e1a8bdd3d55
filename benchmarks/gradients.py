"""Times `ag.value_and_grad` against the forward pass, HIPS autograd, and `jax.grad` of a hand-written scan.

    python benchmarks/gradients.py [name ...]

Each program is written once against a module of NumPy's names, which is `numpy` for us and `autograd.numpy` for
autograd. A library that is not installed, or that cannot express a program, shows as "-".
"""

import argparse
import importlib
import timeit
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import autograph as ag

Program = Callable[..., Any]


def oscillator(xp: Any) -> Program:
    """Euler steps of a Van der Pol oscillator."""

    def loss(params: Any, kicks: Any) -> Any:
        y = xp.array([1.0, 0.0])
        for kick in kicks:
            y = y + 0.01 * xp.array([y[1], params[0] * (1 - y[0] ** 2) * y[1] - params[1] * y[0] + kick])
        return xp.sum(y**2)

    return loss


def oscillator_scan(xp: Any, lax: Any) -> Program:
    def loss(params: Any, kicks: Any) -> Any:
        def step(y: Any, kick: Any) -> Any:
            return y + 0.01 * xp.array([y[1], params[0] * (1 - y[0] ** 2) * y[1] - params[1] * y[0] + kick]), None

        return xp.sum(lax.scan(step, xp.array([1.0, 0.0]), kicks)[0] ** 2)

    return loss


def rnn(xp: Any) -> Program:
    def loss(weights: Any, inputs: Any) -> Any:
        state = xp.zeros(inputs.shape[1:], inputs.dtype)
        for x in inputs:
            state = xp.tanh(x @ weights[0] + state @ weights[1])
        return xp.sum(state**2)

    return loss


def rnn_scan(xp: Any, lax: Any) -> Program:
    def loss(weights: Any, inputs: Any) -> Any:
        def step(state: Any, x: Any) -> Any:
            return xp.tanh(x @ weights[0] + state @ weights[1]), None

        return xp.sum(lax.scan(step, xp.zeros(inputs.shape[1:], inputs.dtype), inputs)[0] ** 2)

    return loss


def kalman(xp: Any) -> Program:
    """The negative log likelihood of a series with gaps, whose first state is observed."""

    def loss(transition: Any, series: Any) -> Any:
        mean, covariance, total = xp.zeros(4), xp.eye(4), 0.0
        for z in series:
            mean, covariance = transition @ mean, transition @ covariance @ transition.T + 0.01 * xp.eye(4)
            if not np.isnan(z):
                variance, surprise = covariance[0, 0] + 1, z - mean[0]
                gain = covariance[0] / variance
                mean, covariance = mean + gain * surprise, covariance - xp.outer(gain, covariance[0])
                total = total + xp.log(variance) + surprise**2 / variance
        return total

    return loss


def kalman_scan(xp: Any, lax: Any) -> Program:
    def observe(mean: Any, covariance: Any, total: Any, z: Any) -> Any:
        variance, surprise = covariance[0, 0] + 1, z - mean[0]
        gain = covariance[0] / variance
        total += xp.log(variance) + surprise**2 / variance
        return mean + gain * surprise, covariance - xp.outer(gain, covariance[0]), total

    def loss(transition: Any, series: Any) -> Any:
        def step(state: Any, z: Any) -> Any:
            predicted = transition @ state[0], transition @ state[1] @ transition.T + 0.01 * xp.eye(4), state[2]
            return lax.cond(xp.isnan(z), lambda *operands: operands[:3], observe, *predicted, z), None

        return lax.scan(step, (xp.zeros(4), xp.eye(4), 0.0), series)[0][2]

    return loss


def alignment(xp: Any) -> Program:
    """A table that is filled in place, which neither of the others can differentiate as written."""

    def loss(first: Any, second: Any) -> Any:
        table = xp.full((len(first) + 1, len(second) + 1), xp.inf)
        table[0, 0] = 0
        for i in range(len(first)):
            for j in range(len(second)):
                best = min(table[i, j], table[i, j + 1], table[i + 1, j])
                table[i + 1, j + 1] = best + (first[i] - second[j]) ** 2
        return table[-1, -1]

    return loss


class Case(NamedTuple):
    program: Callable[[Any], Program]
    scan: Callable[[Any, Any], Program] | None  # `None` where the program writes in place
    arguments: tuple[Any, ...]


def cases() -> dict[str, Case]:
    normal = np.random.default_rng(0).normal

    def rnn_case(steps: int, batch: int, width: int) -> Case:
        weights, inputs = normal(0, width**-0.5, (2, width, width)), normal(size=(steps, batch, width))
        return Case(rnn, rnn_scan, (weights.astype(np.float32), inputs.astype(np.float32)))

    series = np.where(np.arange(2000) % 9 == 0, np.nan, normal(size=2000))
    return {
        "oscillator": Case(oscillator, oscillator_scan, (np.array([0.5, 1.0]), normal(size=2000))),
        "kalman": Case(kalman, kalman_scan, (0.9 * np.eye(4) + 0.1 * np.eye(4, k=1), series)),
        "rnn_small": rnn_case(400, 4, 16),
        "rnn_large": rnn_case(50, 32, 256),
        "alignment": Case(alignment, None, (normal(size=400), normal(size=400))),
    }


def seconds(function: Program, arguments: tuple[Any, ...]) -> float:
    """The best of five batches of calls, after a first call that may compile."""
    timer = timeit.Timer(lambda: function(*arguments))
    timer.timeit(1)
    calls = max(1, int(0.05 / timer.timeit(1)))
    return min(timer.repeat(5, calls)) / calls


def with_autograd(case: Case) -> tuple[Program, tuple[Any, ...]]:
    autograd = importlib.import_module("autograd")
    return autograd.value_and_grad(case.program(importlib.import_module("autograd.numpy"))), case.arguments


def with_jax(case: Case) -> tuple[Program, tuple[Any, ...]]:
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)
    assert case.scan is not None
    compiled = jax.jit(jax.value_and_grad(case.scan(jax.numpy, jax.lax)))
    return lambda *arguments: jax.block_until_ready(compiled(*arguments)), jax.device_put(case.arguments)


def compared(case: Case, prepare: Callable[[Case], tuple[Program, Any]], gradient: Any, ours: float) -> str:
    """How many times as long another library takes, once its gradient is seen to be ours."""
    if case.scan is None:
        return "-"
    try:
        function, arguments = prepare(case)
    except ImportError:
        return "-"
    np.testing.assert_allclose(function(*arguments)[1], gradient, atol=1e-3 * np.abs(gradient).max())
    return f"{seconds(function, arguments) / ours:.1f}x"


def main() -> None:
    known = cases()
    parser = argparse.ArgumentParser(description="Times gradients.")
    parser.add_argument("names", nargs="*", metavar="name", help=f"any of {', '.join(known)}; all by default")
    names = parser.parse_args().names or list(known)
    if unknown := set(names) - set(known):
        parser.error(f"no such program: {', '.join(sorted(unknown))}")
    row = "{:<12}{:>12}{:>14}{:>16}{:>17}{:>12}".format
    print(row("program", "forward ms", "gradient ms", "ours / forward", "autograd / ours", "JAX / ours"))
    for name in names:
        case = known[name]
        staged = ag.value_and_grad(case.program(np))
        forward, ours = seconds(ag.function(case.program(np)), case.arguments), seconds(staged, case.arguments)
        others = (compared(case, prepare, staged(*case.arguments)[1], ours) for prepare in (with_autograd, with_jax))
        print(row(name, f"{forward * 1e3:.3f}", f"{ours * 1e3:.3f}", f"{ours / forward:.1f}x", *others), flush=True)


if __name__ == "__main__":
    main()
