"""Marks the outermost `for` loops whose trips may run in any order, and so on several threads."""

from typing import NamedTuple

from autograph.runtime.graph.affine import Sum
from autograph.runtime.graph.dead_code import carried
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.passes.accesses import Access, accesses, accesses_of, is_unseen, may_fail
from autograph.runtime.passes.aliases import Aliases, Changes, base_of
from autograph.runtime.passes.costs import Costs, inner_trips, most_trips
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.views import Footprint, are_apart

_LEAST_TRIPS = 8
_LEAST_TRIP_CYCLES = 64
_SHARED_BY_ITSELF = 1 << 18  # such an operation fills the cores, without a set of temporaries for each
_LEAST_CYCLES = 40_000
_MOST_INNER_TRIPS = 1 << 24  # of a trip that is never given up
_MOST_WRITES_PASSED = 32  # by a load that is made ahead: each such load looks at them all


class Parallel(NamedTuple):
    """The attribute `parallel` of a `for` node."""

    reductions: tuple[str, ...]
    """For each carried value, the one function that updates it."""
    may_restart: bool
    """Whether a trip may be given up halfway, to answer a signal, and run again from its start."""


class Independence:
    """Reads the facts that an `Editor` left in each block."""

    def __init__(self, graph: Graph, costs: Costs) -> None:
        self._graph, self._costs = graph, costs
        self.aliases, self._density, self._uses = Aliases(graph), Density(graph), Uses(graph)
        self._known_effects: dict[Node, tuple[Changes, list[Access]]] = {}

    def run(self) -> None:
        self._search(self._graph.body)

    def _search(self, block: Block) -> None:
        for node in block.nodes:
            if "parallel" in node.attrs:
                continue
            if node.op == "for" and self._is_worth_it(node) and (parallel := self.analyse(node)):
                node.attrs = node.attrs | {"parallel": parallel}
            else:
                for inner in node.blocks:
                    self._search(inner)

    def _is_worth_it(self, loop: Node) -> bool:
        trips, cycles = most_trips(loop), self._costs.of_block(loop.blocks[0])
        work = (node for node in loop.blocks[0].walk() if node.op in ("kernel", "matmul"))
        if any(self._costs.of_node(node) >= _SHARED_BY_ITSELF for node in work):
            return False
        return trips >= _LEAST_TRIPS and cycles >= _LEAST_TRIP_CYCLES and trips * cycles >= _LEAST_CYCLES

    def analyse(self, loop: Node) -> Parallel | None:
        (body,) = loop.blocks
        reductions = tuple(self._reduction(loop, position) for position in range(len(carried(loop))))
        if not all(reductions) or not all(self._stays_inside(node, loop) for node in body.walk()):
            return None
        shared = [access for access in accesses(body) if not self._is_private(access.array, loop)]
        writes = [access for access in shared if access.is_write]
        if not all(self._are_independent(write, other, loop) for write in writes for other in shared):
            return None
        if may_fail(loop) and not all(is_unseen(each.array, loop, self.aliases, self._uses) for each in writes):
            return None  # trips after the one that fails would leave their writes
        if writes and inner_trips(body.nodes) <= _MOST_INNER_TRIPS:
            return Parallel(reductions, may_restart=False)
        read = [access.array for access in shared if not access.is_write]
        reads_its_writes = any(self.aliases.may_ever_alias(write.array, array) for write in writes for array in read)
        return None if reads_its_writes else Parallel(reductions, may_restart=True)

    def may_load_ahead(self, loop: Node, block: Block, load: Node) -> bool:
        """Whether a `load` in `block` would give the same before the loop's earlier trips have run."""
        array, aliases, uses = load.inputs[0], self.aliases, self._uses
        changes, writes = self._effects(loop)
        if not aliases.may_change(changes, array):
            return True
        last = uses.end[uses.outermost_loop(load, loop.blocks[0].params[0]) or load]
        if changes.last_unknown_code or len(writes) > _MOST_WRITES_PASSED:
            return False
        if any(uses.start[write.node] <= last and aliases.may_alias(write.array, array) for write in writes):
            return False
        (read,) = accesses_of(block, load)
        return all(self._are_independent(write, read, loop) for write in writes)

    def _effects(self, loop: Node) -> tuple[Changes, list[Access]]:
        """What a later trip could find changed, and the writes among that."""
        if loop not in self._known_effects:
            changes = self.aliases.changes(loop)
            if not _goes_on_after_a_call(loop):
                changes = changes._replace(last_unknown_code=0)
            self._known_effects[loop] = changes, [each for each in accesses(loop.blocks[0]) if each.is_write]
        return self._known_effects[loop]

    def _reduction(self, loop: Node, position: int) -> str:
        """Only a function that gives the same result however its operands are grouped."""
        param, users, last = carried(loop)[position], self._uses.users, loop.blocks[0].nodes[-1]
        if param.is_array or param.type == OBJECT or len(users[param]) != 1 or last.attrs.get("target") is not loop:
            return ""
        (update,) = users[param]
        if update.op != "map" or update.inputs.count(param) != 1 or users[update.outputs[0]] != [last]:
            return ""
        if [n for n, value in enumerate(last.inputs) if value is update.outputs[0]] != [position]:
            return ""
        if any(node.attrs.get("target") is loop for node in loop.blocks[0].walk() if node is not last):
            return ""
        name: str = update.attrs["name"]
        exact = ("add", "multiply", "logical_and", "logical_or") if param.dtype.kind in "biu" else ()
        return name if param.dtype.kind != "c" and name in ("maximum", "minimum", *exact) else ""

    def _stays_inside(self, node: Node, loop: Node) -> bool:
        if node.op in ("try", "call", "return") or any(value.type == OBJECT for value in node.inputs + node.outputs):
            return False
        return self._uses.start[node.attrs.get("target", loop)] >= self._uses.start[loop]

    def _is_private(self, array: Value, loop: Node) -> bool:
        sites = self.aliases.sites(array)
        return all(isinstance(site, Value) and self._uses.is_inside(site, loop) for site in sites) and (
            not sites or self._uses.is_inside(base_of(array), loop)
        )

    def _are_independent(self, write: Access, other: Access, loop: Node) -> bool:
        """Whether what one trip writes is out of reach of the other access in every other trip."""
        is_scoped = not any(self._uses.is_inside(base_of(access.array), loop) for access in (write, other))
        if not (self.aliases.may_alias if is_scoped else self.aliases.may_ever_alias)(write.array, other.array):
            return True
        parent, (body,) = write.where.parent, loop.blocks
        if parent is not other.where.parent or self._uses.is_inside(parent, loop) or not self._density.is_whole(parent):
            return False

        def varying(span: tuple[Sum, Sum]) -> set[Value]:
            return {atom for end in span for atom, _ in end.terms if self._uses.is_inside(atom, loop)}

        for written, touched in zip(write.where.spans, other.where.spans, strict=True):
            if not (written and touched and varying(written) | varying(touched) <= {body.params[0]}):
                continue
            if varying(written) and written[0] == written[1] and written == touched:
                return True
            is_one_fixed = not (varying(written) and varying(touched))
            if is_one_fixed and are_apart(body, Footprint(parent, [written]), Footprint(parent, [touched])):
                return True
        return False


def _goes_on_after_a_call(node: Node) -> bool:
    """Calls that only build an exception are not followed by another trip, unless that is caught."""
    blocks = (block for block in node.blocks if block.nodes[-1].op != "raise" or any(n.blocks for n in block.nodes))
    return node.op in ("host", "call", "try") or any(_goes_on_after_a_call(n) for block in blocks for n in block.nodes)
