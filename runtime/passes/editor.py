"""Rebuilds a graph in place, so that arrays keep their identity and an alias analysis stays true."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autograph.runtime.graph import simplify
from autograph.runtime.graph.affine import Sum
from autograph.runtime.graph.builder import Builder, Operand, as_value, scalar
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value, next_serial
from autograph.runtime.graph.ops import OPS, Effect, Shaped
from autograph.runtime.graph.rewrite import Rewriter
from autograph.runtime.graph.types import INT, ArrayType

_MOST_HANDED_DOWN = 64


def is_pure(node: Node) -> bool:
    if node.op == "map":
        return not node.outputs[0].is_array
    return node.op in OPS and OPS[node.op].effect is Effect.PURE


def made_by(value: Value, *names: str) -> Node | None:
    node = value.node
    return node if node and node.op == "map" and node.attrs["name"] in names else None


def repeats_only_at_its_end(loop: Node) -> bool:
    (body,) = loop.blocks
    return [node for node in body.walk() if node.attrs.get("target") is loop] == body.nodes[-1:]


class _LateFacts:
    """What a block learns from the checks that follow its first effect or branch, which does not hold before them."""

    def __init__(self, block: Block) -> None:
        self._block, self._has_begun = block, False
        self._before: dict[Any, Any] = {}
        self._learnt: dict[Any, Any] = {}

    def note(self, node: Node) -> None:
        self._has_begun = self._has_begun or not (node.op in ("check", "poll", "load") or is_pure(node))
        if self._has_begun and node.op == "check":
            simplify.assume(after := Block(self._block), node.inputs[0], True)
            self._before.update((key, self._block.recall(key)) for key in after.facts if key not in self._before)
            self._learnt = dict([*self._learnt.items(), *after.facts.items()][-_MOST_HANDED_DOWN:])

    def hand_down(self, node: Node) -> None:
        for inner in node.blocks if self._learnt else ():
            inner.facts = self._learnt | inner.facts

    def withdraw(self) -> None:
        self._block.facts.update(self._before)


class Editor:
    """Subclasses override `visit`. The builder's facts are always those that hold at the node being visited.

    The facts that it leaves in a block hold at each of the block's effects and branches.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.builder = Builder(graph.body)
        self.replaced: dict[Value, Value] = {}

    def run(self) -> None:
        self.graph.body.facts = {}
        self.edit(self.graph.body)

    def edit(self, block: Block) -> None:
        nodes, block.nodes, late = block.nodes, [], _LateFacts(block)
        with self.builder.inside(block):
            for node in nodes:
                node.inputs = [self.replaced.get(value, value) for value in node.inputs]
                self.builder.location = node.location
                late.note(node)
                self.visit(node)
                late.hand_down(node)
        late.withdraw()

    def visit(self, node: Node) -> None:
        self.keep(node)

    def keep(self, node: Node) -> None:
        b = self.builder
        if is_pure(node):
            self.replaced[node.outputs[0]] = b.emit(node.op, *node.inputs, **node.attrs)
            return
        if node.op == "check":
            b.check(node.inputs[0], node.attrs["error"], node.attrs["message"], *node.inputs[1:])
            return
        if node.op in OPS and node.outputs:
            self.measure(node)
            simplify.learn(b.block, node)
        for position, inner in enumerate(node.blocks):
            inner.parent, inner.facts = b.block, {}
            for param in inner.params:  # a bound is recorded on the newest value that it mentions
                param.serial = next_serial()
            if node.op == "if":
                simplify.assume(inner, node.inputs[0], position == 0)
            elif node.op == "for":
                simplify.assume_in_range(inner, inner.params[0], node.inputs[0], node.inputs[1], node.attrs["step"])
            self.edit(inner)
        b.place(node)

    def measure(self, node: Node) -> None:
        """Finds the sizes of a node's result anew, as the values that gave them may be gone."""
        output = node.outputs[0]
        if output.is_array and isinstance(
            result := OPS[node.op].result(self.builder, *node.inputs, **node.attrs), Shaped
        ):
            dims = zip(result.dims, output.shape, strict=True)
            output.dims = tuple(as_value(size if known is None else known) for size, known in dims)
            shape = tuple(size.value if isinstance(size, Const) else None for size in output.dims)
            output.type = ArrayType(output.dtype, shape)


class Copier(Rewriter):
    """Copies some of an `Editor`'s nodes. What is defined outside them keeps its meaning."""

    def __init__(self, builder: Builder, outside: dict[Value, Value]) -> None:
        super().__init__(builder)
        self._outside = outside

    def __getitem__(self, value: Value) -> Value:
        return self.values.get(value) or self._outside.get(value, value)


def substitute(block: Block, replaced: dict[Value, Value]) -> None:
    for node in block.walk():
        for position, value in enumerate(node.inputs):
            while value in replaced:
                node.inputs[position] = value = replaced[value]


def insert_before(graph: Graph, additions: dict[Node, list[Node]]) -> None:
    if additions:
        for block in graph.blocks():
            block.nodes = [each for node in block.nodes for each in (*additions.get(node, ()), node)]


def counted_loop(
    b: Builder,
    start: Operand,
    stop: Operand,
    initial: Sequence[Value],
    trip: Callable[..., list[Value]],
    step: int = 1,
    **attrs: Any,
) -> Node:
    """`trip(index, *carried)` gives the next carried values."""
    loop = b.new_node("for", start, stop, *initial, step=step, **attrs)
    with b.inside(body := b.new_block(loop, [INT, *(value.type for value in initial)])):
        b.terminate("repeat", *trip(*body.params), target=loop)
    for value in initial:
        loop.add_output(value.type)
    b.place(loop)
    return loop


def value_of(b: Builder, total: Sum, replaced: Mapping[Value, Value]) -> Value:
    value = as_value(total.constant)
    for atom, weight in total.terms:
        value = b.map("add", value, b.map("multiply", replaced.get(atom, atom), weight))
    return value


def in_range(b: Builder, array: Value, index: Sequence[Value]) -> Value:
    return b.all(*(b.all(b.at_most(0, at), b.less(at, size)) for at, size in zip(index, b.dims(array), strict=True)))


def load_if(b: Builder, test: Value, array: Value, index: Sequence[Value]) -> Value:
    """Or else zero."""
    return b.branch(test, lambda: [b.emit("load", array, *index)], lambda: [scalar(0, array.dtype)])[0]
