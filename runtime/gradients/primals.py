"""Gives the reverse pass the values of the forward pass: as they are, computed again, or from the tape."""

import math
from collections.abc import Callable, Hashable, Sequence

from autograph.runtime.gradients.memory import Memory
from autograph.runtime.gradients.region import Point, Region
from autograph.runtime.gradients.tape import Make, Slot, Tape
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.ir import Const, Node, Undefined, Value
from autograph.runtime.graph.types import INT, ArrayType, ScalarType, Type
from autograph.runtime.passes.aliases import VIEWS

_DEAR = frozenset(
    "divide sqrt cbrt power exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 sin cos tan arcsin arccos arctan "
    "arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh erf erfc fmod gcd lcm".split()
)
_DEEPEST_RECOMPUTATION = 12


class NeedsUndoing(Exception):
    """The reverse pass must be built again, this time undoing the writes to a base."""

    def __init__(self, base: Value) -> None:
        self.base = base


class Primals:
    """`undone` are the bases of which the reverse pass keeps a copy that it winds back, write by write."""

    def __init__(self, b: Builder, region: Region, memory: Memory, tape: Tape, undone: Sequence[Value]) -> None:
        self._b, self._region, self._memory, self._tape, self.undone = b, region, memory, tape, undone
        self._slots: dict[Hashable, Slot] = {}
        self._copies: dict[Value, Value] = {}
        self._indices: dict[Value, Value] = {}

    def __call__(self, value: Value, at: Node) -> Value:
        """An operand of a node as the node found it, or an output as the node left it."""
        memory, region = self._memory, self._region
        if not value.is_array or isinstance(value, Const | Undefined):
            return self.settled(value)
        base, point = memory.base(value), region.after(at) if value in at.outputs else region.before(at)
        if memory.is_settled(base, at):
            if self._is_free(base) or self._loop_of(base) is None or not self._is_small_part(value):
                return self.settled(value)
        elif base in self.undone:
            return self.replay(value, self._copies[base])
        elif region.loop_around(point) and self._loop_of(base) is None and memory.is_reversible(base):
            raise NeedsUndoing(base)
        return self.snapshot((value, at), value.type, point, lambda b: value)

    def lasting(self, value: Value, at: Node) -> Value:
        """As a call gives it, but never a view of a copy that is still being wound back."""
        found = self(value, at)
        return self._b.copy(found) if self._memory.base(value) in self.undone else found

    def settled(self, value: Value) -> Value:
        """A scalar, or an array once nothing more is written to it."""
        if isinstance(value, Const | Undefined):
            return value
        return self._indices.get(value) or self._once(value, self._loop_of(value), lambda: self._produce(value))

    def dims(self, array: Value) -> list[Value]:
        return [self._dim(array, axis) for axis in range(len(array.shape))]

    def replay(self, view: Value, root: Value) -> Value:
        """The same view of another array, of the shape of its base."""
        if self._memory.base(view) is view:
            return root
        assert view.node is not None
        is_visible = self._region.definition(view).block is self._region.body
        if view.node.op == "reshape" and root is self._memory.base(view) and is_visible:
            return view  # a second one would look like the program's own reading of the base, to `OrderChecks`
        return self.same_view(view.node, self.replay(view.node.inputs[0], root))

    def same_view(self, node: Node, array: Value) -> Value:
        attrs = node.attrs | ({"readonly": False} if node.op == "view" else {})
        return self._b.emit(node.op, array, *map(self.settled, node.inputs[1:]), **attrs)

    def snapshot(self, key: Hashable, type: Type, point: Point, make: Make) -> Value:
        """Something that is computed in the forward pass and may change there later."""
        is_copied = isinstance(type, ArrayType) and self._region.loop_around(point) is None
        return self._kept(key, type, point, (lambda b: b.copy(make(b))) if is_copied else make)

    def set_index(self, loop: Node, index: Value) -> None:
        self._indices[loop.blocks[0].params[0]] = index

    # Undoing writes

    def begin_undoing(self, base: Value) -> None:
        """The array itself must stay as the function left it."""
        point = self._region.definition(base)
        is_visible = point.block is self._region.body
        self._copies[base] = self._b.copy(base if is_visible else self._kept(base, base.type, point, lambda b: base))

    def undo(self, write: Node) -> None:
        b, (target, source, *where), point = self._b, write.inputs, self._region.before(write)
        if self._memory.base(target) not in self.undone:
            return

        def overwritten(forward: Builder) -> Value:
            if write.op == "place":
                return forward.emit("compress", target, *where, *forward.dims(source))
            return target if write.op == "assign" else forward.emit(_READING[write.op], target, *where)

        old = self.snapshot(write, (target if write.op == "assign" else source).type, point, overwritten)
        copy = self.replay(target, self._copies[self._memory.base(target)])
        positions = [self(each, write) for each in where]
        b.emit(write.op, copy, old, *positions, **dict.fromkeys(write.attrs))

    # Choosing between the tape and computing again

    def _once(self, key: Hashable, loop: Node | None, compute: Callable[[], Value]) -> Value:
        fact = ("primal", key, self._tape.row(loop))
        found: Value | None = self._b.block.recall(fact)
        if found is None:
            found = self._b.block.facts[fact] = compute()
        return found

    def _kept(self, key: Hashable, type: Type, point: Point, make: Make) -> Value:
        if key not in self._slots:
            self._slots[key] = self._tape.keep(type, point, make)
        slot = self._slots[key]
        return self._once(slot, slot.loop, lambda: self._tape.read(self._b, slot))

    def _loop_of(self, value: Value) -> Node | None:
        return self._region.loop_around(self._region.definition(value))

    def _produce(self, value: Value) -> Value:
        memory, node = self._memory, value.node
        if (base := memory.base(value)) is not value:
            return self.replay(value, self.settled(base))
        if value in memory.clobbered:
            return self.snapshot((value, None), value.type, memory.settling(value), lambda b: value)
        if self._region.definition(value).block is self._region.body:
            return value
        if node and node.op == "dim":
            return self._dim(node.inputs[0], node.attrs["axis"])
        if node and value not in self._slots and self._is_worth_computing(value, node):
            return self._b.emit(node.op, *(self(each, node) for each in node.inputs), **node.attrs)
        point = memory.settling(value) if self._loop_of(value) else self._region.definition(value)
        return self._kept(value, value.type, point, lambda b: value)

    def _dim(self, array: Value, axis: int) -> Value:
        size, point = array.shape[axis], self._region.definition(array)
        if size is not None or array.dims:
            return self.settled(array.dims[axis]) if array.dims else as_value(size or 0)
        if point.block is self._region.body:
            return self._b.dims(array)[axis]
        return self._kept((array, axis), INT, point, lambda b: b.dims(array)[axis])

    def _is_cheap(self, value: Value, node: Node) -> bool:
        """Whether running its node again would give it, at little cost."""
        memory = self._memory
        if value in memory.writes or value in memory.clobbered:
            return False
        if node.op in VIEWS and memory.base(value) is not value:
            return True
        is_simple = node.op in ("load", "fill", "iota", "reshape") or (
            node.op == "map" and node.attrs["name"] not in _DEAR
        )
        return is_simple and all(memory.is_settled(memory.base(each), node) for each in node.inputs if each.is_array)

    def _is_free(self, value: Value, depth: int = _DEEPEST_RECOMPUTATION) -> bool:
        """Whether it can be had without adding to a loop's tape."""
        if isinstance(value, Const | Undefined) or value in self._slots or value in self._indices:
            return True
        if self._loop_of(value) is None:
            return True
        node = value.node
        if node is None or not depth or not self._is_cheap(value, node):
            return False
        inner = depth - 1 if value.type == INT or node.op in VIEWS else depth // 2
        return all(self._is_free(each, inner) for each in node.inputs)

    def _is_worth_computing(self, value: Value, node: Node) -> bool:
        """It is, too, where one operand no larger than it is taped instead: other rules may need that operand."""
        if self._loop_of(value) is None or not self._is_cheap(value, node):
            return False
        missing = [each for each in dict.fromkeys(node.inputs) if not self._is_free(each)]
        if value.is_array:
            missing = [each for each in missing if each.is_array]
        if len(missing) != 1:
            return not missing
        is_scalar = isinstance(value.type, ScalarType)
        return missing[0].is_array != is_scalar and missing[0].dtype.itemsize <= value.dtype.itemsize

    def _is_small_part(self, view: Value) -> bool:
        """Whether it is better to tape a view than all of its base."""
        base = self._memory.base(view)
        if base is view or view.node is None:
            return False
        if view.node.op != "view" or not all(view.node.attrs["axes"]):
            return self._is_small_part(view.node.inputs[0]) or len(view.shape) < len(base.shape)
        if None in (*view.shape, *base.shape):
            return True
        return 2 * math.prod(filter(None, view.shape)) < math.prod(filter(None, base.shape))


_READING = {"store": "load", "scatter": "gather"}
