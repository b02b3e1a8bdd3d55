"""Reductions, and the methods of ufuncs."""

import functools
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.ops import REDUCTIONS
from autograph.runtime.graph.types import BOOL, DType
from autograph.runtime.graph.ufunc_loops import is_native
from autograph.runtime.numpy_ops import indexing, layout, shapes
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of
from autograph.runtime.tracing import calls, constants
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array, wrap


def _reduced_axes(axis: Any, rank: int) -> tuple[int, ...]:
    """NumPy lets a scalar be reduced along axis 0 or -1."""
    return (
        () if not rank and constants.static(axis, "the axis") in (0, -1) else tuple(sorted(ops.axis_tuple(axis, rank)))
    )


def _with_kept_axes(value: Value, array: Value, axes: tuple[int, ...], keepdims: Any) -> Any:
    if not constants.static(keepdims, "`keepdims`") or not array.shape:
        return ops.result(value)
    return shapes.expand_dims(wrap(value), axes)


@primitive()
def reduction_dtype(ufunc: np.ufunc, source: DType, wanted: Any) -> DType:
    signature = {} if wanted is None else {"signature": (ops.native_dtype(wanted), None, None), "casting": "unsafe"}
    try:
        loop = ufunc.resolve_dtypes((None, source, None), reduction=True, **signature)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        raise NotNative("on this dtype") from None
    if len(set(loop)) > 1:
        raise NotNative("on this dtype")
    return ops.native_dtype(loop[-1])


@primitive(np.ufunc.reduce)
def reduce(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, *, keepdims: Any = False, initial: Any = None
) -> Any:
    b, source = builder(), ops.element_or_array(ops.numeric(array).value)
    axes = _reduced_axes(axis, len(source.shape))
    dtype = reduction_dtype(ufunc, source.dtype, dtype)
    name, values = ufunc.__name__, layout.cast(source, dtype)
    if dtype == BOOL.dtype:
        name = {"add": "logical_or", "maximum": "logical_or", "multiply": "logical_and", "minimum": "logical_and"}.get(
            name, name
        )
    if not is_native(name, dtype) or (name in ("maximum", "minimum") and dtype.kind == "c"):
        raise NotNative("on this dtype")
    count = b.product(*(b.dims(source)[each] for each in axes))
    if ufunc.identity is None and initial is None:
        message = f"zero-size array to reduction operation {ufunc.__name__} which has no identity"
        b.check(b.less(0, count), ValueError, message)
    start = None if initial is None else ops.convert(ops.numeric(initial), dtype)
    if name not in REDUCTIONS:
        if len(axes) != 1:
            raise NotNative("over several axes")
        if start is None and ufunc.identity is not None:
            start = b.cast(ops.numeric(ufunc.identity).value, dtype)
        folded = calls.call(_fold, [ufunc, shapes.moveaxis(Array(values), axes[0], 0), start and wrap(start)])
        return _with_kept_axes(ops.numeric(folded).value, source, axes, keepdims)

    def reduced() -> list[Value]:
        total = layout.reduce(values, name, axes) if axes else layout.copy(values, dtype, is_like=False)
        return [total if start is None else b.map(name, start, total)]

    def only_start() -> list[Value]:
        kept = [size for each, size in enumerate(b.dims(source)) if each not in axes]
        first = start or scalar(0, dtype)
        return [b.emit("fill", first, *kept) if kept else first]

    (total,) = reduced() if start is None else b.branch(b.less(0, count), reduced, only_start)
    return _with_kept_axes(total, source, axes, keepdims)


def _fold(ufunc: np.ufunc, rows: Any, start: Any) -> Any:
    first = 1 if start is None else 0
    total = np.full(rows.shape[1:], rows[0] if start is None else start)[()]
    for index in range(first, len(rows)):
        total = ufunc(total, rows[index])
    return total


