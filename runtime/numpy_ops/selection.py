"""Functions that pick, find or overwrite elements: indexing by another name."""

from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import along, array_of, at_axis, check, flat, fresh, known
from autograph.runtime.numpy_ops.joining import members_of
from autograph.runtime.tracing import unpacking
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array, Boxed


def _integers(indices: Any) -> Any:
    indices = array_of(indices)
    if indices.dtype.kind not in "iu" or indices.dtype == np.uint64:
        ops.decline("unless the indices are integers")
    return indices.astype(np.intp, copy=False)


@composite(np.take, np.ndarray.take)
def take(a: Any, indices: Any, axis: Any = None, *, mode: str = "raise") -> Any:
    a, axis = along(np.atleast_1d(array_of(a)), axis)
    indices, length = _integers(indices), a.shape[axis]
    if known(mode, "`mode`") == "wrap":
        indices = indices % max(length, 1)
    elif mode == "clip":
        indices = np.maximum(np.minimum(indices, length - 1), 0)
    elif mode != "raise":
        ops.decline("with this `mode`")
    taken = a[at_axis(axis, indices)]
    if taken.ndim and (axis or not indices.ndim):
        return fresh(taken)
    return np.ascontiguousarray(taken) if taken.ndim else taken


@primitive()
def _key_along(a: Any, indices: Any, axis: int) -> tuple[Any, ...]:
    b, rank = builder(), len(a.value.shape)
    if len(indices.value.shape) != rank:
        raise NotNative("for indices of another rank")

    def positions(own: int, size: Any) -> Array:
        axes = [((0,), size, 1) if each == own else ((), 1, 0) for each in range(rank)]
        return Array(ops.rearranged(b.emit("iota", size), axes))

    return tuple(indices if own == axis else positions(own, size) for own, size in enumerate(b.dims(a.value)))


@composite(np.take_along_axis)
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Any:
    arr, axis = along(arr, axis)
    return arr[_key_along(arr, _integers(indices), axis)]


@composite(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    if axis is None or not isinstance(arr, np.ndarray):
        ops.decline("with these arguments")
    arr, axis = along(arr, axis)
    arr[_key_along(arr, _integers(indices), axis)] = values


@composite(np.flatnonzero)
def flatnonzero(a: Any) -> Any:
    return np.nonzero(flat(a))[0]


@composite(np.argwhere)
def argwhere(a: Any) -> Any:
    if np.ndim(a) == 0:
        ops.decline("on a scalar")
    return np.array(np.nonzero(array_of(a))).T


@composite(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sum(array_of(a).astype(bool, copy=False), axis, np.intp, keepdims=keepdims)


def _sizes(shape: Any) -> tuple[Any, ...]:
    if not (sizes := ops.lengths(shape)):
        ops.decline("for a 0-d shape")
    return sizes


def _digits(number: Any, sizes: tuple[int, ...]) -> tuple[Any, ...]:
    return (*_digits(number // sizes[-1], sizes[:-1]), number % sizes[-1]) if sizes else ()


@composite(np.unravel_index)
def unravel_index(indices: Any, shape: Any) -> Any:
    indices, sizes = _integers(indices), _sizes(shape)
    total = np.prod(sizes)
    low, high = np.min(indices, initial=0), np.max(indices, initial=-1)
    message = "index {} is out of bounds for array with size {}"
    check((low >= 0) & (high < total), ValueError, message, low if low < 0 else high, total)
    return _digits(indices, sizes)


def _from_digits(digits: tuple[Any, ...], sizes: tuple[int, ...]) -> Any:
    if not sizes:
        return 0
    last = _integers(digits[-1])
    check(np.all((last >= 0) & (last < sizes[-1])), ValueError, "invalid entry in coordinates array")
    return _from_digits(digits[:-1], sizes[:-1]) * sizes[-1] + last


@composite(np.ravel_multi_index)
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    if not isinstance(multi_index, tuple) or known(len(multi_index), "the rank") != len(_sizes(dims)):
        ops.decline("with these arguments")
    return _from_digits(multi_index, _sizes(dims))


@composite(np.copyto)
def copyto(dst: Any, src: Any, casting: Any = "same_kind", where: Any = None) -> None:
    if not isinstance(dst, np.ndarray) or (where is not None and array_of(where).dtype.kind != "b"):
        ops.decline("with these arguments")
    dtype = array_of(dst).dtype
    given = np.result_type(src, dtype) if type(src) in (int, float, complex) else array_of(src).dtype
    if not np.can_cast(given, dtype, known(casting, "`casting`")):
        ops.decline("for this cast")
    source = np.asarray(src, dtype)
    dst[...] = source if where is None else np.where(np.broadcast_to(where, dst.shape), source, dst)


@composite(np.putmask)
def putmask(a: Any, /, mask: Any, values: Any) -> None:
    if not isinstance(a, np.ndarray) or array_of(mask).dtype.kind != "b":
        ops.decline("with these arguments")
    if type(values) not in (int, float) or a.dtype.kind != "f":
        if not np.can_cast(array_of(values).dtype, a.dtype):
            ops.decline("for this cast")
    check(np.size(mask) == a.size, ValueError, "putmask: mask and data must be the same size")
    source, chosen = flat(np.asarray(values, a.dtype)), flat(mask).reshape(a.shape)
    if len(source) == a.size:
        a[...] = np.where(chosen, source.reshape(a.shape), a)
    elif len(source):  # the values repeat
        a[...] = np.where(chosen, source[np.arange(a.size) % len(source)].reshape(a.shape), a)


def _first_that_holds(conditions: tuple[Any, ...], choices: tuple[Any, ...], default: Any, dtype: Any) -> Any:
    if not conditions:
        return array_of(default).astype(dtype)
    if conditions[0].dtype.kind != "b" or not np.can_cast(array_of(choices[0]).dtype, dtype, "same_kind"):
        ops.decline("on these dtypes")
    rest = _first_that_holds(conditions[1:], choices[1:], default, dtype)
    return np.where(conditions[0], array_of(choices[0]).astype(dtype), rest)


@primitive()
def _operands(sequence: Any) -> tuple[Any, ...]:
    members = None if isinstance(sequence, Boxed) else unpacking.known_members(sequence)
    if not members:
        raise NotNative("on this list")
    return tuple(map(ops.operand, members))


@composite(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions, choices, default = members_of(condlist), _operands(choicelist), ops.operand(default)
    check(len(conditions) == len(choices), ValueError, "list of cases must be same length as list of conditions")
    chosen = _first_that_holds(conditions, choices, default, np.result_type(*choices, default))
    return np.ascontiguousarray(chosen) if chosen.ndim else chosen
