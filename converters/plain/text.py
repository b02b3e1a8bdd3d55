"""Converts the text that is formatted for `print`, so that a handler can format it when the values are known."""

import ast
import functools
from collections.abc import Callable, Iterator

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import Scope
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.plain.rewriter import PlainRewriter


def printed_nodes(scope: Scope) -> set[Node]:
    """The expressions whose value can only end up in a `print`, directly or through a local variable."""
    if "print" not in scope.free:
        return set()
    parts: list[Node] = list(ast.walk(scope.node))
    calls = [part for part in parts if type(part) is gast.Call and getattr(part.func, "id", None) == "print"]
    printed = {piece for call in calls for argument in call.args for piece in _pieces(argument)}
    reads = [part for part in parts if type(part) is gast.Name and type(part.ctx) is gast.Load]
    names = {read.id for read in reads if read in printed} - {read.id for read in reads if read not in printed}
    names.intersection_update(scope.locals)
    for part in parts:
        if type(part) in (gast.Assign, gast.AugAssign):
            targets = part.targets if type(part) is gast.Assign else [part.target]
            if all(getattr(target, "id", None) in names for target in targets):
                printed.update(_pieces(part.value))
    return printed


def _pieces(node: Node) -> Iterator[Node]:
    yield node
    if type(node) is gast.BinOp and type(node.op) is gast.Add:
        parts = [node.left, node.right]
    elif type(node) is gast.IfExp:
        parts = [node.body, node.orelse]
    elif type(node) is gast.JoinedStr:
        parts = [value.value for value in node.values if type(value) is gast.FormattedValue]
    elif _is_join(node):
        parts = [node.args[0].elt]
    else:
        parts = []
    for part in parts:
        yield from _pieces(part)


def _is_join(node: Node) -> bool:
    """`", ".join(... for ...)`."""
    if type(node) is not gast.Call or getattr(node.func, "attr", None) != "join" or len(node.args) != 1:
        return False
    is_on_text = type(node.func.value) is gast.Constant and type(node.func.value.value) is str
    return is_on_text and type(node.args[0]) in (gast.ListComp, gast.GeneratorExp) and not node.keywords


def _formatted(rewriter: PlainRewriter, build: Callable[..., Node], *operands: Node) -> Node:
    """`build` makes the expression from a name for each converted operand. It is text if the first operand is."""
    names = [rewriter.namer.nth("part", position) for position in range(len(operands))]
    block = nodes.lambda_of(build(*map(nodes.load, names)), names)
    return RuntimeCall("formatted", block, *operands)


def convert_f_string(rewriter: PlainRewriter, node: Node) -> Node:
    """Each field is formatted on its own, because the next one may change what it shows."""
    if node not in rewriter.function.printed:
        return rewriter.visit_children(node)

    def piece(value: Node) -> Node:
        if type(value) is not gast.FormattedValue:
            return value

        def field(spec: Node, shown: Node) -> Node:
            return gast.JoinedStr(
                [gast.FormattedValue(shown, value.conversion, gast.JoinedStr([gast.FormattedValue(spec, -1, None)]))]
            )

        shown = rewriter.visit(value.value)
        if value.format_spec is None or all(type(part) is gast.Constant for part in value.format_spec.values):
            return _formatted(rewriter, field, value.format_spec or nodes.constant(""), shown)
        spec = rewriter.visit(value.format_spec)
        return _formatted(rewriter, lambda _, shown, spec: field(spec, shown), nodes.constant(""), shown, spec)

    pieces = [piece(value) for value in node.values] or [nodes.constant("")]
    return functools.reduce(lambda left, right: gast.BinOp(left, gast.Add(), right), pieces)


def convert_operation(rewriter: PlainRewriter, node: Node) -> Node:
    rewriter.visit_children(node)
    if type(node.op) is not gast.Mod or node not in rewriter.function.printed:
        return node
    return _formatted(rewriter, lambda left, right: gast.BinOp(left, node.op, right), node.left, node.right)


def formats_text(rewriter: PlainRewriter, call: Node) -> bool:
    if call not in rewriter.function.printed:
        return False
    is_builtin = getattr(call.func, "id", None) in ("str", "repr", "format")
    return is_builtin or getattr(call.func, "attr", None) == "format" or _is_join(call)


def convert_formatting_call(rewriter: PlainRewriter, node: Node) -> Node:
    if _is_join(node):  # `join` makes a list in any case, and a handler cannot look into a generator
        comprehension = node.args[0]
        node.args = [nodes.at(gast.ListComp(comprehension.elt, comprehension.generators), comprehension)]
    is_method = type(node.func) is gast.Attribute
    rewriter.visit_children(node)
    leading = [node.func.value] if is_method else [nodes.constant(""), node.func]
    values = [argument.value if type(argument) is gast.Starred else argument for argument in node.args]

    def call(*names: Node) -> Node:
        callee = gast.Attribute(names[0], node.func.attr, nodes.LOAD) if is_method else names[1]
        rest = iter(names[len(leading) :])
        args = [gast.Starred(next(rest), nodes.LOAD) if type(old) is gast.Starred else next(rest) for old in node.args]
        keywords = [gast.keyword(keyword.arg, next(rest)) for keyword in node.keywords]
        return gast.Call(nodes.RuntimeCall("resolve", callee), args, keywords)

    return _formatted(rewriter, call, *leading, *values, *(keyword.value for keyword in node.keywords))
