"""Removes and merges the checks that Python's ints stay within 64 bits."""

from collections import defaultdict

import numpy as np

from autograph.runtime.graph.builder import Builder, as_value, scalar
from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.types import INT, INT_MAX, INT_MIN
from autograph.runtime.passes.editor import made_by

# A counter would need 2**58 steps to overflow: years, at a step a cycle.
_LARGEST_START = 2**62
_LARGEST_STEP = 16
_UNSIGNED = np.dtype(np.uint64)


def simplify_overflow_checks(graph: Graph) -> None:
    counters = _counters(graph)
    for block in graph.blocks():
        kept: list[Node] = []
        for node in block.nodes:
            test = _overflow_test(node)
            if not (test and (_stepped(test) in counters or _merge_into_product_check(test, node, kept))):
                kept.append(node)
        block.nodes = kept


def _overflow_test(node: Node) -> Node | None:
    negation = made_by(node.inputs[0], "logical_not") if node.op == "check" else None
    return negation and made_by(negation.inputs[0], "add_overflows", "subtract_overflows", "multiply_overflows")


def _stepped(node: Node) -> Value | None:
    """The value that an addition or subtraction, or its overflow test, moves by a small step."""
    if not node.attrs["name"].startswith(("add", "subtract")):
        return None
    value, step = node.inputs
    from_bool = (cast := made_by(step, "cast")) and cast.inputs[0].dtype.kind == "b"
    return value if from_bool or (isinstance(step, Const) and abs(step.value) <= _LARGEST_STEP) else None


def _counters(graph: Graph) -> set[Value]:
    """The values that start at a constant and only ever move by small steps."""
    sources: defaultdict[Value, list[Value]] = defaultdict(list)
    for node in graph.body.walk():
        for value, receiver in transfers(node):
            if receiver.type == INT:
                sources[receiver].append(value)
        if node.op == "map" and node.outputs[0].type == INT and (moved := _stepped(node)) is not None:
            sources[node.outputs[0]].append(moved)
    followers = defaultdict(list)
    for receiver, values in sources.items():
        for value in values:
            followers[value].append(receiver)
    counters = set(sources)
    spoilt = [value for value in followers if value not in sources and not _is_start(value)]
    while spoilt:
        for follower in followers[spoilt.pop()]:
            if follower in counters:
                counters.remove(follower)
                spoilt.append(follower)
    return counters


def _is_start(value: Value) -> bool:
    return isinstance(value, Undefined) or (isinstance(value, Const) and abs(value.value) <= _LARGEST_START)


def _merge_into_product_check(test: Node, check: Node, earlier: list[Node]) -> bool:
    """Makes the check before `k * n + c` one test of the range of `n`, which then covers the sum too."""
    product, offset = made_by(test.inputs[0], "multiply"), test.inputs[1]
    if not product or test.attrs["name"] != "add_overflows" or not isinstance(offset, Const):
        return False
    position = next((i for i in reversed(range(len(earlier))) if earlier[i].op != "map"), None)
    first = earlier[position] if position is not None else None
    product_test = first and first.location == check.location and _overflow_test(first)
    if not (first and product_test) or product_test.attrs["name"] != "multiply_overflows":
        return False
    factor, value = sorted(product.inputs, key=lambda operand: not isinstance(operand, Const))
    if product_test.inputs != product.inputs or not (isinstance(factor, Const) and factor.value > 1):
        return False
    low, high = -((min(offset.value, 0) - INT_MIN) // factor.value), (INT_MAX - max(offset.value, 0)) // factor.value
    b = Builder(Block())
    b.location = check.location
    distance = b.cast(b.map("subtract", value, as_value(low)), _UNSIGNED)
    first.inputs[0] = b.at_most(distance, scalar(high - low, _UNSIGNED))
    earlier[position:position] = b.block.nodes
    return True
