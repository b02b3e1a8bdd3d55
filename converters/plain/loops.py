"""Converts loops, whose jumps have become flags and whose `else` has moved after them."""

import gast

from autograph.converters import nodes
from autograph.converters.logical import convert_test
from autograph.converters.loops import for_call, while_call
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.plain.rewriter import PlainRewriter


def _ending(rewriter: PlainRewriter, node: Node) -> list[Node]:
    flag = rewriter.function.stop_flags.get(node)
    stopped = nodes.lambda_of(nodes.load(flag)) if flag else nodes.constant(None)
    return [stopped, *rewriter.statement_variables(node)]


def convert_while(rewriter: PlainRewriter, node: Node) -> Node:
    flag = rewriter.function.stop_flags.get(node)
    test_effects = rewriter.scope.effects(node.test)
    if rewriter.can_defer([node]):
        test_variables = rewriter.variables(test_effects) if flag and test_effects.assigned else []
        return while_call(rewriter, node, *_ending(rewriter, node), *test_variables)
    node.test = convert_test(rewriter, node.test)
    if flag:
        node.test = gast.BoolOp(gast.And(), [gast.UnaryOp(gast.Not(), nodes.load(flag)), node.test])
    node.body = rewriter.statements(node.body) or [gast.Pass()]
    return node


def convert_for(rewriter: PlainRewriter, node: Node) -> Node:
    if type(node) is gast.For and rewriter.can_defer([node.target, *node.body]):
        return for_call(rewriter, node, *_ending(rewriter, node))
    rewriter.visit_children(node)
    if flag := rewriter.function.stop_flags.get(node):
        node.iter = nodes.at(RuntimeCall("Until", node.iter, nodes.lambda_of(nodes.load(flag))), node.iter)
    return node
