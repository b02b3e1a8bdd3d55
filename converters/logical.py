"""Converts the expressions that may skip an operand: `and`, `or`, chained comparisons and `a if c else b`."""

from collections.abc import Sequence

import gast

from autograph.converters import nodes
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter


def convert_test(rewriter: Rewriter, node: Node) -> Node:
    """Converts an expression of which only the truth is used, so that no operand's truth is asked for twice."""
    convert = {gast.BoolOp: convert_and_or, gast.Compare: convert_comparison, gast.IfExp: convert_if_expression}
    if type(node) in convert:
        return nodes.at(convert[type(node)](rewriter, node, True), node)
    return rewriter.visit(node)


def _convert_operand(rewriter: Rewriter, node: Node, for_truth: bool) -> Node:
    return convert_test(rewriter, node) if for_truth else rewriter.visit(node)


def convert_not(rewriter: Rewriter, node: Node) -> Node:
    return RuntimeCall("not_", convert_test(rewriter, node.operand))


def convert_if_expression(rewriter: Rewriter, node: Node, for_truth: bool = False) -> Node:
    if not rewriter.can_defer([node.body, node.orelse]):
        return rewriter.visit_children(node)
    variables = rewriter.variables(rewriter.scope.effects_of_all([node.body, node.orelse]))

    def branch(operand: Node) -> Node:
        return rewriter.deferred([operand], lambda: _convert_operand(rewriter, operand, for_truth))

    return RuntimeCall("if_exp", convert_test(rewriter, node.test), branch(node.body), branch(node.orelse), *variables)


def convert_and_or(rewriter: Rewriter, node: Node, for_truth: bool = False) -> Node:
    if not rewriter.can_defer(node.values[1:]):
        return rewriter.visit_children(node)
    function, wrap = rewriter.logical(type(node.op) is gast.And, for_truth)

    def chain(first: Node, *rest: Node) -> Node:
        variables = rewriter.variables(rewriter.scope.effects_of_all(rest))
        left = wrap(_convert_operand(rewriter, first, for_truth))
        if not rest:
            return left
        return nodes.at(RuntimeCall(function, left, rewriter.deferred(rest, lambda: chain(*rest)), *variables), first)

    return chain(*node.values)


def convert_comparison(rewriter: Rewriter, node: Node, for_truth: bool = False) -> Node:
    if len(node.ops) == 1:
        return rewriter.compare(node.ops[0], rewriter.visit(node.left), rewriter.visit(node.comparators[0]))
    if not rewriter.can_defer(node.comparators[1:]):
        return rewriter.visit_children(node)
    function, wrap = rewriter.logical(True, for_truth)
    assigned = rewriter.scope.effects(node).assigned

    def chain(left: Node, operators: Sequence[Node], operands: Sequence[Node]) -> Node:
        middle, *rest = operands
        if not rest:
            return wrap(rewriter.compare(operators[0], left, rewriter.visit(middle)))

        def link(left: Node, middle: Node) -> Node:
            variables = rewriter.variables(rewriter.scope.effects_of_all(rest))
            right = rewriter.deferred(rest, lambda: chain(middle, operators[1:], rest))
            return RuntimeCall(function, wrap(rewriter.compare(operators[0], left, middle)), right, *variables)

        if _is_repeatable(rewriter, middle, assigned):
            return link(left, middle)
        # The middle operand is evaluated once, as the argument of a block that uses it twice.
        names = [rewriter.namer.fresh("left"), rewriter.namer.fresh("middle")]
        both_links = rewriter.deferred(rest, lambda: link(*map(nodes.load, names)), names)
        return nodes.call(both_links, left, rewriter.visit(middle))

    return chain(rewriter.visit(node.left), node.ops, node.comparators)


def _is_repeatable(rewriter: Rewriter, node: Node, assigned: set[str]) -> bool:
    """Whether `node` needs no conversion and gives the same value twice."""
    if type(node) is not gast.Name:
        return type(node) is gast.Constant
    scope = rewriter.scope
    may_change = node.id in assigned or node.id in scope.closure_writes
    return node.id in scope.locals and not may_change and node not in rewriter.function.bindings.doubtful
