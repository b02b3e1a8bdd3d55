"""Makes arrays."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import FLOAT, INT, DType
from autograph.runtime.numpy_ops import layout, real_sequences
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of
from autograph.runtime.tracing import boxing, calls, constants, control, counts, host, items
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array, Boxed, Choice, Number, as_number, class_of, wrap

_MOST_STORED_CONSTANTS = 32


def _dtype_or(dtype: Any, default: DType) -> DType:
    return default if dtype is None else ops.native_dtype(dtype)


def _allocate(fill: int | None, sizes: Sequence[Value], dtype: DType, order: Any, model: Value | None = None) -> Array:
    axes, models = layout.requested(order, len(sizes), model)
    b, stored = builder(), [sizes[axis] for axis in axes]
    array = b.emit("empty", *stored, dtype=dtype) if fill is None else b.emit("fill", scalar(fill, dtype), *stored)
    return Array(layout.restored(array, axes, models, is_like=True))


def _new(fill: int | None, shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    wanted, sizes = _dtype_or(dtype, FLOAT.dtype), ops.new_sizes(shape)
    return _allocate(fill, sizes, wanted, order)


def _new_like(fill: int | None, a: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None) -> Array:
    model = ops.numeric(a).value
    sizes = builder().dims(model) if shape is None else ops.new_sizes(shape)
    return _allocate(fill, sizes, _dtype_or(dtype, model.dtype), order, model)


for _fill, _makers, _like in (
    (None, (np.empty, np.ndarray), np.empty_like),
    (0, (np.zeros,), np.zeros_like),
    (1, (np.ones,), np.ones_like),
):
    primitive(*_makers)(functools.partial(_new, _fill))
    primitive(_like)(functools.partial(_new_like, _fill))


@primitive(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    b, filler = builder(), ops.numeric(fill_value)
    value, sizes = ops.convert(filler, _dtype_or(dtype, filler.value.dtype)), ops.new_sizes(shape)
    if not value.is_array:
        return Array(b.emit("fill", value, *sizes))
    return Array(b.copy(ops.stretched_to(value, sizes, "could not broadcast input array from shape {} into shape {}")))


@composite(np.full_like)
def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Any:
    filled = np.empty_like(array_of(a), dtype, shape=shape)
    np.copyto(filled, fill_value, "unsafe")
    return filled


@primitive(np.copy)
def copy(a: Any, order: Any = "K") -> Any:
    source = ops.as_array(a)
    return Array(layout.copy(source, source.dtype, order))


@primitive(np.ndarray.copy)
def copy_method(a: Any, order: Any = "C") -> Any:
    return a if isinstance(a, Number) else copy(a, order)


@primitive(np.asarray, np.asanyarray)
def asarray(a: Any, dtype: Any = None) -> Any:
    is_same = isinstance(a, Array) and _dtype_or(dtype, a.value.dtype) == a.value.dtype
    return a if is_same else array(a, dtype)


@primitive(np.array)
def array(object: Any, dtype: Any = None, *, copy: Any = True, order: Any = "K") -> Any:
    if order != "K":
        if copy is not True:
            raise NotNative("with these arguments")
        source = array(object, dtype)
        return control.each_option(source, lambda option: Array(layout.copy(option.value, option.value.dtype, order)))
    if copy is not True:
        if copy is not None:
            raise NotNative("with `copy=False`")
        return asarray(object, dtype)
    wanted = None if dtype is None else ops.native_dtype(dtype)
    if isinstance(object, Array):
        return Array(layout.copy(object.value, wanted or object.value.dtype))
    if class_of(object) is range:
        return calls.call(_of_range, [*map(wrap, counts.range_bounds(object)), dtype])
    if isinstance(object, Boxed):
        return _of_real_sequence(object, wanted)
    leaves: list[Any] = []
    lengths = _gather_leaves(object, leaves)
    if len(leaves) > _MOST_STORED_CONSTANTS and all(
        as_number(leaf) and not isinstance(leaf, Number) for leaf in leaves
    ):
        return constants.adopt(constants.evaluate(np.array, constants.plain(object), wanted))
    return control.on_options(functools.partial(_of_leaves, lengths, wanted))(*_unified(leaves, wanted))


def _of_range(start: int, stop: int, step: int, dtype: Any) -> Any:
    members = np.arange(start, stop, step)
    if dtype is None:
        return members if len(members) else np.empty(0)
    return members.astype(dtype, copy=False)


def _unified(leaves: list[Any], wanted: DType | None) -> list[Any]:
    """Spares a branch for each choice, where the array's dtype does not depend on them."""
    options = [leaf.options if isinstance(leaf, Choice) else [leaf] for leaf in leaves]
    if not all(as_number(option) for each in options for option in each):
        return leaves
    dtypes = [[ops.numeric(option).value.dtype for option in each] for each in options]
    certain = [each[0] for each in dtypes if len(each) == 1]
    widest = np.result_type(*(dtype for each in dtypes for dtype in each), np.bool_)
    if wanted is None and np.result_type(*certain, np.bool_) != widest:
        return leaves
    return [
        control.each_option(leaf, lambda option: wrap(ops.convert(ops.numeric(option), wanted or widest)))
        for leaf in leaves
    ]


