"""Gives a type of your own its own `if` and `while`: here a batch of numbers, each of which takes its own path."""

import numpy as np

import autograph as ag


class Batch(np.ndarray):
    """Arithmetic and comparisons come from NumPy."""


class BatchHandler(ag.Handler):
    def if_stmt(self, test, body, orelse, state):
        before = state.get()
        body()
        if_true = state.get()
        state.set(before)
        orelse()
        if_false = state.get()
        state.set({name: np.where(test, if_true[name], if_false[name]).view(Batch) for name in state.live})

    def while_stmt(self, first, test, body, state):
        running = first
        while running.any():
            self.if_stmt(running, body, lambda: None, state)
            running = running & test()


ag.register(Batch, BatchHandler())


@ag.convert
def collatz_steps(n):
    steps = 0
    while n != 1:
        if n % 2 == 0:
            n = n // 2
        else:
            n = 3 * n + 1
        steps = steps + 1
    return steps


if __name__ == "__main__":
    steps = collatz_steps(np.arange(1, 10).view(Batch))
    assert steps.tolist() == [collatz_steps(n) for n in range(1, 10)]
    print(steps)
