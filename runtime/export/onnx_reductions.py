"""NumPy's reductions in ONNX. The runtime's own skip NaNs, and take integers through float64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from autograph.runtime.export.onnx_kernels import working_dtype
from autograph.runtime.export.refusals import Inexpressible
from autograph.runtime.export.target import Tensor, product
from autograph.runtime.graph.types import INT, INT_MIN, DType

if TYPE_CHECKING:
    from autograph.runtime.export.onnx_target import OnnxTarget

_OF_FLOATS = {"add": "ReduceSum", "multiply": "ReduceProd", "maximum": "ReduceMax", "minimum": "ReduceMin"}


def reduce(target: OnnxTarget, name: str, x: Tensor, axes: Sequence[int]) -> Tensor:
    kept = [axis for axis in range(len(x.shape)) if axis not in axes]
    shape = tuple(x.shape[axis] for axis in kept)

    def emit(op: str, operand: Tensor, dtype: DType) -> Tensor:
        if op.startswith("Arg"):
            return Tensor(target, target.nodes.emit(op, operand.handle, axis=axes[0], keepdims=0), dtype, shape)
        return Tensor(
            target, target.nodes.emit(op, operand.handle, target.nodes.integers(*axes), keepdims=0), dtype, shape
        )

    def any_of(mask: Tensor) -> Tensor:
        return emit("ReduceSum", mask.astype(np.float32), np.dtype(np.float32)) > 0

    kind, dims = x.dtype.kind, x.dims
    if not axes:
        return x
    if name == "logical_or" or (kind == "b" and name in ("add", "maximum")):
        return any_of(x.astype(bool))
    if name == "logical_and" or (kind == "b" and name in ("multiply", "minimum")):
        return ~any_of(~x.astype(bool))
    if kind == "c" and name not in ("add", "multiply"):
        raise Inexpressible(f"`{name}` over an array of {x.dtype}")
    if name.startswith("arg"):
        position = emit("ArgMax" if name == "argmax" else "ArgMin", _in_order(x), INT.dtype)
        if kind != "f":
            return position
        is_nan = x.map("isnan")
        return any_of(is_nan).choose(emit("ArgMax", is_nan.astype(np.float32), INT.dtype), position)
    if kind == "f" or (kind, name) == ("c", "add"):
        result = emit(_OF_FLOATS[name], x, x.dtype)
        if name in ("maximum", "minimum"):
            return any_of(x.map("isnan")).choose(np.nan, result)
        return result + 0 if name == "add" else result  # NumPy's sums start from 0, so none is -0
    result_dims = [dims[axis] for axis in kept]
    count, width = product([dims[axis] for axis in axes]), product(result_dims)
    table = x.transpose([*axes, *kept]).reshape([count, width])
    return _down_columns(target, name, table).reshape(result_dims)


def _in_order(x: Tensor) -> Tensor:
    """Of a dtype with a kernel, and ordered as `x` is."""
    wide = x.astype(working_dtype(x.dtype))
    return wide ^ INT_MIN if x.dtype == np.uint64 else wide


def _down_columns(target: OnnxTarget, name: str, table: Tensor) -> Tensor:
    count, width = table.dims
    if name == "add":
        return target.matmul(target.zeros(table.dtype, [1, count]) + 1, table)
    if name == "multiply":
        ones = target.zeros(table.dtype, [width]) + 1
        return target.repeat(count, lambda row, total: total * target.take(table, row), ones)
    rows = reduce(target, "argmax" if name == "maximum" else "argmin", table, [0])
    return target.take(table.reshape([count * width]), rows * width + target.iota(width))
