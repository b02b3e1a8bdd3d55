"""Works on whole arrays under a mask, in place of the elements that it selects.

`x[m] = f(a[m], b[m])` becomes `x[...] = where(m, f(a, b), x)`, and `a[m].sum()` becomes `where(m, a, 0).sum()`.
Elementwise loops never trap, so the elements that are not selected may hold anything.
"""

from typing import NamedTuple

from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.editor import Editor
from autograph.runtime.passes.kernels import identity
from autograph.runtime.passes.views import plain


class _Selection(NamedTuple):
    whole: Value
    mask: Value


class Masks(Editor):
    """Each selection gains a whole twin. Whichever of the two ends up unused is dead code."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._aliases = Aliases(graph)
        self._selections: dict[Value, _Selection] = {}

    def visit(self, node: Node) -> None:
        b = self.builder
        if node.op == "compress" and all(map(self._aliases.is_frozen, (node.outputs[0], node.inputs[1]))):
            self._selections[node.outputs[0]] = _Selection(b.copy(node.inputs[0]), node.inputs[1])
        elif node.op == "map" and self._aliases.is_frozen(node.outputs[0]):
            self._map(node)
        elif node.op == "place":
            array, source, mask = node.inputs
            selection = self._selection(source) if source.is_array else _Selection(source, mask)
            if selection and selection.mask is mask:
                b.emit("assign", array, b.where(mask, selection.whole, array))
                return
        elif node.op == "reduce" and not node.attrs["name"].startswith("arg") and node.attrs["axes"]:
            if selection := self._selection(node.inputs[0]):
                name, dtype = node.attrs["name"], selection.whole.dtype
                padded = b.where(selection.mask, selection.whole, scalar(identity(name, dtype), dtype))
                self.replaced[node.outputs[0]] = b.emit(
                    "reduce", padded, name=name, axes=tuple(range(len(padded.shape)))
                )
                return
        self.keep(node)

    def _selection(self, array: Value) -> _Selection | None:
        return self._selections.get(plain(self.builder, array))

    def _map(self, node: Node) -> None:
        selections = {value: self._selection(value) for value in node.inputs if value.is_array}
        masks = {selection and selection.mask for selection in selections.values()}
        if len(masks) == 1 and (mask := masks.pop()):
            wholes = {value: selection.whole for value, selection in selections.items() if selection}
            whole = self.builder.emit("map", *(wholes.get(value, value) for value in node.inputs), **node.attrs)
            self._selections[node.outputs[0]] = _Selection(whole, mask)
