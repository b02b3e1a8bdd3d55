"""Computes both sides of a short branch on integers and picks one, since a test on data is often mispredicted."""

from autograph.runtime.graph.builder import Builder, identity_of, scalar
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.types import ScalarType
from autograph.runtime.passes.accesses import index_of, may_fail, may_guard_an_index
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.editor import substitute
from autograph.runtime.passes.uses import Uses

_MOST_CYCLES = 16


def select_short_branches(graph: Graph, costs: Costs) -> bool:
    """Says whether it changed anything."""
    uses = Uses(graph)
    replaced: dict[Value, Value] = {}

    def convert(block: Block, is_in_loop: bool) -> None:
        nodes, block.nodes = block.nodes, []
        for node in nodes:
            for inner in node.blocks:
                convert(inner, is_in_loop or node.op in ("for", "while"))
            if is_in_loop and node.op == "if":
                stores = _take_common_store(node)
                block.nodes += (_flattened(node, replaced) if _is_short(node, costs, uses) else [node]) + stores
            else:
                block.nodes.append(node)

    convert(graph.body, False)
    substitute(graph.body, replaced)
    return bool(replaced)


def _take_common_store(branch: Node) -> list[Node]:
    """If both sides end by storing to one element, they give the value instead."""
    ends = [block.nodes[-2:] for block in branch.blocks]
    if not all(end[0].op == "store" and end[-1].attrs.get("target") is branch for end in ends):
        return []
    if len({tuple(map(identity_of, (store.inputs[0], *index_of(store)))) for store, _ in ends}) > 1:
        return []
    if sum(node.attrs.get("target") is branch for block in branch.blocks for node in block.walk()) > 2:
        return []
    for block, (store, jump) in zip(branch.blocks, ends, strict=True):
        block.nodes.remove(store)
        jump.inputs.append(store.inputs[1])
    store.inputs[1] = branch.add_output(store.inputs[1].type)
    return [store]


def _is_short(branch: Node, costs: Costs, uses: Uses) -> bool:
    if not branch.outputs or not all(isinstance(v.type, ScalarType) and v.dtype.kind in "biu" for v in branch.outputs):
        return False
    cycles = 0
    for *nodes, last in (block.nodes for block in branch.blocks):
        if last.attrs.get("target") is not branch or any(isinstance(value, Undefined) for value in last.inputs):
            return False
        for node in nodes:
            if node.op not in ("check", "map", "load") or any(value.is_array for value in node.outputs):
                return False
            if node.op == "load" and (may_fail(branch) or may_guard_an_index(branch, uses)):
                return False
            cycles += 1 if node.op != "map" or _is_cheap_on_scalars(node) else costs.of_node(node)
    return cycles <= _MOST_CYCLES


def _is_cheap_on_scalars(node: Node) -> bool:
    """`Costs` are for vectors, which multiply and divide integers slowly."""
    name = node.attrs["name"]
    return name.startswith("multiply") or (name in ("floor_divide", "remainder") and isinstance(node.inputs[1], Const))


def _flattened(branch: Node, replaced: dict[Value, Value]) -> list[Node]:
    b, (test,) = Builder(Block()), branch.inputs
    b.location = branch.location
    for block, is_skipped in zip(branch.blocks, (b.negate(test), test), strict=True):
        for node in block.nodes[:-1]:
            if node.op == "check":
                node.inputs[0] = b.any(node.inputs[0], is_skipped)
            b.place(node)
    sides = (block.nodes[-1].inputs for block in branch.blocks)
    for output, if_true, if_false in zip(branch.outputs, *sides, strict=True):
        replaced[output] = _selected(b, test, if_true, if_false)
    return b.block.nodes


def _selected(b: Builder, test: Value, if_true: Value, if_false: Value) -> Value:
    """A sum that only some trips add to becomes one that every trip adds to, which can then run in vectors."""
    for changed, same, is_taken in ((if_true, if_false, True), (if_false, if_true, False)):
        update = changed.node
        if update and update.op == "map" and update.attrs["name"] == "add" and update.inputs[0] is same:
            amounts = [update.inputs[1], scalar(0, same.dtype)]
            return b.map("add", same, b.where(test, *(amounts if is_taken else amounts[::-1])))
    return b.where(test, if_true, if_false)
