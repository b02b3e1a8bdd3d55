"""Every reference that a function owns is also in a slot, so that one error path can release them all."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.native.ir import I1, I64, NULL, PTR, VOID, Function, Value, constant
from autograph.runtime.native.kernels.access import clear
from autograph.runtime.native.support.blocks import RELEASE_SLOTS
from autograph.runtime.native.support.reshaping import RESEAL


class Held(NamedTuple):
    slot: int
    pointer: Value
    is_object: bool


class Slots:
    """A block's slots lie above those of the blocks around it, so that leaving blocks releases one range.

    What must last until the function ends has a negative slot.
    """

    def __init__(self, fn: Function, context: Value) -> None:
        self._fn = fn
        self._context = context
        self._first = Value(PTR, "%" + fn.fresh("slots"))
        self._free: list[int] = []
        self._lasting = 0
        self._most = 0
        self.top = 0
        self.held: dict[GraphValue, Held] = {}

    def reserve(self) -> None:
        """Makes the slots. Their number is known last, so this is emitted last, into a block that runs first."""
        fn, count = self._fn, self._lasting + self._most
        if count:
            memory = fn.alloca(PTR, count)
            clear(fn, memory, 8 * count)
            fn.emit(f"{self._first.text} = getelementptr ptr, {memory}, i64 {self._lasting}")

    def _put(self, slot: int, pointer: Value, is_object: bool = False) -> None:
        self._fn.store(self._fn.offset(pointer, 1) if is_object else pointer, self._fn.offset(self._first, slot, PTR))

    def hold(self, value: GraphValue, pointer: Value, is_object: bool) -> None:
        if not self._free:
            self._free.append(self.top)
            self.top += 1
            self._most = max(self._most, self.top)
        self.held[value] = Held(self._free.pop(), pointer, is_object)
        self._put(*self.held[value])

    def hold_to_the_end(self, boxed: Value) -> None:
        self._lasting += 1
        self._put(-self._lasting, boxed, is_object=True)

    def empty(self, held: Held) -> None:
        self._put(held.slot, NULL)

    def forget(self, value: GraphValue) -> None:
        """Of a value of the current block, whose slot has been emptied."""
        self._free.append(self.held.pop(value).slot)

    @contextmanager
    def block(self) -> Iterator[None]:
        free, top, count = self._free, self.top, len(self.held)
        self._free = []
        yield
        self._free, self.top = free, top
        while len(self.held) > count:
            self.held.popitem()

    def release_from(self, first: int, stop: int | None = None) -> None:
        stop = self._most if stop is None else stop
        if stop > first:
            arguments = [self._context, self._fn.offset(self._first, first, PTR), constant(I64, stop - first)]
            self._fn.call(RELEASE_SLOTS, VOID, arguments)

    def reseal(self) -> Value:
        """Whether the arrays that are held have the layouts that they had when this last ran."""
        return self._fn.call(RESEAL, I1, [self._first, constant(I64, self.top)])

    @property
    def has_lasting(self) -> bool:
        return self._lasting > 0

    def release_all(self) -> None:
        self.release_from(-self._lasting)
