"""Converts calls, with care for the callees that look at their caller's frame."""

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import Scope
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.plain import text
from autograph.converters.plain.rewriter import PlainRewriter

_TYPE_QUESTIONS = {("isinstance", 2): "is_instance", ("type", 1): "type_of"}


def convert_call(rewriter: PlainRewriter, node: Node) -> Node:
    written = node.func
    is_bare_super, reads_locals = nodes.is_bare_super(node), _may_read_locals(node)
    callee = rewriter.visit_children(node).func
    if question := _type_question(written, node):
        return RuntimeCall(question, callee, rewriter.runtime_name("resolve"), *node.args)
    if is_bare_super and rewriter.function.in_block:
        callee = _with_class(rewriter, callee)
    elif reads_locals:
        callee = _with_locals(rewriter, callee)
    elif any(keyword.arg == "stacklevel" for keyword in node.keywords):
        callee = RuntimeCall("with_stacklevel", callee)
    node.func = RuntimeCall("resolve", callee)
    _reach_staged_values(rewriter, node, written)
    if type(written) is gast.Attribute and written.end_lineno > node.lineno:
        node.lineno, node.col_offset = written.end_lineno, 0  # where Python reports a method call
    return node


def _type_question(written: Node, call: Node) -> str | None:
    if type(written) is not gast.Name or call.keywords or gast.Starred in map(type, call.args):
        return None
    return _TYPE_QUESTIONS.get((written.id, len(call.args)))


def _reach_staged_values(rewriter: PlainRewriter, call: Node, written: Node) -> None:
    """Only calls with these names pay for it, so the builtins that they may be are not left to `resolve`."""
    name = written.id if type(written) is gast.Name else None
    if text.may_format(written):
        call.func = RuntimeCall("formatting", call.func)
    elif name in ("list", "tuple", "map", "filter"):
        call.func = RuntimeCall("iterating", call.func, rewriter.runtime_name("resolve"))
    elif name in ("min", "max", "sorted") and name not in rewriter.scope.locals:
        for keyword in call.keywords:
            if keyword.arg == "key":
                keyword.value = RuntimeCall("with_key", keyword.value, rewriter.runtime_name("resolve"))


def convert_attribute(rewriter: PlainRewriter, node: Node) -> Node:
    node.value = rewriter.visit(node.value)
    return RuntimeCall("frame_above", node.value) if node.attr == "f_back" and type(node.ctx) is gast.Load else node


def _may_read_locals(call: Node) -> bool:
    name = call.func.id if type(call.func) is gast.Name else None
    return name in ("eval", "exec") or (name in ("locals", "vars", "dir") and not call.args)


def _is_from_closure(rewriter: PlainRewriter, name: str) -> bool:
    scope: Scope | None = rewriter.scope
    while scope:
        if name in (["__class__"] if scope.is_class else scope.locals):
            return True
        if name in scope.globals and not scope.is_class:
            return False
        scope = scope.parent
    return name in rewriter.free_variables


def _with_class(rewriter: PlainRewriter, callee: Node) -> Node:
    args = rewriter.scope.node.args
    if not (args.posonlyargs or args.args) or not _is_from_closure(rewriter, "__class__"):
        return callee
    return RuntimeCall("with_class", callee, nodes.closure_over(["__class__", rewriter.scope.parameters[0]]))


def _with_locals(rewriter: PlainRewriter, callee: Node) -> Node:
    function, scope = rewriter.function, rewriter.scope
    free = scope.free | {"__class__"} if "super" in scope.free else scope.free
    outer = sorted(name for name in free if _is_from_closure(rewriter, name))
    names = tuple(dict.fromkeys([*function.user_locals, *function.comprehension_variables, *outer]))
    if function.comprehension_variables or type(scope.node) is gast.Lambda:
        snapshot = gast.Dict([], [])
    else:
        snapshot, function.needs_snapshot = nodes.load(rewriter.namer.nth("snapshot", 0)), True
    return RuntimeCall("with_locals", callee, nodes.closure_over(names), nodes.constant(names), snapshot)
