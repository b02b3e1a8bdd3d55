"""Converts what formats text, so that a handler can put that off until the values are known."""

import gast

from autograph.converters import nodes
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.plain.rewriter import PlainRewriter


def convert_f_string(rewriter: PlainRewriter, node: Node) -> Node:
    if all(type(value) is gast.Constant for value in node.values):
        return node
    pieces = rewriter.visit_all(node.values)
    return pieces[0] if len(pieces) == 1 else RuntimeCall("joined", *pieces)


def convert_field(rewriter: PlainRewriter, node: Node) -> Node:
    value = rewriter.visit(node.value)
    conversion = nodes.constant("" if node.conversion < 0 else chr(node.conversion))
    if node.format_spec:
        return RuntimeCall("field", value, conversion, rewriter.visit(node.format_spec))
    return RuntimeCall("field", value, conversion) if conversion.value else RuntimeCall("field", value)


def convert_operation(rewriter: PlainRewriter, node: Node) -> Node:
    is_arithmetic = not may_format_with(node.op, node.right) or _is_number(node.left)
    rewriter.visit_children(node)
    if not is_arithmetic:
        node.left = RuntimeCall("template", node.left)
    return node


def may_format_with(operator: Node, right: Node) -> bool:
    return type(operator) is gast.Mod and type(right) is not gast.Constant


def format_in_place(rewriter: PlainRewriter, target: Node, value: Node) -> None:
    """Emits `target %= value`, both converted, so that each part of the target is evaluated once."""
    temporaries = []
    for part in {gast.Attribute: ["value"], gast.Subscript: ["value", "slice"]}.get(type(target), []):
        temporaries.append(name := rewriter.temporary("operand"))
        rewriter.emit(nodes.assign(name, getattr(target, part)))
        setattr(target, part, nodes.load(name))
    current = nodes.shallow_copy(target)
    current.ctx = nodes.LOAD
    rewriter.emit(gast.Assign([target], RuntimeCall("remainder_in_place", current, value), None))
    if temporaries:
        rewriter.release(*temporaries)


def _is_number(node: Node) -> bool:
    if type(node) is gast.BinOp:
        return type(node.op) not in (gast.Add, gast.Mult, gast.Mod)
    return type(node) is gast.Constant and type(node.value) is not str


def convert_raise(rewriter: PlainRewriter, node: Node) -> Node:
    is_constant = type(node.exc) is gast.Call and all(type(part) is gast.Constant for part in node.exc.args)
    rewriter.visit_children(node)
    if node.exc and not is_constant:
        node.exc = RuntimeCall("raised", node.exc)
    return node


def may_format(callee: Node) -> bool:
    if type(callee) is gast.Attribute:
        return callee.attr in ("format", "format_map", "join")
    return type(callee) is gast.Name and callee.id in ("str", "repr", "ascii", "format")
