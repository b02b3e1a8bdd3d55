"""Averages, quantiles and covariances."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import along, array_of, check, known
from autograph.runtime.numpy_ops.sorting import sort, sorted_in_c_order
from autograph.runtime.tracing.registry import composite


@composite(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = array_of(a)
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


@composite(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = array_of(a)
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    weights = array_of(weights)
    if weights.ndim == a.ndim and axis is None:
        check(weights.shape == a.shape, TypeError, "Axis must be specified when shapes of a and weights differ.")
    elif weights.ndim in (1, a.ndim) and axis is not None and np.ndim(axis) == 0:
        axis = ops.axis_index(axis, a.ndim)
        fits = weights.shape == (a.shape if weights.ndim > 1 else (a.shape[axis],))
        check(fits, ValueError, "Shape of weights must be consistent with shape of a along specified axis.")
        if weights.ndim < a.ndim:
            weights = weights[(None,) * axis + (...,) + (None,) * (a.ndim - 1 - axis)]
    else:
        ops.decline("with these weights")
    dtype = np.result_type(a, weights, float if a.dtype.kind in "biu" else a.dtype)
    total = np.sum(weights, axis, dtype, keepdims=keepdims)
    check(np.all(total != 0), ZeroDivisionError, "Weights sum to zero, can't be normalized")
    return np.sum(np.multiply(a, weights, dtype=dtype), axis, keepdims=keepdims) / total


def _axis_first(a: Any, axis: Any) -> Any:
    if isinstance(axis, tuple | list):
        ops.decline("over several axes")
    a, axis = along(a, axis)
    return np.moveaxis(a, axis, 0)


def _or_nan(values: Any, ordered: Any) -> Any:
    return np.where(np.isnan(ordered[-1:]).any(0), np.nan, values)[()] if ordered.dtype.kind == "f" else values


@composite(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    ordered = sort(_axis_first(a, axis), 0, stable=True)
    middle = _or_nan(np.mean(ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1], 0), ordered)
    if not known(keepdims, "`keepdims`") or np.ndim(a) == 0:
        return middle
    return np.reshape(middle, (1,) * np.ndim(a)) if axis is None else np.expand_dims(middle, axis)


def _quantile(a: Any, q: Any, axis: Any, method: str, message: str) -> Any:
    if known(method, "`method`") != "linear" or array_of(q).dtype != np.float64 or array_of(a).dtype.kind == "b":
        ops.decline("with these arguments")
    ordered, fraction = sorted_in_c_order(_axis_first(a, axis), 0, stable=True), array_of(q)
    check(np.all((fraction >= 0) & (fraction <= 1)), ValueError, message)
    check(len(ordered) > 0, IndexError, "index -1 is out of bounds for axis 0 with size 0")
    position = (len(ordered) - 1) * fraction
    index = position.astype(np.intp)
    below, above = ordered[index], ordered[np.minimum(index + 1, len(ordered) - 1)]
    excess = np.where(index == len(ordered) - 1, 1.0, position - index)
    weight: Any = float(excess) if type(q) is float else excess[(...,) + (None,) * (ordered.ndim - 1)]
    gap = above - below
    return _or_nan(np.where(weight >= 0.5, above - gap * (1 - weight), below + gap * weight)[()], ordered)


@composite(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, method: str = "linear") -> Any:
    return _quantile(a, q, axis, method, "Quantiles must be in the range [0, 1]")


@composite(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None, *, method: str = "linear") -> Any:
    fraction = q / 100 if type(q) in (int, float) else array_of(q) / 100
    return _quantile(a, fraction, axis, method, "Percentiles must be in the range [0, 100]")


def _variables(m: Any, rowvar: bool) -> Any:
    m = array_of(m)
    if m.ndim > 2:
        ops.decline("on arrays of rank 3 or more")
    return m.T if m.ndim == 2 and not rowvar else np.atleast_2d(m)


@composite(np.cov)
def cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: Any = None) -> Any:
    rows = _variables(m, known(rowvar, "`rowvar`"))
    if (ddof is not None and not isinstance(ddof, int)) or (y is not None and np.ndim(y) == 2 and not rowvar):
        ops.decline("with these arguments")
    if len(rows) == 0:
        return np.empty((0, 0))
    if y is not None:
        rows = np.concatenate((rows, _variables(y, rowvar)))
    rows = np.asarray(rows, np.result_type(rows, np.float64))
    centred = rows - np.mean(rows, 1, keepdims=True)
    freedom = max(rows.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    moments = (centred @ centred.T.conj()) * np.divide(1, freedom)
    return moments.reshape(()) if len(moments) == 1 else moments


@composite(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    moments = cov(x, y, rowvar)
    if moments.dtype.kind == "c":
        ops.decline("on complex numbers")
    if moments.ndim == 0:
        return moments / moments
    spread = np.sqrt(np.diagonal(moments))
    return np.clip(moments / spread[:, None] / spread, -1, 1)
