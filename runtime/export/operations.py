"""Lowers single operations. A write becomes a new tensor for the whole buffer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from autograph.runtime.export import indexing
from autograph.runtime.export.buffers import Buffers
from autograph.runtime.export.refusals import Inexpressible
from autograph.runtime.export.target import Size, Target, Tensor
from autograph.runtime.graph.ir import Const, Node, Undefined, Value
from autograph.runtime.graph.ops import OPS, Effect, split_view
from autograph.runtime.graph.types import INT, OBJECT, ArrayType


@dataclass(frozen=True)
class Register:
    """A variable that the lowering adds to the program. `owner` tells apart those of one role."""

    role: str
    owner: object = None
    type: ArrayType = ArrayType(INT.dtype, ())  # noqa: RUF009  (it is immutable)


ERROR = Register("the number of the first failure, or 0")
LAST_IDENTITY = Register("the identity that was last given out")

Variable: TypeAlias = Value | Register
State: TypeAlias = dict[Variable, Tensor]


def identity(buffer: Value) -> Register:
    return Register("identity", buffer)


class Operations:
    """`state` holds each scalar, the elements of each buffer, and each register, at the point being lowered."""

    def __init__(self, target: Target, buffers: Buffers) -> None:
        self.target, self.buffers = target, buffers
        self.state: State = {ERROR: target.integer(0), LAST_IDENTITY: target.integer(0)}

    def type_of(self, variable: Variable) -> ArrayType:
        if isinstance(variable, Register):
            return variable.type
        name = f"`{variable.name}`" if variable.name else "a value"
        if variable.type == OBJECT:
            raise Inexpressible(f"{name}, which is a Python object when the graph runs", "use numbers and arrays")
        if None in variable.shape and not self.target.has_dynamic_sizes:
            raise Inexpressible(
                f"the size of {name}, which depends on data", "keep a fixed size, and mask it with `np.where`"
            )
        return ArrayType(variable.dtype, variable.shape)

    def placeholder(self, variable: Variable) -> Tensor:
        """For a path on which the variable is never read."""
        type = self.type_of(variable)
        return self.target.zeros(type.dtype, [size or 0 for size in type.shape])

    def read(self, value: Value) -> Tensor:
        value = self.buffers.origin(value)
        if isinstance(value, Undefined):
            return self.placeholder(value)
        self.type_of(value)
        if isinstance(value, Const):
            return self.target.constant(np.asarray(value.value, value.dtype))
        if node := self.buffers.view_node(value):
            return self._step(node).read(self.read(node.inputs[0]))
        return self.state[value]

    def define(self, value: Value, tensor: Tensor) -> None:
        self.state[value] = tensor
        if value in self.buffers.identified:
            self.state[identity(value)] = self.new_identity()

    def new_identity(self) -> Tensor:
        self.state[LAST_IDENTITY] += 1
        return self.state[LAST_IDENTITY]

    def after_checks(self, index: Tensor) -> Tensor:
        """A target that orders nodes by their operands alone must not use an index before its check."""
        error = self.state[ERROR]
        return index + error if self.target.stops_at_failure and error.number is None else index

    def operation(self, node: Node) -> None:
        if node.op == "host":
            why = f" ({reason})" if (reason := node.attrs.get("reason")) else ""
            raise Inexpressible(f"code that runs on the host{why}", "move it out of the staged function")
        if node.op in ("box", "tuple"):  # what uses the object is refused, which says more
            return
        for output in node.outputs:
            self.type_of(output)
        if OPS[node.op].effect is Effect.WRITES:
            self._write(node)
        elif node.outputs and not self.buffers.view_node(node.outputs[0]):  # a view is read when it is used
            self.define(node.outputs[0], self._result(node))

    def _sizes(self, values: Sequence[Value]) -> list[Size]:
        return [value.value if isinstance(value, Const) else self.after_checks(self.read(value)) for value in values]

    def _indices(self, values: Sequence[Value]) -> list[Tensor]:
        return [self.after_checks(self.read(value)) for value in values]

    def _step(self, node: Node) -> indexing.Step:
        if node.op == "part":
            return indexing.Part(node.attrs["imag"])
        operands = self._sizes(node.inputs[1:])
        if node.op == "reshape":
            return indexing.Reshape(operands)
        return indexing.View(*split_view(operands, node.attrs["axes"]), node.attrs["axes"])

    def _result(self, node: Node) -> Tensor:
        target, inputs, attrs = self.target, node.inputs, node.attrs
        match node.op:
            case "map":
                return self._map(attrs["name"], list(map(self.read, inputs))).astype(attrs["dtype"])
            case "empty":
                return target.zeros(attrs["dtype"], self._sizes(inputs))
            case "fill":
                return self.read(inputs[0]).broadcast(self._sizes(inputs[1:]))
            case "iota":
                return target.iota(*self._sizes(inputs))
            case "reshape":
                return self._step(node).read(self.read(inputs[0]))
            case "dim":
                return target.size(self.read(inputs[0]), attrs["axis"])
            case "load":
                return indexing.View(self._sizes(inputs[1:])).read(self.read(inputs[0]))
            case "gather":
                return indexing.gather(self.read(inputs[0]), self._indices(inputs[1:]))
            case "compress":
                return indexing.compress(self.read(inputs[0]), self._mask(inputs[1]))
            case "reduce":
                return target.reduce(attrs["name"], self.read(inputs[0]), attrs["axes"])
            case "matmul":
                return target.matmul(*map(self.read, inputs))
        raise Inexpressible(f"the operation `{node.op}`, which needs Python's objects or memory")

    def _mask(self, mask: Value) -> Tensor:
        if not self.target.has_dynamic_sizes:
            raise Inexpressible("a selection whose size depends on data", "use `np.where`")
        return self.read(mask)

    def _map(self, name: str, operands: list[Tensor]) -> Tensor:
        if name == "cast":
            return operands[0]
        if name == "where":
            return operands[0].astype(bool).choose(*operands[1:])
        if operands[0].dtype != operands[-1].dtype:
            raise Inexpressible(f"`{name}` of {operands[0].dtype} and {operands[-1].dtype}", "cast one of them")
        return self.target.apply(name, *operands)

    def _write(self, node: Node) -> None:
        array, source, rest = node.inputs[0], self.read(node.inputs[1]), node.inputs[2:]
        path: list[indexing.Step] = [indexing.View(self._sizes(rest))] if node.op == "store" else []
        while view := self.buffers.view_node(array):
            path.insert(0, self._step(view))
            array = view.inputs[0]
        indices = self._indices(rest) if node.op == "scatter" else []
        mask = (self._mask if source.shape else self.read)(rest[0]) if node.op == "place" else None

        def change(old: Tensor) -> Tensor:
            if indices:
                return indexing.scatter(old, indices, source, node.attrs["combine"])
            if mask:
                return indexing.place(old, source, mask)
            return source if source.shape else source.broadcast(old.dims)

        written, *mirrors = self.buffers.written_by(node)
        self._update(written, path, change, None)
        for buffer in mirrors:
            if _may_be_alike(buffer, written):
                self._update(buffer, path, change, self.state[identity(buffer)].equals(self.state[identity(written)]))

    def _update(self, buffer: Value, path: list[indexing.Step], change: indexing.Change, test: Tensor | None) -> None:
        old, error = self.state[buffer], self.state[ERROR]
        if buffer in self.buffers.changed and not self.target.stops_at_failure and error.number is None:
            test = error.equals(0) & test if test else error.equals(0)  # the caller sees no write after a failure
        if test is None:
            self.state[buffer] = indexing.updated(old, path, change)
        elif self.target.has_dynamic_sizes:  # the path may not even fit the buffer
            sides = (lambda: [indexing.updated(old, path, change)], lambda: [old])
            (self.state[buffer],) = self.target.branch(test, *sides, [self.type_of(buffer)])
        else:
            self.state[buffer] = indexing.updated(old, path, lambda part: test.choose(change(part), part))


def _may_be_alike(first: Value, second: Value) -> bool:
    return all(a == b or None in (a, b) for a, b in zip(first.shape, second.shape, strict=True))
