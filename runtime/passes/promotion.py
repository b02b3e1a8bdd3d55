"""Keeps in a register an element that a loop updates again and again, as in `c[i, j] += a[i, k] * b[k, j]`."""

from collections import defaultdict
from collections.abc import Hashable

from autograph.runtime.graph.builder import identity_of
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.types import OBJECT, ScalarType
from autograph.runtime.passes.accesses import Access, accesses_of, index_of, is_unseen, may_fail
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.costs import inner_trips
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import Editor, in_range, load_if
from autograph.runtime.passes.uses import LOOPS, Uses
from autograph.runtime.passes.views import are_apart

_MOST_CELLS = 8
_MOST_HIDDEN_TRIPS = 1 << 20  # for which another thread, or a signal's handler, may see the old element

Cell = list[Node]
"""The loads and stores of one element."""


def promote_elements(graph: Graph) -> None:
    """Reads the facts that an `Editor` left in each block."""
    uses = Uses(graph)
    # An array of one element is on the stack, from where it reaches a register anyway.
    stores = [node for node in uses.start if node.op == "store" and node.inputs[0].shape != (1,)]
    regions = {outer for store in stores for outer in _steady_regions(store, uses)}
    if any(map(may_fail, regions)):
        Editor(graph).run()  # an index that has left its loop still has the bounds that a check in there gave it
        uses = Uses(graph)
    if regions and (plans := _Search(graph, uses, regions).within(graph.body)):
        _Promotion(graph, plans).run()


def _steady_regions(store: Node, uses: Uses) -> list[Node]:
    """The loops, and the scopes that they break from, all of whose trips store to one place."""
    place = [store.inputs[0], *index_of(store)]
    around = [node for node in uses.nest(store)[1:] if not any(uses.is_inside(value, node) for value in place)]
    first = next((position for position, node in enumerate(around) if node.op in LOOPS), len(around))
    return [node for node in around[first:] if node.op in (*LOOPS, "scope")]


class _Search:
    def __init__(self, graph: Graph, uses: Uses, regions: set[Node]) -> None:
        self._aliases, self._density, self._uses, self._regions = Aliases(graph), Density(graph), uses, regions

    def within(self, block: Block) -> dict[Node, list[Cell]]:
        plans = {}
        for node in block.nodes:
            if node in self._regions and (cells := self._cells(block, node)):
                plans[node] = cells
            else:
                for inner in node.blocks:
                    plans |= self.within(inner)
        return plans

    def _cells(self, block: Block, region: Node) -> list[Cell]:
        inside = [node for inner in region.blocks for node in inner.walk()]
        if self._uses.leaves(region) or any(node.op in ("try", "call") for node in inside):
            return []
        has_objects = any(value.type == OBJECT for node in inside for value in node.inputs + node.outputs)
        is_brief = not has_objects and not may_fail(region) and inner_trips([region]) <= _MOST_HIDDEN_TRIPS
        everything = list(accesses_of(block, region))
        groups: defaultdict[Hashable, list[Access]] = defaultdict(list)
        for access in everything:
            if access.node.op in ("load", "store"):
                groups[*map(identity_of, (access.array, *index_of(access.node)))].append(access)
        candidates = [
            group
            for group in groups.values()
            if any(access.is_write and region in _steady_regions(access.node, self._uses) for access in group)
            if self._aliases.is_sure_to_exist(group[0].array)
            if is_brief or is_unseen(group[0].array, region, self._aliases, self._uses)
        ]
        return [
            [access.node for access in group]
            for group in candidates[:_MOST_CELLS]
            if all(other in group or self._are_apart(group[0], other) for other in everything)
        ]

    def _are_apart(self, cell: Access, other: Access) -> bool:
        if not self._aliases.may_alias(cell.array, other.array):
            return True
        return self._density.is_whole(cell.array) and are_apart(other.block, cell.where, other.where)


class _Promotion(Editor):
    def __init__(self, graph: Graph, plans: dict[Node, list[Cell]]) -> None:
        super().__init__(graph)
        self._plans = plans
        self._position = {node: n for cells in plans.values() for n, cell in enumerate(cells) for node in cell}
        self._elements: list[Value] = []
        self._passing: set[Node] = set()  # the control nodes that hand the elements on

    def visit(self, node: Node) -> None:
        if node in self._plans:
            self._around(node, [cell[0] for cell in self._plans[node]])
        elif node in self._position and node.op == "load":
            self.replaced[node.outputs[0]] = self._elements[self._position[node]]
        elif node in self._position:
            self._elements[self._position[node]] = node.inputs[1]
        elif self._elements and node.blocks:
            self._pass_through(node)
        else:
            if node.attrs.get("target") in self._passing:
                node.inputs += self._elements
            self.keep(node)

    def edit(self, block: Block) -> None:
        outer = self._elements
        self._elements = block.params[-len(outer) :] if outer and block.params else list(outer)
        super().edit(block)
        self._elements = outer

    def _around(self, region: Node, cells: list[Node]) -> None:
        """Where an element does not exist, the region's own checks keep it from being used."""
        b = self.builder
        places = [[self.replaced.get(value, value) for value in (cell.inputs[0], *index_of(cell))] for cell in cells]
        self._elements = [load_if(b, in_range(b, array, index), array, index) for array, *index in places]
        self._pass_through(region)
        for (array, *index), element in zip(places, self._elements, strict=True):
            self._put_back(array, element, index)
        self._elements = []

    def _put_back(self, array: Value, element: Value, index: list[Value]) -> None:
        def store() -> None:
            b.emit("store", array, element, *index)

        b = self.builder
        b.branch(b.all(in_range(b, array, index), b.emit("writeable", array)), store)

    def _pass_through(self, node: Node) -> None:
        types = [ScalarType(element.dtype) for element in self._elements]
        self._passing.add(node)
        if node.op in LOOPS:
            node.inputs += self._elements
            node.blocks[0].params += map(Value, types)
        self.keep(node)
        self._elements = [node.add_output(type) for type in types]
