"""Finds the reshapes of which a program could tell whether they view or copy.

The branch that `ravel` and `np.ascontiguousarray` make, between an array and its copy, counts as a reshape.
"""

from collections.abc import Iterator

from autograph.runtime.calling.writes import is_write, memory_sources, with_sources
from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.passes.aliases import base_of, is_fresh

_READS_NO_ELEMENT = frozenset({"view", "part", "dim", "stride", "writeable"})


def reshaped_by(node: Node) -> Value | None:
    """The array whose memory order decides whether the node views or copies it."""
    array = None
    if node.op == "reshape" and not node.following:
        array = node.inputs[0]
    elif node.op == "if" and len(node.outputs) == 1 and [len(block.nodes) for block in node.blocks] == [1, 2]:
        (same,), (copy, other) = (block.nodes for block in node.blocks)
        is_copy = copy.attrs.get("name") == "cast" and not copy.following and other.inputs == copy.outputs
        array = copy.inputs[0] if is_copy and same.inputs == copy.inputs else None
    return array if array and len(array.shape) > 1 else None


def telling_operands(graph: Graph) -> list[Value]:
    """Of the reshapes for which one of the operand and the result is written, and the other may then be read."""
    nodes = [node for each in graph.with_callees() for node in each.body.walk()]
    reshapes = {node: array for node in nodes if node.op in ("reshape", "if") and (array := reshaped_by(node))}
    if not (reshapes and any(map(is_write, nodes))):
        return []
    uses = _Uses(graph, nodes)
    return [array for node, array in reshapes.items() if uses.can_tell(node, array)]


class _Uses:
    def __init__(self, graph: Graph, nodes: list[Node]) -> None:
        self._nodes, self._own = nodes, set(graph.body.walk())
        self._sources = memory_sources(graph)
        self._boxed = with_sources([node.inputs[0] for node in nodes if node.op == "box"], self._sources)
        self._loops: dict[Node, list[list[Node]]] = {}  # the nodes of each loop around a reshape, outermost first
        for loop in (node for node in nodes if node.op in ("for", "while")):
            inside = list(loop.blocks[0].walk())
            for node in inside:
                if node.op in ("reshape", "if"):
                    self._loops.setdefault(node, []).append(inside)

    def _after(self, reshape: Node) -> Iterator[tuple[Node, set[Node]]]:
        """The nodes that may run later, each with those that have run again by then."""
        position = self._nodes.index(reshape) + 1 + sum(len(block.nodes) for block in reshape.blocks)
        for inside in reversed(self._loops.get(reshape, ())):
            end, again = self._nodes.index(inside[-1]) + 1, set(inside)
            yield from ((node, set()) for node in self._nodes[position:end])
            yield from ((node, again) for node in inside)
            position = end
        yield from ((node, set()) for node in self._nodes[position:])

    def _is_private(self, array: Value) -> bool:
        return array not in self._boxed and (array in self._sources or is_fresh(array))

    def can_tell(self, reshape: Node, operand: Value) -> bool:
        (result,), shared = reshape.outputs, with_sources([operand], self._sources)
        apart: dict[Value, list[Value]] = self._sources | {result: []}
        is_exposed = reshape not in self._own or not all(map(self._is_private, shared))
        is_result_stale = is_operand_stale = False
        for node, again in self._after(reshape):
            if node.op in _READS_NO_ELEMENT:
                continue
            arrays = [each for each in node.inputs if each.is_array and not _is_made_anew(each, again)]
            used = with_sources(arrays, apart)
            if (is_result_stale and result in used) or (is_operand_stale and not used.isdisjoint(shared)):
                return True
            if is_write(node) and node.inputs[0] in arrays:
                written = with_sources(node.inputs[:1], apart)
                is_operand_stale |= result in written
                is_result_stale |= not written.isdisjoint(shared)
                if (is_operand_stale and is_exposed) or (is_result_stale and result in self._boxed):
                    return True
        return False


def _is_made_anew(array: Value, again: set[Node]) -> bool:
    return is_fresh(base := base_of(array)) and base.node in again
