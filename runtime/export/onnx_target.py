"""Tensors as names in an ONNX graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from autograph.runtime.export import elementwise, onnx_kernels, onnx_reductions
from autograph.runtime.export.onnx_kernels import working_dtype
from autograph.runtime.export.onnx_nodes import NodeWriter, declaration, element_type
from autograph.runtime.export.target import Branch, Operand, Size, Target, Tensor, static_shape
from autograph.runtime.graph.types import BOOL, INT, INT_MAX, INT_MIN, ArrayType, DType

_Shape = tuple[int | None, ...]
_FLAG = ArrayType(BOOL.dtype, ())


def _common_shape(*tensors: Tensor) -> _Shape:
    rank = max(len(tensor.shape) for tensor in tensors)
    padded = [(1,) * (rank - len(tensor.shape)) + tensor.shape for tensor in tensors]
    return tuple(next((size for size in sizes if size != 1), 1) for sizes in zip(*padded, strict=True))


def _pair_axis(x: Tensor, entry: int) -> list[int]:
    return [entry] if x.dtype.kind == "c" else []


def _unoptimised(name: str, operands: Sequence[Tensor]) -> Tensor | None:
    """Another way to write what the runtime's optimiser would change: it drops `+ 0`, and divides for `x * (1 / y)`."""
    first, last = operands[0], operands[-1]
    if name in ("divide", "quotient") and first.number == 1:
        return -last.target.apply(name, -1, last)
    if first.dtype.kind == "i":
        return None
    if name == "add" and first.number == 0:
        return first - -last
    if name == "add" and last.number == 0:
        return last - -first
    if name == "subtract" and last.number == 0:
        return first.map("add", -last.number)
    return None


