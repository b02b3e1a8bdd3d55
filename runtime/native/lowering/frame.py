"""The state of one function while it is emitted: its values, its references, the GIL and the way out on failure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from autograph.runtime.graph.ir import Const, Graph, Node, Undefined
from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.graph.types import ObjectType
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import I1, I8, I64, NULL, VOID, Function, Value
from autograph.runtime.native.kernels.access import clear
from autograph.runtime.native.lowering.placement import Placement
from autograph.runtime.native.lowering.polls import FUEL, Polls
from autograph.runtime.native.lowering.slots import Held, Slots
from autograph.runtime.native.lowering.unit import DETAIL_BYTES, Site, Unit
from autograph.runtime.native.lowering.zeros import zero_fills
from autograph.runtime.native.matmul.indices import Condition, IndexEmitter, as_value
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.native.support import blocks, calls, cpython
from autograph.runtime.native.support.ndarrays import IS_READ_ONLY
from autograph.runtime.native.threads import Pacer, decline_help
from autograph.runtime.passes.aliases import VIEWS
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.uses import Uses

Lowered = Element | Array

BORROWS = frozenset({"item", "lookup", "type"})
_DISTURBS = frozenset("host call poll kernel matmul attribute for while".split())
_STACK_BYTES = {True: 24 << 10, False: 1 << 10}  # for the arrays of the entry, and of a function that may recurse
_LONG_CYCLES = 1 << 19
_FEW_CYCLES = 1 << 9  # such work is never shared among threads
_SURELY_SHARED_CYCLES = 1 << 17


class Analyses:
    """All that the emitter asks about one optimised graph."""

    def __init__(self, graph: Graph, unit: Unit, is_entry: bool) -> None:
        self.uses, self.density = Uses(graph), Density(graph)
        self.placement = Placement(graph, self.uses, self.density, unit.costs, _STACK_BYTES[is_entry], is_entry)
        self.zero_fills = zero_fills(self.uses)
        self.wants_zeros = {array.node for arrays in self.zero_fills.values() for array in arrays}
        self.polls = Polls(unit.costs, self.uses)
        self.cycles = self.polls.scan(graph.body, [])
        self.detail_bytes = DETAIL_BYTES * max((len(n.inputs) for n in self.uses.start if n.op == "check"), default=1)
        self._disturbances = [0]
        for node in self.uses.start:
            self._disturbances.append(self._disturbances[-1] + (node.op in _DISTURBS))

    def last_user(self, value: GraphValue) -> Node | None:
        """Of the value, or of what may borrow from it."""
        last, values = None, [value]
        for each in values:
            for user in self.uses.users.get(each, ()):
                if (user.op in VIEWS or user.op in BORROWS) and user.inputs[0] is each:
                    values += user.outputs
                if last is None or self.uses.start[user] > self.uses.start[last]:
                    last = user
        return last

    def last_use(self, value: GraphValue) -> Node | None:
        """The node of the value's own block after which it is not needed."""
        last = self.last_user(value)
        return last and self.uses.nest(last, value)[-1]

    def may_borrow(self, node: Node) -> bool:
        """Whether no code that could drop a reference runs while the node's result is needed."""
        last = self.last_use(node.outputs[0]) or node
        return self._disturbances[self.uses.start[node]] == self._disturbances[self.uses.end[last] + 1]


def new_context(fn: Function) -> Value:
    context = fn.alloca(I8, calls.CONTEXT_BYTES, align=8)
    clear(fn, context, calls.CONTEXT_BYTES)
    return context


def free_context(fn: Function, context: Value) -> None:
    with fn.if_(fn.icmp("ne", cpython.field(fn, context, calls.HAS_SPARES, I64), 0)):
        fn.call(blocks.FREE_SPARES, VOID, [context])


@dataclass
class Landing:
    """Where failures go, each with the number of its site."""

    label: str
    edges: list[tuple[Sequence[Value], str]] = field(default_factory=list)


