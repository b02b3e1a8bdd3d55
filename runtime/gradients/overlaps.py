"""The reverse of an `assign` takes its source to be copied first. This deals with those where NumPy does not."""

from autograph.runtime.gradients.region import Region, require
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.ir import Block, Graph, Value
from autograph.runtime.passes import overlapping
from autograph.runtime.passes.aliases import base_of, is_fresh


class Expansion(overlapping.Expansion):
    def one_by_one(self, target: Value, source: Value, ascends: Value) -> None:
        if base_of(target) is base_of(source):
            super().one_by_one(target, source, ascends)
        else:  # each has a shadow of its own
            cause = "this assignment reads elements that it has overwritten, under another name, and has no gradient"
            require(self.builder, as_value(False), cause, "assign a `.copy()`")


def spell_out_assignments(region: Region) -> Region:
    if not (assignments := list(filter(overlapping.is_exact_assignment, region.nodes))):
        return region
    # The alias analysis takes a fresh array whose making it has not seen to be newer than all others.
    bases = {base_of(value) for node in region.nodes for value in node.inputs if value.is_array}
    makers = [base.node for base in bases if base.node and is_fresh(base) and region.is_free(base)]
    graph = Graph("differentiated")
    graph.body.nodes = [*makers, *region.body.nodes]
    expansion = Expansion(graph)
    for node in reversed(assignments):
        (block, position), expansion.builder = region.before(node), Builder(Block())
        expansion.builder.location = node.location
        expansion.visit(node)
        block.nodes[position : position + 1] = expansion.builder.block.nodes
    return Region(region.body)
