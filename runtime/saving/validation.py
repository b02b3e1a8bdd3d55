"""Checks a graph that came from a file, beyond what `check_graph` expects of our own passes.

It covers each node's operands, attributes and results. It cannot tell whether an index or an `unbox` has the
check before it that makes it safe.
"""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.checker import GraphError, check_graph
from autograph.runtime.graph.dead_code import carried
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Value
from autograph.runtime.graph.ops import OPS, REDUCTIONS, Shaped, split_view
from autograph.runtime.graph.types import BOOL, INT, OBJECT, ArrayType, ScalarType, Type
from autograph.runtime.graph.ufunc_loops import NAMES, is_native_dtype
from autograph.runtime.saving import allowed

# One letter an operand: Array, Object, Bool, Int64, or another Scalar.
_OPERANDS = {
    **dict.fromkeys(("part", "dim", "stride", "writeable", "reduce"), "A"),
    **dict.fromkeys(("view", "reshape", "load"), "AI*"),
    **dict.fromkeys(("overlaps", "matmul"), "AA"),
    **dict.fromkeys(("matches", "unbox", "type", "length", "raise"), "O"),
    **dict.fromkeys(("is", "lookup", "attribute"), "OO"),
    **dict.fromkeys(("tuple", "list"), "O*"),
    "reserve": "I*",
    **dict.fromkeys(("poll", "scope", "try", "unreachable"), ""),
    **dict.fromkeys(("while", "call", "exit", "repeat", "return"), ".*"),
    **{"map": "[ABIS]{1,3}", "empty": "I*", "fill": "[BIS]I*", "iota": "I", "gather": "AA+", "compress": "AAI"},
    **{"store": "A[BIS]I*", "assign": "A[ABIS]", "scatter": "A[ABIS]A+", "place": "A[ABIS]A", "check": "B[BIS]*"},
    **{"host": "O+", "box": "[ABIS]", "item": "OI", "if": "B", "for": "II.*"},
}
_CONTROL_ATTRIBUTES = {"for": {"step"}, "call": {"graph"}, "exit": {"target"}, "repeat": {"target"}}
_ATTRIBUTES: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("exact", "readonly", "imag", "python"), lambda value: type(value) is bool),
    **dict.fromkeys(("axis", "dense"), lambda value: type(value) is int and value >= 0),
    **dict.fromkeys(("target", "graph"), lambda value: True),
    "axes": lambda value: type(value) is tuple,
    "combine": lambda value: value is None or value in NAMES,
    "dtype": lambda value: isinstance(value, np.dtype) and is_native_dtype(value),
    "error": lambda value: isinstance(value, type) and issubclass(value, Exception),
    "keywords": lambda value: type(value) is tuple and all(type(name) is str for name in value),
    "message": lambda value: type(value) is str,
    "name": lambda value: type(value) is str,
    "reason": lambda value: value is None or type(value) is str,
    "region": lambda value: value is None,
    "step": lambda value: type(value) is int and 0 < abs(value) < 2**63,
    "to": lambda value: value != OBJECT,
}
_OPERAND_COUNTS = {"cast": 1, "real": 1, "imag": 1, "erf": 1, "erfc": 1, "where": 3}


def validate(graph: Graph) -> None:
    for function in graph.with_callees():
        for node in function.body.walk():
            for holds, rule in _rules(node):
                if not holds:
                    raise GraphError(f"{node}: {rule}")
    check_graph(graph)


def _letter(value: Value) -> str:
    return "A" if value.is_array else {OBJECT: "O", BOOL: "B", INT: "I"}.get(value.type, "S")


def _outline(type: Type | Shaped) -> object:
    """All but the sizes, which are worked out again after loading."""
    if isinstance(type, ArrayType | Shaped):
        return type.dtype, len(type.shape if isinstance(type, ArrayType) else type.dims)
    return type


def _rules(node: Node) -> Iterator[tuple[object, str]]:
    """Each may rely on those before it."""
    op, inputs, attrs = node.op, node.inputs, node.attrs
    yield op in _OPERANDS, "is unknown"
    yield re.fullmatch(_OPERANDS[op], "".join(map(_letter, inputs))), "has the wrong operands"
    for name, value in attrs.items():
        yield name in _ATTRIBUTES and _ATTRIBUTES[name](value), f"has a bad {name!r}"
    if op in OPS:
        inspect.signature(OPS[op].run).bind(*inputs, **attrs)
        yield _are_ranks_right(node), "has operands of the wrong rank or dtype"
        yield forbidden_use(node) is None, f"{forbidden_use(node)}, which a file may not"
        result = OPS[op].result(Builder(Block()), *inputs, **attrs)
        results = [] if result is None else [result]
    else:
        yield attrs.keys() == _CONTROL_ATTRIBUTES.get(op, set()), "has the wrong attributes"
        expected = {"try": [[], [OBJECT]], "if": [[], []], "scope": [[]]}
        params = [[param.type for param in block.params] for block in node.blocks]
        yield params == expected.get(op, params) and (op != "for" or params[0][:1] == [INT]), "has the wrong blocks"
        results = [value.type for value in (carried(node) if op == "for" else node.outputs if node.blocks else ())]
        results = attrs["graph"].result_types if op == "call" else results
    yield list(map(_outline, results)) == [_outline(value.type) for value in node.outputs], "has the wrong results"
    yield _can_follow(node), "follows the memory order of the wrong arrays"