class OnnxTarget(Target):
    name = "ONNX"
    has_dynamic_sizes = True
    stops_at_failure = True

    def __init__(self) -> None:
        self.nodes = NodeWriter()

    def _emit(self, op: str, inputs: Sequence[Tensor | str], dtype: DType, shape: _Shape, **attributes: Any) -> Tensor:
        names = (each if isinstance(each, str) else each.handle for each in inputs)
        return Tensor(self, self.nodes.emit(op, *names, **attributes), dtype, shape)

    def _vector(self, sizes: Sequence[Size]) -> str:
        nodes = self.nodes
        if None not in static_shape(sizes):
            return nodes.constant(np.array(sizes, np.int64))
        pieces = [
            nodes.integers(size) if isinstance(size, int) else nodes.emit("Unsqueeze", size.handle, nodes.integers(0))
            for size in sizes
        ]
        return pieces[0] if len(pieces) == 1 else nodes.emit("Concat", *pieces, axis=0)

    def constant(self, array: np.ndarray[Any, Any]) -> Tensor:
        return Tensor(self, self.nodes.constant(array), array.dtype, array.shape, None if array.ndim else array.item())

    def checkpoint(self, failed: Tensor, description: str) -> Tensor:
        """ONNX has no assertion, but an index out of range is an error, which quotes the name of its node."""
        name = f"{description} [{self.nodes.new_name('check')}]"
        return self._emit("Gather", [self.nodes.integers(0), failed], INT.dtype, (), name=name)

    # Elementwise

    def apply(self, name: str, *operands: Operand) -> Tensor:
        tensors = self.tensors(operands)
        dtype, shape = tensors[0].dtype, _common_shape(*tensors)
        if dtype.kind in "fi" and (spelling := _unoptimised(name, tensors)):
            return spelling
        if operator := onnx_kernels.OPERATORS.get((name, dtype)):
            result = BOOL.dtype if name in onnx_kernels.PREDICATES else dtype
            return self._emit(operator, tensors, result, shape, **onnx_kernels.ATTRIBUTES.get(name, {}))
        if name == "complex":
            return self._paired(*tensors)
        if dtype.kind == "c" and name in ("real", "imag"):
            part = self.integer(int(name == "imag"))
            return self._emit("Gather", [tensors[0], part], np.finfo(dtype).dtype, shape, axis=len(shape))
        if dtype.kind in "iu" and (name, INT.dtype) in onnx_kernels.OPERATORS:
            wide = self.apply(name, *(tensor.astype(INT.dtype) for tensor in tensors))
            return wide if name in onnx_kernels.PREDICATES else wide.astype(dtype)
        if dtype == np.float32 and name in onnx_kernels.NEED_FLOAT64:
            return self.apply(name, *(tensor.astype(np.float64) for tensor in tensors)).astype(dtype)
        return elementwise.composed(name, tensors)

    def _paired(self, real: Tensor, imag: Tensor) -> Tensor:
        dims = (real if real.shape else imag).dims
        last = self.nodes.integers(len(dims))
        parts = [self.nodes.emit("Unsqueeze", (x if x.shape else x.broadcast(dims)).handle, last) for x in (real, imag)]
        return self._emit("Concat", parts, np.result_type(real.dtype, np.complex64), static_shape(dims), axis=len(dims))

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        if dtype.kind == "c" and x.dtype.kind != "c":
            return x.astype(np.finfo(dtype).dtype).map("complex", 0)
        return self._emit("Cast", [x], dtype, x.shape, to=element_type(dtype))

    def where(self, test: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
        dtype = if_true.dtype
        if (wide := working_dtype(dtype)) != dtype:
            return self.where(test, if_true.astype(wide), if_false.astype(wide)).astype(dtype)
        if dtype.kind == "c":
            real, imag = (test.choose(if_true.map(part), if_false.map(part)) for part in ("real", "imag"))
            return real.map("complex", imag)

        def select(*operands: Tensor) -> Tensor:
            return self._emit("Where", operands, dtype, _common_shape(*operands))

        chosen = select(test, if_true, if_false)
        if dtype.kind != "f":
            return chosen
        # The runtime's kernel drops the sign of a zero, but not that of its reciprocal.
        has_wrong_sign = select(test, -1 / if_true, -1 / if_false) / chosen > 0
        return chosen * (1 - 2 * has_wrong_sign.astype(dtype))

    # Shapes and elements

    def size(self, x: Tensor, axis: int) -> Tensor:
        return self._emit("Gather", [self.nodes.emit("Shape", x.handle), self.integer(axis)], INT.dtype, ())

    def iota(self, count: Size) -> Tensor:
        return self._emit("Range", list(map(self.integer, (0, count, 1))), INT.dtype, static_shape([count]))

    def reshape(self, x: Tensor, dims: Sequence[Size]) -> Tensor:
        return self._emit(
            "Reshape", [x, self._vector([*dims, *_pair_axis(x, 2)])], x.dtype, static_shape(dims), allowzero=1
        )

    def broadcast(self, x: Tensor, dims: Sequence[Size]) -> Tensor:
        return self._emit("Expand", [x, self._vector([*dims, *_pair_axis(x, 2)])], x.dtype, static_shape(dims))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        shape = tuple(x.shape[axis] for axis in order)
        return self._emit("Transpose", [x], x.dtype, shape, perm=[*order, *_pair_axis(x, len(order))])

    def flip(self, x: Tensor, axis: int) -> Tensor:
        return self._emit("Slice", [x, *map(self.nodes.integers, (INT_MAX, INT_MIN, axis, -1))], x.dtype, x.shape)

    def slice(self, x: Tensor, starts: Sequence[Size], sizes: Sequence[Size], steps: Sequence[int]) -> Tensor:
        cut = [axis for axis, size in enumerate(x.shape) if sizes[axis] != size]
        if not cut:
            return x
        ends = [starts[a] + (sizes[a] if steps[a] == 1 else sizes[a] * steps[a]) for a in cut]
        operands: list[Sequence[Size]] = [[starts[a] for a in cut], ends, cut, [steps[a] for a in cut]]
        return self._emit("Slice", [x, *map(self._vector, operands)], x.dtype, static_shape(sizes))

    def take(self, x: Tensor, index: Tensor) -> Tensor:
        return self._emit("Gather", [x, index], x.dtype, index.shape + x.shape[1:])

    def put(self, x: Tensor, index: Tensor, rows: Tensor, add: bool = False) -> Tensor:
        if not add:
            column = self.nodes.emit("Unsqueeze", index.handle, self.nodes.integers(1))
            return self._emit("ScatterND", [x, column, rows], x.dtype, x.shape)
        # The runtime shares out `ScatterND` among threads, which would race to add at one index.
        dims = [*rows.dims, *_pair_axis(x, 2)]
        each = index.reshape([dims[0], *[1] * (len(dims) - 1)]).broadcast(dims)
        return self._emit("ScatterElements", [x, each, rows], x.dtype, x.shape, reduction="add")

    def nonzero(self, mask: Tensor) -> Tensor:
        return self._emit("Gather", [self.nodes.emit("NonZero", mask.handle), self.integer(0)], INT.dtype, (None,))

    def reduce(self, name: str, x: Tensor, axes: Sequence[int]) -> Tensor:
        return onnx_reductions.reduce(self, name, x, axes)

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        if left.dtype.kind == "c":
            (a, b), (c, d) = ((x.map("real"), x.map("imag")) for x in (left, right))
            return (self.matmul(a, c) - self.matmul(b, d)).map("complex", self.matmul(a, d) + self.matmul(b, c))
        wide = working_dtype(left.dtype)
        shape = left.shape[:-1] + right.shape[-1:]
        result = self._emit("MatMul", [left.astype(wide), right.astype(wide)], wide, shape).astype(left.dtype)
        return result + 0 if wide.kind == "f" else result  # as for a sum

    # Control flow

    def _tensors(self, names: Sequence[str], types: Sequence[ArrayType]) -> list[Tensor]:
        return [Tensor(self, name, type.dtype, type.shape) for name, type in zip(names, types, strict=True)]

    def _subgraph(
        self, name: str, params: Sequence[Tensor], fill: Branch, types: Sequence[ArrayType]
    ) -> onnx.GraphProto:
        def outputs() -> list[tuple[str, onnx.ValueInfoProto]]:
            pairs = zip(fill(), types, strict=True)
            return [(tensor.handle, declaration(self.nodes.new_name("result"), type)) for tensor, type in pairs]

        return self.nodes.graph(name, [declaration(param.handle, param.type) for param in params], outputs)

    def branch(self, test: Tensor, if_true: Branch, if_false: Branch, types: Sequence[ArrayType]) -> list[Tensor]:
        sides = {"then_branch": if_true, "else_branch": if_false}
        graphs = {name: self._subgraph(name, [], side, types) for name, side in sides.items()}
        return self._tensors(self.nodes.emit_many("If", [test.handle], len(types), **graphs), types)

    def loop(
        self,
        test: Callable[[list[Tensor]], Tensor],
        body: Callable[[list[Tensor]], list[Tensor]],
        initial: list[Tensor],
        types: Sequence[ArrayType],
    ) -> list[Tensor]:
        param_types = [ArrayType(INT.dtype, ()), _FLAG, *types]
        params = self._tensors([self.nodes.new_name("carried") for _ in param_types], param_types)

        def trip() -> list[Tensor]:
            following = body(params[2:])
            return [test(following), *following]

        graph = self._subgraph("body", params, trip, [_FLAG, *types])
        inputs = ["", test(initial).handle, *(tensor.handle for tensor in initial)]
        return self._tensors(self.nodes.emit_many("Loop", inputs, len(types), body=graph), types)
