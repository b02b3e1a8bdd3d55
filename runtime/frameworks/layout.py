"""Merges the values that variables have on two paths, and says which arrays must pass through the graph.

A layout is a value in which a `Slot` stands for each part that depends on the path, with a `Node` for each container
around one. What is the same on both paths stays itself, so it keeps its identity and is still a constant.
"""

import enum
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from autograph.runtime.frameworks.arithmetic import fitted
from autograph.runtime.frameworks.array_type import ArrayType
from autograph.runtime.frameworks.bounds import Bounds
from autograph.runtime.frameworks.containers import Parts
from autograph.runtime.frameworks.messages import StagedText
from autograph.runtime.frameworks.places import IMMUTABLE_TYPES, is_same
from autograph.runtime.state import UNBOUND

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

Path: TypeAlias = tuple[Any, ...]
"""A variable, then the keys that lead from its value to one array."""

Values: TypeAlias = dict[Any, Any]
"""The value, or the layout, of each variable. `UNBOUND` marks one whose value does not matter."""

Slots: TypeAlias = dict[Path, ArrayType]


@dataclass(frozen=True)
class Slot:
    type: ArrayType
    bounds: Bounds = field(default=Bounds(), compare=False)


@dataclass(frozen=True)
class Node:
    parts: Parts


@dataclass(frozen=True)
class Taken:
    """A flag that only records which branch ran, so that the test itself can stand for it."""

    branch: bool


class Mismatch(Exception):
    """No one type describes both values. `part` is the way to them from the variable, such as `['w'][0]`."""

    def __init__(self, first: str, second: str, advice: str) -> None:
        self.first, self.second, self.advice = first, second, advice
        self.part = ""


class Merger:
    """Joins values into layouts. `outer_ids` are those of the objects that were there before the statement began."""

    def __init__(self, handler: "FrameworkHandler", outer_ids: Container[int], in_loop: bool) -> None:
        self._handler = handler
        self._outer_ids = outer_ids
        self._in_loop = in_loop

    def join(self, first: Any, second: Any) -> Any:
        """The layout of `first`, a layout or a value, and the value `second`. It is `first` if that suffices."""
        if is_same(first, second) or (second is UNBOUND and self._in_loop):
            return first
        if first is UNBOUND or second is UNBOUND:
            return self._alone(second if first is UNBOUND else first)
        if type(first) is bool and type(second) is bool and not self._in_loop:
            return Taken(first)
        first_type, second_type = self._type_of(first), self._type_of(second)
        if first_type and second_type:
            bounds = Bounds() if self._in_loop else self._handler.bounds_of(first) | self._handler.bounds_of(second)
            slot = Slot(self._handler.join_types(first_type, second_type, self._in_loop), bounds)
            self._check_fit(first, second, slot.type)
            return first if isinstance(first, Slot) and first == slot else slot
        first_parts, second_parts = self._parts_of(first), self._parts_of(second)
        if first_parts and second_parts and first_parts.kind == second_parts.kind:
            if first_parts.children.keys() == second_parts.children.keys():
                return self._join_parts(first, first_parts, second_parts)
        advice = "make it an array of one shape and dtype on both, with a boolean beside it if it may be missing"
        if isinstance(first, StagedText) or isinstance(second, StagedText):
            advice = "print the text where it is formatted"
        if first_parts and second_parts:
            advice = "keep its structure fixed; in place of a list that grows, fill an array that is long enough"
        raise Mismatch(self._describe(first), self._describe(second), advice)

    def _join_parts(self, first: Any, first_parts: Parts, second_parts: Parts) -> Any:
        children = {}
        for key, child in second_parts.children.items():
            try:
                children[key] = self.join(first_parts.children[key], child)
            except Mismatch as mismatch:
                mismatch.part = second_parts.notation.format(key) + mismatch.part
                raise
        if self._in_loop and all(children[key] is child for key, child in first_parts.children.items()):
            return first
        return Node(second_parts._replace(children=children))

    def _alone(self, value: Any) -> Any:
        """The layout of a value that only one path gives."""
        if type(value) in IMMUTABLE_TYPES or isinstance(value, enum.Enum | type):
            return value
        if array_type := self._handler.type_of(value):
            return Slot(array_type)
        if id(value) in self._outer_ids:
            return value
        if parts := self._handler.parts_of(value):
            return Node(parts._replace(children={key: self._alone(child) for key, child in parts.children.items()}))
        raise Mismatch("unassigned", self._describe(value), "create it beforehand, or keep its arrays in a dataclass")

    def _check_fit(self, first: Any, second: Any, target: ArrayType) -> None:
        for value in (first, second):
            if type(value) is int and not self._handler.can_hold(target, value):
                advice = f"{value} is out of range for {target}; use a wider dtype"
                raise Mismatch(self._describe(first), self._describe(second), advice)

    def _type_of(self, layout: Any) -> ArrayType | None:
        return layout.type if isinstance(layout, Slot) else self._handler.type_of(layout)

    def _parts_of(self, layout: Any) -> Parts | None:
        if isinstance(layout, Slot):
            return None
        return layout.parts if isinstance(layout, Node) else self._handler.parts_of(layout)

    def _describe(self, layout: Any) -> str:
        if type(layout) in IMMUTABLE_TYPES:
            return repr(layout)
        if isinstance(layout, StagedText):
            return "formatted text"
        if array_type := self._type_of(layout):
            return str(array_type)
        if (parts := self._parts_of(layout)) and parts.kind in (list, tuple):
            return f"a {parts.kind.__name__} of length {len(parts.children)}"
        if parts and parts.kind is dict:
            return f"a dict with keys {list(parts.children)}"
        return f"an object of class {type(parts.rebuild(parts.children) if parts else layout).__name__}"


