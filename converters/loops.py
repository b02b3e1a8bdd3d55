"""Converts `while` and `for` statements. Each pipeline adds its own way of leaving a loop."""

from autograph.converters import nodes
from autograph.converters.logical import convert_test
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter


def while_call(rewriter: Rewriter, node: Node, *ending: Node) -> Node:
    test = rewriter.deferred([node.test], lambda: convert_test(rewriter, node.test))
    return nodes.at(RuntimeCall("while_stmt", test, rewriter.block("while_body", node.body), *ending), node.test)


def for_call(rewriter: Rewriter, node: Node, *ending: Node) -> Node:
    body = rewriter.block("for_body", node.body, node.target, "item")
    return nodes.at(RuntimeCall("for_stmt", rewriter.visit(node.iter), body, *ending), node.iter)
