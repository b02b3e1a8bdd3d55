"""Converts loops, jumps, `raise`, `try` and `with`."""

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import JUMPS
from autograph.converters.loops import for_call, while_call
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter


def convert_loop(rewriter: Rewriter, node: Node) -> Node:
    variables = rewriter.statement_variables(node)
    loop_call = while_call if type(node) is gast.While else for_call
    return loop_call(rewriter, node, rewriter.block("else_body", node.orelse), *variables)


def convert_jump(rewriter: Rewriter, node: Node) -> Node:
    values = [node.value or nodes.constant(None)] if type(node) is gast.Return else []
    return RuntimeCall(f"{JUMPS[type(node)]}_stmt", *rewriter.visit_all(values))


def convert_raise(rewriter: Rewriter, node: Node) -> Node:
    return RuntimeCall("raise_stmt", *rewriter.visit_all(filter(None, [node.exc, node.cause])))


def convert_with(rewriter: Rewriter, node: Node) -> Node:
    """Converts a `with` of one item, which is what lowering leaves."""
    variables = rewriter.statement_variables(node)
    (item,) = node.items
    body = rewriter.block("with_body", node.body, item.optional_vars, "entered")
    return nodes.at(RuntimeCall("with_stmt", rewriter.visit(item.context_expr), body, *variables), item.context_expr)


def convert_try(rewriter: Rewriter, node: Node) -> Node:
    variables = rewriter.statement_variables(node)
    body = rewriter.block("try_body", node.body)
    handlers = nodes.tuple_of([_handler(rewriter, handler) for handler in node.handlers])
    orelse, final = rewriter.block("else_body", node.orelse), rewriter.block("finally_body", node.finalbody)
    return nodes.at_start(RuntimeCall("try_stmt", body, handlers, orelse, final, *variables), node)


def _handler(rewriter: Rewriter, handler: Node) -> Node:
    types = rewriter.operand(handler.type) if handler.type else nodes.constant(None)
    body = handler.body
    if handler.name and rewriter.is_live(handler.name.id, rewriter.function.live[handler]):
        # Python unbinds the name however the handler ends. That is left out where nothing could notice.
        name = handler.name.id
        unbind = [nodes.assign(name, nodes.constant(None)), gast.Delete([gast.Name(name, gast.Del(), None, None)])]
        guarded = nodes.at_start(gast.Try(body, [], [], unbind), handler)
        rewriter.function.live[guarded] = rewriter.function.live[handler]
        body = [guarded]
    return nodes.tuple_of([types, rewriter.block("except_body", body, handler.name, "exception")])
