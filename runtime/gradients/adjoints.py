"""The cotangent of each active value at one point of the reverse pass.

An array's cotangent belongs to its base. It stays a plain value, which the back end can fuse, until part of it has
to change. From then on it is a shadow: a buffer of our own, whose views are those of the array.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.arrays import reduced, resized, row_of, zero
from autograph.runtime.gradients.memory import Memory
from autograph.runtime.gradients.primals import Primals
from autograph.runtime.graph.builder import Builder, is_size_of, joined_types
from autograph.runtime.graph.ir import Const, Node, Value
from autograph.runtime.graph.ops import split_view
from autograph.runtime.graph.types import INT


class Adjoint(NamedTuple):
    value: Value
    is_shadow: bool = False


def _is(value: Value, number: int) -> bool:
    return isinstance(value, Const) and bool(value.value == number)


class Adjoints:
    """A value that has no entry has a cotangent of zero.

    Attributes:
        pinned: The bases whose shadow was made before the loop being reversed, and so must change in place.
        masked: The values whose cotangent may be zero because the program passed them over.
    """

    def __init__(self, b: Builder, memory: Memory, activity: Activity, primals: Primals) -> None:
        self._b, self._memory, self._activity, self._primals = b, memory, activity, primals
        self.entries: dict[Value, Adjoint] = {}
        self.pinned: frozenset[Value] = frozenset()
        self.masked: set[Value] = set()

    def zeros(self, like: Value) -> Adjoint:
        if not like.is_array:
            return Adjoint(zero(like))
        return Adjoint(self._b.emit("fill", zero(like), *self._primals.dims(like)), True)

    def as_shadow(self, adjoint: Adjoint) -> Adjoint:
        return adjoint if adjoint.is_shadow else Adjoint(self._b.copy(adjoint.value), True)

    def shadow(self, array: Value) -> Value:
        base = self._memory.base(array)
        self.entries[base] = self.as_shadow(self.entries.get(base) or self.zeros(base))
        return self._primals.replay(array, self.entries[base].value)

    def add(self, value: Value, cotangent: Value, is_shadow: bool = False) -> None:
        """`is_shadow` hands over a buffer that nothing else uses. No other cotangent may change later."""
        if not self._activity.is_active(value):
            return
        b = self._b
        if cotangent.shape != value.shape:
            cotangent = resized(b, cotangent, self._primals.dims(value))
        if self._memory.base(value) is not value:
            self._add_to_view(value, cotangent)
        elif value in self.pinned:
            self._add_in_place(self.entries[value].value, cotangent)
        elif value in self.entries:
            self.entries[value] = Adjoint(b.map("add", self.entries[value].value, cotangent), value.is_array)
        else:
            self.entries[value] = Adjoint(cotangent, is_shadow)

    def _add_in_place(self, shadow: Value, cotangent: Value) -> None:
        self._b.emit("assign", shadow, self._b.map("add", shadow, cotangent))

    def _add_to_view(self, view: Value, cotangent: Value) -> None:
        b, node = self._b, view.node
        assert node is not None
        array = node.inputs[0]
        if node.op == "reshape":
            self.add(array, b.emit("reshape", cotangent, *self._primals.dims(array)))
            return
        if node.op == "view" and _covers(node):
            moved = [axes for axes in node.attrs["axes"] if axes]
            total = _sum_broadcasts(b, node, cotangent)
            own = {axes: (position,) for position, axes in enumerate(moved)}
            inverse = [(own.get((axis,), ()), size, 1) for axis, size in enumerate(self._primals.dims(array))]
            total = total if total.is_array else b.emit("fill", total)
            self.add(array, b.view(total, [0] * len(moved), inverse))
            return
        if not may_repeat(array):
            self._add_repeatedly(node, self.shadow(view), cotangent)
            return
        whole = self.zeros(array).value
        self._add_repeatedly(node, self._primals.same_view(node, whole), cotangent)
        self.add(array, whole)

    def _add_repeatedly(self, node: Node, shadow: Value, cotangent: Value) -> None:
        """Several elements of a broadcast or of a sliding window are one element of the shadow."""
        b, repeating = self._b, _repeating_axes(node)
        order = [*repeating, *(axis for axis in range(len(shadow.shape)) if axis not in repeating)]

        def add_rows(target: Value, source: Value, axes: Sequence[int]) -> None:
            if not axes:
                self._add_in_place(target, source)
                return
            loop = b.new_node("for", 0, b.dims(target)[0], step=1)
            with b.inside(b.new_block(loop, [INT])):
                add_rows(row_of(b, target, b.block.params[0]), row_of(b, source, b.block.params[0]), axes[1:])
                b.terminate("repeat", target=loop)
            b.place(loop)

        def reordered(array: Value) -> Value:
            return b.view(array, [0] * len(order), [((axis,), b.dims(shadow)[axis], 1) for axis in order])

        if not repeating:
            self._add_in_place(shadow, cotangent)
            return
        _, _, steps = split_view(node.inputs[1:], node.attrs["axes"])
        moves = [b.negate(b.equal(self._primals.settled(steps[axis]), 0)) for axis in repeating]
        b.branch(
            b.all(not _fixed_repeats(node), *moves),
            lambda: self._add_in_place(shadow, cotangent),
            lambda: add_rows(reordered(shadow), reordered(cotangent), repeating),
        )

    def branch(self, test: Value, *sides: Callable[[], None]) -> None:
        """An `if` of the reverse pass, whose outputs are the cotangents that its sides leave different."""
        b, before, test = self._b, self.entries, self._b.refined(test)
        if isinstance(test, Const):
            sides[not test.value]()
            return
        node, ends = b.new_node("if", test), []
        for side in sides:
            self.entries = dict(before)
            with b.inside(b.new_block(node)):
                side()
            ends.append(self.entries)
        self.entries = ends[0] | ends[1]
        differing = [key for key in self.entries if ends[0].get(key) != ends[1].get(key)]
        self.masked.update(key for key in differing if not all(key in end for end in ends))
        passed = []
        for block, end in zip(node.blocks, ends, strict=True):
            with b.inside(block):
                passed.append([end.get(key) or self.zeros(key) for key in differing])
                b.terminate("exit", *(each.value for each in passed[-1]), target=node)
        b.place(node)
        types = joined_types([[each.value for each in side] for side in passed])
        for key, type, *each in zip(differing, types, *passed, strict=True):
            self.entries[key] = Adjoint(node.add_output(type), all(side.is_shadow for side in each))

    def take(self, values: Iterable[Value]) -> list[Adjoint | None]:
        """The reverse pass has reached the point where these values begin."""
        return [self.entries.pop(value, None) for value in values]


def _covers(view: Node) -> bool:
    """Whether a view has every element of its array, each once but for broadcasts."""
    array, axes = view.inputs[0], view.attrs["axes"]
    offsets, sizes, steps = split_view(view.inputs[1:], axes)
    used = [axis for moved in axes for axis in moved]
    return (
        all(_is(offset, 0) for offset in offsets)
        and len(used) == len(set(used)) == sum(map(bool, axes))
        and all(size == 1 for axis, size in enumerate(array.shape) if axis not in used)
        and all(
            _is(step, 1) and is_size_of(size, array, moved[0])
            for moved, size, step in zip(axes, sizes, steps, strict=True)
            if moved
        )
    )


def _sum_broadcasts(b: Builder, view: Node, cotangent: Value) -> Value:
    new_axes = [axis for axis, moved in enumerate(view.attrs["axes"]) if not moved]
    if any(cotangent.shape[axis] != 1 for axis in new_axes):
        return reduced(b, cotangent, axes=new_axes)
    kept = [((axis,), size, 1) for axis, size in enumerate(b.dims(cotangent)) if axis not in new_axes]
    return b.view(cotangent, [0] * len(cotangent.shape), kept)


def _fixed_repeats(view: Node) -> list[int]:
    """The axes that move nowhere, or along an axis of the array that a later one also moves along."""
    axes, shape = view.attrs["axes"], view.outputs[0].shape
    return [
        axis
        for axis, moved in enumerate(axes)
        if shape[axis] != 1 and (not moved or any(set(moved) & set(later) for later in axes[axis + 1 :]))
    ]


def _repeating_axes(view: Node) -> list[int]:
    """The axes along which an element may come again."""
    if view.op != "view":
        return []
    _, _, steps = split_view(view.inputs[1:], view.attrs["axes"])
    may_stand = {axis for axis, step in enumerate(steps) if not isinstance(step, Const) or not step.value}
    return sorted(may_stand.union(_fixed_repeats(view)))


def may_repeat(array: Value) -> bool:
    """Whether two of its elements may be one element of its shadow."""
    node = array.node
    if node is None or node.op not in ("view", "part", "reshape"):
        return False
    return bool(_repeating_axes(node)) or may_repeat(node.inputs[0])
