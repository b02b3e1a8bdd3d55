"""`choice`. It uses the generator's stream exactly as NumPy does."""

from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, ask_numpy, check, known
from autograph.runtime.numpy_ops.draws import below, is_legacy, parameter, random
from autograph.runtime.tracing.registry import composite

_MOST_DISTINCT = 64  # each is compared with all before it; and above 200, NumPy may use another method


def _weighted(generator: Any, count: Any, size: Any, p: Any) -> Any:
    if array_of(p).ndim != 1 or array_of(p).dtype != np.float64:
        ops.decline("unless `p` is a vector of float64")
    p = array_of(p)
    check(len(p) == count, ValueError, "a and p must have same size")
    edges = np.empty(len(p))
    running = total = lost = np.float64(0)
    for index in range(len(p)):
        edges[index] = running = running + p[index]
        term = p[index] - lost  # NumPy tests a compensated sum
        total, lost = total + term, (total + term) - total - term
    check(total == total, ValueError, "Probabilities contain NaN")
    check(~np.any(p < 0), ValueError, "Probabilities are not non-negative")
    check(abs(total - 1) <= np.finfo(float).eps ** 0.5, ValueError, "Probabilities do not sum to 1")
    return np.searchsorted(edges / running, random(generator, size), "right")


def _shuffle(generator: Any, members: Any) -> None:
    for last in range(len(members) - 1, 0, -1):
        other = below(generator, 0, last + 1, None)
        members[last], members[other] = members[other], members[last]


def _distinct(generator: Any, count: Any, size: Any) -> Any:
    if np.ndim(size) or size is None:
        ops.decline("with this size, without replacement")
    chosen = np.empty(size, np.int64)
    check(size <= count, ValueError, "Cannot take a larger sample than population when replace is False")
    if is_legacy(generator):
        everything = np.arange(max(count, 0))
        _shuffle(generator, everything)
        return everything[:size]
    if size > _MOST_DISTINCT:
        return ask_numpy(chosen, Generator.choice, generator, count, size, False)
    for index in range(size):  # Floyd's method
        highest = count - size + index
        drawn = below(generator, 0, highest + 1, None)
        chosen[index] = highest if np.any(chosen[:index] == drawn) else drawn
    _shuffle(generator, chosen)
    return chosen


@composite(Generator.choice, RandomState.choice)
def choice(generator: Any, /, a: Any, size: Any = None, replace: bool = True, p: Any = None) -> Any:
    population, replace = array_of(a), known(replace, "`replace`")
    if population.ndim > 1 or (size is not None and np.size(size) == 0) or not (replace or p is None):
        ops.decline("with these arguments")
    is_legacy(generator)
    count = len(population) if population.ndim else parameter(a, np.int64)
    is_possible = count > 0 or (size is not None and np.prod(size) == 0)
    check(is_possible, ValueError, "a cannot be empty unless no samples are taken")
    if p is not None:
        chosen = _weighted(generator, count, size, p)
    else:
        chosen = below(generator, 0, count, size) if replace else _distinct(generator, count, size)
    if population.ndim:
        return population[chosen]
    return int(chosen) if size is None else chosen
