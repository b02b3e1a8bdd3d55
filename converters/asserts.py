"""Converts `assert` statements."""

import sys

from autograph.converters import nodes
from autograph.converters.logical import convert_test
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter


def convert_assert(rewriter: Rewriter, node: Node) -> Node:
    # Python itself drops a native `assert` under -O, which keeps the function a generator if it yields in there.
    if not rewriter.can_defer([node] if sys.flags.optimize else filter(None, [node.msg])):
        return rewriter.visit_children(node)
    if sys.flags.optimize:
        rewriter.function.shared |= rewriter.scope.effects(node).assigned
        return None
    test = convert_test(rewriter, node.test)
    return RuntimeCall("assert_stmt", test, rewriter.operand(node.msg) if node.msg else nodes.constant(None))
