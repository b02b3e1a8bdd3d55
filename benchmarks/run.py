"""Times `ag.function` beside NumPy and, if it is installed, Numba, on small and large inputs.

python benchmarks/run.py [PART_OF_A_NAME]
"""

import copy
import importlib.util
import os
import statistics
import sys
import tempfile
import time

import numpy as np
from programs import PROGRAMS

import autograph as ag

ROUNDS, CALLS = 3, 3


def timed(function, arguments):
    arguments = copy.deepcopy(arguments)
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def measure(function, arguments):
    """The first call's seconds and the best steady ones, by contestant. Rounds are interleaved."""
    contestants = {"NumPy": function, "autograph": ag.function(function)}
    if importlib.util.find_spec("numba"):
        contestants["Numba"] = importlib.import_module("numba").njit(function)
    first = {name: timed(each, arguments) for name, each in contestants.items()}
    for _, result in first.values():
        np.testing.assert_allclose(result, first["NumPy"][1], rtol=1e-6, atol=1e-9)
    steady = dict.fromkeys(contestants, np.inf)
    for _ in range(ROUNDS):
        for name, each in contestants.items():
            time.sleep(0.1)  # lets the last contestant's threads stop spinning
            steady[name] = min(steady[name], *(timed(each, arguments)[0] for _ in range(CALLS)))
    return first["autograph"][0], steady


def main(wanted=""):
    ag.function(lambda x: x @ x)(np.ones((2, 2)))  # one-time start-up
    leads = []
    print(
        "| Program | Size | First call, ms | Steady, ms | Over NumPy | Over the best peer |\n|---|---|---|---|---|---|"
    )
    for function, (make_arguments, *sizes) in PROGRAMS.items():
        for size in sizes if wanted in function.__name__ else ():
            first, steady = measure(function, make_arguments(size))
            ours = steady.pop("autograph")
            leads.append(min(steady.values()) / ours)
            figures = f"{first * 1e3:.0f} | {ours * 1e3:.3g} | {steady['NumPy'] / ours:.1f}x | {leads[-1]:.1f}x"
            print(f"| `{function.__name__}` | {size} | {figures} |")
    print(f"\nGeometric mean over the best peer: {statistics.geometric_mean(leads):.1f}x")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["AUTOGRAPH_CACHE_DIR"]:  # a first call finds nothing compiled
        main(*sys.argv[1:])
