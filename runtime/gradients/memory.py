"""Which arrays are written, and when.

A base is an array that is not a view. Each has a shadow of its own, even a loop's parameter or a branch's output,
which is another name for memory that already had one. That is right as long as nothing is written under one name
and then read under another, which `Memory` finds out by following the names along each path.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator
from typing import NamedTuple

from autograph.runtime.gradients import hosts
from autograph.runtime.gradients.region import Point, Region
from autograph.runtime.graph.builder import is_size_of
from autograph.runtime.graph.dead_code import carried, initial, transfers
from autograph.runtime.graph.ir import Block, Const, Node, Undefined, Value
from autograph.runtime.graph.ops import split_view
from autograph.runtime.passes.aliases import VIEWS, arrays_read, arrays_written, base_of, is_fresh
from autograph.runtime.passes.lifetimes import Lifetimes


class _Names(NamedTuple):
    shared: frozenset[tuple[Value, Value]] = frozenset()  # bases that may be one memory, in both orders
    stale: frozenset[tuple[Value, Node]] = frozenset()  # a base, and a write that reached it under another name

    def merged(self, other: "_Names") -> "_Names":
        return _Names(self.shared | other.shared, self.stale | other.stale)

    def of_needed(self, is_needed: Callable[[Value], bool]) -> "_Names":
        """A name that is done with still counts as the second of a pair: the reverse pass may read it."""
        shared = frozenset(pair for pair in self.shared if is_needed(pair[0]))
        return _Names(shared, frozenset(pair for pair in self.stale if is_needed(pair[0])))

    def after(self, moves: Iterable[tuple[Value | None, Value]]) -> "_Names":
        """Once each (source, name) has taken effect, all at the same time. `None` is fresh memory."""
        sources = {name: source for source, name in moves}
        heirs: defaultdict[Value, list[Value]] = defaultdict(list)
        for name, source in sources.items():
            if source is not None:
                heirs[source].append(name)

        def now(name: Value) -> list[Value]:
            return heirs.get(name, []) + [name] * (name not in sources)

        pairs = [*self.shared, *((source, source) for source in heirs)]
        shared = frozenset((a, b) for one, other in pairs for a in now(one) for b in now(other) if a is not b)
        return _Names(shared, frozenset((heir, write) for name, write in self.stale for heir in now(name)))


def _called_nodes(call: Node) -> list[Node]:
    return [node for graph in call.attrs["graph"].with_callees() for node in graph.body.walk()]


def operands_of(node: Node) -> list[Value]:
    """With the values of its caller that a called graph uses."""
    if node.op != "call":
        return node.inputs
    inside = _called_nodes(node)
    own = {value for each in inside for value in (*each.outputs, *(p for block in each.blocks for p in block.params))}
    own.update(param for graph in node.attrs["graph"].with_callees() for param in graph.body.params)
    return [*node.inputs, *(value for each in inside for value in each.inputs if value not in own)]


def _written_by(node: Node) -> list[Value]:
    if node.op != "call":
        return arrays_written(node)
    changed = {base_of(array) for each in _called_nodes(node) for array in arrays_written(each)}
    is_unclear = not all(map(is_fresh, changed))
    return [value for value in operands_of(node) if value.is_array and (is_unclear or base_of(value) in changed)]


def _keeps_density(view: Node) -> bool:
    """Whether it is C-contiguous if its array is: some rows, each of them whole."""
    if view.op != "view":
        return view.op == "reshape"
    array, axes = view.inputs[0], view.attrs["axes"]
    _, sizes, steps = split_view(view.inputs[1:], axes)
    trailing = tuple((axis,) for axis in range(len(array.shape) - len(axes), len(array.shape)))
    is_stepping = any(not (isinstance(step, Const) and step.value == 1) for step in steps)
    inner = zip(sizes[1:], axes[1:], strict=True)
    return axes == trailing and not is_stepping and all(is_size_of(size, array, moved[0]) for size, moved in inner)


class Memory:
    """The exits of `readers` count as reading the arrays that they pass.

    Attributes:
        writes: The nodes that write to each base, in order.
        stale_reads: Each (base that is read, write that changed it under another name).
        clobbered: For each base that changes under another name, if only after its last read, one such write.
        assumed_views: The `reshape` nodes that must turn out not to copy.
    """

    def __init__(self, region: Region, readers: Container[Node]) -> None:
        self._region, self._readers = region, readers
        targets = [(array, node) for node in region.nodes for array in _written_by(node)]
        self._written_views = {view for array, _ in targets for view in _ancestry(array)}
        self.assumed_views: list[Node] = []
        self._bases: dict[Value, Value] = {}
        self.writes: defaultdict[Value, list[Node]] = defaultdict(list)
        for array, node in targets:
            self.writes[self.base(array)].append(node)
        self.stale_reads: dict[tuple[Value, Node], None] = {}
        self.clobbered: dict[Value, Node] = {}
        self._arriving: dict[tuple[str, Node], _Names] = {}
        self._lifetimes = Lifetimes(region.body, lambda node: map(self.base, operands_of(node)))
        known = None
        while targets and known != self._arriving:
            known = dict(self._arriving)
            self._follow(region.body, _Names())
        self._volatile = {base for base, _ in self.stale_reads} | self._exposed()

    def base(self, value: Value) -> Value:
        if value not in self._bases:
            node = value.node
            is_view = node is not None and node.op in VIEWS and (node.op != "reshape" or self._is_view(node))
            self._bases[value] = self.base(node.inputs[0]) if node and is_view else value
        return self._bases[value]

    def _is_view(self, reshape: Node) -> bool:
        """A `reshape` that might copy the array, or its shadow, is a base."""
        *views, root = _ancestry(reshape.inputs[0])
        if not all(view.node and _keeps_density(view.node) for view in views):
            return False
        if is_fresh(root) or root not in self._written_views:
            return True
        if is_needed := reshape.outputs[0] in self._written_views and reshape in self._region.first:
            self.assumed_views.append(reshape)
        return is_needed

    def _exposed(self) -> set[Value]:
        """The bases that Python code could change."""
        nodes = self._region.nodes
        exposed = {node.outputs[0] for node in nodes if node.op == "unbox" and node.outputs[0].is_array}
        if any(node.op == "host" and hosts.may_write(node) for node in nodes) or not exposed.isdisjoint(self.writes):
            return exposed | {self.base(node.inputs[0]) for node in nodes if node.op == "box"}
        return exposed

    def _follow(self, block: Block, names: _Names) -> None:
        for node in block.nodes:
            names = names.of_needed(functools.partial(self._lifetimes.is_needed, at=node))
            if node.op in ("exit", "repeat"):
                self._arrive(node.op, node.attrs["target"], self._moved(names, transfers(node)))
            elif node.op in ("for", "while"):
                self._arrive("repeat", node, self._moved(names, zip(initial(node), carried(node), strict=True)))
                self._follow(node.blocks[0], self._arriving["repeat", node])
                if node.op == "for":
                    ends = zip(carried(node), node.outputs, strict=True)
                    self._arrive("exit", node, self._moved(self._arriving["repeat", node], ends))
            else:
                for inner in node.blocks:
                    self._follow(inner, names)
            if node.blocks:
                names = self._arriving.get(("exit", node), _Names())
            elif node.op not in ("exit", "repeat") or node.attrs["target"] in self._readers:
                names = self._step(node, names)

    def _arrive(self, how: str, target: Node, names: _Names) -> None:
        self._arriving[how, target] = names.merged(self._arriving.get((how, target), names))

    def _moved(self, names: _Names, moves: Iterable[tuple[Value, Value]]) -> _Names:
        arrays = [(value, name) for value, name in moves if name.is_array]
        return names.after((None if isinstance(v, Const | Undefined) else self.base(v), name) for v, name in arrays)

    def _step(self, node: Node, names: _Names) -> _Names:
        read = set(map(self.base, arrays_read(node)))
        self.stale_reads.update({pair: None for pair in names.stale if pair[0] in read})
        for base in map(self.base, _written_by(node)):
            others = {other for one, other in names.shared if one is base}
            self.clobbered.update(dict.fromkeys(others, node))
            names = names._replace(stale=names.stale | {(other, node) for other in others})
        for output in node.outputs:
            if output.is_array and self.base(output) is output:
                names = names.after([(self.base(node.inputs[0]) if node.op == "reshape" else None, output)])
        return names

    def any_write(self, base: Value) -> Node | None:
        """Under any name."""
        return self.writes[base][0] if base in self.writes else self.clobbered.get(base)

    def settling(self, base: Value) -> Point:
        """The point of its own block after which nothing writes to a base."""
        region, defined = self._region, self._region.definition(base)
        if not self.writes.get(base):
            return defined
        last = self.writes[base][-1]
        around = (last, *region.enclosing(region.before(last).block))
        return next(region.after(node) for node in around if region.before(node).block is defined.block)

    def is_settled(self, base: Value, at: Node) -> bool:
        """Whether a node sees a base as it is at its `settling`."""
        if base in self._volatile or not self.writes.get(base):
            return base not in self._volatile
        block, position = self.settling(base)
        return self._region.first[at] > self._region.last[block.nodes[position - 1]]

    def is_reversible(self, base: Value) -> bool:
        """Whether undoing its own writes brings back each of its earlier states."""
        is_plain = all(node.op != "call" for node in self.writes.get(base, ()))
        return is_plain and base not in self._volatile and base not in self.clobbered


def _ancestry(array: Value) -> Iterator[Value]:
    yield array
    if array.node and array.node.op in VIEWS:
        yield from _ancestry(array.node.inputs[0])
