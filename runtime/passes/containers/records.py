"""A growing buffer of records, and the counters beside it."""

import itertools
from collections.abc import Callable, Sequence

from autograph.runtime.graph.builder import Builder, Operand, as_value
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import INT, OBJECT, DType, ScalarType, Type
from autograph.runtime.passes.editor import counted_loop

Fields = Sequence[Value]

_MOST_BYTES = 2**62  # more than any machine holds, and few enough to count


class Counter:
    """An array of one element, which ends up in a register."""

    def __init__(self, b: Builder, first: Operand = 0) -> None:
        self._builder, self._cell = b, b.emit("empty", 1, dtype=INT.dtype)
        self.set(first)

    def get(self) -> Value:
        return self._builder.emit("load", self._cell, 0)

    def set(self, value: Operand) -> None:
        self._builder.emit("store", self._cell, value, 0)


class Records:
    def __init__(self, b: Builder, dtypes: Sequence[DType]) -> None:
        self._builder, self.dtypes = b, dtypes
        *self._offsets, size = itertools.accumulate((dtype.itemsize for dtype in dtypes), initial=0)
        widest = max(dtype.itemsize for dtype in dtypes)
        self._bytes = -(-size // widest) * widest
        self._buffer = self._node("buffer", OBJECT)
        self._address, self.capacity = Counter(b), Counter(b)

    def _node(self, op: str, result: Type | None, *operands: Operand) -> Value:
        self._builder.place(node := self._builder.new_node(op, *operands))
        return node.add_output(result) if result else as_value(0)

    def _addresses(self, index: Operand) -> list[Value]:
        b = self._builder
        first = b.map("add", self._address.get(), b.map("multiply", index, self._bytes))
        return [b.map("add", first, offset) for offset in self._offsets]

    def resize(self, capacity: Operand) -> None:
        size = self._builder.product(self._builder.map("minimum", capacity, _MOST_BYTES // self._bytes), self._bytes)
        self._address.set(self._node("resize", INT, self._buffer, size))
        self.capacity.set(capacity)

    def read(self, index: Operand) -> list[Value]:
        places = zip(self.dtypes, self._addresses(index), strict=True)
        return [self._node("peek", ScalarType(dtype), self._buffer, address) for dtype, address in places]

    def write(self, index: Operand, fields: Sequence[Value], first_field: int = 0) -> None:
        for address, field in zip(self._addresses(index)[first_field:], fields, strict=True):
            self._node("poke", None, self._buffer, address, field)


def for_each(b: Builder, count: Value, action: Callable[[Value], object]) -> None:
    def trip(index: Value) -> list[Value]:
        action(index)
        return []

    counted_loop(b, 0, count, [], trip)


def search(b: Builder, start: Operand, step: Callable[[Value, Callable[..., None]], Value]) -> Value:
    """A loop over positions. `step(position, stop_if)` gives the next; `stop_if(test, result)` may end the loop."""
    loop = b.new_node("while", start)

    def stop_if(test: Value, result: Operand) -> None:
        b.branch(test, lambda: b.terminate("exit", result, target=loop))

    with b.inside(body := b.new_block(loop, [INT])):
        b.terminate("repeat", step(body.params[0], stop_if), target=loop)
    b.place(loop)
    return loop.add_output(INT)
