"""Converts calls, displays and f-strings."""

import gast

from autograph.converters import nodes
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter


def convert_call(rewriter: Rewriter, node: Node) -> Node:
    node.func = RuntimeCall("resolve", rewriter.visit(node.func))
    node.args = rewriter.visit_all(node.args)
    for keyword in node.keywords:
        value = rewriter.visit(keyword.value)
        keyword.value = value if keyword.arg else RuntimeCall("spread_mapping", value)
    return node


def convert_starred(rewriter: Rewriter, node: Node) -> Node:
    return gast.Starred(RuntimeCall("spread", rewriter.visit(node.value)), nodes.LOAD)


def convert_tuple(rewriter: Rewriter, node: Node) -> Node:
    has_star = any(type(item) is gast.Starred for item in node.elts)
    node.elts = rewriter.visit_all(node.elts)
    return RuntimeCall("new_tuple", *node.elts) if has_star else node


def convert_list_or_set(rewriter: Rewriter, node: Node) -> Node:
    items = [
        RuntimeCall("Starred", rewriter.visit(item.value)) if type(item) is gast.Starred else rewriter.visit(item)
        for item in node.elts
    ]
    return RuntimeCall("new_list" if type(node) is gast.List else "new_set", *items)


def convert_dict(rewriter: Rewriter, node: Node) -> Node:
    entries = [
        nodes.tuple_of(rewriter.visit_all([key, value])) if key else RuntimeCall("Starred", rewriter.visit(value))
        for key, value in zip(node.keys, node.values, strict=True)
    ]
    return RuntimeCall("new_dict", *entries)


def convert_f_string(rewriter: Rewriter, node: Node) -> Node:
    return RuntimeCall("join_text", *rewriter.visit_all(node.values))


def convert_formatted_value(rewriter: Rewriter, node: Node) -> Node:
    conversion = nodes.constant(None if node.conversion < 0 else chr(node.conversion))
    value, spec = rewriter.visit(node.value), node.format_spec or gast.JoinedStr([])
    parts = spec.values if type(spec) is gast.JoinedStr else [spec]
    if all(type(part) is gast.Constant for part in parts):
        return RuntimeCall("format_value", value, conversion, nodes.constant("".join(part.value for part in parts)))
    return RuntimeCall("format_value", value, conversion, rewriter.visit(spec))
