"""Arrays that grow by doubling."""

from collections.abc import Sequence

from autograph.runtime.gradients.arrays import resized
from autograph.runtime.gradients.variables import Variable
from autograph.runtime.graph.builder import Builder, Operand
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import INT, ArrayType, DType

FIRST_CAPACITY = 16


def reserve(b: Builder, buffers: Sequence[Variable], rows: Value) -> None:
    """Makes room for so many rows in buffers of one length."""

    def grow() -> None:
        for buffer in buffers:
            old = buffer.get(b)
            new = b.emit("empty", b.product(rows, 2), *b.dims(old)[1:], dtype=old.dtype)
            b.emit("assign", resized(b, new, b.dims(old)), old)
            buffer.set(b, new)

    if buffers:
        b.branch(b.less(b.dims(buffers[0].get(b))[0], rows), grow)


class Pile:
    """Values of any size, one after another in a flat array."""

    def __init__(self, dtype: DType, name: str) -> None:
        self.dtype = dtype
        self.elements = Variable(ArrayType(dtype, (None,)), name)
        self._used = Variable(INT)

    def create(self, b: Builder) -> None:
        self.elements.set(b, b.emit("empty", FIRST_CAPACITY, dtype=self.dtype))
        self._used.set(b, 0)

    def push(self, b: Builder, value: Value) -> Value:
        """Returns the offset of the value's first element."""
        offset, size = self._used.get(b), b.product(*b.dims(value))
        self._used.set(b, end := b.add(offset, size))
        reserve(b, [self.elements], end)
        if value.is_array:
            b.emit("assign", self._span(b, offset, size), b.emit("reshape", value, size))
        else:
            b.emit("store", self.elements.get(b), value, offset)
        return offset

    def read(self, b: Builder, offset: Value, sizes: Sequence[Value]) -> Value:
        span = self._span(b, offset, b.product(*sizes))
        return span if len(sizes) == 1 else b.emit("reshape", span, *sizes)

    def _span(self, b: Builder, offset: Value, size: Operand) -> Value:
        return b.view(self.elements.get(b), [offset], [((0,), size, 1)])
