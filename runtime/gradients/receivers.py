"""Tidies the arrays that jumps pass, so that the later steps see fewer names and no undefined ones."""

from collections import defaultdict
from collections.abc import Container

from autograph.runtime.gradients.arrays import zero
from autograph.runtime.gradients.region import Region, substitute
from autograph.runtime.graph.dead_code import carried, initial, receivers, transfers
from autograph.runtime.graph.ir import Node, Undefined, Value


def define_arrays(region: Region) -> Region:
    """An array that is never read on some path may still be taped there, or asked for its sizes."""
    for node in region.nodes:
        if node.op in ("exit", "repeat", "for", "while"):
            takers = carried(node) if node.blocks else receivers(node)
            skipped = len(node.inputs) - len(initial(node)) if node.blocks else 0
            for position, taker in enumerate(takers, skipped):
                if taker.is_array and isinstance(node.inputs[position], Undefined):
                    b = region.builder_at(region.before(node), node.location)
                    node.inputs[position] = b.emit("fill", zero(taker), *(size or 0 for size in taker.shape))
    return region.apply_insertions()


def bypass_single_sources(region: Region, kept: Container[Node]) -> None:
    """`a += x` in a loop carries `a`, yet it is one array throughout. The outputs of `kept` nodes stay."""
    sources: defaultdict[Value, list[Value]] = defaultdict(list)
    for node in region.nodes:
        for value, receiver in transfers(node):
            if receiver.is_array and receiver.node not in kept:
                sources[receiver].append(value)
    same: dict[Value, Value] = {}

    def resolved(value: Value) -> Value:
        while value in same:
            value = same[value]
        return value

    known = -1
    while known != len(same):
        known = len(same)
        for receiver, values in sources.items():
            distinct = set(map(resolved, values)) - {receiver}
            if receiver not in same and len(distinct) == 1:
                (source,) = distinct
                if not region.is_defined_in(receiver.node or region.owner[region.definition(receiver).block], source):
                    same[receiver] = source
    substitute(region.body, {receiver: resolved(receiver) for receiver in same})
