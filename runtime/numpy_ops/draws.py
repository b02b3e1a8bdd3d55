"""The common random draws. They continue the generator's own stream, so host calls can come between them."""

from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from autograph.runtime.graph import generators
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check, flat
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Boxed, wrap


@primitive()
def is_legacy(generator: Any) -> bool:
    if not isinstance(generator, Boxed) or generator.cls not in (Generator, RandomState):
        raise NotNative("for this generator")
    if generators.interface() is None:
        raise NotNative("with this build of NumPy")
    return generator.cls is RandomState


@primitive()
def draw(generator: Any, method: str, *bounds: Any) -> Any:
    legacy, limits = is_legacy(generator), [ops.numeric(bound).value for bound in bounds]
    return wrap(builder().emit("draw", generator.value, *limits, method=method, legacy=legacy))


def _draws(generator: Any, method: str, size: Any, *bounds: Any) -> Any:
    """A NumPy scalar if there is no size."""
    if size is None:
        return draw(generator, method, *bounds)
    is_legacy(generator)
    drawn = np.empty(size, np.int64 if bounds else np.float64)
    elements = flat(drawn)
    for index in range(len(elements)):
        elements[index] = draw(generator, method, *bounds)
    return drawn


def _standard(generator: Any, method: str, size: Any) -> Any:
    drawn = _draws(generator, method, size)
    return float(drawn) if size is None else drawn


def parameter(value: Any, dtype: Any) -> Any:
    if not np.can_cast(array_of(value).dtype, dtype):
        ops.decline("with these parameters")
    return np.asarray(value, dtype)[()] if np.ndim(value) else dtype(value)


def _scaled(generator: Any, method: str, size: Any, shift: Any, scale: Any) -> Any:
    shape = ops.broadcast_shapes(() if shift is None else shift.shape, scale.shape)
    if size is not None:
        np.broadcast_to(np.empty(shape, bool), size)  # a mismatch must fail before anything is drawn
    drawn = scale * _draws(generator, method, shape if size is None and shape else size)
    drawn = drawn if shift is None else shift + drawn
    return float(drawn) if size is None and not shape else np.asarray(drawn)


def _scale(scale: Any) -> Any:
    scale = parameter(scale, np.float64)
    check(~np.any(np.signbit(scale) & ~np.isnan(scale)), ValueError, "scale < 0")
    return scale


@composite(Generator.random, RandomState.random, RandomState.random_sample)
def random(generator: Any, /, size: Any = None) -> Any:
    return _standard(generator, "random", size)


@composite(Generator.standard_normal, RandomState.standard_normal)
def standard_normal(generator: Any, /, size: Any = None) -> Any:
    return _standard(generator, "standard_normal", size)


@composite(Generator.standard_exponential, RandomState.standard_exponential)
def standard_exponential(generator: Any, /, size: Any = None) -> Any:
    return _standard(generator, "standard_exponential", size)


@composite(RandomState.rand)
def rand(generator: Any, /, *sizes: Any) -> Any:
    return random(generator, sizes or None)


@composite(RandomState.randn)
def randn(generator: Any, /, *sizes: Any) -> Any:
    return standard_normal(generator, sizes or None)


@composite(Generator.normal, RandomState.normal)
def normal(generator: Any, /, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return _scaled(generator, "standard_normal", size, parameter(loc, np.float64), _scale(scale))


@composite(Generator.exponential, RandomState.exponential)
def exponential(generator: Any, /, scale: Any = 1.0, size: Any = None) -> Any:
    return _scaled(generator, "standard_exponential", size, None, _scale(scale))


@composite(Generator.uniform, RandomState.uniform)
def uniform(generator: Any, /, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low = parameter(low, np.float64)
    span, legacy = parameter(high, np.float64) - low, is_legacy(generator)
    subject = "Range" if legacy or span.ndim else "high - low range"
    check(np.all(np.isfinite(span)), OverflowError, subject + " exceeds valid bounds")
    check(legacy or ~np.any(np.signbit(span)), ValueError, "high - low < 0")
    return _scaled(generator, "random", size, low, span)


def below(generator: Any, low: Any, high: Any, size: Any) -> Any:
    low, high = (0, low) if high is None else (low, high)
    if np.ndim(low) or np.ndim(high):
        ops.decline("for arrays of bounds")
    low, high = parameter(low, np.int64), parameter(high, np.int64)
    if size is None or np.prod(size) != 0:
        check((low < high) | (low != 0), ValueError, "high <= 0")
        check(low < high, ValueError, "low >= high")
    return _draws(generator, "randint" if is_legacy(generator) else "integers", size, low, high)


@composite(Generator.integers)
def integers(generator: Any, /, low: Any, high: Any = None, size: Any = None) -> Any:
    return below(generator, low, high, size)


@composite(RandomState.randint)
def randint(generator: Any, /, low: Any, high: Any = None, size: Any = None) -> Any:
    if np.dtype(np.long) != np.int64:
        ops.decline("on this platform")
    drawn = below(generator, low, high, size)
    return int(drawn) if size is None else drawn