def _gather_leaves(value: Any, leaves: list[Any]) -> tuple[int, ...]:
    """The lengths of the nested sequences."""
    if (members := ops.listed(value)) is not None:
        inner = {_gather_leaves(member, leaves) for member in members}
        if len(inner) > 1:
            raise NotNative("for sequences of different depths")
        return (len(members), *next(iter(inner), ()))
    leaves.append(value)
    return ()


def _of_leaves(lengths: tuple[int, ...], wanted: DType | None, *leaves: Any) -> Array:
    b, operands = builder(), [ops.numeric(leaf) for leaf in leaves]
    dtype = wanted or ops.native_dtype(np.result_type(*(each.value.dtype for each in operands)) if leaves else float)
    values = [ops.element_or_array(ops.convert(operand, dtype)) for operand in operands]
    if len({len(value.shape) for value in values}) > 1:
        raise NotNative("for arrays of different ranks")
    inner = b.dims(values[0]) if values else ()
    for value in values[1:]:
        same = b.all(*(b.equal(*pair) for pair in zip(b.dims(value), inner, strict=True)))
        b.check(same, ValueError, "setting an array element with a sequence. The array has an inhomogeneous shape.")
    result = b.emit("empty", *lengths, *inner, dtype=dtype)
    for index, value in zip(np.ndindex(*lengths), values, strict=True):
        if inner:
            b.emit("assign", b.view(result, [*index, *[0] * len(inner)], ops.axes_of(result)[len(index) :]), value)
        else:
            b.emit("store", result, value, *index)
    return Array(result)


def _of_real_sequence(sequence: Boxed, wanted: DType | None) -> Any:
    """NumPy's own loop is the quickest way through a real list."""
    result = real_sequences.array_kind(sequence, wanted)
    return host.call(np.array, (sequence, wanted), use=boxing.Use.READ, reason=None, result=result)


@primitive(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Any:
    b = builder()
    bounds = [ops.numeric(each).value for each in ((0, start, step) if stop is None else (start, stop, step))]
    if any(each.is_array or each.dtype.kind not in "if" for each in bounds):
        raise NotNative("on these arguments")
    is_whole = all(each.dtype.kind == "i" for each in bounds)
    if not is_whole and (
        _dtype_or(dtype, FLOAT.dtype) != FLOAT.dtype or any(each.dtype == np.float32 for each in bounds)
    ):
        raise NotNative("for this dtype")
    first, last, stride = (b.cast(each, INT.dtype if is_whole else FLOAT.dtype) for each in bounds)
    b.check(b.map("not_equal", stride, ops.zero(stride.dtype)), ZeroDivisionError, "division by zero")
    if is_whole:
        count = counts.count_steps(first, last, stride)
    else:
        steps = b.map("ceil", b.map("divide", b.map("subtract", last, first), stride))
        b.check(b.less(b.map("absolute", steps), scalar(2.0**56, FLOAT.dtype)), ValueError, "Maximum size exceeded")
        count = b.map("maximum", b.cast(steps, INT.dtype), 0)
    is_plain_count = is_whole and getattr(stride, "value", None) == 1 and getattr(first, "value", None) == 0
    if (wanted := _dtype_or(dtype, first.dtype)).kind == "f" and not is_plain_count:  # as NumPy rounds them
        first, second = b.cast(first, wanted), b.cast(b.map("add", first, stride), wanted)
        stride = b.map("subtract", second, first)
    values = b.cast(b.emit("iota", *ops.new_sizes(wrap(count))), first.dtype)
    if not is_plain_count:
        values = b.map("add", first, b.map("multiply", values, stride))
    return Array(b.cast(values, wanted))


@composite(np.eye)
def eye(N: int, M: int | None = None, k: int = 0, dtype: Any = float) -> Any:
    shape = np.empty((N, N if M is None else M), bool).shape
    return (np.arange(shape[0])[:, None] + k == np.arange(shape[1])).astype(dtype)


@composite(np.identity)
def identity(n: int, dtype: Any = float) -> Any:
    return np.eye(n, dtype=dtype)


@primitive(np.ndarray.fill)
def fill(a: Any, value: Any, /) -> None:
    if not isinstance(a, Array) or ops.numeric(value).value.shape:
        raise NotNative("with these arguments")
    items.set_item(a, Ellipsis, value)
