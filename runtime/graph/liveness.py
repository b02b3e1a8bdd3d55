"""When a graph's objects can be dropped."""

from collections import defaultdict

from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.types import OBJECT


def dying_objects(graph: Graph) -> dict[Node | Block, list[Value]]:
    """The objects that nothing needs once a node has run, or a block is left. The called graphs are included."""
    dying: defaultdict[Node | Block, list[Value]] = defaultdict(list)
    for block in (block for each in graph.with_callees() for block in each.blocks()):
        last = {param: block.nodes[0] for param in block.params if param.type == OBJECT}
        for node in block.nodes:
            inside = [each for inner in node.blocks for each in inner.walk()]
            last.update((value, node) for user in (node, *inside) for value in user.inputs if value in last)
            last.update((value, node) for value in node.outputs if value.type == OBJECT)
        for value, node in last.items():
            dying[node].append(value)
            dying[block].append(value)  # a jump may skip its last use
    return dict(dying)
