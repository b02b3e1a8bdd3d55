"""Writes a kernel's result over an operand that dies there, which halves the memory that the kernel touches."""

from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.passes.aliases import Aliases, is_fresh
from autograph.runtime.passes.costs import typical
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.kernels import Terms, kernel_of, reads
from autograph.runtime.passes.uses import LOOPS, Uses

_LEAST_BYTES = 16 << 10  # below this, two buffers fit the nearest cache


class Reuse:
    def __init__(self, graph: Graph, terms: Terms) -> None:
        self._graph = graph
        self._terms = terms
        self._aliases, self._density, self._uses = Aliases(graph), Density(graph), Uses(graph)

    def run(self) -> None:
        self._edit(self._graph.body, None)

    def _edit(self, block: Block, owner: Node | None) -> None:
        local = set(block.params if owner and owner.op in LOOPS else ())
        moved: dict[Node, Node] = {}
        for node in block.nodes:
            for inner in node.blocks:
                self._edit(inner, node)
            if node.op == "kernel" and (allocation := self._reuse_in(node, local)):
                moved[node] = allocation
            local.update(output for output in node.outputs if is_fresh(output) and not self._aliases.is_passed(output))
        early = set(moved.values())
        block.nodes = [each for node in block.nodes if node not in early for each in (moved.get(node), node) if each]

    def _reuse_in(self, node: Node, local: set[Value]) -> Node | None:
        """The `empty` node that has become a `reclaim`."""
        kernel = kernel_of(node)
        if kernel.is_ordered:
            return None
        pairs = (
            (write.target, read)
            for write in kernel.writes
            if self._is_made_by(write.target, node)
            for read in reads([write.term])
            if read.source in local and read.source.type == write.target.type and self._dies_at(read.source, node)
        )
        result, read = next(pairs, (None, None))
        if not (result and read and result.node):
            return None
        substitutes = {read: self._terms.read(result)}
        kernel.rewrite(lambda root: self._terms.replaced(root, substitutes))
        kernel.describe_in(node)
        result.node.op, result.node.inputs, result.node.attrs = "reclaim", [read.source], {}
        return result.node

    def _is_made_by(self, result: Value, node: Node) -> bool:
        uses = self._uses
        is_large = None in result.shape or typical(result.shape) * result.dtype.itemsize >= _LEAST_BYTES
        if not (result.node and result.node.op == "empty"):
            return False
        is_beside = uses.enclosing[result.node] is uses.enclosing[node]
        is_read = any(read.source is result for read in reads(kernel_of(node).roots))
        return is_large and is_beside and not is_read and uses.users[result][0] is node

    def _dies_at(self, operand: Value, node: Node) -> bool:
        """Whether the kernel is the array's last use, and reads it only point for point."""
        uses, kernel = self._uses, kernel_of(node)
        if not self._density.is_whole(operand) or operand in kernel.targets:
            return False
        if any(read.source is operand and read.operands for read in reads(kernel.roots)):
            return False
        for user, array in uses.through_views(operand):
            if uses.start[user] > uses.start[node] or (user is node and array is not operand):
                return False
            if user.op in ("box", "call", "pack"):
                return False  # shared memory would be copied first, for nothing
        return all(uses.start[user] <= uses.start[node] for user in uses.users[operand])
