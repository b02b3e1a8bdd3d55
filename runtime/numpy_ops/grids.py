"""Evenly spaced points, and grids of coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import FLOAT, INT
from autograph.runtime.numpy_ops import creation
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check, flat, known
from autograph.runtime.numpy_ops.joining import members_of
from autograph.runtime.tracing import calls, constants
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array, Number, as_number, wrap


@composite(np.linspace)
def linspace(
    start: Any, stop: Any, num: int = 50, endpoint: bool = True, retstep: bool = False, dtype: Any = None
) -> Any:
    start, stop = ops.operand(start), ops.operand(stop)
    check(num >= 0, ValueError, "Number of samples, {}, must be non-negative.", num)
    inexact = np.result_type(np.result_type(start, stop), 1.0).type
    return _spaced(inexact(start), inexact(stop), len(range(num)), endpoint, known(retstep, "`retstep`"), dtype)


@primitive()
def _spaced(*args: Any) -> Any:
    """A bound's dtype may depend on the path. Calling a primitive gives each case a branch of its own."""
    return calls.call(_points, args)


def _points(start: Any, stop: Any, count: int, endpoint: bool, retstep: bool, dtype: Any) -> Any:
    span, intervals = stop - start, count - 1 if endpoint else count
    index = np.arange(count)[(...,) + (None,) * span.ndim]
    ticks, divisor = index.astype(span.dtype), max(intervals, 1)
    step = span / divisor
    offsets = ticks / divisor * span if np.any(step == 0) else ticks * step  # the step may underflow
    points = np.where((index == intervals) & (count > 1), stop, offsets + start)
    if dtype is not None:
        points = (np.floor(points) if np.dtype(dtype).kind in "iu" else points).astype(dtype, copy=False)
    return (points, step if intervals > 0 else np.nan) if retstep else points


@composite(np.logspace)
def logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    if np.ndim(base):
        ops.decline("for several bases")
    return np.power(base, linspace(start, stop, num, endpoint))


def _crossed(lines: Sequence[Value], sparse: bool, axes: Sequence[int] | None = None) -> list[Value]:
    """Views of vectors, each of which runs along an axis of its own."""
    axes = axes or range(len(lines))
    sizes = [builder().dims(lines[line])[0] for line in axes]
    return [
        ops.rearranged(line, [((0,), s, 1) if i == own else ((), 1 if sparse else s, 0) for i, s in enumerate(sizes)])
        for own, line in zip(axes, lines, strict=True)
    ]


def _copies(views: Sequence[Value]) -> tuple[Array, ...]:
    return tuple(Array(builder().copy(view)) for view in views)


@primitive(np.meshgrid)
def meshgrid(*xi: Any, sparse: Any = False, indexing: Any = "xy") -> Any:
    if constants.static(indexing, "`indexing`") not in ("xy", "ij") or not xi:
        raise NotNative("with these arguments")
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and len(xi) > 1 else None
    return _copies(_crossed([flat(each).value for each in xi], constants.static(sparse, "`sparse`"), axes))


def _grid(lines: Sequence[Value], sparse: bool) -> Any:
    views = _crossed(lines, sparse)
    return _copies(views) if sparse else creation.array(tuple(map(Array, views)))


@primitive(np.indices)
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    b = builder()
    if as_number(dimensions) is not None or not (sizes := ops.new_sizes(dimensions)):
        raise NotNative("with these arguments")
    lines = [b.cast(b.emit("iota", size), ops.native_dtype(dtype)) for size in sizes]
    return _grid(lines, constants.static(sparse, "`sparse`"))


@primitive(np.ix_)
def ix(*args: Any) -> Any:
    lines = [ops.as_array(each) for each in args]
    if any(len(line.shape) != 1 or line.dtype.kind not in "iu" for line in lines):
        raise NotNative("except on vectors of integers")
    return tuple(map(Array, _crossed(lines, True)))


def _ticks(start: Any, stop: Any, step: Any, is_alone: bool) -> Any:
    if isinstance(step, complex):  # its size is a number of points
        count = int(abs(step))
        return np.arange(count) * ((stop - start) / float(count - 1) if count != 1 else 1.0) + start
    if is_alone:
        return np.arange(start, stop, step)
    count = int(np.ceil((stop - start) / step))
    check(count >= 0, ValueError, "negative dimensions are not allowed")
    return np.arange(count) * step + start


@primitive(type(np.mgrid).__getitem__)
def grid_item(grid: Any, key: Any, /) -> Any:
    keys, is_alone = key if isinstance(key, tuple) else (key,), not isinstance(key, tuple)
    if not keys or not all(isinstance(each, slice) for each in keys):
        raise NotNative("except on slices")
    bounds = [(0 if s.start is None else s.start, s.stop, 1 if s.step is None else s.step) for s in keys]
    numbers = [ops.numeric(each) for triple in bounds for each in triple if type(each) is not complex]
    if not all(isinstance(each, Number) and each.value.type in (INT, FLOAT) for each in numbers):
        raise NotNative("for these bounds")
    lines = [calls.call(_ticks, [*triple, is_alone]).value for triple in bounds]
    dtype = np.result_type(*(line.dtype for line in lines))
    return wrap(lines[0]) if is_alone else _grid([builder().cast(line, dtype) for line in lines], grid.sparse)


@composite(np.fromfunction)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float) -> Any:
    return function(*members_of(indices(shape, dtype)))


def _positions(lengths: tuple[int, ...]) -> Any:
    if not lengths:
        yield ()
    else:
        for leading in _positions(lengths[:-1]):
            for last in range(lengths[-1]):
                yield (*leading, last)


@composite(np.ndindex)
def ndindex(*shape: Any) -> Any:
    return _positions(ops.lengths(shape[0] if len(shape) == 1 else shape))


@composite(np.ndenumerate)
def ndenumerate(arr: Any) -> Any:
    arr = array_of(arr)
    return ((position, arr[position]) for position in _positions(arr.shape))
