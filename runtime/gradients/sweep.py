"""Differentiates a run of nodes that has just been added to a graph."""

from collections.abc import Mapping, Sequence

from autograph.runtime.gradients import ledger, limits, overlaps, receivers
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.memory import Memory
from autograph.runtime.gradients.primals import NeedsUndoing
from autograph.runtime.gradients.region import Region
from autograph.runtime.gradients.reverse import CustomRule, Reversal
from autograph.runtime.gradients.variables import promote
from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Block, Node, Value


def differentiate(
    b: Builder, start: int, result: Value, inputs: Sequence[Value], rules: Mapping[Node, CustomRule]
) -> list[Value]:
    """Appends the reverse pass of the builder's nodes from `start` on, and returns the gradient for each input.

    Those nodes are changed in place, so the values that they define, and any jumps out of them that are still to
    be closed, stay valid for the caller. The inputs are older than they are.
    """
    body = Block()
    body.nodes = [*b.block.nodes[start:], b.new_node("return", result)]

    def analyse(region: Region) -> tuple[Memory, Activity]:
        memory = Memory(region, rules)
        return memory, Activity(region, memory, inputs, {node: rule.arguments(node) for node, rule in rules.items()})

    region = receivers.define_arrays(Region(body))
    receivers.bypass_single_sources(region, rules)
    region = overlaps.spell_out_assignments(region)
    memory, activity = analyse(region)
    limits.check_program(region, memory, activity)
    region = limits.add_checks(region, memory, activity)
    unboxes = [node for node in region.nodes if node.op == "unbox" and activity.is_varied(node.inputs[0])]
    if unboxes := [node for node in unboxes if activity.is_active(node.outputs[0])]:
        region = ledger.route_through_pile(region, activity, unboxes)
        receivers.bypass_single_sources(region, rules)
    memory, activity = analyse(region)

    undone: list[Value] = []
    while True:
        backward = Builder(Block(b.block))
        reversal = Reversal(backward, region, memory, activity, rules, undone)
        try:
            gradients = reversal.gradients(inputs, scalar(1, result.dtype))
            break
        except NeedsUndoing as need:
            undone.append(need.base)
    reversal.tape.record()
    region.apply_insertions()
    body.nodes[-1:] = [*backward.block.nodes, b.new_node("return", *gradients)]
    promote(body)
    b.block.nodes[start:] = body.nodes[:-1]
    return body.nodes[-1].inputs
