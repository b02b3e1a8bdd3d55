"""Times converted code against hand-written `lax` and `tf.while_loop` code, and tracing against TF's own AutoGraph.

Usage: python benchmarks/frameworks.py [jax] [tensorflow] [tracing] [--repeats N]
"""

import argparse
import importlib.util
import inspect
import itertools
import os
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

import autograph as ag

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# The workloads as a user writes them. `xp` is `jax.numpy` or `tensorflow`.


def rnn(xp, weight, state, inputs):
    for x in inputs:
        state = xp.tanh(state @ weight + x)
    return state


def collatz(xp, n):
    steps = 0
    while n != 1:
        if n % 2 == 0:
            n = n // 2
        else:
            n = 3 * n + 1
        steps += 1
    return steps


def settle(xp, weight, state, limit, most_steps):
    for _ in range(most_steps):
        state = state + 0.001 * xp.tanh(state @ weight) ** 2 + 0.001
        if state[0, 0] > limit:
            break
    return state


def arguments():
    rng = np.random.default_rng(0)
    weight, state = rng.normal(size=(64, 64)).astype("f4") / 8, np.zeros((16, 64), "f4")
    return {
        rnn: (weight, state, rng.normal(size=(500, 16, 64)).astype("f4")),
        collatz: (np.int32(77031),),
        settle: (weight, state, np.float32(1), np.int32(2000)),
    }


def by_hand_in_jax():
    import jax.numpy as jnp
    from jax import lax

    def rnn_by_hand(weight, state, inputs):
        return lax.scan(lambda state, x: (jnp.tanh(state @ weight + x), None), state, inputs)[0]

    def collatz_by_hand(n):
        def step(carry):
            n, steps = carry
            return lax.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

        return lax.while_loop(lambda carry: carry[0] != 1, step, (n, 0))[1]

    def settle_by_hand(weight, state, limit, most_steps):
        def step(carry):
            i, state, _ = carry
            state = state + 0.001 * jnp.tanh(state @ weight) ** 2 + 0.001
            return i + 1, state, state[0, 0] > limit

        return lax.while_loop(lambda carry: (carry[0] < most_steps) & ~carry[2], step, (0, state, False))[1]

    return {rnn: rnn_by_hand, collatz: collatz_by_hand, settle: settle_by_hand}


def by_hand_in_tensorflow():
    import tensorflow as tf

    def rnn_by_hand(weight, state, inputs):
        def step(i, state):
            return i + 1, tf.tanh(state @ weight + tf.gather(inputs, i))

        return tf.while_loop(lambda i, _: i < inputs.shape[0], step, (0, state))[1]

    def collatz_by_hand(n):
        def step(n, steps):
            return tf.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), steps + 1

        return tf.while_loop(lambda n, _: n != 1, step, (n, 0))[1]

    def settle_by_hand(weight, state, limit, most_steps):
        def step(i, state, _):
            state = state + 0.001 * tf.tanh(state @ weight) ** 2 + 0.001
            return i + 1, state, state[0, 0] > limit

        return tf.while_loop(lambda i, _, done: (i < most_steps) & ~done, step, (0, state, False))[1]

    return {rnn: rnn_by_hand, collatz: collatz_by_hand, settle: settle_by_hand}


def best_times(measures, repeats):
    """The least of each measure's results. They take turns, so that a change in the machine's load hits all alike."""
    return np.min([[measure() for measure in measures] for _ in range(repeats)], axis=0)


def seconds(function, calls=1):
    start = time.perf_counter()
    for _ in range(calls):
        function()
    return (time.perf_counter() - start) / calls


def converted(workload, xp):
    function = ag.convert(workload)
    return lambda *args: function(xp, *args)


def compare_runs(name, xp, stage, to_array, by_hand, repeats):
    print(f"\n{name}: run time (target: a ratio of at most 1.05)")
    for workload, values in arguments().items():
        args = [to_array(value) for value in values]
        functions = [stage(converted(workload, xp)), stage(by_hand[workload])]
        runs = [lambda function=function, args=args: np.asarray(function(*args)) for function in functions]
        np.testing.assert_allclose(runs[0](), runs[1](), rtol=1e-4, atol=1e-5)
        calls = max(1, int(0.02 / seconds(runs[1])))
        ours, theirs = best_times([lambda run=run, calls=calls: seconds(run, calls) for run in runs], repeats)
        print(f"  {workload.__name__:8} ours {ours * 1e3:8.3f} ms  by hand {theirs * 1e3:8.3f} ms  {ours / theirs:.2f}")


def run_jax(repeats):
    import jax

    compare_runs("JAX", jax.numpy, jax.jit, jax.numpy.asarray, by_hand_in_jax(), repeats)


def run_tensorflow(repeats):
    import tensorflow as tf

    compare_runs("TensorFlow", tf, tf.function(autograph=False), tf.constant, by_hand_in_tensorflow(), repeats)


_copies = itertools.count()


def unseen_copy(workload, folder):
    """The function in a new file and on a new line, so that neither converter finds it in a cache."""
    number = next(_copies)
    path = Path(folder, f"copy_{number}.py")
    path.write_text("\n" * number + inspect.getsource(workload))
    return runpy.run_path(str(path), run_name=path.stem)[workload.__name__]


def run_tracing(repeats):
    import tensorflow as tf

    print("\nTensorFlow: first trace, conversion included (target: a speed-up of at least 2)")
    stagers = [lambda function: tf.function(ag.convert(function), autograph=False), tf.function]
    with tempfile.TemporaryDirectory() as folder:
        for workload, values in arguments().items():
            args = [tf.constant(value) for value in values]

            def trace(stage, workload=workload, args=args):
                function = unseen_copy(workload, folder)
                return seconds(lambda: stage(function).get_concrete_function(tf, *args))

            ours, theirs = best_times([lambda stage=stage: trace(stage) for stage in stagers], repeats)
            print(
                f"  {workload.__name__:8} ours {ours * 1e3:8.1f} ms  TF's {theirs * 1e3:8.1f} ms  {theirs / ours:.2f}x"
            )


PARTS = {"jax": ("jax", run_jax), "tensorflow": ("tensorflow", run_tensorflow), "tracing": ("tensorflow", run_tracing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--repeats", type=int, default=25)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(sorted(unknown))}")
    for part in options.parts or PARTS:
        library, run = PARTS[part]
        if importlib.util.find_spec(library):
            run(options.repeats)
        else:
            print(f"\n{part}: skipped, because {library} is not installed")
