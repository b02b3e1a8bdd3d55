"""One unsigned test finds an index that is in range and not negative. Only the others are checked and wrapped."""

import numpy as np

from autograph.runtime.graph.builder import Builder, as_value, identity_of
from autograph.runtime.graph.ir import Block, Const, Node, Value
from autograph.runtime.passes.editor import made_by

_UNSIGNED = np.dtype(np.uint64)
_ZERO = as_value(0)
_FARTHEST = 4  # nodes from an index's check to its wrapping


def branch_on_usual_indices(block: Block, is_in_loop: bool = False) -> None:
    """This hides what an index is, so it comes last. What runs in lanes is left alone."""
    rewritten: dict[Node, list[Node]] = {}
    for position, node in enumerate(block.nodes):
        if "lookahead" not in node.attrs:
            for inner in node.blocks:
                branch_on_usual_indices(inner, is_in_loop or node.op in ("for", "while"))
        if is_in_loop and node.op == "check":
            for later in block.nodes[position + 1 : position + 1 + _FARTHEST]:
                if later not in rewritten and (size := _size_wrapped_by(later, node)):
                    rewritten |= {node: _branch(node, later, size), later: []}
                    break
    block.nodes = [each for node in block.nodes for each in rewritten.get(node, [node])]


def _operands(value: Value, name: str) -> list[Value]:
    return node.inputs if (node := made_by(value, name)) else []


def _size_wrapped_by(node: Node, check: Node) -> Value | None:
    """If the node is `where(i < 0, i + n, i)` and the check is `-n <= i < n`, then `n`."""
    if node.op != "map" or node.attrs["name"] != "where" or not (ends := _operands(check.inputs[0], "logical_and")):
        return None
    is_negative, wrapped, index = node.inputs
    low, high = _operands(ends[0], "less_equal"), _operands(ends[1], "less")
    if not (low and high and low[1] is index and high[0] is index and _is_negation(low[0], size := high[1])):
        return None
    found = [list(map(identity_of, _operands(*pair))) for pair in ((is_negative, "less"), (wrapped, "add"))]
    return size if found == [[index, identity_of(_ZERO)], [index, identity_of(size)]] else None


def _is_negation(value: Value, size: Value) -> bool:
    if isinstance(size, Const):
        return isinstance(value, Const) and size.value >= 0 and value.value == -size.value
    is_size = size.node is not None and size.node.op == "dim"
    return is_size and list(map(identity_of, _operands(value, "subtract"))) == [identity_of(_ZERO), size]


def _branch(check: Node, wrap: Node, size: Value) -> list[Node]:
    def unusual() -> list[Value]:
        b.place(check)
        return [b.map("add", index, size)]

    b, index = Builder(Block()), wrap.inputs[2]
    b.branch(b.less(b.cast(index, _UNSIGNED), b.cast(size, _UNSIGNED)), lambda: [index], unusual)
    branch = b.block.nodes[-1]
    branch.attrs, branch.outputs, wrap.outputs[0].node = {"likely": True}, wrap.outputs, branch
    return b.block.nodes
