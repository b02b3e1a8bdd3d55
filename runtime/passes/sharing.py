"""Computes each value once: repeated reads of unchanged arrays, and loads of what was just stored."""

from collections.abc import Hashable
from typing import NamedTuple

from autograph.runtime.graph import affine
from autograph.runtime.graph.affine import as_sum
from autograph.runtime.graph.builder import identity_of
from autograph.runtime.graph.dead_code import carried, initial
from autograph.runtime.graph.ir import Block, Graph, Node, Undefined, Value
from autograph.runtime.passes.aliases import FRESH, Aliases, Changes, arrays_read
from autograph.runtime.passes.editor import Editor, is_pure
from autograph.runtime.passes.monotony import directions
from autograph.runtime.passes.views import Move, are_equal, is_constant, offsets_and_moves

_MOST_REMEMBERED = 128  # each write looks at them all


class _Known(NamedTuple):
    value: Value
    depends_on: list[Value]


class Sharing(Editor):
    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._aliases = Aliases(graph)
        self._known: dict[Hashable, _Known] = {}
        self._directions = directions(graph)
        self._firsts: dict[Value, Value] = {}

    def edit(self, block: Block) -> None:
        for param in filter(self._firsts.__contains__, block.params):
            travelled = as_sum(block, param).plus(as_sum(block, self._firsts[param]), -1)
            affine.assume_non_negative(block, travelled.times(self._directions[param]))
        # An array from an outer block would have to wait in memory, where computing it again might fuse.
        outer = self._known
        self._known = {key: known for key, known in outer.items() if not known.value.is_array}
        super().edit(block)
        self._known = outer

    def visit(self, node: Node) -> None:
        if node.op == "reshape" and (view := self._as_view(node)):
            self.replaced[node.outputs[0]] = view
            return
        if node.op == "view":
            _, moves = offsets_and_moves(node)
            node.inputs[len(node.inputs) - len(moves) :] = map(_plain_step, moves)
        if node.op in ("for", "while"):
            pairs = zip(carried(node), initial(node), strict=True)
            self._firsts |= {
                p: first for p, first in pairs if p in self._directions and not isinstance(first, Undefined)
            }
        self._forget(self._aliases.changes(node))
        if self._is_shareable(node):
            key = (node.op, *map(identity_of, node.inputs), *node.attrs.items())
            if key in self._known:
                self.replaced[node.outputs[0]] = self._known[key].value
                return
            self._remember(key, node.outputs[0], arrays_read(node))
        elif node.op == "store":
            array, value, *index = node.inputs
            self._remember(("load", *map(identity_of, (array, *index))), value, [array])
        self.keep(node)

    def _is_shareable(self, node: Node) -> bool:
        if node.op != "load" and (node.op not in FRESH or node.op == "empty" or is_pure(node)):
            return False
        return not node.outputs[0].is_array or self._aliases.is_frozen(node.outputs[0])

    def _remember(self, key: Hashable, value: Value, depends_on: list[Value]) -> None:
        self._known[key] = _Known(value, depends_on)
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]

    def _forget(self, changes: Changes) -> None:
        if any(changes):
            self._known = {
                key: known
                for key, known in self._known.items()
                if not any(self._aliases.may_change(changes, array) for array in known.depends_on)
            }

    def _as_view(self, reshape: Node) -> Value | None:
        """Adding or dropping axes of size 1 is a `view`, which the other passes see through."""
        b, (array, *dims) = self.builder, reshape.inputs
        old = [(axis, size) for axis, size in enumerate(b.dims(array)) if not is_constant(size, 1)]
        if not are_equal(b.block, [size for _, size in old], [size for size in dims if not is_constant(size, 1)]):
            return None
        axes = (axis for axis, _ in old)
        moves = [(() if is_constant(size, 1) else (next(axes),), size, 1) for size in dims]
        return b.view(array, [0] * len(array.shape), moves)


def _plain_step(move: Move) -> Value:
    """A broadcast's `0 if size == 1 else 1` is 1 once that size is the view's own: one element takes no step."""
    choice = move.step.node
    test = choice.inputs[0].node if choice and choice.attrs.get("name") == "where" else None
    if choice and test and test.attrs.get("name") == "equal":
        if test.inputs[0] is move.size and is_constant(test.inputs[1], 1):
            return choice.inputs[2]
    return move.step
