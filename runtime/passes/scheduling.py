"""Gathers neighbouring statements over one index space into one kernel."""

from autograph.runtime.errors import Location
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.ops import OPS, Effect
from autograph.runtime.passes.aliases import Aliases, arrays_read, arrays_written
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.kernels import Kernel, Term, Terms, Write, reads, walk
from autograph.runtime.passes.views import are_apart, are_equal, footprint

_MOST_TERMS = 400
_MOST_STATEMENTS = 12  # each is a stream of stores or a set of accumulators


class Scheduler:
    """Holds one kernel back, for later statements to join. Nodes that do not depend on it go before it."""

    def __init__(self, builder: Builder, terms: Terms, aliases: Aliases, density: Density) -> None:
        self._builder = builder
        self._terms = terms
        self._aliases = aliases
        self._density = density
        self._open: Kernel | None = None
        self._location: Location | None = None

    def may_meet(self, first: Value, second: Value) -> bool:
        """Whether two arrays may have an element in common."""
        if not self._aliases.may_alias(first, second):
            return False
        block = self._builder.block
        one, other = footprint(block, first), footprint(block, second)
        # Different indices are different elements only in an array whose strides do not fold it onto itself.
        return not (are_apart(block, one, other) and self._density.is_whole(one.parent))

    def clashes(self, target: Value, read: Term) -> bool:
        """Whether writing one point of `target` may change what `read` gives at another."""
        if read.operands:  # it is moved away from its array's own elements, to anywhere in the parent
            return self._aliases.may_alias(target, read.source)
        return read.source is not target and self.may_meet(target, read.source)

    def add(self, kernel: Kernel) -> None:
        if self._open and self._can_join(self._open, kernel):
            self._join(self._open, kernel)
            return
        self.flush()
        self._open, self._location = kernel, self._builder.location

    def flush(self) -> None:
        if self._open:
            self._builder.place(self._open.as_node(self._location))
            self._open = None

    def await_scalars(self, node: Node) -> None:
        if self._open and any(
            each.target in node.inputs and not each.target.is_array for each in self._open.reductions
        ):
            self.flush()

    def make_way(self, node: Node) -> None:
        """Places the open kernel, unless `node` may run before it."""
        if self._open and not self._may_precede(node, self._open):
            self.flush()

    def _may_precede(self, node: Node, kernel: Kernel) -> bool:
        if node.op not in OPS or OPS[node.op].effect is Effect.ANY or node.op in ("box", "matmul"):
            return False
        targets = [target for target in kernel.targets if target.is_array]
        if OPS[node.op].effect is Effect.RAISES:
            # A frozen array is written only as it is made, so nobody sees it before the error.
            return all(self._aliases.is_frozen(target) for target in targets)
        sources = [term.source for term in reads(kernel.roots)]
        return not (
            any(self._aliases.may_alias(a, b) for a in arrays_read(node) for b in targets)
            or any(self._aliases.may_alias(a, b) for a in arrays_written(node) for b in targets + sources)
        )

    def _can_join(self, first: Kernel, second: Kernel) -> bool:
        if first.is_ordered or second.is_ordered or not are_equal(self._builder.block, first.dims, second.dims):
            return False
        if first.reductions and second.reductions and first.reduced_axes != second.reduced_axes:
            return False
        if len(first.targets) >= _MOST_STATEMENTS or len(walk(first.roots + second.roots)) > _MOST_TERMS:
            return False
        earlier_reads, later_reads = reads(first.roots), reads(second.roots)
        results = [each.target for each in first.reductions if each.target.is_array]
        touched = [term.source for term in later_reads] + [write.target for write in second.writes]
        return not (
            any(self._aliases.may_alias(result, array) for result in results for array in touched)
            or any(self.clashes(write.target, read) for write in first.writes for read in later_reads)
            or any(self.clashes(write.target, read) for write in second.writes for read in earlier_reads)
            or any(self.clashes(a.target, self._terms.read(b.target)) for a in first.writes for b in second.writes)
        )

    def _join(self, first: Kernel, second: Kernel) -> None:
        written = {self._terms.read(write.target): write.term for write in first.writes}
        second.rewrite(lambda root: self._terms.replaced(root, written))
        writes: dict[Value, Write] = {write.target: write for write in first.writes + second.writes}
        first.writes = list(writes.values())
        first.reductions += second.reductions
        first.reduced_axes = second.reduced_axes if second.reductions else first.reduced_axes
        first.most_points = min(first.most_points, second.most_points)
