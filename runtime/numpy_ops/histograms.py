"""Counts values by bin."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check, flat
from autograph.runtime.numpy_ops.sorting import bisect
from autograph.runtime.tracing.registry import composite

_PARTS = 8
_LEAST_PART = 4096
_PADDING = 8  # keeps the rows of different threads off one cache line


@composite(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> Any:
    x = array_of(x)
    if x.ndim != 1 or x.dtype.kind not in "biu" or x.dtype == np.uint64:
        ops.decline("on this array")
    check(minlength >= 0, ValueError, "'minlength' must not be negative")
    if weights is not None:
        weights = array_of(weights)
        if weights.ndim != 1 or weights.dtype.kind == "c":
            ops.decline("with these weights")
        if len(x) == 0:
            return np.zeros(minlength, np.intp)
        check(len(weights) == len(x), ValueError, "The weights and list don't have the same length.")
    check(np.min(x, initial=0) >= 0, ValueError, "'list' argument must have no negative elements")
    length = max(int(np.max(x)) + 1 if len(x) else 0, int(minlength))
    counts = np.zeros(length, np.intp if weights is None else float)
    for index in range(len(x)):
        counts[int(x[index])] += 1 if weights is None else weights[index]
    return counts


def _even_edges(first: Any, last: Any, bins: int, dtype: Any, origin: str) -> Any:
    check(np.isfinite(first) & np.isfinite(last), ValueError, origin + " range of [{}, {}] is not finite", first, last)
    margin = 0.5 * bool(first == last)
    edges = np.linspace(first - margin, last + margin, bins + 1, dtype=dtype)
    message = "Too many bins for data range. Cannot create {} finite-sized bins."
    check(~np.any(edges[:-1] >= edges[1:]), ValueError, message, bins)
    return edges


def _edges(a: Any, bins: Any, limits: Any) -> Any:
    if np.ndim(bins):
        edges = array_of(bins)
        check(~np.any(edges[:-1] > edges[1:]), ValueError, "`bins` must increase monotonically, when an array")
        return edges
    check(bins > 0, ValueError, "`bins` must be positive, when an integer")
    dtype = np.result_type(a, 1.0)
    if limits is not None:
        first, last = limits
        check(not first > last, ValueError, "max must be larger than min in range parameter.")
        return _even_edges(first, last, bins, np.result_type(np.result_type(a, first, last), 1.0), "supplied")
    if len(a) == 0:
        return np.linspace(0, 1, bins + 1, dtype=dtype)
    return _even_edges(np.min(a).astype(dtype), np.max(a).astype(dtype), bins, dtype, "autodetected")


def _totals(a: Any, edges: Any, weights: Any, is_even: bool) -> Any:
    """Many values are counted in parts, each with a row of its own, so that threads can share them."""
    dtype, last = np.result_type(a, edges), len(edges) - 2
    edges = edges.astype(dtype, copy=False)
    parts = _PARTS if len(a) >= _PARTS * (_LEAST_PART + len(edges)) else 1
    share = len(a) // parts + 1 if last >= 0 else 0
    totals = np.zeros((parts, max(last + 1, 0) + _PADDING), np.intp if weights is None else float)
    low, high = edges[0], edges[-1]
    scale = (last + 1) / (np.float64(high) - np.float64(low))
    for part in range(parts):
        for index in range(part * share, min((part + 1) * share, len(a))):
            value = a[index].astype(dtype)
            if (value >= low) & (value <= high):
                if is_even:  # rounding can put the estimate one bin out
                    place = min(max(int(((np.float64(value) - low) * scale).astype(np.intp)), 0), last)
                    if not (edges[place] <= value) & (value < edges[place + 1]):
                        place = min(max(place - 1, 0) if value < edges[place] else place + 1, last)
                else:
                    place = min(bisect(edges, value, True) - 1, last)
                totals[part, place] += 1 if weights is None else weights[index]
    counted = np.sum(totals[:, :-_PADDING], axis=0)
    return counted if weights is None else counted.astype(weights.dtype)


@composite(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    a, rank = array_of(a), array_of(bins).ndim
    if a.dtype.kind in "bc" or rank > 1 or array_of(bins).dtype.kind not in ("iuf" if rank else "iu"):
        ops.decline("with these arguments")
    if weights is not None:
        if array_of(weights).dtype.kind != "f":
            ops.decline("unless the weights are floats")
        check(np.shape(weights) == a.shape, ValueError, "weights should have the same shape as a.")
        weights = flat(weights)
    edges = _edges(flat(a), bins, range)
    totals = _totals(flat(a), edges, weights, rank == 0)
    return totals / np.diff(edges).astype(float) / np.sum(totals) if density else totals, edges
