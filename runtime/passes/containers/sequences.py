"""Lists, deques and heaps."""

from collections.abc import Callable

from autograph.runtime.graph.builder import Builder, Operand, as_value, boxed
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import DType
from autograph.runtime.passes.containers import layouts
from autograph.runtime.passes.containers.layouts import Layout
from autograph.runtime.passes.containers.records import Counter, Fields, Records, for_each, search

_SPARE_RECORDS = 16


class Row:
    """The members are the records from `start` to `end`."""

    def __init__(self, b: Builder, cls: type, layout: Layout, loses_front: bool) -> None:
        self._builder, self._cls, self.layout = b, cls, layout
        self._records, self._end = Records(b, layouts.field_dtypes(layout)), Counter(b)
        self._start = Counter(b) if loses_front else None

    def _first(self) -> Value:
        return self._start.get() if self._start else as_value(0)

    def length(self) -> Value:
        return self._builder.subtract(self._end.get(), self._first())

    def item(self, index: Operand) -> Fields:
        return self._records.read(self._builder.add(self._first(), index))

    def _put(self, index: Operand, fields: Fields) -> None:
        self._records.write(self._builder.add(self._first(), index), fields)

    def _each(self, action: Callable[[Value], object]) -> None:
        for_each(self._builder, self.length(), action)

    def repeat(self, fields: Fields, count: Value) -> None:
        self._end.set(self._builder.map("maximum", count, 0))
        self._records.resize(self._end.get())
        self._each(lambda index: self._put(index, fields))

    def set_item(self, index: Value, fields: Fields) -> None:
        b, length = self._builder, self.length()
        index = b.where(b.less(index, 0), b.map("add", index, length), index)
        noun = "list assignment" if self._cls is list else "deque"
        b.check(b.all(b.at_most(0, index), b.less(index, length)), IndexError, f"{noun} index out of range")
        self._put(index, fields)

    def append(self, fields: Fields) -> None:
        self._extend()
        self._put(self._builder.subtract(self.length(), 1), fields)

    def _extend(self) -> None:
        b = self._builder

        def make_room() -> None:
            length = self.length()
            if self._start:
                self._each(lambda index: self._records.write(index, self.item(index)))
                self._start.set(0)
                self._end.set(length)
            self._records.resize(b.add(b.product(length, 2), _SPARE_RECORDS))

        b.branch(b.equal(self._end.get(), self._records.capacity.get()), make_room)
        self._end.set(b.add(self._end.get(), 1))

    def pop(self, from_front: bool, message: str | None = None) -> Fields:
        b = self._builder
        message = message or ("pop from empty list" if self._cls is list else "pop from an empty deque")
        b.check(b.less(0, self.length()), IndexError, message)
        if from_front:
            assert self._start
            self._start.set(b.add(self._start.get(), 1))
            return self.item(-1)
        self._end.set(b.subtract(self._end.get(), 1))
        return self.item(self.length())

    # The steps are `heapq`'s, so that ties and NaNs end where they would have.

    def _is_less(self, first: Fields, second: Fields) -> Value:
        b, is_less = self._builder, as_value(False)
        pairs = zip(*(layouts.values_of(self.layout, fields) for fields in (first, second)), strict=True)
        for one, other in reversed(list(pairs)):
            is_less = b.any(b.less(one, other), b.all(b.equal(one, other), is_less))
        return is_less

    def _rise(self, hole: Value, fields: Fields) -> None:
        b = self._builder

        def step(hole: Value, stop_if: Callable[..., None]) -> Value:
            stop_if(b.equal(hole, 0), hole)
            parent = b.map("right_shift", b.subtract(hole, 1), 1)
            stop_if(b.negate(self._is_less(fields, above := self.item(parent))), hole)
            self._put(hole, above)
            return parent

        self._put(search(b, hole, step), fields)

    def heap_push(self, fields: Fields) -> None:
        self._extend()
        self._rise(self._builder.subtract(self.length(), 1), fields)

    def heap_pop(self) -> Fields:
        b, last = self._builder, self.pop(from_front=False, message="index out of range")
        least, length = self.item(0), self.length()  # the record of the last is still there

        def step(hole: Value, stop_if: Callable[..., None]) -> Value:
            left = b.add(b.product(hole, 2), 1)
            stop_if(b.at_most(length, left), hole)
            right = b.map("minimum", b.add(left, 1), b.subtract(length, 1))
            child = b.where(self._is_less(self.item(left), self.item(right)), left, right)
            self._put(hole, self.item(child))
            return child

        self._rise(search(b, 0, step), last)
        return least

    def as_object(self) -> Value:
        b = self._builder
        real = b.host(self._cls)
        append = boxed(self._cls.append)  # type: ignore[attr-defined]
        self._each(lambda n: b.host(append, real, layouts.box(b, layouts.member_of(self.layout, iter(self.item(n))))))
        return real

    def as_array(self, dtype: DType) -> Value:
        """Of numbers, or of flat tuples."""
        b, columns = self._builder, [len(self.layout)] if isinstance(self.layout, tuple) else []
        array = b.emit("empty", self.length(), *columns, dtype=dtype)

        def copy(index: Value) -> None:
            for column, value in enumerate(layouts.values_of(self.layout, self.item(index))):
                b.emit("store", array, b.cast(value, dtype), index, *[column] * len(columns))

        self._each(copy)
        return array
