"""Concatenation and stacking."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import Operand
from autograph.runtime.graph.types import ArrayType, DType
from autograph.runtime.numpy_ops import layout, real_sequences
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check, flat
from autograph.runtime.numpy_ops.ufuncs import Operands, by_weakness
from autograph.runtime.tracing import boxing, calls, constants, exceptions, host, kinds, unpacking
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import F, composite, is_implemented, primitive
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import Array, Boxed, wrap

_MISMATCH = (
    "all the input array dimensions except for the concatenation axis must match exactly, "
    "but along dimension {}, the array at index 0 has size {} and the array at index {} has size {}"
)


@primitive()
def members_of(arrays: Any) -> Any:
    """A tuple of arrays."""
    members = None if isinstance(arrays, Boxed | OneShot) else unpacking.known_members(arrays)
    if members is None:
        raise NotNative("on a list whose length is known only at run time")
    return tuple(Array(ops.as_array(member)) for member in members)


def _joining(function: Any) -> Callable[[F], F]:
    """Registers a composite for lists of known length. NumPy's own loop is the quickest way through any other."""

    def register(join: F) -> F:
        @primitive(function)
        def dispatch(arrays: Any, /, *args: Any, **kwargs: Any) -> Any:
            if isinstance(arrays, Boxed):
                return _join_real_list(function, arrays, args, kwargs)
            return calls.call_implementation(join, [arrays, *args], kwargs)

        return join if is_implemented(join) else composite(join)(join)

    return register


def _join_real_list(function: Any, arrays: Boxed, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    found = real_sequences.element_types(kinds.stored_kind(arrays))
    dtypes = {np.result_type(first, second) for first, _ in found for second, _ in found}
    rest = constants.static(args, "the axis")
    settings = {name: constants.static(value, f"`{name}`") for name, value in kwargs.items()}
    try:
        examples = [function([np.empty((1,) * (rank - 1), t)], *rest, **settings) for t in dtypes for _, rank in found]
    except (TypeError, ValueError):
        raise NotNative("on this list") from None
    types = {ArrayType(ops.native_dtype(each.dtype), (None,) * each.ndim) for each in examples}
    result = kinds.join_all(map(kinds.ArrayKind, sorted(types, key=str))) if types else None
    return host.call(function, (arrays, *rest), settings, use=boxing.Use.READ, reason=None, result=result)


@_joining(np.concatenate)
@primitive()
def concatenate(arrays: Any, /, axis: Any = 0) -> Any:
    b, pieces = builder(), [member.value for member in members_of(arrays)]
    if constants.static(axis, "the axis") is None:
        pieces, axis = [flat(Array(piece)).value for piece in pieces], 0
    if not pieces:
        exceptions.fail(ValueError("need at least one array to concatenate"))
    rank = len(pieces[0].shape)
    if not rank or any(len(piece.shape) != rank for piece in pieces):
        exceptions.fail(ValueError("all the input arrays must have same number of dimensions, and at least one"))
    along, sizes = ops.axis_index(axis, rank), list(b.dims(pieces[0]))
    for index, piece in enumerate(pieces[1:], 1):
        for other, (size, own) in enumerate(zip(sizes, b.dims(piece), strict=True)):
            b.check(other == along or b.equal(size, own), ValueError, _MISMATCH, other, size, index, own)
        sizes[along] = b.add(sizes[along], b.dims(piece)[along])
    dtype = ops.native_dtype(np.result_type(*(piece.dtype for piece in pieces)))
    order = layout.shared_order(pieces)
    joined = layout.restored(b.emit("empty", *(sizes[axis] for axis in order), dtype=dtype), order, pieces)
    offsets: list[Operand] = [0] * rank
    for piece in pieces:
        b.emit("assign", b.view(joined, offsets, ops.axes_of(piece)), b.cast(piece, dtype))
        offsets[along] = b.add(offsets[along], b.dims(piece)[along])
    return Array(joined)


@_joining(np.stack)
def stack(arrays: Any, axis: int = 0) -> Any:
    arrays = members_of(arrays)
    for array in arrays[1:]:
        check(array.shape == arrays[0].shape, ValueError, "all input arrays must have the same shape")
    return np.concatenate([np.expand_dims(array, axis) for array in arrays], axis)


@composite(np.atleast_1d)
def atleast_1d(array: Any, /) -> Any:
    array = array_of(array)
    return array if array.ndim else array[None]


@composite(np.atleast_2d)
def atleast_2d(array: Any, /) -> Any:
    array = atleast_1d(array)
    return array if array.ndim > 1 else array[None]


@composite(np.atleast_3d)
def atleast_3d(array: Any, /) -> Any:
    array = atleast_2d(array)
    return array if array.ndim > 2 else array[..., None]


@_joining(np.dstack)
def dstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_3d(array) for array in members_of(tup)], 2)


@_joining(np.vstack)
def vstack(tup: Any) -> Any:
    return np.concatenate([np.atleast_2d(array) for array in members_of(tup)])


@_joining(np.hstack)
def hstack(tup: Any) -> Any:
    arrays = [np.atleast_1d(array) for array in members_of(tup)]
    return np.concatenate(arrays, 1 if arrays and arrays[0].ndim > 1 else 0)


@_joining(np.column_stack)
def column_stack(tup: Any) -> Any:
    return np.concatenate([array if array.ndim > 1 else np.atleast_2d(array).T for array in members_of(tup)], 1)


@primitive(type(np.r_).__getitem__)
def joined_item(joiner: Any, key: Any, /) -> Any:
    """`np.r_` and `np.c_`, on numbers and arrays."""
    if joiner is not np.r_ and joiner is not np.c_:
        raise NotNative("for this object")
    pieces = [ops.numeric(each) for each in (key if isinstance(key, tuple) else (key,))]
    ranks = {max(len(piece.value.shape), 1) for piece in pieces}
    if not pieces or max(ranks) > 2:
        raise NotNative("on these arrays")

    def join(pieces: Operands, dtype: DType) -> Any:
        arrays = tuple(calls.call(np.atleast_1d, [wrap(ops.convert(piece, dtype))]) for piece in pieces)
        return calls.call(np.concatenate if joiner is np.r_ else np.column_stack, [arrays])

    return by_weakness(pieces, ops.common_dtype, join)
