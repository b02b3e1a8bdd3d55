"""Concatenation and stacking."""

from typing import Any

import numpy as np

from autograph.runtime.graph.builder import Operand
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.tracing import exceptions, iteration
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import Array, Boxed


@primitive()
def members_of(arrays: Any) -> Any:
    """A tuple of arrays."""
    members = None if isinstance(arrays, Boxed | OneShot) else iteration.known_members(arrays)
    if members is None:
        raise NotNative("on a list whose length is known only at run time")
    return tuple(Array(ops.as_array(member)) for member in members)


@primitive(np.concatenate)
def concatenate(arrays: Any, /, axis: Any = 0) -> Any:
    b, pieces = builder(), [member.value for member in members_of(arrays)]
    if axis is None:
        pieces, axis = [b.emit("reshape", piece, b.product(*b.dims(piece))) for piece in pieces], 0
    if not pieces:
        exceptions.fail(ValueError("need at least one array to concatenate"))
    rank = len(pieces[0].shape)
    if not rank or any(len(piece.shape) != rank for piece in pieces):
        exceptions.fail(ValueError("all the input arrays must have same number of dimensions, and at least one"))
    along, sizes = ops.axis_index(axis, rank), list(b.dims(pieces[0]))
    for piece in pieces[1:]:
        same = [b.equal(*pair) for i, pair in enumerate(zip(sizes, b.dims(piece), strict=True)) if i != along]
        message = "all the input array dimensions except for the concatenation axis must match exactly"
        b.check(b.all(*same), ValueError, message)
        sizes[along] = b.add(sizes[along], b.dims(piece)[along])
    dtype = ops.native_dtype(np.result_type(*(piece.dtype for piece in pieces)))
    joined = b.emit("empty", *sizes, dtype=dtype)
    offsets: list[Operand] = [0] * rank
    for piece in pieces:
        b.emit("assign", b.view(joined, offsets, ops.axes_of(piece)), b.cast(piece, dtype))
        offsets[along] = b.add(offsets[along], b.dims(piece)[along])
    return Array(joined)


@composite(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    return np.concatenate([np.expand_dims(array, axis) for array in members_of(arrays)], axis)


@composite(np.atleast_1d)
def atleast_1d(array: Any, /) -> Any:
    array = np.asarray(array)
    return array if array.ndim else array[None]


@composite(np.atleast_2d)
def atleast_2d(array: Any, /) -> Any:
    array = np.atleast_1d(array)
    return array if array.ndim > 1 else array[None]


@composite(np.vstack)
def vstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_2d(array) for array in members_of(tup)])


@composite(np.hstack)
def hstack(tup: Any) -> Any:
    arrays = [np.atleast_1d(array) for array in members_of(tup)]
    return np.concatenate(arrays, 1 if arrays and arrays[0].ndim > 1 else 0)


@composite(np.column_stack)
def column_stack(tup: Any) -> Any:
    return np.concatenate([array if array.ndim > 1 else np.atleast_2d(array).T for array in members_of(tup)], 1)
