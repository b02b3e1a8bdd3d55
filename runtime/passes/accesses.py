"""The elements that a block reads and writes, and who could see them if it stopped halfway."""

from collections.abc import Iterator
from typing import NamedTuple

from autograph.runtime.graph.ir import Block, Const, Node, Value
from autograph.runtime.passes.aliases import ESCAPES, Aliases, arrays_read, arrays_written, base_of, is_fresh
from autograph.runtime.passes.kernels import kernel_of, reads
from autograph.runtime.passes.uses import Uses
from autograph.runtime.passes.views import Footprint, footprint


class Access(NamedTuple):
    node: Node
    block: Block
    array: Value
    where: Footprint
    is_write: bool


def index_of(node: Node) -> list[Value]:
    """Of a `load` or a `store`."""
    return node.inputs[1 + (node.op == "store") :]


def accesses_of(block: Block, node: Node) -> Iterator[Access]:
    """With those of the nodes inside it. Reads the facts that an `Editor` left in each block."""
    for inner in node.blocks:
        yield from accesses(inner)
    if node.op in ("load", "store"):
        yield Access(node, block, node.inputs[0], footprint(block, node.inputs[0], index_of(node)), node.op == "store")
        return
    indirect: set[Value] = set()
    if node.op == "kernel":
        indirect.update(read.source for read in reads(kernel_of(node).roots) if read.operands)
        indirect.update(write.target for write in kernel_of(node).writes if write.offset)
    # An array that a jump or a loop passes on may be copied, which reads it.
    for is_write, arrays in enumerate((arrays_read(node), arrays_written(node))):
        for array in arrays:
            where = footprint(block, array)
            anywhere = Footprint(where.parent, [None] * len(where.spans))
            yield Access(node, block, array, anywhere if array in indirect else where, bool(is_write))


def accesses(block: Block) -> Iterator[Access]:
    for node in block.nodes:
        yield from accesses_of(block, node)


def is_unseen(array: Value, node: Node, aliases: Aliases, uses: Uses) -> bool:
    """Whether an error inside the node leaves nobody who could look at the array."""
    base = base_of(array)
    if not is_fresh(base) or aliases.is_passed(base) or any(outer.op == "try" for outer in uses.nest(node)):
        return False
    end = uses.end[uses.outermost_loop(node, base) or node]
    return not any(user.op in ESCAPES and uses.start[user] < end for user, _ in uses.through_views(base))


def may_fail(node: Node) -> bool:
    inside = (each for block in node.blocks for each in block.nodes)
    return node.op in ("check", "raise", "reserve") or any(map(may_fail, inside))


def may_guard_an_index(branch: Node, uses: Uses) -> bool:
    """Whether the test of an `if` may be what keeps a load or a store inside it in range."""

    def says_nothing(value: Value) -> bool:
        node = value.node
        if isinstance(value, Const) or value.dtype.kind == "f":
            return True
        if node and node.op == "load":
            return value.dtype.kind == "b" or len(uses.users[value]) == 1
        return bool(node and node.op == "map" and value.dtype.kind == "b" and all(map(says_nothing, node.inputs)))

    return not says_nothing(branch.inputs[0])
