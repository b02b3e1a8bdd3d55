"""Matrix and vector products."""

from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Value
from autograph.runtime.numpy_ops import layout
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of, check, flat, known
from autograph.runtime.numpy_ops.joining import members_of
from autograph.runtime.numpy_ops.ufuncs import store_result
from autograph.runtime.tracing import exceptions
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array

_NEW_AXIS: ops.Axis = ((), 1, 0)


@primitive()
def core_mismatch(name: str, signature: str) -> str:
    return (
        f"{name}: Input operand 1 has a mismatch in its core dimension 0, with gufunc signature {signature} "
        "(size {} is different from {})"
    )


def _product(left: Value, right: Value) -> Value:
    b = builder()
    inner, other = b.dims(left)[-1], b.dims(right)[-min(len(right.shape), 2)]
    message = core_mismatch("matmul", "(n?,k),(k,m?)->(n?,m?)")
    b.check(b.equal(inner, other), ValueError, message, other, inner)
    is_row, is_column = len(left.shape) == 1, len(right.shape) == 1
    if is_row and is_column:
        add = "logical_or" if left.dtype.kind == "b" else "add"
        return b.emit("reduce", b.map("multiply", left, right), name=add, axes=(0,))
    left = ops.rearranged(left, [_NEW_AXIS, *ops.axes_of(left)]) if is_row else left
    right = ops.rearranged(right, [*ops.axes_of(right), _NEW_AXIS]) if is_column else right
    batch = ops.broadcast_sizes([b.dims(left)[:-2], b.dims(right)[:-2]])
    factors = [ops.stretched(each, [*batch, *b.dims(each)[-2:]]) for each in (left, right)]
    product = b.emit("matmul", *factors)
    if len(batch) > 1:
        layout.pin(product, [ops.rearranged(each, ops.axes_of(each)[:-2]) for each in factors], range(len(batch)))
    *axes, rows, columns = ops.axes_of(product)
    return ops.rearranged(product, [*axes, columns if is_row else rows]) if is_row or is_column else product


@primitive(np.matmul)
def matmul(x1: Any, x2: Any, /, out: Any = None) -> Any:
    left, right = ops.as_array(x1), ops.as_array(x2)
    if not (left.shape and right.shape):
        exceptions.fail(ValueError("matmul: Input operand does not have enough dimensions"))
    dtype = ops.native_dtype(np.result_type(left.dtype, right.dtype))
    if out is not None and not (isinstance(out, Array) and out.value.dtype == dtype):
        raise NotNative("with this `out`")
    product = _product(builder().cast(left, dtype), builder().cast(right, dtype))
    return ops.result(product) if out is None else store_result(out, product)


@composite(np.outer)
def outer(a: Any, b: Any) -> Any:
    return flat(a)[:, None] * flat(b)


@composite(np.vdot)
def vdot(a: Any, b: Any, /) -> Any:
    return flat(a).conj() @ flat(b)


@composite(np.vecdot)
def vecdot(x1: Any, x2: Any, /) -> Any:
    x1, x2 = array_of(x1), array_of(x2)
    if x1.ndim == 0 or x2.ndim == 0:
        ops.decline("on a scalar")
    message = core_mismatch("vecdot", "(n),(n)->()")
    check(x1.shape[-1] == x2.shape[-1], ValueError, message, x2.shape[-1], x1.shape[-1])
    return np.sum(x1.conj() * x2, -1, np.result_type(x1, x2))


@composite(np.kron)
def kron(a: Any, b: Any) -> Any:
    a, b = array_of(a), array_of(b)
    if max(a.ndim, b.ndim) != 2 or min(a.ndim, b.ndim) == 0:
        if (a.ndim, b.ndim) != (1, 1):
            ops.decline("except on vectors and matrices")
        return flat(outer(a, b))
    a, b = np.atleast_2d(a), np.atleast_2d(b)
    return (a[:, None, :, None] * b[:, None]).reshape(len(a) * len(b), a.shape[1] * b.shape[1])


@composite(np.cross)
def cross(a: Any, b: Any) -> Any:
    a, b = array_of(a), array_of(b)
    if a.ndim == 0 or b.ndim == 0 or known((a.shape[-1], b.shape[-1]), "the last size") != (3, 3):
        ops.decline("except in three dimensions")
    x = a[..., 1] * b[..., 2] - a[..., 2] * b[..., 1]
    y = a[..., 2] * b[..., 0] - a[..., 0] * b[..., 2]
    z = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    return np.stack((x, y, z), -1)


@composite(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> Any:
    arrays = members_of(arrays)
    if len(arrays) != 3 or arrays[1].ndim != 2 or arrays[0].ndim not in (1, 2) or arrays[2].ndim not in (1, 2):
        ops.decline("except for three matrices")
    first, middle, last = arrays
    rows, columns = len(first) if first.ndim == 2 else 1, last.shape[1] if last.ndim == 2 else 1
    height, width = middle.shape
    if float(rows) * width * (height + columns) < float(height) * columns * (rows + width):
        return (first @ middle) @ last
    return first @ (middle @ last)
