"""Gives an `exact` assignment a loop for the one case in which NumPy reads elements that it has overwritten."""

from autograph.runtime.graph.ir import Const, Graph, Node, Value
from autograph.runtime.graph.types import INT
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import Editor
from autograph.runtime.passes.views import are_apart, footprint, offsets_and_moves, view_node


def expand_exact_assignments(graph: Graph) -> None:
    if any(map(is_exact_assignment, graph.body.walk())):
        Expansion(graph).run()


def is_exact_assignment(node: Node) -> bool:
    return node.op == "assign" and bool(node.attrs.get("exact"))


def _stride_of(vector: Value) -> tuple[tuple[Value, tuple[int, ...]], Value]:
    """As a step along some axes of an array."""
    if not (view := view_node(vector)):
        return (vector, (0,)), Const(INT, 1)
    (move,) = offsets_and_moves(view)[1]
    return (view.inputs[0], move.along), move.step


class Expansion(Editor):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._aliases, self._density = Aliases(graph), Density(graph)

    def visit(self, node: Node) -> None:
        if not is_exact_assignment(node):
            self.keep(node)
            return
        b, (target, source) = self.builder, node.inputs
        node.attrs = {}
        if self._is_like_a_copy(target, source):
            self.keep(node)
            return
        own, other = (b.emit("stride", each, axis=0) for each in node.inputs)
        same_way = b.any(b.all(b.less(0, own), b.less(0, other)), b.all(b.less(own, 0), b.less(other, 0)))
        clashes = b.all(same_way, b.negate(b.equal(own, other)), b.emit("overlaps", target, source))
        b.branch(clashes, lambda: self.one_by_one(target, source, b.less(0, own)), lambda: self.keep(node))

    def _is_like_a_copy(self, target: Value, source: Value) -> bool:
        """Sure to be so: if the two are apart, or have equal strides, or run opposite ways."""
        block = self.builder.block
        if not self._aliases.may_alias(target, source) or all(map(self._density.is_whole, (target, source))):
            return True
        if are_apart(block, footprint(block, target), footprint(block, source)):
            return True
        (line, step), (other_line, other_step) = _stride_of(target), _stride_of(source)
        if line != other_line:
            return not other_line[1]
        known = [each.value for each in (step, other_step) if isinstance(each, Const)]
        return step is other_step or (len(known) == 2 and bool(known[0] == known[1] or known[0] * known[1] < 0))

    def one_by_one(self, target: Value, source: Value, ascends: Value) -> None:
        """From the lowest address up, unless the target starts inside the source: `raw_array_assign_array`."""
        b = self.builder
        (size,) = b.dims(target)
        last = b.subtract(size, 1)
        start, other_start = (b.view(each, [b.where(ascends, 0, last)], [((0,), 1, 1)]) for each in (target, source))
        is_inside = b.all(b.emit("overlaps", start, source), b.negate(b.emit("overlaps", start, other_start)))
        is_forward = b.map("logical_xor", ascends, is_inside)
        loop = b.new_node("for", 0, size, step=1)
        with b.inside(b.new_block(loop, [INT])):
            (trip,) = b.block.params
            index = b.where(is_forward, trip, b.subtract(last, trip))
            b.emit("store", target, b.emit("load", source, index), index)
            b.terminate("repeat", target=loop)
        b.place(loop)