def _can_follow(node: Node) -> bool:
    if not node.following:
        return True
    models, axes, *_ = node.following
    ranks = {len(model.shape) for model in models}
    if len(ranks) > 1 or len(node.outputs) != 1 or not all(model.is_array for model in models):
        return False
    if not models or node.op == "gather":
        return node.following.is_pinned or ranks == {len(node.inputs[1].shape)}
    are_distinct = len(set(axes) & set(range(max(ranks)))) == len(axes)
    fits = node.op in ("map", "reduce", "reshape", "empty", "fill") and len(axes) == len(node.outputs[0].shape)
    return are_distinct and (fits or node.following.is_pinned)


def _are_ranks_right(node: Node) -> bool:
    op, inputs, attrs = node.op, node.inputs, node.attrs
    ranks = [len(value.shape) for value in inputs]
    if op == "map":
        count = _OPERAND_COUNTS.get(attrs["name"]) or getattr(getattr(np, attrs["name"], None), "nin", 2)
        return len(inputs) == count and (attrs["name"] != "where" or inputs[0].dtype == BOOL.dtype)
    if op == "view":
        moved = [axis for axes in attrs["axes"] for axis in axes]
        has_operands = len(inputs) == 1 + ranks[0] + 2 * len(attrs["axes"])
        return has_operands and all(axis in range(len(split_view(inputs[1:], attrs["axes"])[0])) for axis in moved)
    if op in ("dim", "stride"):
        return bool(attrs["axis"] < ranks[0])
    if op == "reduce":
        axes, is_search = attrs["axes"], attrs["name"].startswith("arg")
        are_distinct = len(set(axes) & set(range(ranks[0]))) == len(axes)
        return attrs["name"] in REDUCTIONS and are_distinct and (len(axes) == 1 or not is_search)
    if op in ("gather", "scatter"):
        indices = inputs[1 + (op == "scatter") :]
        are_alike = all((index.dtype, len(index.shape)) == (INT.dtype, ranks[-1]) for index in indices)
        fits_source = op == "gather" or ranks[1] in (0, ranks[-1] + ranks[0] - len(indices))
        return are_alike and fits_source and ranks[-1] >= 1 and len(indices) <= ranks[0]
    if op in ("compress", "place"):
        mask = inputs[1 if op == "compress" else 2]
        return mask.dtype == BOOL.dtype and len(mask.shape) == ranks[0] and (op == "compress" or ranks[1] <= 1)
    if op == "part":
        return inputs[0].dtype.kind == "c"
    if op in ("matches", "unbox"):
        return isinstance(attrs["to"], ScalarType) or attrs.get("dense", 0) <= len(attrs["to"].shape)
    return ranks[0] == ranks[1] >= 2 if op == "matmul" else len(attrs.get("keywords", ())) < max(len(inputs), 1)


def forbidden_use(node: Node) -> str | None:
    """How a node would get round the list of allowed functions, if it would."""
    known = [value.value if isinstance(value, Const) else None for value in node.inputs]
    callee: Value | None
    if node.op == "host" and any(known[0] is function for function in allowed.CALL_THEIR_FIRST_ARGUMENT):
        known, callee = known[1:], node.inputs[min(1, len(known) - 1)]
    else:
        callee = node.inputs[0] if node.op == "host" else None
    takes_name = [any(each is function for function in allowed.TAKE_AN_ATTRIBUTE_NAME) for each in known]
    if any(takes_name[node.op == "host" :]):
        return "passes on a function that reaches any attribute"
    if node.op == "attribute" or any(takes_name):
        name = known[1] if node.op == "attribute" else [*known, None, None][2]
        is_allowed = allowed.is_allowed_attribute(name) or (node.op, name) == ("attribute", "__dict__")
        return None if is_allowed else f"uses the attribute {name!r}" if name else "uses a computed attribute"
    if callee is None or isinstance(callee, Const) or _is_method(callee):
        return None
    return "calls a function that is known only when the graph runs"


def _is_method(value: Value) -> bool:
    """Whether it is what `getattr` gave, perhaps inside a `try`."""
    if (node := value.node) is None or node.op not in ("host", "try"):
        return False
    if node.op == "host":
        return getattr(node.inputs[0], "value", None) is getattr
    exits = (each for block in node.blocks for each in block.walk() if each.attrs.get("target") is node)
    return all(_is_method(each.inputs[node.outputs.index(value)]) for each in exits)
