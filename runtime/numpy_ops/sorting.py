"""Sorting and searching. Short rows are sorted by insertion; NumPy's vectorised sorts win on long ones."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import (
    along,
    around,
    array_of,
    ask_numpy,
    check,
    decline_if_certain,
    flat,
    fresh,
    known,
)
from autograph.runtime.numpy_ops.layout import ordered_like
from autograph.runtime.tracing.registry import composite

_ALWAYS_SHORT = 8
_MOST_COMPARISONS = 64 * 64


def precedes(x: Any, y: Any) -> Any:
    """NaNs come last."""
    return (x < y) | (np.isnan(y) & ~np.isnan(x)) if x.dtype.kind == "f" else x < y


def is_long(a: Any, axis: int) -> Any:
    """Declines if the answer is known to be yes."""
    if a.dtype.kind == "c":
        ops.decline("on complex numbers")
    answer = (a.shape[axis] > _ALWAYS_SHORT) & (a.size * float(a.shape[axis]) > _MOST_COMPARISONS)
    decline_if_certain(answer, "at this size, where NumPy is faster")
    return answer


def _insertion_sort(keys: Any, axis: int, order: Any) -> None:
    """Stable, and in place on fresh arrays. `order`, if there is one, gets the positions that the keys came from."""
    lanes = around(keys, axis)
    sources = None if order is None else around(order, axis)
    for outer in range(lanes.shape[0]):
        for inner in range(lanes.shape[2]):
            for index in range(lanes.shape[1]):
                key, place = lanes[outer, index, inner], index
                while place > 0 and precedes(key, lanes[outer, place - 1, inner]):
                    lanes[outer, place, inner] = lanes[outer, place - 1, inner]
                    if sources is not None:
                        sources[outer, place, inner] = sources[outer, place - 1, inner]
                    place -= 1
                lanes[outer, place, inner] = key
                if sources is not None:
                    sources[outer, place, inner] = index


def _is_stable(kind: Any, stable: Any) -> bool:
    kinds = (None, "stable", "mergesort", "quicksort", "heapsort") if known(stable, "`stable`") is None else (None,)
    if known(kind, "`kind`") not in kinds:
        ops.decline("with this `kind`")
    return bool(stable) or kind in ("stable", "mergesort")


def sorted_in_c_order(a: Any, axis: int, kind: Any = None, stable: Any = None) -> Any:
    is_stable, keys = _is_stable(kind, stable), fresh(a)
    # Only NumPy knows how its unstable sort orders -0.0 and 0.0.
    if is_long(a, axis) or (a.dtype.kind == "f" and not is_stable and np.any((a == 0) & np.signbit(a))):
        keys = ask_numpy(keys, np.sort, fresh(a), axis, kind, stable=stable)
    else:
        _insertion_sort(keys, axis, None)
    return keys


@composite(np.sort)
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    a, axis = along(a, axis)
    return ordered_like(sorted_in_c_order(a, axis, kind, stable), a, is_like=True)


@composite(np.ndarray.sort)
def sort_in_place(a: Any, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, ops.axis_index(axis, a.ndim), kind, stable=stable)


@composite(np.argsort, np.ndarray.argsort)
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Any:
    is_stable = _is_stable(kind, stable)
    a, axis = along(np.atleast_1d(array_of(a)), axis)
    order = np.empty(a.shape, np.intp)
    if not is_long(a, axis):
        keys = fresh(a)
        _insertion_sort(keys, axis, order)
        lanes = around(keys, axis)
        if is_stable or np.all(precedes(lanes[:, :-1], lanes[:, 1:])):  # only NumPy knows how it orders ties
            return order
    return ask_numpy(order, np.argsort, fresh(a), axis, kind, stable=stable)


@composite(np.unique)
def unique(ar: Any, *, return_counts: bool = False) -> Any:
    if array_of(ar).dtype.kind not in "biu":  # which of two equal zeros or NaNs stays is particular to NumPy
        ops.decline("except on integers")
    ordered = sort(flat(ar))
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    if not known(return_counts, "`return_counts`"):
        return ordered[is_first]
    starts = np.flatnonzero(is_first)
    return ordered[starts], np.diff(starts, append=len(ordered))


def bisect(ordered: Any, key: Any, right: bool) -> int:
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) >> 1
        is_below = ~precedes(key, ordered[middle]) if right else precedes(ordered[middle], key)
        low, high = (middle + 1, high) if is_below else (low, middle)
    return low


@composite(np.searchsorted, np.ndarray.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left") -> Any:
    a, v = array_of(a), array_of(v)
    dtype = np.result_type(a, v)
    if a.ndim != 1 or dtype.kind == "c" or known(side, "`side`") not in ("left", "right"):
        ops.decline("with these arguments")
    a, keys = a.astype(dtype, copy=False), v.astype(dtype, copy=False)
    if v.ndim == 0:
        return np.intp(bisect(a, keys[()], side == "right"))
    keys, places = flat(keys), np.empty(v.size, np.intp)
    for index in range(len(keys)):
        places[index] = bisect(a, keys[index], side == "right")
    return places.reshape(v.shape)


@composite(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, bins = array_of(x), array_of(bins)
    if bins.ndim != 1 or "c" in (x.dtype.kind, bins.dtype.kind):
        ops.decline("with these arguments")
    side = "left" if known(right, "`right`") else "right"
    if np.all(bins[:-1] <= bins[1:]):
        return searchsorted(bins, x, side)
    return ask_numpy(np.empty(x.shape, np.intp)[()], np.digitize, fresh(x), fresh(bins), right)


@composite(np.isin)
def isin(element: Any, test_elements: Any, *, invert: bool = False) -> Any:
    element, tests = array_of(element), flat(test_elements)
    decline_if_certain(len(tests) > _MOST_COMPARISONS**0.5, "at this size, where NumPy is faster")
    if len(tests) > _MOST_COMPARISONS**0.5:
        return ask_numpy(np.empty(element.shape, bool), np.isin, element, tests, invert=invert)
    return np.asarray(np.any(flat(element)[:, None] == tests, -1) != invert).reshape(element.shape)


def _interpolate(x: Any, xp: Any, fp: Any, left: Any, right: Any) -> Any:
    index = bisect(xp, x, True) - 1
    if x != x and len(xp) > 1:
        return x
    if index < 0:
        return left
    if x > xp[-1]:
        return right
    if index == len(xp) - 1 or x == xp[index]:
        return fp[index]
    start, end = fp[index], fp[index + 1]
    slope = (end - start) / (xp[index + 1] - xp[index])
    value = slope * (x - xp[index]) + start
    if value != value:  # an infinite end point may still give an answer from the other side
        value = slope * (x - xp[index + 1]) + end
    return start if value != value and start == end else value


@composite(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    x, xp, fp = array_of(x), array_of(xp), array_of(fp)
    if np.result_type(x, xp, fp).kind == "c" or (xp.ndim, fp.ndim) != (1, 1):
        ops.decline("with these arguments")
    check(len(xp) == len(fp), ValueError, "fp and xp are not of the same length.")
    check((len(xp) > 0) | (x.size == 0), ValueError, "array of sample points is empty")
    xp, fp, values = np.asarray(xp, float), np.asarray(fp, float), flat(fresh(x, float))
    for index in range(len(values)):
        below, above = fp[0] if left is None else np.float64(left), fp[-1] if right is None else np.float64(right)
        values[index] = _interpolate(values[index], xp, fp, below, above)
    return values.reshape(x.shape) if x.ndim else values[0]
