"""Carries a stored element to the next trip that loads it, which takes memory out of the loop's critical path."""

from autograph.runtime.graph.affine import as_sum
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Block, Graph, Node
from autograph.runtime.passes.accesses import index_of, may_fail
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.editor import in_range, insert_before, load_if, repeats_only_at_its_end, value_of
from autograph.runtime.passes.uses import LOOPS, Uses

_MOST_STORES = 32  # each load looks at them all, and a longer trip does not wait on one of them


def carry_stored_elements(graph: Graph) -> None:
    """Reads the facts that an `Editor` left in each block."""
    loops = [node for node in graph.body.walk() if node.op == "for" and _is_simple(node)]
    if not loops:
        return
    search, first_loads = _Search(graph), {}
    for loop in loops:
        b = Builder(Block())
        loads = [node for node in loop.blocks[0].nodes if node.op == "load"]
        for load, store in [(load, store) for load in loads if (store := search.feeder(loop, load))]:
            _carry(b, loop, store, load)
        first_loads[loop] = b.block.nodes
    insert_before(graph, first_loads)


def _is_simple(loop: Node) -> bool:
    """Whether it stores, has no loop inside, and starts its next trip only from its end."""
    (body,) = loop.blocks
    stores = sum(node.op == "store" for node in body.nodes)
    if not 0 < stores <= _MOST_STORES or any(node.op in LOOPS for node in body.walk()):
        return False
    return repeats_only_at_its_end(loop)


class _Search:
    def __init__(self, graph: Graph) -> None:
        self._aliases, self._density, self._uses = Aliases(graph), Density(graph), Uses(graph)

    def feeder(self, loop: Node, load: Node) -> Node | None:
        """The store whose value the next trip's load is sure to find."""
        aliases, uses, array, nodes = self._aliases, self._uses, load.inputs[0], loop.blocks[0].nodes
        earlier = nodes[: nodes.index(load)]
        if uses.is_inside(array, loop):
            return None
        if not aliases.is_sure_to_exist(array) and any(may_fail(node) or uses.leaves(node) for node in earlier):
            return None
        writers = [node for node in nodes if aliases.may_change(aliases.changes(node), array)]
        if any(self._meets(loop, writer, load, 0) is not False for writer in writers if writer in earlier):
            return None
        last = next((writer for writer in reversed(writers) if self._meets(loop, writer, load, 1) is not False), None)
        return last if last and self._meets(loop, last, load, 1) else None

    def _meets(self, loop: Node, store: Node, load: Node, trips_later: int) -> bool | None:
        """Whether they reach the same element, if that is known."""
        if store.op != "store" or store.inputs[0] is not load.inputs[0]:
            return None
        (body,) = loop.blocks
        counter, gaps = body.params[0], []
        for stored, loaded in zip(index_of(store), index_of(load), strict=True):
            one, other = as_sum(body, stored), as_sum(body, loaded)
            is_steady = all(atom is counter or not self._uses.is_inside(atom, loop) for atom, _ in one.terms)
            moved = trips_later * dict(one.terms).get(counter, 0) * loop.attrs["step"]
            gaps.append(other.constant + moved - one.constant if is_steady and one.terms == other.terms else None)
        if any(gaps) and self._density.is_whole(load.inputs[0]):
            return False
        return set(gaps) <= {0} or None


def _carry(b: Builder, loop: Node, store: Node, load: Node) -> None:
    (body,), (loaded,), array, (start, stop) = loop.blocks, load.outputs, load.inputs[0], loop.inputs[:2]
    index = [value_of(b, as_sum(body, position), {body.params[0]: start}) for position in index_of(load)]
    has_trips = b.less(start, stop) if loop.attrs["step"] > 0 else b.less(stop, start)
    loop.inputs.append(load_if(b, b.all(has_trips, in_range(b, array, index)), array, index))
    loop.add_output(loaded.type)
    loaded.node = None
    body.params.append(loaded)
    body.nodes.remove(load)
    body.nodes[-1].inputs.append(store.inputs[1])
