"""The helpers around a Fourier transform. The transforms themselves are host calls."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import along, array_of, at_axis, check
from autograph.runtime.tracing.registry import composite


def _spacing(n: Any, d: Any) -> Any:
    if not isinstance(n, int | np.signedinteger) or np.ndim(d):
        ops.decline("with these arguments")
    return 1.0 / (n * d)


@composite(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    spacing = _spacing(n, d)
    check(n >= 0, ValueError, "negative dimensions are not allowed")
    counts = np.arange(n)
    return np.where(counts > (n - 1) // 2, counts - n, counts) * spacing


@composite(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    spacing = _spacing(n, d)
    return np.arange(n // 2 + 1) * spacing


def _shifted(x: Any, axes: Any, direction: int) -> Any:
    x = array_of(x)
    chosen = ops.axis_tuple(axes, x.ndim)
    return np.roll(x, [direction * (x.shape[axis] // 2) for axis in chosen], chosen)


@composite(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, 1)


@composite(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> Any:
    return _shifted(x, axes, -1)


@composite(np.unwrap)
def unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    if array_of(p).dtype.kind != "f" or np.ndim(p) == 0 or type(period) not in (int, float):
        ops.decline("with these arguments")
    p, axis = along(p, axis)
    steps, half = np.diff(p, axis=axis), period / 2
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    corrections = np.where(abs(steps) < (half if discont is None else discont), 0, wrapped - steps)
    unwrapped = np.copy(p)
    unwrapped[at_axis(axis, slice(1, None))] += np.cumsum(corrections, axis)
    return unwrapped
