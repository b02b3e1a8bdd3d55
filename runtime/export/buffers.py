"""Gives each array a buffer, and finds where a write to one buffer must be repeated on another.

An array that a branch or a loop passes on gets a buffer of its own, with a copy of the elements. That goes unseen
unless one of the two is written and the other is then read. If they may be the same array, each carries an identity
at run time, and the write is mirrored when those are equal. If one may be a part of the other, the read is refused.

`passes.aliases` cannot tell this: it ignores the order of nodes, so two buffers that a loop swaps always alias.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.export.refusals import Inexpressible, refusing_at
from autograph.runtime.graph.builder import is_size_of
from autograph.runtime.graph.dead_code import carried, initial, transfers
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import split_view
from autograph.runtime.passes.aliases import VIEWS, arrays_read, arrays_written
from autograph.runtime.passes.lifetimes import Lifetimes


class Origins:
    """Where arrays come from. The parameters in `strided` are not C-contiguous."""

    def __init__(self, graph: Graph, strided: Collection[Value]) -> None:
        self._strided = strided
        self._same: dict[Value, Value] = {}
        self.incoming: defaultdict[Value, list[Value]] = defaultdict(list)
        ages: dict[Value, int] = {}
        for age, node in enumerate(graph.body.walk()):
            ages.update(dict.fromkeys([*node.outputs, *(each for b in node.blocks for each in b.params)], age))
            for value, receiver in transfers(node):
                if receiver.is_array and not isinstance(value, Undefined):
                    self.incoming[receiver].append(value)
        count = -1
        while count < (count := len(self._same)):
            for receiver, values in self.incoming.items():
                sources = set(map(self.origin, values)) - {receiver}
                if len(sources) == 1 and ages.get(source := sources.pop(), -1) < ages[receiver]:
                    self._same[receiver] = source

    def origin(self, value: Value) -> Value:
        """The older value that this one always is, or else itself."""
        while value in self._same:
            value = self._same[value]
        return value

    def view_node(self, array: Value) -> Node | None:
        """The node that made the array, if it is sure to have made a view."""
        node = self.origin(array).node
        if node and node.op in VIEWS and (node.op != "reshape" or self.is_dense(node.inputs[0])):
            return node
        return None

    def buffer(self, array: Value) -> Value:
        while node := self.view_node(array):
            array = node.inputs[0]
        return self.origin(array)

    def ancestors(self, array: Value) -> Iterator[Value]:
        """The array, and all that it may be or be a view of."""
        pending, seen = [array], set()
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                yield value
                pending += self.incoming.get(value, ())
                if value.node and value.node.op in VIEWS:
                    pending.append(value.node.inputs[0])

    def is_dense(self, array: Value) -> bool:
        """Whether the array is sure to be C-contiguous."""
        return not any(each in self._strided or _may_leave_gaps(each) for each in self.ancestors(array))


def _may_leave_gaps(array: Value) -> bool:
    node = array.node
    if isinstance(array, Const):
        return not array.value.flags.c_contiguous
    if node is None or node.op != "view":
        return node is not None and node.op == "part"
    base, axes = node.inputs[0], node.attrs["axes"]
    _, sizes, steps = split_view(node.inputs[1:], axes)
    moving = [k for k, size in enumerate(array.shape) if size != 1]
    if not moving:
        return False
    first = min(axes[moving[0]], default=0)
    return not (
        [axes[k] for k in moving] == [(axis,) for axis in range(first, len(base.shape)) if base.shape[axis] != 1]
        and all(isinstance(step := steps[k], Const) and step.value == 1 for k in moving)
        and all(is_size_of(sizes[k], base, axes[k][0]) for k in moving[1:])
    )


class _Shares(NamedTuple):
    """`holder` and `other` may be one array, or, unless `is_whole`, parts of one."""

    holder: Value
    other: Value
    is_whole: bool


class _Missed(NamedTuple):
    """`holder` has its elements from `buffer`, which a write to another buffer may have had to change."""

    holder: Value
    buffer: Value
    write: Node
    is_whole: bool


_Facts = frozenset[_Shares | _Missed]


class Buffers(Origins):
    """What the writes of a graph reach.

    Attributes:
        mirrors: For a write, the other buffers that it changes if they have the written buffer's identity.
        changed: The parameters that a write may reach.
        identified: The buffers that need an identity at run time.
    """

    def __init__(self, graph: Graph, strided: Collection[Value], target: str, identify_results: bool) -> None:
        super().__init__(graph, strided)
        self._target, self._params, self._identify_results = target, graph.body.params, identify_results
        self._arriving: defaultdict[tuple[str, Node], _Facts] = defaultdict(frozenset)
        self._compared: set[Value] = set()
        self.mirrors: defaultdict[Node, set[Value]] = defaultdict(set)
        self._lifetimes = Lifetimes(graph.body, lambda node: map(self.buffer, node.inputs))
        self._flow(graph.body, frozenset())
        self._writes = {buffer: node for node in graph.body.walk() for buffer in self.written_by(node)}
        self.changed = [param for param in self._params if param in self._writes]
        self.identified = {each for buffer in self._compared for each in self.ancestors(buffer)}

    def written_by(self, node: Node) -> list[Value]:
        mirrors = sorted(self.mirrors.get(node, ()), key=lambda buffer: buffer.serial)
        return [*map(self.buffer, arrays_written(node)), *mirrors]

    def refuse_overlaps(self, objects: Mapping[Value, Any]) -> None:
        """Each parameter is a buffer of its own, which is wrong if one that is written shares memory with another."""
        for written, other in itertools.product(self.changed, objects):
            if written is not other and written in objects and other.is_array:
                if np.shares_memory(objects[written], objects[other]):
                    with refusing_at(self._writes[written].location, self._target):
                        cause = f"a write to `{written.name}`, which shares memory with `{other.name}`"
                        raise Inexpressible(cause, "use a copy of one of them")

    def _flow(self, block: Block, facts: _Facts) -> None:
        for node in block.nodes:
            facts = frozenset(fact for fact in facts if self._still_matters(fact, node))  # or they grow as a cube
            if node.op in ("exit", "repeat"):
                self._arriving[node.op, node.attrs["target"]] |= self._passed(facts, transfers(node))
            elif node.op in ("while", "for"):
                facts = self._flow_through_loop(node, facts)
            elif node.blocks:
                for inner in node.blocks:
                    self._flow(inner, facts)
                facts = self._arriving["exit", node]
            elif not (node.op in VIEWS and self.view_node(node.outputs[0])):
                facts = self._flow_through_operation(node, facts)

    def _still_matters(self, fact: _Shares | _Missed, node: Node) -> bool:
        def is_needed(buffer: Value) -> bool:
            return buffer in self._params or self._lifetimes.is_needed(buffer, node)

        if not is_needed(fact.holder):
            return False
        if isinstance(fact, _Shares):
            return is_needed(fact.other)
        return not (fact.is_whole and fact.buffer in self.mirrors.get(fact.write, ()))

    def _flow_through_loop(self, loop: Node, facts: _Facts) -> _Facts:
        self._arriving["repeat", loop] |= self._passed(facts, zip(initial(loop), carried(loop), strict=True))
        before = None
        while before != self._arriving["repeat", loop]:
            before = self._arriving["repeat", loop]
            self._flow(loop.blocks[0], before)
        if loop.op == "while":
            return self._arriving["exit", loop]
        return self._passed(self._arriving["repeat", loop], zip(carried(loop), loop.outputs, strict=True))

    def _flow_through_operation(self, node: Node, facts: _Facts) -> _Facts:
        read = set(map(self.buffer, arrays_read(node)))
        self._read(read, facts, node)
        if node.op == "return" and self._identify_results:
            visible = read.union(self._params)
            for fact in facts:
                if isinstance(fact, _Shares) and fact.is_whole and fact.holder in read and fact.other in visible:
                    self._compared.update((fact.holder, fact.other))
        for buffer in map(self.buffer, arrays_written(node)):
            others = [fact for fact in facts if isinstance(fact, _Shares) and fact.holder is buffer]
            facts |= {_Missed(each.other, each.other, node, each.is_whole) for each in others}
            self._read(self._params, facts, node)  # the caller sees them, even if the run fails
        if node.op == "reshape":
            return self._passed(facts, [(node.inputs[0], node.outputs[0])], may_be_whole=False)
        return self._passed(facts, [(Undefined(output.type), output) for output in node.outputs])

    def _read(self, buffers: Collection[Value], facts: _Facts, reader: Node) -> None:
        for fact in facts:
            if isinstance(fact, _Missed) and fact.holder in buffers:
                if not fact.is_whole:
                    name = f"`{fact.holder.name}`" if fact.holder.name else "another array"
                    with refusing_at(fact.write.location or reader.location, self._target):
                        raise Inexpressible(
                            f"this write: whether it also changes {name} depends on the path taken, or on a layout",
                            "copy the view, or choose an index in the branch and take the view after it",
                        )
                self.mirrors[fact.write].add(fact.buffer)
                self._compared.update((fact.buffer, self.buffer(fact.write.inputs[0])))

    def _passed(self, facts: _Facts, moves: Iterable[tuple[Value, Value]], may_be_whole: bool = True) -> _Facts:
        """The facts once each receiver has been given its value, all at the same time."""
        moves = [(value, to) for value, to in moves if to.is_array and self.origin(to) is to]
        if not moves:
            return facts
        replaced = {receiver for _, receiver in moves}
        receivers: defaultdict[Value, list[tuple[Value, bool]]] = defaultdict(list)
        for value, receiver in moves:
            if not isinstance(buffer := self.buffer(value), Const | Undefined):
                receivers[buffer].append((receiver, may_be_whole and self.origin(value) is buffer))

        def heirs(buffer: Value) -> list[tuple[Value, bool]]:
            return receivers.get(buffer, []) + ([] if buffer in replaced else [(buffer, True)])

        after: set[_Shares | _Missed] = set()
        for fact in (*facts, *(_Shares(buffer, buffer, True) for buffer in receivers)):
            for holder, is_whole in heirs(fact.holder):
                if isinstance(fact, _Missed):
                    after.add(fact._replace(holder=holder))
                else:
                    after.update(
                        _Shares(holder, other, fact.is_whole and is_whole and is_other_whole)
                        for other, is_other_whole in heirs(fact.other)
                        if other is not holder
                    )
        return frozenset(after)
