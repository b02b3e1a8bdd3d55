"""Finds the carried integers that only ever move one way, and so stay on one side of where they began."""

from collections import defaultdict

from autograph.runtime.graph.affine import as_sum
from autograph.runtime.graph.dead_code import carried, transfers
from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.types import INT

_DEEPEST_BRANCH = 4


def directions(graph: Graph) -> dict[Value, int]:
    """1 for a parameter that never falls, and -1 for one that never rises. Reads the facts left in each block."""
    arrivals: defaultdict[Value, list[tuple[Block, Value]]] = defaultdict(list)
    loops: list[Node] = []
    for block in graph.blocks():
        for node in block.nodes:
            if node.op in ("for", "while"):
                loops.append(node)
            else:
                for value, receiver in transfers(node):
                    arrivals[receiver].append((block, value))

    def is_past(param: Value, sign: int, receiver: Value, depth: int = 0) -> bool:
        # Constant steps only: what the blocks know of other values may hold only further on.
        return all(
            ((total := as_sum(block, value)).terms == ((param, 1),) and total.constant * sign >= 0)
            or (depth < _DEEPEST_BRANCH and _is_branch_output(value) and is_past(param, sign, value, depth + 1))
            for block, value in arrivals[receiver]
        )

    params = (param for loop in loops for param in carried(loop) if param.type == INT)
    return {param: sign for param in params for sign in (1, -1) if is_past(param, sign, param)}


def _is_branch_output(value: Value) -> bool:
    return value.node is not None and value.node.op in ("if", "scope")
