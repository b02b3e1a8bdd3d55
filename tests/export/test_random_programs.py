"""Random nests of loops, jumps, rebinding and writes."""

import linecache
import os
import random

import numpy as np
import pytest

SEEDS = range(int(os.environ.get("EXPORT_FUZZ_SEEDS", 8)))


def statements(rng, depth, in_loop):
    def array():
        return rng.choice("abuv")

    def test():
        return f"({array()}[{rng.randrange(4)}] + s) % {rng.choice([2, 3])} == 0"

    def nested(head, in_loop=in_loop):
        return [head, *(f"    {line}" for line in statements(rng, depth - 1, in_loop))]

    def jump():
        ways = ["return s, u, v", "raise ValueError(f'at {s}')", *["break", "continue"] * 3 * in_loop]
        return [f"if {test()}:", f"    {rng.choice(ways)}"]

    simple = [
        lambda: [f"{array()} = {array()}"],
        lambda: ["{0}, {1} = {1}, {0}".format(*rng.sample("abuv", 2))],
        lambda: [f"{array()} = {array()} + {array()}[::-1]"],
        lambda: [f"{array()}[s % 4] += 1"],
        lambda: [f"{array()}[1:] = {array()}[:-1] * 3"],
        lambda: [f"{array()}.reshape(2, 2).T[0] -= s"],
        lambda: [f"s = s * 3 + {array()}[s % {rng.choice([4, 4, 4, 5])}]"],
        lambda: [f"s += {array()}.sum()"],
        jump,
    ]
    compound = [
        lambda: nested(f"if {test()}:"),
        lambda: nested(f"if {test()}:") + nested("else:"),
        lambda: nested("for _ in range(s % 4):", True),
        lambda: nested("for _ in range(n):", True) + nested("else:"),
        lambda: [f"k{depth} = n", *nested(f"while (k{depth} := k{depth} - 1) >= 0:", True)],
    ]
    return [line for _ in range(rng.randint(1, 4)) for line in rng.choice(simple + compound * bool(depth))()]


def program(seed):
    rng = random.Random(seed)
    body = ["u, v = a * 2, b.copy()", *statements(rng, 3, False), *statements(rng, 2, False), "return s, u, v"]
    source = "".join(["def program(a, b, s, n):\n", *(f"    {line}\n" for line in body)])
    print(source)
    name, namespace = f"program_{seed}.py", {"__name__": "random_programs"}
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    exec(compile(source, name, "exec"), namespace)
    return namespace["program"]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_program(target, seed):
    rng = np.random.default_rng(seed)
    calls = [(*rng.integers(0, 9, (2, 4)).tolist(), *rng.integers(0, 4, 2)) for _ in range(8)]
    target.check(program(seed), *[(np.array(a), np.array(b), s, n) for a, b, s, n in calls])