class Frame:
    def __init__(
        self, unit: Unit, fn: Function, analyses: Analyses, context: Value, details: Value | None = None
    ) -> None:
        self.unit, self.fn, self.analyses, self.context = unit, fn, analyses, context
        self.e = IndexEmitter(fn)
        self.values: dict[GraphValue, Lowered] = {}
        self.slots = Slots(fn, context)
        self.dying: defaultdict[Node | None, list[GraphValue]] = defaultdict(list)
        self.landing = Landing(fn.fresh("failed"))
        self.details = details or fn.alloca(I8, analyses.detail_bytes, align=8)
        self.fuel = fn.alloca(I64)
        self.pacer: Pacer | None = None
        self.arguments: Sequence[GraphValue] = ()
        """The objects that Python keeps alive for the whole call."""
        self._scratch: dict[int, Value] = {}
        self.loop_depth = 0
        self.may_lack_gil = False
        self.shares_gil = True
        """False on a worker thread, which never has it."""
        self.when_out_of_fuel: Callable[[Node], None] = self.check_signals
        self._setup, self._body = fn.fresh("setup"), fn.fresh("body")
        fn.jump(self._setup)
        fn.start(self._body)

    def finish(self) -> None:
        self.fn.start(self._setup)
        self.slots.reserve()
        self.fn.jump(self._body)

    # Values

    def __getitem__(self, value: GraphValue) -> Lowered:
        if not isinstance(value, Const | Undefined):
            return self.values[value]
        known = value.value if isinstance(value, Const) else None
        if isinstance(value.type, ObjectType):
            return self.unit.object(known)
        if not value.is_array:
            return ir.dtype_constant(value.dtype, 0 if known is None else known)
        if known is None:
            sizes = tuple(size or 0 for size in value.shape)
            return Array(value.dtype, self.context, sizes, (0,) * len(sizes))
        return self._constant_array(known)

    def _constant_array(self, array: np.ndarray) -> Array:
        header = np.zeros(blocks.HEADER_BYTES // 8, np.uint64)
        header[[blocks.COUNT // 8, blocks.OBJECT // 8]] = blocks.PINNED, id(array)
        data, owner = (self.unit.address(each.ctypes.data, each) for each in (array, header))
        return Array(array.dtype, data, array.shape, array.strides, owner=owner, flags=IS_READ_ONLY)

    def array(self, value: GraphValue) -> Array:
        array = self[value]
        assert isinstance(array, Array)
        return array

    def element(self, value: GraphValue) -> Element:
        element = self[value]
        assert not isinstance(element, Array)
        return element

    def register(self, value: GraphValue) -> Value:
        """Of an object, or a scalar that is not complex."""
        register = self[value]
        assert isinstance(register, Value)
        return register

    def index(self, value: GraphValue) -> Index:
        register = self.register(value)
        return register if register.constant is None else int(register.constant)

    def scratch(self, words: int) -> Value:
        """Stack space that is good until the next node."""
        if words not in self._scratch:
            self._scratch[words] = self.fn.alloca(I64, words)
        return self._scratch[words]

    # References

    def new_reference(self, boxed: GraphValue, node: Node) -> Value:
        """For `node` to give away: the one that we hold, if that node is the last to need it."""
        if boxed in self.slots.held and boxed in self.dying.get(node, ()):
            self.slots.empty(self.slots.held[boxed])
            self.slots.forget(boxed)
            return self.register(boxed)
        return cpython.incref(self.fn, self.register(boxed))

    def own(self, value: GraphValue, lowered: Lowered) -> None:
        """Defines an object or an array, whose reference is to be released after its last use."""
        self.values[value] = lowered
        pointer = lowered.owner if isinstance(lowered, Array) else lowered
        assert isinstance(pointer, Value)
        self.slots.hold(value, pointer, is_object=not value.is_array)
        self.dying[self.analyses.last_use(value)].append(value)

    def retain(self, pointer: Value, is_object: bool) -> None:
        if is_object:
            self.take_gil()
            cpython.incref(self.fn, pointer)
        elif pointer is not NULL:
            with self.fn.if_(cpython.is_set(self.fn, pointer), likely=True):
                self.fn.store(self.fn.add(self.fn.load(I64, pointer), 1), pointer)

    def release(self, held: Held) -> None:
        self.slots.empty(held)
        if held.is_object:
            self.take_gil()
            cpython.decref(self.fn, held.pointer, inline=self.loop_depth > 0)
        else:
            self.fn.call(blocks.RELEASE, VOID, [self.context, held.pointer])

    def release_dying(self, node: Node | None) -> None:
        for value in self.dying.pop(node, ()):
            if value in self.slots.held and self.fn.block is not None:
                self.release(self.slots.held[value])
                self.slots.forget(value)

    # Failure

    def fail(self, site: Site | Value) -> None:
        number = site if isinstance(site, Value) else as_value(self.unit.site(site))
        self.landing.edges.append(([number], self.fn.here()))
        self.fn.jump(self.landing.label)

    def fail_unless(self, holds: Value, site: Site) -> None:
        fn, following = self.fn, self.fn.fresh("held")
        self.landing.edges.append(([as_value(self.unit.site(site))], fn.here()))
        fn.branch(holds, following, self.landing.label, likely=True)
        fn.start(following)

    def land(self, landing: Landing) -> Value | None:
        """Starts the code for failures, if there are any, and gives the number of the site."""
        return self.fn.merge(landing.label, landing.edges)[0] if landing.edges else None

    def raise_at(self, site: Value) -> None:
        self.fn.call(calls.RAISE, VOID, [self.context, self.unit.object(self.unit.sites), site, self.details])
        self.may_lack_gil = False

    # The GIL and signals

    def take_gil(self) -> None:
        if self.may_lack_gil:
            fn = self.fn
            with fn.if_(cpython.is_set(fn, cpython.field(fn, self.context, calls.THREAD)), likely=False):
                fn.call(calls.TAKE_GIL, VOID, [self.context])
            self.may_lack_gil = False

    def announce(self, cycles: Index, most_cycles: int) -> None:
        """Before work that touches no object. Polls have counted it already if its size is known."""
        fn = self.fn
        if self.shares_gil and most_cycles >= _FEW_CYCLES:
            is_alone: Condition = False
            if self.pacer and (is_middling := self.e.at_most(cycles, _SURELY_SHARED_CYCLES)):
                is_alone = self.e.all(is_middling, self.pacer.is_alone())
            decline_help(fn, is_alone if isinstance(is_alone, Value) else ir.constant(I1, False))
        if most_cycles < _LONG_CYCLES // 32:
            return
        if isinstance(cycles, Value):
            fn.store(fn.sub(fn.load(I64, self.fuel), cycles), self.fuel)
        if self.shares_gil and most_cycles >= _LONG_CYCLES:

            def drop() -> None:
                fn.call(calls.DROP_GIL, VOID, [self.context])

            self.e.choose(self.e.at_most(_LONG_CYCLES, cycles), drop, lambda: None)
            self.may_lack_gil = True

    def burn(self, cycles: Index, node: Node) -> None:
        fn = self.fn
        left = fn.sub(fn.load(I64, self.fuel), cycles)
        fn.store(left, self.fuel)
        with fn.if_(fn.icmp("slt", left, 0), likely=False):
            self.when_out_of_fuel(node)
        self.may_lack_gil = self.shares_gil

    def check_signals(self, node: Node) -> None:
        self.fn.store(as_value(FUEL), self.fuel)
        self.fail_unless(self.fn.call(calls.POLL, I1, [self.context]), Site(node.location))
