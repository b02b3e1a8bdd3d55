"""Converts `if` statements."""

import gast

from autograph.converters import nodes
from autograph.converters.logical import convert_test
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter

_LONGEST_NESTED_CHAIN = 8


def convert_if(rewriter: Rewriter, node: Node) -> Node:
    if not rewriter.can_defer([*node.body, *node.orelse]):
        node.test = convert_test(rewriter, node.test)
        node.body = rewriter.statements(node.body) or [gast.Pass()]
        node.orelse = rewriter.statements(node.orelse)
        return node
    variables = rewriter.statement_variables(node)
    chain = _elif_chain(node)
    if len(chain) > _LONGEST_NESTED_CHAIN and rewriter.can_defer([node.test]):
        branches = nodes.tuple_of([_branch(rewriter, link) for link in chain])
        statement = RuntimeCall("if_chain", branches, rewriter.block("else_body", chain[-1].orelse), *variables)
        return nodes.at_start(rewriter.run_branch(statement), node)
    body, orelse = rewriter.block("if_body", node.body), rewriter.block("else_body", node.orelse)
    statement = RuntimeCall("if_stmt", convert_test(rewriter, node.test), body, orelse, *variables)
    return nodes.at(rewriter.run_branch(statement), node.test)


def _elif_chain(node: Node) -> list[Node]:
    chain = [node]
    while len(node.orelse) == 1 and type(node.orelse[0]) is gast.If and node.orelse[0].body:
        chain.append(node := node.orelse[0])
    return chain if chain[0].body else chain[:1]


def _branch(rewriter: Rewriter, link: Node) -> Node:
    test = rewriter.deferred([link.test], lambda: convert_test(rewriter, link.test))
    return nodes.at(nodes.tuple_of([test, rewriter.block("if_body", link.body)]), link.test)
