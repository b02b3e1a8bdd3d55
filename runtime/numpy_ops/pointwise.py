"""Elementwise functions that are not ufuncs with one result."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, known
from autograph.runtime.tracing.registry import composite

_ROUND_COPIES_INTEGERS = np.lib.NumpyVersion(np.__version__) >= "2.4.0"
_EXACT_POWERS_OF_TEN = 22


@composite(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> Any:
    a, b = ops.operand(a), ops.operand(b)
    if isinstance(b, int):
        b = float(b)
    elif not isinstance(b, float | complex):
        b = b.astype(np.result_type(b, 1.0), copy=False)
    near = np.less_equal(abs(a - b), atol + rtol * abs(b)) & np.isfinite(b)
    return near | np.equal(a, b) | (np.isnan(a) & np.isnan(b) & bool(equal_nan))


@composite(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-05, atol: Any = 1e-08, equal_nan: bool = False) -> bool:
    return bool(np.all(isclose(a, b, rtol, atol, equal_nan)))


@composite(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a1, a2 = array_of(a1), array_of(a2)
    if a1.ndim != a2.ndim or a1.shape != a2.shape:
        return False
    return bool(np.all((a1 == a2) | (np.isnan(a1) & np.isnan(a2) & bool(equal_nan))))


@composite(np.round, np.around, np.ndarray.round)
def round_(a: Any, decimals: int = 0) -> Any:
    a = array_of(a)
    if a.dtype.kind in "iu" and known(decimals, "`decimals`") >= 0:
        return np.positive(a) if _ROUND_COPIES_INTEGERS or not a.ndim else a
    if a.dtype.kind != "f" or abs(known(decimals, "`decimals`")) > _EXACT_POWERS_OF_TEN:
        ops.decline("with these arguments")
    scale = 10.0 ** abs(decimals)
    if decimals == 0:
        return np.rint(a)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@composite(np.fix)
def fix(x: Any) -> Any:
    return np.trunc(x)


@composite(np.divmod)
def divmod_(x1: Any, x2: Any, /) -> Any:
    return np.floor_divide(x1, x2), np.remainder(x1, x2)


@composite(np.nan_to_num)
def nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x = array_of(x)
    if x.dtype.kind == "c":
        ops.decline("on complex numbers")
    if x.dtype.kind != "f":
        return np.copy(x)[()]
    high = x.dtype.type(np.finfo(x.dtype).max if posinf is None else posinf)
    low = x.dtype.type(np.finfo(x.dtype).min if neginf is None else neginf)
    return np.where(np.isnan(x), x.dtype.type(nan), np.where(x == np.inf, high, np.where(x == -np.inf, low, x)))[()]


def _real(x: Any) -> Any:
    if array_of(x).dtype.kind == "c":
        ops.decline("on complex numbers")
    return array_of(x)


@composite(np.isposinf)
def isposinf(x: Any) -> Any:
    return _real(x) == np.inf


@composite(np.isneginf)
def isneginf(x: Any) -> Any:
    return _real(x) == -np.inf


@composite(np.iscomplexobj)
def iscomplexobj(x: Any) -> bool:
    return bool(array_of(x).dtype.kind == "c")


@composite(np.isrealobj)
def isrealobj(x: Any) -> bool:
    return not iscomplexobj(x)


@composite(np.angle)
def angle(z: Any, deg: bool = False) -> Any:
    z = array_of(z)
    radians = np.arctan2(z.imag, z.real) if z.dtype.kind == "c" else np.arctan2(0, z)
    return radians * (180 / np.pi) if deg else radians


@composite(np.sinc)
def sinc(x: Any) -> Any:
    turned = np.pi * _real(x)
    turned = np.where(turned != 0, turned, np.finfo(turned.dtype).eps)
    return np.sin(turned) / turned


@composite(np.polyval)
def polyval(p: Any, x: Any) -> Any:
    p, x = array_of(p), array_of(x)
    if p.ndim != 1:
        ops.decline("unless the coefficients are a vector")
    if len(p) == 0:
        return np.zeros_like(x)
    value = x.dtype.type(0) * x + p[0]
    for coefficient in p[1:]:
        value = value * x + coefficient
    return value
