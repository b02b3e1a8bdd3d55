"""Vectors of any dtype, as the kernels need them: partial and strided access, multiply-adds, and sums across lanes.

Complex numbers stay interleaved, as in memory. A bool is a byte, whose product is a minimum and whose sum is an `or`.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.native import ir
from autograph.runtime.native.ir import I1, I32, I64, VOID, Function, Value
from autograph.runtime.native.matmul.indices import IndexEmitter, as_value
from autograph.runtime.native.matmul.operands import Index, next_power_of_two
from autograph.runtime.native.target import host

Factor = tuple[Value, ...]
"""One side of a multiplication: a vector, or for complex numbers two, each paired with one of the other side's."""


class Span(NamedTuple):
    """`length` elements from position `start`, in the first lanes of a vector of `width`, a power of two."""

    start: int
    length: Index
    width: int


def full_width(dtype: np.dtype[Any]) -> int:
    return host().vector_bytes // dtype.itemsize


def parts_of(dtype: np.dtype[Any]) -> int:
    return 2 if dtype.kind == "c" else 1


def cover(count: int, width: int) -> list[Span]:
    """Spans for `count` elements. The last is as narrow as it can be, which is quicker on many CPUs."""
    starts = range(0, count, width)
    return [Span(start, min(width, count - start), min(width, next_power_of_two(count - start))) for start in starts]


