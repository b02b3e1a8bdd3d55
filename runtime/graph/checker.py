"""Checks that a graph is well formed: scopes, terminators, jumps and types."""

from collections.abc import Sequence

from autograph.runtime.graph.dead_code import carried, initial, receivers
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import CONTROL, OPS, TERMINATORS
from autograph.runtime.graph.types import BOOL, INT, OBJECT, Type, common_type
from autograph.runtime.graph.ufunc_loops import is_native

_BLOCK_COUNTS = {"if": 2, "try": 2, "scope": 1, "while": 1, "for": 1}
_JUMP_TARGETS = {"exit": ("if", "scope", "while", "try"), "repeat": ("while", "for")}
_ON_OBJECTS = frozenset("host matches unbox is type tuple list length lookup attribute raise".split())


class GraphError(Exception):
    """A graph breaks a rule of `ops.py`."""


def check_graph(graph: Graph) -> None:
    for function in graph.with_callees():
        _check_block(function, function.body, set(), [])


def _require(holds: object, node: Node | None, rule: str) -> None:
    if not holds:
        raise GraphError(f"{node}: {rule}")


def _check_passed(node: Node, values: Sequence[Value], types: Sequence[Type]) -> None:
    _require(len(values) == len(types), node, f"passes {len(values)} values for {len(types)}")
    for value, type in zip(values, types, strict=True):
        try:
            fits = isinstance(value, Undefined) or common_type(value.type, type) == type
        except TypeError:
            fits = False
        _require(fits, node, f"passes {value.type} for {type}")


def _check_block(graph: Graph, block: Block, visible: set[Value], enclosing: list[Node]) -> None:
    _require(block.nodes, enclosing[-1] if enclosing else None, "has an empty block")
    defined = list(block.params)
    visible.update(defined)
    for node in block.nodes:
        _require(node.op in OPS or node.op in CONTROL or node.op in TERMINATORS, node, "is unknown")
        _require((node.op in TERMINATORS) == (node is block.nodes[-1]), node, "a terminator must end each block")
        _require(len(node.blocks) == _BLOCK_COUNTS.get(node.op, 0), node, "has the wrong number of blocks")
        for value in node.inputs:
            _require(value in visible or isinstance(value, Const | Undefined), node, f"{value} is out of scope")
        if node.op in _JUMP_TARGETS:
            target = node.attrs["target"]
            _require(target in enclosing and target.op in _JUMP_TARGETS[node.op], node, "has a bad target")
        _check_types(graph, node)
        for inner in node.blocks:
            _check_block(graph, inner, visible, [*enclosing, node])
        defined += node.outputs
        visible.update(node.outputs)
    visible.difference_update(defined)


def _check_types(graph: Graph, node: Node) -> None:
    op, inputs = node.op, node.inputs
    if op in _JUMP_TARGETS:
        _check_passed(node, inputs, [value.type for value in receivers(node)])
    elif op == "return":
        _check_passed(node, inputs, graph.result_types)
    elif op == "call":
        _check_passed(node, inputs, [param.type for param in node.attrs["graph"].body.params])
    elif op in ("while", "for"):
        _check_passed(node, initial(node), [param.type for param in carried(node)])
        _check_passed(node, inputs[: 2 * (op == "for")], [INT] * 2 * (op == "for"))
    elif op in ("if", "check"):
        _check_passed(node, inputs[:1], [BOOL])
    elif op in _ON_OBJECTS:
        _check_passed(node, inputs, [OBJECT] * len(inputs))
    elif op in ("load", "store"):
        _check_passed(node, inputs[1 + (op == "store") :], [INT] * len(inputs[0].shape))
    elif op == "map":
        name, dtype = node.attrs["name"], inputs[-1].dtype
        _require(name in ("cast", "where") or is_native(name, dtype), node, f"{name} has no loop for {dtype}")
        _require(all(value.dtype == dtype for value in inputs[name == "where" :]), node, "mixes dtypes")
    if op in ("store", "assign", "scatter", "place", "matmul"):
        _require(inputs[0].dtype == inputs[1].dtype, node, "mixes dtypes")
    if op in ("map", "assign"):
        shapes = [value.shape for value in inputs if value.is_array]
        _require(len(set(map(len, shapes))) <= 1, node, "mixes ranks")
        _require(all(len({*sizes} - {None}) <= 1 for sizes in zip(*shapes, strict=True)), node, "mixes shapes")
