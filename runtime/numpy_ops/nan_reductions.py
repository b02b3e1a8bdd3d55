"""Reductions that skip NaNs."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check
from autograph.runtime.numpy_ops.reductions import reduced_count
from autograph.runtime.tracing.registry import composite


def _filled(a: Any, filler: float) -> Any:
    a = array_of(a)
    return np.where(np.isnan(a), filler, a) if a.dtype.kind in "fc" else a


@composite(np.nansum)
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(_filled(a, 0), axis, dtype, keepdims=keepdims)


@composite(np.nanprod)
def nanprod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    return np.prod(_filled(a, 1), axis, dtype, keepdims=keepdims)


@composite(np.nancumsum)
def nancumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumsum(_filled(a, 0), axis, dtype)


@composite(np.nancumprod)
def nancumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    return np.cumprod(_filled(a, 1), axis, dtype)


def _extreme(reduction: Any, name: str, loser: float, a: Any, axis: Any, keepdims: bool) -> Any:
    a = array_of(a)
    if a.dtype.kind == "c":
        ops.decline("on complex numbers")
    message = f"zero-size array to reduction operation {name} which has no identity"
    check(reduced_count(a, axis) > 0, ValueError, message)
    found = reduction(_filled(a, loser), axis, keepdims=keepdims)
    return np.where(np.all(np.isnan(a), axis, keepdims=keepdims), np.nan, found)[()] if a.dtype.kind == "f" else found


@composite(np.nanmax)
def nanmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(np.max, "fmax", -np.inf, a, axis, keepdims)


@composite(np.nanmin)
def nanmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _extreme(np.min, "fmin", np.inf, a, axis, keepdims)


def _position(reduction: Any, loser: float, a: Any, axis: Any, keepdims: bool) -> Any:
    a = array_of(a)
    check((a.size == 0) | ~np.any(np.all(np.isnan(a), axis)), ValueError, "All-NaN slice encountered")
    return reduction(_filled(a, loser), axis, keepdims=keepdims)


@composite(np.nanargmax)
def nanargmax(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _position(np.argmax, -np.inf, a, axis, keepdims)


@composite(np.nanargmin)
def nanargmin(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _position(np.argmin, np.inf, a, axis, keepdims)


@composite(np.nanmean)
def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    a = array_of(a)
    if a.dtype.kind not in "fc":
        return np.mean(a, axis, keepdims=keepdims)
    return (nansum(a, axis, keepdims=keepdims) / np.sum(~np.isnan(a), axis, keepdims=keepdims)).astype(a.dtype)


@composite(np.nanvar)
def nanvar(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    a = array_of(a)
    if a.dtype.kind != "f":
        if a.dtype.kind == "c":
            ops.decline("on complex numbers")
        return np.var(a, axis, ddof=ddof, keepdims=keepdims)
    deviation = np.where(np.isnan(a), 0, a - nanmean(a, axis, keepdims=True))
    freedom = np.sum(~np.isnan(a), axis, keepdims=keepdims) - ddof
    variance = np.sum(deviation * deviation, axis, keepdims=keepdims) / freedom
    return np.where(freedom > 0, variance, np.nan).astype(a.dtype)[()]


@composite(np.nanstd)
def nanstd(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return np.sqrt(nanvar(a, axis, ddof=ddof, keepdims=keepdims))
