"""One decorator on plain NumPy: the generated code, the graph, and the speed-up."""

import timeit

import numpy as np

import autograph as ag


def settle(position, velocity, tolerance):
    """Steps a damped pendulum until it comes to rest."""
    steps = 0
    while np.abs(position).max() + np.abs(velocity).max() > tolerance:
        velocity = velocity - 0.01 * (np.sin(position) + 0.2 * velocity)
        position = position + 0.01 * velocity
        steps += 1
        if steps == 100_000:
            break
    return position, steps


fast_settle = ag.function(settle)
arguments = np.array([1.0, -0.5, 2.0]), np.zeros(3), 1e-6

print("The generated code:\n", ag.to_code(settle), sep="\n")
print("\nThe graph:\n", fast_settle.get_concrete_function(*arguments).graph, sep="\n")

(position, steps), (fast_position, fast_steps) = settle(*arguments), fast_settle(*arguments)
np.testing.assert_allclose(fast_position, position, rtol=1e-6)
assert fast_steps == steps

plain, staged = (min(timeit.repeat(lambda f=f: f(*arguments), number=1, repeat=5)) for f in (settle, fast_settle))
print(f"\nThe same {steps} steps: NumPy {plain * 1e3:.1f} ms, autograph {staged * 1e3:.2f} ms, {plain / staged:.0f}x")
