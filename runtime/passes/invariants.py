"""Moves out of a loop the work that is the same on every trip."""

from autograph.runtime.graph.dead_code import has_effect
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.passes.aliases import Aliases, Changes, arrays_read
from autograph.runtime.passes.costs import Costs, trip_count
from autograph.runtime.passes.editor import insert_before, is_pure
from autograph.runtime.passes.uses import LOOPS, Uses
from autograph.runtime.passes.views import is_broadcast

_TRIPS_WORTH_PACKING = 4


class Invariants:
    """A moved node runs before the checks that guarded it, and even for no trips: it must be unable to go wrong."""

    def __init__(self, graph: Graph, costs: Costs) -> None:
        self._graph = graph
        self._costs = costs
        self._aliases = Aliases(graph)
        self._unchecked: set[Value] = set()  # views that may be out of range where they now stand

    def run(self) -> None:
        self._edit(self._graph.body)
        self._pack_operands()

    def _edit(self, block: Block) -> None:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            for inner in node.blocks:
                self._edit(inner)
            if node.op in LOOPS:
                block.nodes += self._take_from(node)
            block.nodes.append(node)

    def _take_from(self, loop: Node) -> list[Node]:
        (body,) = loop.blocks
        varying, taken, changes = set(body.params), [], self._aliases.changes(loop)
        nodes, body.nodes = body.nodes, []
        is_sure_to_run = bool(trip_count(loop))  # and to be the first thing that anyone could notice
        for node in nodes:
            is_steady = varying.isdisjoint(node.inputs)
            if is_steady and (is_sure_to_run if node.op == "check" else self._may_move(node, changes)):
                taken.append(node)
                if node.op in ("view", "part") and not self._is_in_range(node):
                    self._unchecked.update(node.outputs)
            else:
                is_sure_to_run &= node.op == "poll" or not (node.blocks or has_effect(node))
                varying.update(node.outputs)
                body.nodes.append(node)
        return taken

    def _exists(self, array: Value) -> bool:
        return array not in self._unchecked and not self._aliases.may_be_undefined(array)

    def _is_in_range(self, node: Node) -> bool:
        return all(
            (self._exists(value) and None not in value.shape) if value.is_array else isinstance(value, Const)
            for value in node.inputs
        )

    def _may_move(self, node: Node, changes: Changes) -> bool:
        if is_pure(node):
            return node.op != "is"
        if node.op not in ("load", "map", "reduce", "matmul", "fill", "iota"):
            return False
        result, arrays = node.outputs[0], arrays_read(node)
        if None in result.shape or (result.is_array and not self._aliases.is_frozen(result)):
            return False
        if node.op == "load" and not self._is_in_range(node):
            return False
        if node.attrs.get("name") == "cast" and result.dtype == node.inputs[0].dtype:
            return False  # a copy fuses away where it is
        if node.op == "map" and any(map(is_broadcast, arrays)) and not self._costs.is_small(result):
            return False  # the result is larger than its operands, so reading it may cost more than computing it
        return all(None not in array.shape and self._is_steady(array, changes) for array in arrays)

    def _is_steady(self, array: Value, changes: Changes) -> bool:
        return self._exists(array) and not self._aliases.may_change(changes, array)

    def _pack_operands(self) -> None:
        """Lets the back end rearrange, once, an operand of many products."""
        uses = Uses(self._graph)
        packs: dict[Node, list[Node]] = {}
        for product in uses.start:
            if product.op != "matmul" or any(None in operand.shape for operand in product.inputs):
                continue
            for side in (1, 0):
                operand, outermost, trips = product.inputs[side], None, 1
                if 1 in operand.shape[-2:]:
                    continue
                for loop in uses.nest(product, operand)[1:]:
                    if loop.op in LOOPS:
                        if uses.is_inside(operand, loop) or not self._is_steady(operand, self._aliases.changes(loop)):
                            break
                        outermost, trips = loop, trips * (trip_count(loop) or _TRIPS_WORTH_PACKING)
                if outermost and trips >= _TRIPS_WORTH_PACKING:
                    pack = Node(
                        "pack", [operand], {"side": side, "other": product.inputs[1 - side].shape}, product.location
                    )
                    product.inputs[side] = pack.add_output(operand.type)
                    packs.setdefault(outermost, []).append(pack)
                    break
        insert_before(self._graph, packs)
