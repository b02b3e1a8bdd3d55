"""Converts functions and lambdas, and finds those that are defined in a class."""

import gast

from autograph.converters import nodes
from autograph.converters.analysis.aliases import alias_ranks
from autograph.converters.analysis.bindings import Bindings
from autograph.converters.analysis.liveness import live_variables
from autograph.converters.analysis.scopes import Scope
from autograph.converters.nodes import LambdaResult, Node
from autograph.converters.plain.jumps import lower_jumps
from autograph.converters.plain.rewriter import PlainFunction, PlainRewriter


def convert_body(rewriter: PlainRewriter, scope: Scope) -> None:
    node = scope.node
    rewriter.switch_to(PlainFunction(scope, rewriter.bindings_of(scope), user_locals=scope.locals.copy()))
    if scope.is_class:
        node.body = rewriter.statements(node.body)
    elif type(node) is gast.Lambda:
        node.body = nodes.at(LambdaResult(rewriter.visit(node.body), node), node.body)
    else:
        node.body = _function_body(rewriter) or [gast.Pass()]


def _function_body(rewriter: PlainRewriter) -> list[Node]:
    function, scope = rewriter.function, rewriter.scope
    docstring, body = nodes.split_docstring(scope.node.body)
    if any(text.endswith("[]") for text in scope.effects_of_all(body).changed):
        function.alias_ranks = alias_ranks(scope)  # now, because a converted call no longer shows what it calls
    body, function.stop_flags, new_locals = lower_jumps(scope, body, rewriter.namer)
    scope.locals.update(dict.fromkeys(new_locals))
    if new_locals:
        function.doubtful_once_lowered = Bindings(
            scope, function.bindings.inherited, body, function.stop_flags
        ).doubtful
    function.live = live_variables(scope, body, function.stop_flags)
    body = rewriter.statements(body)
    if function.needs_snapshot:
        body.insert(0, nodes.assign(rewriter.namer.nth("snapshot", 0), gast.Dict([], [])))
    declarations = rewriter.declarations(scope.globals | scope.nonlocals) + rewriter.local_declarations(body)
    return docstring + [nodes.at_start(declaration, scope.node) for declaration in declarations] + body


def convert_definition(rewriter: PlainRewriter, node: Node) -> Node:
    outer = rewriter.function
    headers = [(node, "decorator_list"), (node, "bases"), (node, "keywords")]
    if type(node) is not gast.ClassDef:
        headers += [(node.args, "defaults"), (node.args, "kw_defaults")]
    for owner, field in headers:
        if getattr(owner, field, None):
            setattr(owner, field, rewriter.visit_all(getattr(owner, field)))
    convert_body(rewriter, outer.scope.children[node])
    rewriter.switch_to(outer)
    return node
