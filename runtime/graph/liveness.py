"""When a graph's objects can be dropped."""

from collections import defaultdict

from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.graph.types import OBJECT


def dying_objects(graph: Graph) -> dict[Node, list[Value]]:
    """For each node, the objects that nothing needs once it has run. Those of the called graphs are included."""
    dying: defaultdict[Node, list[Value]] = defaultdict(list)
    for block in (block for each in graph.with_callees() for block in each.blocks()):
        last = {param: block.nodes[0] for param in block.params if param.type == OBJECT}
        for node in block.nodes:
            inside = [each for inner in node.blocks for each in inner.walk()]
            last.update((value, node) for user in (node, *inside) for value in user.inputs if value in last)
            defined = [value for each in (node, *inside) for value in each.outputs]  # a jump may skip their last uses
            defined += [param for each in (node, *inside) for inner in each.blocks for param in inner.params]
            last.update((value, node) for value in defined if value.type == OBJECT)
        for value, node in last.items():
            dying[node].append(value)
    return dict(dying)
