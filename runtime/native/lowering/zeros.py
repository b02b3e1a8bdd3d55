"""Finds the new arrays that begin by being filled with zeros, which memory fresh from the system already is."""

import numpy as np

from autograph.runtime.graph.ir import Const, Node, Value
from autograph.runtime.native.support.blocks import LARGE_BYTES
from autograph.runtime.passes.aliases import base_of
from autograph.runtime.passes.kernels import Write, kernel_of
from autograph.runtime.passes.uses import Uses


def zero_fills(uses: Uses) -> dict[Node, list[Value]]:
    """The kernels that do nothing else, each with its arrays."""
    fills = {}
    for node in uses.start:
        if node.op == "kernel" and not (kernel := kernel_of(node)).reductions and all(map(_is_zero, kernel.writes)):
            arrays = [base_of(write.target) for write in kernel.writes]
            if all(_is_large_and_untouched(array, node, kernel.most_points, uses) for array in arrays):
                fills[node] = arrays
    return fills


def _is_zero(write: Write) -> bool:
    number = write.term.value
    if write.term.op != "scalar" or not isinstance(number, Const) or write.combine:
        return False
    return not any(np.array(number.value, number.dtype).tobytes())  # -0.0 will not do


def _is_large_and_untouched(array: Value, fill: Node, most_points: int, uses: Uses) -> bool:
    if array.node is None or array.node.op != "empty" or most_points * array.dtype.itemsize <= LARGE_BYTES:
        return False
    is_first = all(uses.start[use.node] >= uses.start[fill] for use in uses.through_views(array))
    return is_first and uses.enclosing[fill] is uses.enclosing[array.node]
