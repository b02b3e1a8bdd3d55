"""Builds gast nodes. A node without a position takes its parent's when the tree is compiled."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import gast

Node: TypeAlias = Any
"""A gast node. gast makes its classes at import, so a type checker cannot see them."""

LOAD, STORE, PARAM = gast.Load(), gast.Store(), gast.Param()
COMPREHENSIONS = (gast.ListComp, gast.SetComp, gast.DictComp, gast.GeneratorExp)
LOOPS = (gast.While, gast.For, gast.AsyncFor)


class RuntimeCall(ast.expr):
    """`ag__.function(*args)`."""

    _fields = ("function", "args")

    def __init__(self, function: str, *args: Node) -> None:
        self.function = function
        self.args = list(args)


class InlineFunction(ast.expr):
    """A `def` in the place of an expression. `assigns` names the variables that its `:=` binds around it."""

    _fields = ("function",)

    def __init__(self, function: Node, assigns: Iterable[str] = ()) -> None:
        self.function = function
        self.assigns = frozenset(assigns)


class LambdaResult(ast.expr):
    """The result of the lambda that the user wrote at `origin`, which tells it from a generated one."""

    _fields = ("value",)

    def __init__(self, value: Node, origin: Node) -> None:
        self.value = value
        self.origin = (origin.lineno, origin.col_offset)


def is_node(value: object) -> bool:
    return isinstance(value, ast.AST)


def at(node: Node, origin: Node) -> Node:
    """Gives `node` the position of `origin`, if that has one."""
    if hasattr(origin, "lineno"):
        node.lineno, node.col_offset = origin.lineno, origin.col_offset
        node.end_lineno, node.end_col_offset = origin.end_lineno, origin.end_col_offset
    return node


def at_start(node: Node, origin: Node) -> Node:
    """Puts `node` where `origin` starts, so that a traceback does not quote the whole of a compound statement."""
    if hasattr(origin, "lineno"):
        node.lineno = node.end_lineno = origin.lineno
        node.col_offset = node.end_col_offset = origin.col_offset
    return node


def shallow_copy(node: Node) -> Node:
    clone = ast.AST.__new__(type(node))
    vars(clone).update(vars(node))
    return clone


def children(node: Node) -> Iterator[Node]:
    for field in node._fields:
        value = getattr(node, field, None)
        if type(value) is list:
            for item in value:
                if isinstance(item, ast.AST):
                    yield item
        elif isinstance(value, ast.AST):
            yield value


def load(name: str) -> Node:
    return gast.Name(name, LOAD, None, None)


def store(name: str) -> Node:
    return gast.Name(name, STORE, None, None)


def constant(value: object) -> Node:
    return gast.Constant(value, None)


def tuple_of(items: Iterable[Node]) -> Node:
    return gast.Tuple(list(items), LOAD)


def call(function: Node, *args: Node) -> Node:
    return gast.Call(function, list(args), [])


def assign(name: str, value: Node) -> Node:
    return gast.Assign([store(name)], value, None)


def arguments(names: Iterable[str] = (), defaults: Iterable[Node] = ()) -> Node:
    return gast.arguments([gast.Name(name, PARAM, None, None) for name in names], [], None, [], [], None, [*defaults])


def parameters(function: Node) -> list[Node]:
    """The `Name` of each parameter, in the order of `co_varnames`."""
    args = function.args
    return [*args.posonlyargs, *args.args, *args.kwonlyargs, *filter(None, (args.vararg, args.kwarg))]


def define(name: str, args: Node, body: list[Node]) -> Node:
    return gast.FunctionDef(name, args, body, [], None, None, [])


def lambda_of(body: Node, names: Iterable[str] = ()) -> Node:
    return gast.Lambda(arguments(names), body)


def closure_over(names: Iterable[str]) -> Node:
    """`lambda: (a, b)`, through whose closure the runtime reaches the variables."""
    return lambda_of(tuple_of(map(load, names)))


def split_docstring(body: Sequence[Node]) -> tuple[list[Node], list[Node]]:
    first = body[0]
    count = type(first) is gast.Expr and type(first.value) is gast.Constant and type(first.value.value) is str
    return list(body[:count]), list(body[count:])


def is_always_true(test: Node) -> bool:
    return type(test) is gast.Constant and bool(test.value)


def always_matches(case: Node) -> bool:
    return case.guard is None and type(case.pattern) is gast.MatchAs and case.pattern.pattern is None


def is_bare_super(call: Node) -> bool:
    return type(call.func) is gast.Name and call.func.id == "super" and not call.args and not call.keywords
