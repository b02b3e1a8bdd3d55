"""Convolution and correlation of vectors."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check, fresh, known
from autograph.runtime.tracing.registry import composite

# A short kernel sweeps the signal once for each tap; a long one takes a dot product for each result.
_MOST_SWEEPS = 16


def _convolved(a: Any, v: Any, mode: str, leans_right: Any) -> Any:
    dtype = np.result_type(a, v)
    a, v = np.asarray(a, dtype), np.asarray(v, dtype)
    signal, kernel = (a, v) if len(a) >= len(v) else (v, a)
    n, m = len(signal), len(kernel)
    if mode == "same":
        first, count = (m - 1 + leans_right) // 2, n
    else:
        first, count = (0, n + m - 1) if mode == "full" else (m - 1, n - m + 1)
    out = np.zeros(count, dtype)
    if m <= _MOST_SWEEPS:
        for tap in range(m):
            low, high = max(tap - first, 0), min(n + tap - first, count)
            out[low:high] += kernel[tap] * signal[low + first - tap :][: high - low]
    else:
        backwards = fresh(kernel[::-1])
        for index in range(count):
            end = first + index + 1
            low, high = max(end - m, 0), min(end, n)
            out[index] = signal[low:high] @ backwards[low + m - end :][: high - low]
    return out


def _vector(a: Any, mode: str) -> Any:
    if array_of(a).ndim != 1 or known(mode, "`mode`") not in ("full", "same", "valid"):
        ops.decline("with these arguments")
    return array_of(a)


@composite(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> Any:
    a, v = _vector(a, mode), _vector(v, mode)
    check(len(a) > 0, ValueError, "a cannot be empty")
    check(len(v) > 0, ValueError, "v cannot be empty")
    return _convolved(a, v, mode, False)


@composite(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    a, v = _vector(a, mode), _vector(v, mode)
    check(len(a) > 0, ValueError, "first array argument cannot be empty")
    check(len(v) > 0, ValueError, "second array argument cannot be empty")
    return _convolved(a, v[::-1].conj(), mode, len(v) > len(a))
