"""Numbers, and tuples of them, as plain fields: each number's value, and a tag if its class may vary."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import FLOAT, INT, INT_MAX, INT_MIN, DType
from autograph.runtime.passes.uses import Uses

_TAG = np.dtype(np.int8)
_EXACT_IN_A_FLOAT = 2**53
_NUMPY_CLASSES = {np.dtype(code).type for code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()}


class NumberClass(NamedTuple):
    dtype: DType
    python: bool


@dataclass(frozen=True)
class Number:
    classes: tuple[NumberClass, ...]
    has_large_ints: bool

    @cached_property
    def dtype(self) -> DType | None:
        """One that holds them all, and in which they compare as they would have."""
        dtypes = {each.dtype for each in self.classes}
        if len(dtypes) == 1:
            return dtypes.pop()
        if all(np.can_cast(dtype, INT.dtype) for dtype in dtypes):
            return INT.dtype
        return FLOAT.dtype if dtypes == {INT.dtype, FLOAT.dtype} and not self.has_large_ints else None


Layout = Number | tuple["Layout", ...]


class Unboxed(NamedTuple):
    """A number. `tag` is the position of its class."""

    layout: Number
    value: Value
    tag: Value

    def is_a(self, b: Builder, cls: NumberClass) -> Value:
        classes = self.layout.classes
        return b.equal(self.tag, scalar(classes.index(cls), _TAG)) if cls in classes else b.any()


Member = Unboxed | list["Member"]


def _constant_class(number: Any) -> NumberClass | None:
    is_python = type(number) in (bool, float) or (type(number) is int and INT_MIN <= number <= INT_MAX)
    return NumberClass(np.asarray(number).dtype, is_python) if is_python or type(number) in _NUMPY_CLASSES else None


def _is_nan(boxed: Value) -> bool:
    return isinstance(boxed, Const) and isinstance(boxed.value, float | np.floating) and bool(np.isnan(boxed.value))


def _choices(boxed: Value) -> list[Value]:
    """What each side of the `if` that made an object gives for it."""
    assert boxed.node
    return [block.nodes[-1].inputs[boxed.node.outputs.index(boxed)] for block in boxed.node.blocks]


def _members(boxed: Value) -> list[Value] | None:
    if isinstance(boxed, Const):
        return [Const(boxed.type, member) for member in boxed.value] if type(boxed.value) is tuple else None
    return boxed.node.inputs if boxed.node and boxed.node.op == "tuple" else None


def layout_of(boxed: Value, uses: Uses) -> Layout | None:
    """Of an object that the graph makes from numbers."""
    node = boxed.node
    if (members := _members(boxed)) is not None:
        if any(map(_is_nan, members)):
            return None  # tuples compare as equal where they hold the same NaN object
        layouts = [layout for member in members if (layout := layout_of(member, uses))]
        return tuple(layouts) if members and len(layouts) == len(members) else None
    if isinstance(boxed, Const):
        cls = _constant_class(boxed.value)
        return cls and Number((cls,), cls.dtype.kind in "iu" and abs(int(boxed.value)) > _EXACT_IN_A_FLOAT)
    if node and node.op == "box" and not node.inputs[0].is_array and node.inputs[0].dtype.kind != "c":
        dtype = node.inputs[0].dtype
        return Number((NumberClass(dtype, node.attrs.get("python", False)),), dtype.kind in "iu")
    if node and node.op == "if":
        inside = [each for block in node.blocks for each in block.walk()]
        only_boxes = all(each.op in ("box", "tuple", "if", "exit") for each in inside) and not uses.leaves(node)
        is_flat = sum(each.attrs.get("target") is node for each in inside) == 2
        if only_boxes and is_flat and all(output.type == boxed.type for each in inside for output in each.outputs):
            return joined(layout_of(choice, uses) for choice in _choices(boxed))
    return None


def joined(layouts: Iterable[Layout | None]) -> Layout | None:
    """One that holds each of these, if there is any."""

    def join(first: Layout | None, second: Layout | None) -> Layout | None:
        if isinstance(first, Number) and isinstance(second, Number):
            classes = tuple(dict.fromkeys(first.classes + second.classes))
            number = Number(classes, first.has_large_ints or second.has_large_ints)
            return None if number.dtype is None else number
        if not (isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second)):
            return None
        members = [member for member in map(join, first, second) if member]
        return tuple(members) if len(members) == len(first) else None

    layouts = list(layouts)
    return reduce(join, layouts) if layouts else None


def numbers_in(layout: Layout) -> list[Number]:
    return [layout] if isinstance(layout, Number) else [number for member in layout for number in numbers_in(member)]


def field_dtypes(layout: Layout) -> list[DType]:
    return [dtype for n in numbers_in(layout) for dtype in (np.dtype(n.dtype), _TAG)[: 1 + (len(n.classes) > 1)]]


def fields_of(b: Builder, boxed: Value, layout: Layout) -> list[Value]:
    node = boxed.node
    if node and node.op == "if":
        sides = [fields_of(b, choice, layout) for choice in _choices(boxed)]
        return [b.where(node.inputs[0], *pair) for pair in zip(*sides, strict=True)]
    if not isinstance(layout, Number):
        pairs = zip(_members(boxed) or (), layout, strict=True)
        return [field for member, its in pairs for field in fields_of(b, member, its)]
    cls: NumberClass | None
    if node:
        cls = NumberClass(node.inputs[0].dtype, node.attrs.get("python", False))
        value = b.cast(node.inputs[0], np.dtype(layout.dtype))
    else:
        assert isinstance(boxed, Const)
        cls, value = _constant_class(boxed.value), scalar(boxed.value, np.dtype(layout.dtype))
    return [value, scalar(layout.classes.index(cls), _TAG)] if len(layout.classes) > 1 else [value]


def member_of(layout: Layout, fields: Iterator[Value]) -> Member:
    if isinstance(layout, Number):
        return Unboxed(layout, next(fields), next(fields) if len(layout.classes) > 1 else scalar(0, _TAG))
    return [member_of(member, fields) for member in layout]


def values_of(layout: Layout, fields: Sequence[Value]) -> list[Value]:
    """Without the tags, which no comparison looks at."""
    starts = accumulate((len(field_dtypes(number)) for number in numbers_in(layout)), initial=0)
    return [fields[start] for start in starts if start < len(fields)]


def box(b: Builder, member: Member) -> Value:
    if isinstance(member, list):
        return b.emit("tuple", *(box(b, each) for each in member))

    def as_one_of(cls: NumberClass, *others: NumberClass) -> list[Value]:
        def as_this() -> list[Value]:
            return [b.emit("box", b.cast(member.value, cls.dtype), python=cls.python)]

        return b.branch(member.is_a(b, cls), as_this, lambda: as_one_of(*others)) if others else as_this()

    return as_one_of(*member.layout.classes)[0]
