"""Running totals, and the differences that undo them."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import along, around, array_of, at_axis, check, flat, fresh, known
from autograph.runtime.numpy_ops.layout import ordered_like
from autograph.runtime.numpy_ops.reductions import reduction_dtype
from autograph.runtime.tracing.registry import composite


@composite(np.ufunc.accumulate)
def accumulate(ufunc: np.ufunc, array: Any, axis: int = 0, dtype: Any = None) -> Any:
    array = array_of(array)
    if array.ndim == 0 or axis is None:
        ops.decline("without an axis")
    totals = fresh(array, reduction_dtype(ufunc, array.dtype, dtype))
    axis = ops.axis_index(axis, array.ndim)
    lanes = around(totals, axis)
    for outer in range(lanes.shape[0] if lanes.shape[1] else 0):
        if axis == array.ndim - 1:
            total = lanes[outer, 0, 0]
            for index in range(1, lanes.shape[1]):
                total = ufunc(total, lanes[outer, index, 0])
                lanes[outer, index, 0] = total
        else:
            for index in range(1, lanes.shape[1]):
                for inner in range(lanes.shape[2]):
                    lanes[outer, index, inner] = ufunc(lanes[outer, index - 1, inner], lanes[outer, index, inner])
    return ordered_like(totals, array)


@composite(np.cumsum, np.ndarray.cumsum)
def cumsum(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    a, axis = along(np.atleast_1d(array_of(a)), axis)
    return accumulate(np.add, a, axis, dtype)


@composite(np.cumprod, np.ndarray.cumprod)
def cumprod(a: Any, axis: Any = None, dtype: Any = None) -> Any:
    a, axis = along(np.atleast_1d(array_of(a)), axis)
    return accumulate(np.multiply, a, axis, dtype)


def _border(value: Any, a: Any, axis: int) -> Any:
    value = array_of(value)
    return value if value.ndim else np.broadcast_to(value, (*a.shape[:axis], 1, *a.shape[axis + 1 :]))


@composite(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    if not 0 < known(n, "`n`") < 8 or np.ndim(a) == 0:
        ops.decline("with these arguments")
    a, axis = along(a, axis)
    if prepend is not None:
        a = np.concatenate((_border(prepend, a, axis), a), axis)
    if append is not None:
        a = np.concatenate((a, _border(append, a, axis)), axis)
    later, earlier = a[at_axis(axis, slice(1, None))], a[at_axis(axis, slice(-1))]
    steps = later != earlier if a.dtype.kind == "b" else later - earlier
    return steps if n == 1 else diff(steps, n - 1, axis)


@composite(np.ediff1d)
def ediff1d(ary: Any) -> Any:
    ary = flat(ary)
    return ary[1:] - ary[:-1]


@composite(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, axis = along(y, axis)
    if x is not None:
        dx = diff(x)[(...,) + (None,) * (y.ndim - 1 - axis)] if np.ndim(x) == 1 else diff(x, axis=axis - y.ndim)
    return np.sum(dx * (y[at_axis(axis, slice(1, None))] + y[at_axis(axis, slice(-1))]) / 2.0, axis)


def _slopes(f: Any, spacing: Any, axis: int) -> Any:
    message = (
        "Shape of array too small to calculate a numerical gradient, at least (edge_order + 1) elements are required."
    )
    check(f.shape[axis] > 1, ValueError, message)
    slopes = np.empty_like(f)
    values, out = np.swapaxes(f, 0, axis), np.swapaxes(slopes, 0, axis)
    out[1:-1] = (values[2:] - values[:-2]) / (2.0 * spacing)
    out[0] = (values[1] - values[0]) / spacing
    out[-1] = (values[-1] - values[-2]) / spacing
    return slopes


def _slopes_from(axis: int, f: Any, spacings: tuple[Any, ...]) -> tuple[Any, ...]:
    if axis == f.ndim:
        return ()
    if np.ndim(spacings[axis]):
        ops.decline("for uneven spacing")
    return (_slopes(f, spacings[axis], axis), *_slopes_from(axis + 1, f, spacings))


@composite(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None) -> Any:
    f = array_of(f)
    count = f.ndim if axis is None else 1
    if f.dtype.kind == "b" or not count or len(spacings) not in (0, 1, count) or isinstance(axis, tuple | list):
        ops.decline("with these arguments")
    f = f.astype(float) if f.dtype.kind in "iu" else f
    spacings = spacings if len(spacings) > 1 else (spacings or (1.0,)) * count
    if np.ndim(spacings[0]):
        ops.decline("for uneven spacing")
    if count == 1:
        return _slopes(f, spacings[0], 0 if axis is None else ops.axis_index(axis, f.ndim))
    return _slopes_from(0, f, spacings)