def expected_layout(handler: "FrameworkHandler", value: Any) -> Any:
    """The likely layout of a value that is assigned, before the other path is known: numbers and arrays vary."""
    if array_type := handler.type_of(value):
        return Slot(array_type)
    if isinstance(value, tuple) and (parts := handler.parts_of(value)):
        children = {key: expected_layout(handler, child) for key, child in parts.children.items()}
        return Node(parts._replace(children=children))
    return value


def slots_of(layouts: Mapping[Any, Any], prefix: Path = ()) -> Slots:
    slots: Slots = {}
    for key, layout in layouts.items():
        if isinstance(layout, Slot):
            slots[*prefix, key] = layout.type
        elif isinstance(layout, Node):
            slots |= slots_of(layout.parts.children, (*prefix, key))
    return slots


def leaves_for(handler: "FrameworkHandler", slots: Slots, values: Values) -> dict[Path, Any]:
    """The value for each slot, except those that do not matter, or that do not fit a wrong guess."""
    containers = {path[:length] for path in slots for length in range(1, len(path))}

    def leaves(children: Values, prefix: Path) -> Iterator[tuple[Path, Any]]:
        for key, child in children.items():
            if (path := (*prefix, key)) not in containers:
                yield path, child
            elif parts := handler.parts_of(child):
                yield from leaves(parts.children, path)

    found = dict(leaves(values, ()))
    return {path: found[path] for path in slots if path in found and handler.fits(found[path], slots[path])}


def pack(handler: "FrameworkHandler", slots: Slots, values: Values) -> list[Any]:
    """An array for each slot, of zeros if it has no value."""
    found = leaves_for(handler, slots, values)
    return [
        fitted(handler, found[path], target) if path in found else handler.placeholder(target)
        for path, target in slots.items()
    ]


def unpack(
    handler: "FrameworkHandler",
    layouts: Values,
    slots: Slots,
    arrays: list[Any],
    predicate: Any = None,
    bounds: Mapping[Path, Bounds] | None = None,
) -> Values:
    """The inverse of `pack`. `predicate` is the test that `Taken` refers to, and `bounds` replace those of slots."""
    by_path = dict(zip(slots, arrays, strict=True))

    def build(layout: Any, path: Path) -> Any:
        if isinstance(layout, Slot):
            if layout.type.is_number and layout.type.kind:
                known = (bounds or {}).get(path, layout.bounds)
                return handler.number(by_path[path], layout.type.kind, known, layout.type.python_types)
            return by_path[path]
        if isinstance(layout, Taken):
            return handler.truth(predicate) if layout.branch else handler.not_(predicate)
        if isinstance(layout, Node):
            children = layout.parts.children
            return layout.parts.rebuild({key: build(child, (*path, key)) for key, child in children.items()})
        return layout

    return {key: build(layout, (key,)) for key, layout in layouts.items()}
