"""Draws that NumPy's own C functions make. Parameters that may be invalid go to NumPy, for its answer or its error."""

from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from autograph.runtime.graph.generators import WHOLE_DRAWS
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import ask_numpy, flat
from autograph.runtime.numpy_ops.draws import draw, is_legacy, parameter
from autograph.runtime.tracing.context import NotNative, current
from autograph.runtime.tracing.registry import composite, primitive

_LARGEST_MEAN = 9e18  # a little below NumPy's limit for `poisson`


@primitive()
def _is_whole(method: Any) -> bool:
    if current().interceptor is not None:  # a host call can be refused, or be given a gradient
        raise NotNative("inside a gradient")
    return method.__name__ in WHOLE_DRAWS


def _sample(method: Any, generator: Any, size: Any, is_valid: Any, *parameters: Any) -> Any:
    is_legacy(generator)
    cls = int if _is_whole(method) else float
    shape = ops.broadcast_shapes(*[each.shape for each in parameters])
    if size is None and not shape:
        if is_valid:
            return cls(draw(generator, method.__name__, *parameters))
        return ask_numpy(cls(0), method, generator, *parameters)
    drawn = np.empty(shape if size is None else size, cls)
    if not np.all(is_valid):
        return ask_numpy(drawn, method, generator, *parameters, size)
    each_place = [flat(np.broadcast_to(each, drawn.shape)) if each.ndim else each for each in parameters]
    elements = flat(drawn)
    for index in range(len(elements)):
        here = [each[index] if each.ndim else each for each in each_place]
        elements[index] = draw(generator, method.__name__, *here)
    return drawn


def _positive(method: Any, generator: Any, size: Any, *parameters: Any) -> Any:
    first, last = parameter(parameters[0], np.float64), parameter(parameters[-1], np.float64)
    return _sample(method, generator, size, np.all(first > 0) & np.all(last > 0), *(first, last)[: len(parameters)])


def _located(method: Any, generator: Any, size: Any, centre: Any, spread: Any) -> Any:
    spread = parameter(spread, np.float64)
    return _sample(method, generator, size, spread > 0, parameter(centre, np.float64), spread)


@composite(Generator.gamma)
def gamma(generator: Any, /, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return _positive(Generator.gamma, generator, size, shape, scale)


@composite(Generator.standard_gamma)
def standard_gamma(generator: Any, /, shape: Any, size: Any = None) -> Any:
    return _positive(Generator.standard_gamma, generator, size, shape)


@composite(Generator.beta)
def beta(generator: Any, /, a: Any, b: Any, size: Any = None) -> Any:
    return _positive(Generator.beta, generator, size, a, b)


@composite(Generator.chisquare)
def chisquare(generator: Any, /, df: Any, size: Any = None) -> Any:
    return _positive(Generator.chisquare, generator, size, df)


@composite(Generator.standard_t)
def standard_t(generator: Any, /, df: Any, size: Any = None) -> Any:
    return _positive(Generator.standard_t, generator, size, df)


@composite(Generator.lognormal)
def lognormal(generator: Any, /, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return _located(Generator.lognormal, generator, size, mean, sigma)


@composite(Generator.laplace)
def laplace(generator: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _located(Generator.laplace, generator, size, loc, scale)


@composite(Generator.poisson, RandomState.poisson)
def poisson(generator: Any, /, lam: Any = 1.0, size: Any = None) -> Any:
    lam, legacy = parameter(lam, np.float64), is_legacy(generator)
    if legacy and np.dtype(np.long) != np.int64:
        ops.decline("on this platform")
    method = RandomState.poisson if legacy else Generator.poisson
    return _sample(method, generator, size, (lam >= 0) & (lam < _LARGEST_MEAN), lam)


@composite(Generator.geometric)
def geometric(generator: Any, /, p: Any, size: Any = None) -> Any:
    p = parameter(p, np.float64)
    return _sample(Generator.geometric, generator, size, (p > 0) & (p <= 1), p)


@composite(Generator.binomial)
def binomial(generator: Any, /, n: Any, p: Any, size: Any = None) -> Any:
    n, p = parameter(n, np.int64), parameter(p, np.float64)
    return _sample(Generator.binomial, generator, size, np.all(n >= 0) & np.all((p >= 0) & (p <= 1)), n, p)