def _reduction(ufunc: np.ufunc, a: Any, axis: Any = None, dtype: Any = None, **settings: Any) -> Any:
    if not settings.keys() <= {"keepdims", "initial"}:
        raise NotNative("with these arguments")
    return reduce(ufunc, a, axis, dtype, **settings)


def _without_dtype(ufunc: np.ufunc, a: Any, axis: Any = None, **settings: Any) -> Any:
    return _reduction(ufunc, a, axis, bool if ufunc in (np.logical_or, np.logical_and) else None, **settings)


primitive(np.sum, np.ndarray.sum)(functools.partial(_reduction, np.add))
primitive(np.prod, np.ndarray.prod)(functools.partial(_reduction, np.multiply))
primitive(np.max, np.amax, np.ndarray.max)(functools.partial(_without_dtype, np.maximum))
primitive(np.min, np.amin, np.ndarray.min)(functools.partial(_without_dtype, np.minimum))
primitive(np.any, np.ndarray.any)(functools.partial(_without_dtype, np.logical_or))
primitive(np.all, np.ndarray.all)(functools.partial(_without_dtype, np.logical_and))


def _position_of(name: str, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    b, source = builder(), ops.as_array(a)
    if source.dtype.kind == "c" or not source.shape:
        raise NotNative("on this array")
    axes = ops.axis_tuple(None if axis is None else ops.axis_index(axis, len(source.shape)), len(source.shape))
    count = b.product(*(b.dims(source)[each] for each in axes))
    b.check(b.less(0, count), ValueError, f"attempt to get {name} of an empty sequence")
    flat = shapes.reshaped(source, [count]) if len(axes) > 1 else source
    return _with_kept_axes(b.emit("reduce", flat, name=name, axes=axes[:1]), source, axes, keepdims)


primitive(np.argmax, np.ndarray.argmax)(functools.partial(_position_of, "argmax"))
primitive(np.argmin, np.ndarray.argmin)(functools.partial(_position_of, "argmin"))


@primitive()
def reduced_count(a: Any, axis: Any) -> Any:
    """How many elements go into each result."""
    return shapes.element_count(a, _reduced_axes(axis, len(shapes.dims_of(a))))


@composite(np.mean, np.ndarray.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = array_of(a)
    total = np.sum(a, axis, float if dtype is None and a.dtype.kind in "biu" else dtype, keepdims=keepdims)
    return np.divide(total, reduced_count(a, axis)).astype(total.dtype, copy=False)


@composite(np.var, np.ndarray.var)
def var(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    deviation = array_of(a) - np.mean(a, axis, keepdims=True)
    squares = deviation.real**2 + deviation.imag**2 if deviation.dtype.kind == "c" else deviation * deviation
    total = np.sum(squares, axis, keepdims=keepdims)
    return np.divide(total, max(reduced_count(a, axis) - ddof, 0)).astype(total.dtype, copy=False)


@composite(np.std, np.ndarray.std)
def std(a: Any, axis: Any = None, *, ddof: Any = 0, keepdims: bool = False) -> Any:
    return np.sqrt(var(a, axis, ddof=ddof, keepdims=keepdims))


@composite(np.ufunc.outer)
def outer(ufunc: np.ufunc, a: Any, b: Any, /) -> Any:
    a, b = array_of(a), array_of(b)
    return ufunc(a[(...,) + (None,) * b.ndim], b)


@primitive(np.ufunc.at)
def at(ufunc: np.ufunc, a: Any, key: Any, operand: Any, /) -> None:
    value = ops.numeric(operand)
    if not isinstance(a, Array) or not is_native(ufunc.__name__, a.value.dtype) or ufunc.nin != 2:
        raise NotNative("on these arguments")
    dtype = a.value.dtype
    if ufunc.resolve_dtypes((dtype, value.value.dtype, None)) != (dtype,) * 3:
        raise NotNative("on mixed dtypes")
    indexing.update_at(a, key, ops.element_or_array(ops.convert(value, dtype)), ufunc.__name__)
