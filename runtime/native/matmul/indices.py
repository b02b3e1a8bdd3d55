"""Index arithmetic and control flow that emit nothing for what is known at compile time.

So one description of a kernel gives straight-line code for a tiny product, and loops for sizes known only at run time.
"""

import operator
from collections.abc import Callable, Iterator, Sequence

from autograph.runtime.native.ir import I64, Function, Value, constant
from autograph.runtime.native.matmul.operands import Index

Condition = bool | Value


def as_value(index: Index) -> Value:
    return index if isinstance(index, Value) else constant(I64, index)


class IndexEmitter:
    """If `unrolled`, every loop must have constant bounds, and is written out."""

    def __init__(self, fn: Function, unrolled: bool = False) -> None:
        self.fn = fn
        self.unrolled = unrolled

    def _binary(self, opcode: str, fold: Callable[[int, int], int], a: Index, b: Index) -> Index:
        return fold(a, b) if isinstance(a, int) and isinstance(b, int) else self.fn.binary(opcode, a, b)

    def add(self, a: Index, b: Index) -> Index:
        return a if b == 0 else b if a == 0 else self._binary("add", operator.add, a, b)

    def sub(self, a: Index, b: Index) -> Index:
        return a if b == 0 else self._binary("sub", operator.sub, a, b)

    def mul(self, a: Index, b: Index) -> Index:
        return 0 if 0 in (a, b) else a if b == 1 else b if a == 1 else self._binary("mul", operator.mul, a, b)

    def div(self, a: Index, b: Index) -> Index:
        """Neither may be negative, here and in the other divisions."""
        return a if b == 1 else self._binary("udiv", operator.floordiv, a, b)

    def ceil_div(self, a: Index, b: int) -> Index:
        return self.div(self.add(a, b - 1), b)

    def round_down(self, a: Index, multiple: int) -> Index:
        return self.mul(self.div(a, multiple), multiple)

    def min(self, a: Index, b: Index) -> Index:
        return self.select(self.at_most(a, b), a, b)

    def max(self, a: Index, b: Index) -> Index:
        return self.select(self.at_most(a, b), b, a)

    def at_most(self, a: Index, b: Index) -> Condition:
        return a <= b if isinstance(a, int) and isinstance(b, int) else self.fn.icmp("sle", a, b)

    def equal(self, a: Index, b: Index) -> Condition:
        return a == b if isinstance(a, int) and isinstance(b, int) else self.fn.icmp("eq", a, b)

    def all(self, *conditions: Condition) -> Condition:
        return self._connect(conditions, self.fn.and_, decisive=False)

    def any(self, *conditions: Condition) -> Condition:
        return self._connect(conditions, self.fn.or_, decisive=True)

    @staticmethod
    def _connect(conditions: Sequence[Condition], join: Callable[[Value, Value], Value], decisive: bool) -> Condition:
        if decisive in conditions:
            return decisive
        result: Condition = not decisive
        for condition in conditions:
            if isinstance(condition, Value):
                result = join(result, condition) if isinstance(result, Value) else condition
        return result

    def select(self, condition: Condition, a: Index, b: Index) -> Index:
        if isinstance(condition, bool):
            return a if condition else b
        return self.fn.select(condition, as_value(a), b)

    def at(self, pointer: Value, *terms: tuple[Index, Index]) -> Value:
        """`pointer` advanced by each term's index times its stride."""
        offset: Index = 0
        for index, stride in terms:
            offset = self.add(offset, self.mul(index, stride))
        return pointer if offset == 0 else self.fn.offset(pointer, offset)

    def choose(self, condition: Condition, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        if isinstance(condition, bool):
            (then if condition else otherwise)()
            return
        with self.fn.if_(condition) as branch:
            then()
            branch.otherwise()
            otherwise()

    def _written_out(self, start: Index, stop: Index, step: int) -> range | None:
        if isinstance(start, int) and isinstance(stop, int) and (self.unrolled or stop - start <= step):
            return range(start, stop, step)
        return None

    def each(self, start: Index, stop: Index, step: int = 1) -> Iterator[Index]:
        """A `for` over this emits its body as that of a loop."""
        if (trips := self._written_out(start, stop, step)) is not None:
            yield from trips
        else:
            with self.fn.loop(start, stop, step) as loop:
                yield loop.index

    def fold(
        self,
        start: Index,
        stop: Index,
        step: int,
        state: list[Value],
        body: Callable[[Index, list[Value]], list[Value]],
    ) -> list[Value]:
        """A loop that replaces `state` by `body(index, state)` on each trip."""
        if (trips := self._written_out(start, stop, step)) is not None:
            for index in trips:
                state = body(index, state)
            return state
        with self.fn.loop(start, stop, step, state) as loop:
            loop.carried = body(loop.index, loop.carried)
        return loop.carried
