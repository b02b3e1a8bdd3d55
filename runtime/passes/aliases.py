"""Which arrays may share memory, and what each node reads and writes. Every pass asks here."""

import math
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple

from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import OPS, Effect
from autograph.runtime.passes.kernels import kernel_of, reads

VIEWS = frozenset({"view", "part", "reshape"})
FRESH = frozenset({"map", "empty", "fill", "iota", "gather", "compress", "reduce", "matmul", "reclaim", "roll"})
ESCAPES = frozenset({"box", "call", "return"})
_WRITES = frozenset(name for name, op in OPS.items() if op.effect is Effect.WRITES)
_PURE = frozenset(name for name, op in OPS.items() if op.effect is Effect.PURE)
_ANYWHERE = "any memory that Python can reach"

_DEEPEST_INDUCTION = 4

Sites = frozenset[Hashable]


def base_of(array: Value) -> Value:
    """The array that this one is a view of, at any remove, or else itself."""
    while array.node and array.node.op in VIEWS:
        array = array.node.inputs[0]
    return array


def is_fresh(array: Value) -> bool:
    return array.node is not None and array.node.op in FRESH


def arrays_written(node: Node) -> list[Value]:
    """By the node itself, not by those inside it. So too `arrays_read`."""
    if node.op == "kernel":
        return [target for target in kernel_of(node).targets if target.is_array]
    return node.inputs[:1] if node.op in _WRITES else []


def arrays_read(node: Node) -> list[Value]:
    if node.op == "kernel":
        kernel = kernel_of(node)
        return [term.source for term in reads(kernel.roots)] + [w.target for w in kernel.writes if w.combine]
    if node.op in _PURE:
        return []
    skipped = node.op in _WRITES and not node.attrs.get("combine")
    return [value for value in node.inputs[skipped:] if value.is_array]


def _numbered(graph: Graph) -> Iterator[tuple[int, int, Node]]:
    """Each node with its age, from 1, and the least age of those that may run after it: a loop goes back."""
    loop_start = loop_end = 0
    for age, node in enumerate(graph.body.walk(), 1):
        if age > loop_end and node.op in ("for", "while"):
            loop_start, loop_end = age, age + sum(1 for _ in node.blocks[0].walk())
        yield age, loop_start if age <= loop_end else age, node


def _reached(pending: list[Value], flows: dict[Value, list[Value]]) -> set[Value]:
    found: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in found:
            found.add(value)
            pending += flows.get(value, ())
    return found


class Changes(NamedTuple):
    """What a node may change, with all that is inside it."""

    arrays: tuple[Value, ...] = ()
    last_unknown_code: int = 0
    """The age of its last `host` or `call` node, if it has one."""


