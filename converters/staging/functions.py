"""Converts the user's functions and lambdas, and the producers that generators were lowered to."""

import gast

from autograph.converters import nodes
from autograph.converters.analysis.liveness import live_variables
from autograph.converters.analysis.scopes import Scope
from autograph.converters.nodes import LambdaResult, Node, RuntimeCall
from autograph.converters.rewriter import Function
from autograph.converters.staging.rewriter import StagingRewriter
from autograph.converters.staging.unsupported import UNSUPPORTED, unsupported


def convert_function(rewriter: StagingRewriter, scope: Scope) -> Node:
    """A `def` or, where that is enough, a lambda, with the converted body and no decorators or annotations."""
    node = scope.node
    outer = rewriter.function if scope.parent else None
    rewriter.function = Function(scope, rewriter.bindings_of(scope))
    docstring: list[Node] = []
    if type(node) is gast.Lambda:
        body = rewriter.collect(lambda: rewriter.emit(gast.Return(LambdaResult(rewriter.visit(node.body), node))))
        nodes.at(body[-1], node.body)
    elif type(node) is gast.AsyncFunctionDef:
        body = [gast.Expr(unsupported(UNSUPPORTED[gast.AsyncFunctionDef]))]
    else:
        docstring, statements = nodes.split_docstring(node.body)
        rewriter.function.live = live_variables(scope, statements, {})
        body = rewriter.statements(statements)
    body = docstring + _prologue(rewriter, body) + body or [gast.Pass()]
    if outer:
        rewriter.function = outer
    for parameter in nodes.parameters(node):
        parameter.annotation = None
    if type(node) is not gast.Lambda:
        return nodes.at_start(nodes.define(node.name, node.args, body), [*node.decorator_list, node][0])
    if len(body) == 1:
        return nodes.at(gast.Lambda(node.args, body[0].value), node)
    return nodes.at_start(nodes.define(rewriter.namer.fresh("lambda_body"), node.args, body), node)


def _prologue(rewriter: StagingRewriter, body: list[Node]) -> list[Node]:
    scope = rewriter.scope
    captured = sorted(scope.captured.intersection(scope.locals))
    nonlocals = rewriter.own(scope.nonlocals)
    prologue = [*rewriter.declarations(scope.nonlocals), *rewriter.local_declarations(body)]
    if captured or nonlocals:
        groups = [nodes.closure_over(names) if names else nodes.constant(None) for names in (captured, nonlocals)]
        prologue.append(gast.Expr(RuntimeCall("enter", *groups)))
    return prologue


def _function_value(rewriter: StagingRewriter, node: Node) -> Node:
    """An expression that makes the converted function, and evaluates its defaults only then."""
    args = node.args
    args.defaults, args.kw_defaults = rewriter.visit_all(args.defaults), rewriter.visit_all(args.kw_defaults)
    function = convert_function(rewriter, rewriter.scope.children[node])
    if type(function) is gast.Lambda:
        return function
    # A `def` goes before the statement, but its defaults must be evaluated in their place: a block takes them.
    defaults = [default for default in (*args.defaults, *args.kw_defaults) if default]
    names = [rewriter.namer.nth("default", number) for number in range(len(defaults))]
    unused = iter(names)
    args.defaults = [nodes.load(next(unused)) for _ in args.defaults]
    args.kw_defaults = [default and nodes.load(next(unused)) for default in args.kw_defaults]
    if not defaults:
        rewriter.emit(function)
        return nodes.load(function.name)
    maker = rewriter.define_block("make_function", [function, gast.Return(nodes.load(function.name))], set(), names)
    return nodes.call(maker, *defaults)


def convert_lambda(rewriter: StagingRewriter, node: Node) -> Node:
    return RuntimeCall("made_function", _function_value(rewriter, node))


def convert_producer(rewriter: StagingRewriter, node: Node) -> Node:
    rewriter.block_names.add(node.function.name)
    rewriter.function.shared |= node.assigns
    return _function_value(rewriter, node.function)


def convert_def(rewriter: StagingRewriter, node: Node) -> None:
    decorators = [RuntimeCall("resolve", rewriter.visit(decorator)) for decorator in node.decorator_list]
    # The `def` is named apart from the variable, which is assigned only once the decorators have run.
    name, node.name = node.name, rewriter.namer.fresh(node.name.strip("_") + "_function")
    rewriter.function_names[node.name] = name
    value: Node = RuntimeCall("made_function", _function_value(rewriter, node))
    for decorator, origin in zip(reversed(decorators), reversed(node.decorator_list), strict=True):
        value = nodes.at(nodes.call(decorator, value), origin)
    rewriter.assign(nodes.at_start(nodes.store(name), node), value)


def convert_yield(rewriter: StagingRewriter, node: Node) -> Node:
    if rewriter.emit_name not in rewriter.scope.parameters:
        return unsupported("a `yield` in a lambda")
    return nodes.call(nodes.load(rewriter.emit_name), rewriter.visit(node.value or nodes.constant(None)))
