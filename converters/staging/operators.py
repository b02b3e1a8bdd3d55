"""Converts operators, attribute reads and subscripts."""

import gast

from autograph.converters import nodes
from autograph.converters.logical import convert_not
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter

_NAMES = {
    **{gast.Add: "add", gast.Sub: "sub", gast.Mult: "mul", gast.MatMult: "matmul", gast.Div: "truediv"},
    **{gast.FloorDiv: "floordiv", gast.Mod: "mod", gast.Pow: "pow", gast.LShift: "lshift", gast.RShift: "rshift"},
    **{gast.BitAnd: "and", gast.BitOr: "or", gast.BitXor: "xor"},
    **{gast.USub: "neg", gast.UAdd: "pos", gast.Invert: "invert"},
    **{gast.Lt: "lt", gast.LtE: "le", gast.Gt: "gt", gast.GtE: "ge", gast.Eq: "eq", gast.NotEq: "ne"},
    **{gast.Is: "is", gast.IsNot: "is not", gast.In: "in", gast.NotIn: "not in"},
}


def name_of(operator: Node) -> Node:
    return nodes.constant(_NAMES[type(operator)])


def convert_binary(rewriter: Rewriter, node: Node) -> Node:
    return RuntimeCall("binary", name_of(node.op), rewriter.visit(node.left), rewriter.visit(node.right))


def convert_unary(rewriter: Rewriter, node: Node) -> Node:
    if type(node.op) is gast.Not:
        return convert_not(rewriter, node)
    is_number = type(node.operand) is gast.Constant and type(node.operand.value) in (int, float, complex)
    if is_number and type(node.op) is gast.USub:
        return node
    return RuntimeCall("unary", name_of(node.op), rewriter.visit(node.operand))


def member_access(rewriter: Rewriter, node: Node) -> tuple[str, Node, Node]:
    """For `o.name` or `o[k]`: "attr" or "item", the converted object and the converted name or key."""
    owner = rewriter.visit(node.value)
    if type(node) is gast.Attribute:
        return "attr", owner, nodes.constant(node.attr)
    return "item", owner, rewriter.visit(node.slice)


def convert_member(rewriter: Rewriter, node: Node) -> Node:
    kind, owner, key = member_access(rewriter, node)
    return RuntimeCall(f"get_{kind}", owner, key)


def convert_slice(rewriter: Rewriter, node: Node) -> Node:
    bounds = [bound or nodes.constant(None) for bound in (node.lower, node.upper, node.step)]
    return RuntimeCall("slice", *rewriter.visit_all(bounds))