class Aliases:
    """A site is the node output that made some memory, a region of the arguments, or `_ANYWHERE`.

    An array that was made after the analysis shares memory with its own views alone.
    """

    def __init__(self, graph: Graph) -> None:
        self._age: dict[Value, int] = {}
        self._sites: dict[Value, Sites] = {param: frozenset([_ANYWHERE]) for param in graph.body.params}
        self._incoming: defaultdict[Value, dict[Node, Value]] = defaultdict(dict)
        self._changes: dict[Node, Changes] = {}
        flows: defaultdict[Value, list[Value]] = defaultdict(list)
        escaping: list[tuple[int, Value]] = []
        self._call_age: dict[Node, int] = {}
        self._last_arrival = 0  # of an array from `_ANYWHERE`
        written: list[Value] = []
        for age, earliest, node in _numbered(graph):
            for output in node.outputs:
                self._age[output] = age
                if output.is_array and node.op in ("unbox", "call"):
                    region = node.attrs.get("region")
                    self._sites[output] = frozenset([_ANYWHERE if region is None else region])
                    self._last_arrival = age if region is None else self._last_arrival
            if node.op in ("host", "call"):
                self._call_age[node] = age
            for value, receiver in transfers(node):
                if receiver.is_array:
                    self._sites.setdefault(receiver, frozenset())
                    self._age.setdefault(receiver, age)
                    flows[base_of(value)].append(receiver)
                    self._incoming[receiver][node] = value
            if node.op in ESCAPES:
                escaping += ((earliest, value) for value in node.inputs if value.is_array)
            written += arrays_written(node)
        self._passed = frozenset(flows)
        self._propagate(flows)
        self._undefined = _reached([source for source in flows if isinstance(source, Undefined)], flows)
        self._escaped = {site: age for age, array in reversed(escaping) for site in self.sites(array)}
        self._written = self._all_sites(written)

    def _propagate(self, flows: dict[Value, list[Value]]) -> None:
        pending = OrderedDict.fromkeys(flows)  # in program order, so that a chain of receivers is walked once
        while pending:
            source, _ = pending.popitem(last=False)
            sites = self.sites(source)
            for receiver in flows.get(source, ()):
                if not sites <= self._sites[receiver]:
                    self._sites[receiver] |= sites
                    pending[receiver] = None

    def _all_sites(self, arrays: Iterable[Value]) -> Sites:
        return frozenset(site for array in arrays for site in self.sites(array))

    def sites(self, array: Value) -> Sites:
        base = base_of(array)
        if base in self._sites:
            return self._sites[base]
        return frozenset() if isinstance(base, Const | Undefined) else frozenset([base])

    def is_outside(self, array: Value) -> bool:
        """Whether the memory may have come from Python."""
        return any(not isinstance(site, Value) for site in self.sites(array))

    def is_exposed(self, array: Value, by_age: float = math.inf) -> bool:
        """Whether Python may reach the memory when the node of that age runs; by default, ever."""
        return self.is_outside(array) or any(
            self._escaped[site] <= by_age for site in self.sites(array) if site in self._escaped
        )

    def is_frozen(self, array: Value) -> bool:
        """Whether nothing changes the array once it is made, or could tell it from a copy."""
        return not self.is_exposed(array) and self._written.isdisjoint(self.sites(array))

    def is_passed(self, array: Value) -> bool:
        """Whether a jump or a loop gives it another name."""
        return base_of(array) in self._passed

    def may_be_undefined(self, array: Value) -> bool:
        """Whether it may stand for a variable that was never assigned, and so has sizes but no elements."""
        return base_of(array) in self._undefined

    def is_sure_to_exist(self, array: Value) -> bool:
        """Whether its elements may be read wherever it is in scope. A view may be out of range until a check."""
        return base_of(array) is array and not self.may_be_undefined(array)

    def may_alias(self, first: Value, second: Value, assumed_apart: tuple[set[Value], ...] = ()) -> bool:
        """For two arrays that are in scope together."""
        first, second = base_of(first), base_of(second)
        if first is second:
            return True
        for one, other in ((first, second), (second, first)):  # what is fresh is not what was there before it
            if is_fresh(one) and (one not in self._age or self._age.get(other, -1) < self._age[one]):
                return False
        if not self.may_ever_alias(first, second) or {first, second} in assumed_apart:
            return False
        # Two buffers that a loop swaps stay apart, by induction over the jumps that pass both.
        ones, others = self._incoming.get(first), self._incoming.get(second)
        if not (ones and others and ones.keys() == others.keys()) or len(assumed_apart) >= _DEEPEST_INDUCTION:
            return True
        return any(self.may_alias(ones[jump], others[jump], (*assumed_apart, {first, second})) for jump in ones)

    def may_ever_alias(self, first: Value, second: Value) -> bool:
        """Also for arrays of different trips of a loop, or of different blocks."""
        sites, other_sites = self.sites(first), self.sites(second)
        return (
            not sites.isdisjoint(other_sites)
            or (_ANYWHERE in sites and self.is_exposed(second, self._last_arrival))
            or (_ANYWHERE in other_sites and self.is_exposed(first, self._last_arrival))
        )

    def changes(self, node: Node) -> Changes:
        if not node.blocks:
            return Changes(tuple(arrays_written(node)), self._call_age.get(node, 0))
        if node not in self._changes:
            inner = [self.changes(each) for block in node.blocks for each in block.nodes]
            bases = dict.fromkeys(base_of(array) for each in inner for array in each.arrays)
            self._changes[node] = Changes(tuple(bases), max((each.last_unknown_code for each in inner), default=0))
        return self._changes[node]

    def may_change(self, changes: Changes, array: Value) -> bool:
        if changes.last_unknown_code and self.is_exposed(array, changes.last_unknown_code):
            return True
        return any(self.may_alias(written, array) for written in changes.arrays)

    def may_ever_change(self, changes: Changes, array: Value) -> bool:
        if changes.last_unknown_code and self.is_exposed(array, changes.last_unknown_code):
            return True
        return any(self.may_ever_alias(written, array) for written in changes.arrays)
