"""Dicts and sets whose keys are integers, or tuples of them. Nothing is ever removed."""

from collections.abc import Callable

from autograph.runtime.graph.builder import Builder, as_value, scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import INT
from autograph.runtime.passes.containers import layouts
from autograph.runtime.passes.containers.layouts import Layout
from autograph.runtime.passes.containers.records import Counter, Fields, Records, for_each, search

_FIRST_SLOTS = 16
_SLOTS_PER_ENTRY = 4  # at least; so that most searches end at their first slot
_GOLDEN = 0x9E3779B97F4A7C15 - 2**64
_FREE = -1


class Table:
    """Entries lie in the order of their insertion. A slot, found from a key's hash, holds the number of an entry."""

    def __init__(self, b: Builder, key: Layout, item: Layout | None) -> None:
        self._builder, self.key, self.item = b, key, item
        self._key_fields = len(layouts.field_dtypes(key))
        self._entries = Records(b, layouts.field_dtypes((key, item) if item else key))
        self._slots, self._count = Records(b, [INT.dtype]), Counter(b)
        self._resize(as_value(_FIRST_SLOTS))
        self._rehash()

    def length(self) -> Value:
        return self._count.get()

    def _key_of(self, entry: Value) -> Fields:
        return self._entries.read(entry)[: self._key_fields]

    def _slot(self, key: Fields, may_be_there: bool = True) -> Value:
        """Of the key, or else the free one where it belongs."""
        b, values, mixed = self._builder, layouts.values_of(self.key, key), as_value(0)
        for value in values:
            mixed = b.map("multiply", b.map("add", mixed, b.cast(value, INT.dtype)), _GOLDEN)
            mixed = b.map("bitwise_xor", mixed, b.map("right_shift", mixed, 32))
        mixed = b.map("right_shift", b.map("multiply", mixed, _GOLDEN), 28)
        mask = b.subtract(self._slots.capacity.get(), 1)

        def step(slot: Value, stop_if: Callable[..., None]) -> Value:
            (entry,) = self._slots.read(slot)
            stop_if(b.equal(entry, _FREE), slot)
            if may_be_there:
                stop_if(b.all(*map(b.equal, values, layouts.values_of(self.key, self._key_of(entry)))), slot)
            return b.map("bitwise_and", b.add(slot, 1), mask)

        return search(b, b.map("bitwise_and", mixed, mask), step)

    def _resize(self, slots: Value) -> None:
        """The slots come last, so that a `MemoryError` leaves the table as it was."""
        self._entries.resize(self._builder.map("floor_divide", slots, _SLOTS_PER_ENTRY))
        self._slots.resize(slots)

    def _rehash(self) -> None:
        b = self._builder

        def enter(entry: Value) -> None:
            self._slots.write(self._slot(self._key_of(entry), may_be_there=False), [entry])

        for_each(b, self._slots.capacity.get(), lambda slot: self._slots.write(slot, [as_value(_FREE)]))
        for_each(b, self.length(), enter)

    def find(self, key: Fields) -> tuple[Value, Fields]:
        """Whether the key is there, and if so its item."""
        b, (entry,) = self._builder, self._slots.read(self._slot(key))
        is_there, dtypes = b.at_most(0, entry), self._entries.dtypes[self._key_fields :]
        zeros = [scalar(0, dtype) for dtype in dtypes]
        return is_there, b.branch(is_there, lambda: self._entries.read(entry)[self._key_fields :], lambda: zeros)

    def put(self, key: Fields, item: Fields) -> None:
        """A key that is there keeps its class, as in Python."""
        b, slot = self._builder, self._slot(key)
        (entry,) = self._slots.read(slot)

        def insert() -> None:
            last, slots = self.length(), self._slots.capacity.get()
            is_full = b.equal(b.product(b.add(last, 1), _SLOTS_PER_ENTRY), slots)
            b.branch(is_full, lambda: self._resize(b.product(slots, 2)))
            self._entries.write(last, [*key, *item])
            self._slots.write(slot, [last])
            self._count.set(b.add(last, 1))
            b.branch(is_full, self._rehash)

        b.branch(b.equal(entry, _FREE), insert, lambda: self._entries.write(entry, item, self._key_fields))

    def copy_into(self, real: Value, put: Callable[..., object]) -> None:
        """In the order of insertion, which decides the order of a set too."""
        b = self._builder

        def copy(entry: Value) -> None:
            fields = iter(self._entries.read(entry))
            members = [layouts.member_of(layout, fields) for layout in (self.key, self.item) if layout]
            b.host(put, real, *(layouts.box(b, member) for member in members))

        for_each(b, self.length(), copy)
