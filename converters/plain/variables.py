"""Keeps the meaning of variables whose reads and writes move into blocks."""

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import comprehension_variables
from autograph.converters.logical import convert_test
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.plain import text
from autograph.converters.plain.rewriter import PlainRewriter, unpackable


def _needs_check(rewriter: PlainRewriter, name: Node) -> bool:
    function = rewriter.function
    is_doubtful = name in function.bindings.doubtful or name in function.doubtful_once_lowered
    # Outside blocks too, since a handler may leave a `MaybeBound` in any variable that a block assigns.
    return is_doubtful and name.id in function.user_locals and (function.in_block or name.id in function.shared)


def _checked_read(rewriter: PlainRewriter, name: Node) -> Node:
    if name in rewriter.function.bindings.doubtful:
        return rewriter.checked_read(name.id)
    return RuntimeCall("read", nodes.lambda_of(nodes.load(name.id)), nodes.constant(True))


def convert_name(rewriter: PlainRewriter, node: Node) -> Node:
    return _checked_read(rewriter, node) if type(node.ctx) is gast.Load and _needs_check(rewriter, node) else node


def convert_assign(rewriter: PlainRewriter, node: Node) -> Node:
    rewriter.visit_children(node)
    node.value = unpackable(node.value, node.targets)
    return node


def convert_starred(rewriter: PlainRewriter, node: Node) -> Node:
    rewriter.visit_children(node)
    if type(node.ctx) is gast.Load:
        node.value = RuntimeCall("items_of", node.value)
    return node


def convert_augmented_assign(rewriter: PlainRewriter, node: Node) -> Node:
    if _needs_check(rewriter, node.target):
        rewriter.emit(nodes.at(_checked_read(rewriter, node.target), node.target))
    may_format = text.may_format_with(node.op, node.value) and not _is_sliced(node.target)
    rewriter.visit_children(node)
    return text.format_in_place(rewriter, node.target, node.value) if may_format else node


def _is_sliced(target: Node) -> bool:
    key = getattr(target, "slice", None)
    return gast.Slice in map(type, getattr(key, "elts", [key]))


def convert_delete(rewriter: PlainRewriter, node: Node) -> None:
    for target in node.targets:
        if _needs_check(rewriter, target):
            rewriter.emit(nodes.at(_checked_read(rewriter, target), target))
        rewriter.emit(nodes.at(gast.Delete([rewriter.visit(target)]), node))


def convert_annotated_assign(rewriter: PlainRewriter, node: Node) -> Node:
    """Drops the annotation of a local, which is never evaluated, and which a `nonlocal` may not have."""
    if type(node.target) is not gast.Name or rewriter.scope.is_class:
        node.target, node.value = rewriter.visit_all([node.target, node.value])
        return node
    if node.value:
        return gast.Assign([node.target], rewriter.visit(node.value), None)
    rewriter.function.shared.add(node.target.id)
    return None


def convert_walrus(rewriter: PlainRewriter, node: Node) -> Node:
    node.value = rewriter.visit(node.value)
    if not rewriter.function.in_lambda_block:
        return node
    rewriter.function.shared.add(node.target.id)
    return RuntimeCall("assign", nodes.lambda_of(nodes.load(node.target.id)), node.value)


def convert_subscript(rewriter: PlainRewriter, node: Node) -> Node:
    """Lets a handler turn `x[i] = v` into a new value of the local `x`."""
    function = rewriter.function
    name = node.value.id if type(node.ctx) is gast.Store and type(node.value) is gast.Name else ""
    rewriter.visit_children(node)
    if name in function.user_locals and name not in function.comprehension_variables:
        rank = nodes.constant(function.alias_ranks.get(name))
        node.value = nodes.at(RuntimeCall("subscripted", node.value, nodes.lambda_of(nodes.load(name)), rank), node)
    return node


def convert_comprehension(rewriter: PlainRewriter, node: Node) -> Node:
    function = rewriter.function
    outer = function.comprehension_variables
    inner = [*outer, *sorted(comprehension_variables(node))]
    generators, node.generators = node.generators, []
    for generator in generators:  # the first iterable is outside the comprehension's scope
        generator.iter = rewriter.visit(generator.iter)
        if not generator.is_async:
            generator.iter = nodes.at(RuntimeCall("items_of", generator.iter), generator.iter)
        function.comprehension_variables = inner
        generator.target = rewriter.visit(generator.target)
        generator.ifs = [nodes.at(RuntimeCall("passes", convert_test(rewriter, test)), test) for test in generator.ifs]
    rewriter.visit_children(node)
    function.comprehension_variables, node.generators = outer, generators
    return node
