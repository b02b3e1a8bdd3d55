"""Lists the user's lines that run on the host."""

import linecache
from collections.abc import Iterator

from autograph.runtime.graph.ir import Block, Graph, Node


def explain(graph: Graph) -> str:
    reasons: dict[tuple[str, int], dict[str, None]] = {}
    for function in graph.with_callees():
        for node in _nodes_before_a_return(function.body):
            if node.op == "host" and node.attrs.get("reason"):
                file, line, _ = node.location or (graph.name, 0, "")
                reasons.setdefault((file, line), {})[node.attrs["reason"]] = None
    entries = []
    for (file, line), found in sorted(reasons.items()):
        source = linecache.getline(file, line).strip()
        entries.append(f"{file}:{line}: {'; '.join(found)}" + (f"\n    {source}" if source else ""))
    return "\n".join(entries)


def _nodes_before_a_return(body: Block) -> list[Node]:
    """In program order, the nodes from which some path reaches a `return`."""
    found: list[Node] = []
    leads_on: dict[Node, bool] = {}  # for each control node, whether a return can follow it

    def scan(block: Block, is_caught: bool) -> bool:
        can_return = False
        for node in reversed(block.nodes):
            if node.op == "exit":
                can_return = leads_on[node.attrs["target"]]
            elif node.op in ("return", "repeat") or (node.op == "raise" and is_caught):
                can_return = True
            elif node.blocks:
                leads_on[node] = can_return
                inner = [scan(each, caught) for each, caught in _blocks_of(node, is_caught)]
                can_return = any(inner) or (node.op == "for" and can_return)
            if can_return or is_caught:
                found.append(node)
        return can_return

    scan(body, is_caught=False)
    return found[::-1]


def _blocks_of(node: Node, is_caught: bool) -> Iterator[tuple[Block, bool]]:
    for block in reversed(node.blocks):
        yield block, is_caught or (node.op == "try" and block is node.blocks[0])