class VectorEmitter(IndexEmitter):
    def __init__(self, fn: Function, dtype: np.dtype[Any], unrolled: bool = False) -> None:
        super().__init__(fn, unrolled)
        self.dtype = dtype
        self.itemsize = dtype.itemsize
        self.width = full_width(dtype)
        self._parts = parts_of(dtype)

    def _type(self, width: int) -> str:
        return ir.memory_type(self.dtype, width * self._parts)

    def zero(self, width: int) -> Value:
        return ir.constant(self._type(width), 0)

    def _pick(self, a: Value, b: Value | None, elements: Iterable[int]) -> Value:
        parts = self._parts
        return self.fn.shuffle(a, b, [element * parts + part for element in elements for part in range(parts)])

    # Memory. In unrolled code a partial vector has a shorter type and no mask, which would keep SROA away.

    def load(self, pointer: Value, span: Span, stride: Index) -> Value:
        """The lanes past the span's length are zero."""
        fn, (_, count, width) = self.fn, span
        pointer = self.at(pointer, (span.start, stride))
        if count == width and (width == 1 or stride == self.itemsize):
            return fn.load(self._type(width), pointer, align=1)
        if stride == -self.itemsize and not self.unrolled:
            lowest = self.at(pointer, (width - 1, stride))
            backwards = range(width - 1, -1, -1)
            if count == width:
                return self._pick(fn.load(self._type(width), lowest, align=1), None, backwards)
            return self._pick(self._load_masked("load", lowest, self._mask(count, backwards)), None, backwards)
        if stride == self.itemsize and not self.unrolled:
            return self._load_masked("load", pointer, self._mask(count, range(width)))
        if not isinstance(count, int):
            return self._gather(pointer, count, width, stride)
        if stride == self.itemsize:
            short = fn.load(self._type(count), pointer, align=1)
            if ir.width_of(short.type) > 1:
                return self._pick(short, self.zero(count), [min(element, count) for element in range(width)])
        result, part_type = self.zero(width), ir.memory_type(self.dtype)
        for lane in range(count * self._parts):
            element, part = divmod(lane, self._parts)
            address = self.at(pointer, (element, stride), (part, self.itemsize // 2))
            result = fn.insert(result, fn.load(part_type, address, align=1), lane)
        return result

    def _gather(self, pointer: Value, count: Value, width: int, stride: Index) -> Value:
        fn, lanes = self.fn, range(width * self._parts)
        elements = ir.constant_vector(I64, (lane // self._parts for lane in lanes))
        parts = ir.constant_vector(I64, (lane % self._parts * self.itemsize // 2 for lane in lanes))
        offsets = fn.add(fn.mul(elements, fn.splat(as_value(stride), len(lanes))), parts)
        return self._load_masked("gather", fn.offset(pointer, offsets), self._mask(count, range(width)))

    def _load_masked(self, kind: str, address: Value, mask: Value) -> Value:
        zero = ir.constant(ir.memory_type(self.dtype, ir.width_of(mask.type)), 0)
        name = f"llvm.masked.{kind}.{ir.mangled(zero.type)}.{ir.mangled(address.type)}"
        return self.fn.call(name, zero.type, [address, mask, zero])

    def _mask(self, count: Index, elements: Iterable[int]) -> Value:
        """Whether each of `elements` is among the first `count`."""
        lanes = [element for element in elements for _ in range(self._parts)]
        if isinstance(count, int):
            return ir.constant_vector(I1, (element < count for element in lanes))
        limit = self.fn.splat(self.fn.convert("trunc", count, I32), len(lanes))
        return self.fn.icmp("slt", ir.constant_vector(I32, lanes), limit)

    def store(self, value: Value, pointer: Value, span: Span, stride: Index) -> None:
        """Only a span of constant length can be stored with gaps."""
        fn, (_, count, width) = self.fn, span
        pointer = self.at(pointer, (span.start, stride))
        if count == width and (width == 1 or stride == self.itemsize):
            fn.store(value, pointer, align=1)
        elif stride == self.itemsize and not self.unrolled:
            mask = self._mask(count, range(width))
            fn.call(f"llvm.masked.store.{ir.mangled(value.type)}.p0", VOID, [value, pointer, mask])
        else:
            assert isinstance(count, int)
            run = count if stride == self.itemsize else 1
            for first in range(0, count, run):
                fn.store(self._pick(value, None, range(first, first + run)), self.at(pointer, (first, stride)), align=1)

    def prefetch(self, pointer: Value) -> None:
        """Start to bring a line into the second-level cache. The address need not be valid."""
        is_write, locality, is_data = (ir.constant(I32, number) for number in (0, 2, 1))
        self.fn.call("llvm.prefetch.p0", VOID, [pointer, is_write, locality, is_data])

    # Arithmetic. (a + bi)z is a * z + b * iz: the left factor holds a and b in every lane, the right one z and iz.

    def broadcast(self, pointer: Value, width: int) -> Factor:
        """The element at `pointer` in every lane, as a left factor."""
        addresses = (self.at(pointer, (part, self.itemsize // 2)) for part in range(self._parts))
        scalars = (self.fn.load(ir.memory_type(self.dtype), address, align=1) for address in addresses)
        return tuple(self.fn.splat(self._normalised(scalar), width * self._parts) for scalar in scalars)

    def left_factor(self, value: Value) -> Factor:
        if self._parts == 1:
            return (self._normalised(value),)
        lanes = range(ir.width_of(value.type))
        return tuple(self.fn.shuffle(value, None, [lane & ~1 | part for lane in lanes]) for part in (0, 1))

    def right_factor(self, value: Value) -> Factor:
        if self._parts == 1:
            return (value,)
        lanes = range(ir.width_of(value.type))
        signs = ir.constant_vector(ir.element_of(value.type), (1 if lane % 2 else -1 for lane in lanes))
        return value, self.fn.mul(self.fn.shuffle(value, None, [lane ^ 1 for lane in lanes]), signs)

    def _normalised(self, value: Value) -> Value:
        """A view can put any byte in a bool array."""
        return self.fn.intrinsic("umin", value, 1) if self.dtype.kind == "b" else value

    def multiply_add(self, total: Value, left: Factor, right: Factor) -> Value:
        """A left factor that is too wide gives its first lanes."""
        fn = self.fn
        for a, b in zip(left, right, strict=True):
            if a.type != b.type:
                # Unfenced, LLVM would load the narrow broadcast, and spend a shuffle on making the wide one from it.
                wide = fn.intrinsic("arithmetic.fence", a) if ir.is_float(a.type) else a
                a = fn.shuffle(wide, None, range(ir.width_of(b.type)))
            if ir.is_float(b.type):
                total = fn.intrinsic("fmuladd", a, b, total)
            else:
                total = self.plus(total, fn.intrinsic("umin", a, b) if self.dtype.kind == "b" else fn.mul(a, b))
        return total

    def plus(self, a: Value, b: Value) -> Value:
        return self.fn.or_(a, b) if self.dtype.kind == "b" else self.fn.add(a, b)

    def total(self, values: Sequence[Value]) -> Value:
        half = len(values) // 2
        return self.plus(self.total(values[:half]), self.total(values[half:])) if half else values[0]

    def sums(self, values: Sequence[Value]) -> Value:
        """A vector with the sum across each of `values`, which are no more than their width.

        It transposes as it adds, so each sum takes about three instructions however wide the vectors are.
        """
        width, count = ir.width_of(values[0].type) // self._parts, next_power_of_two(len(values))
        values = [*values, *[values[-1]] * (count - len(values))]
        distance = 1
        while len(values) > 1:
            # A lane adds two that are `distance` apart, from the pair's second vector if it has that bit set.
            lower = [(lane & ~distance) + (width if lane & distance else 0) for lane in range(width)]
            upper = [lane + distance for lane in lower]
            pairs = zip(values[::2], values[1::2], strict=True)
            values = [self.plus(self._pick(a, b, lower), self._pick(a, b, upper)) for a, b in pairs]
            distance *= 2
        (result,) = values
        while width > count:
            width //= 2
            low, high = (self._pick(result, None, range(first, first + width)) for first in (0, width))
            result = self.plus(low, high)
        return result
