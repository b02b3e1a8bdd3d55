"""Turns a converted gast tree into one that `compile` and `ast.unparse` take.

`gast.gast_to_ast` knows nothing of our own nodes, and would need a second walk to fill in positions.
"""

import ast
from typing import Any

import gast

from autograph.converters.nodes import LambdaResult, Node, RuntimeCall

_Position = dict[str, Any]
_LOAD = ast.Load()
_CONTEXTS = {gast.Load: _LOAD, gast.Store: ast.Store(), gast.Del: ast.Del()}


def lambda_marker(line: int, column: int) -> str:
    """The entry of `co_names` by which the code of the user's lambda at that position is known."""
    return f"<lambda {line}:{column}>"


def is_lambda_marker(name: str) -> bool:
    return name.startswith("<lambda ")


def to_python(tree: Node, runtime: str, *, mark_lambdas: bool) -> Any:
    """Translates `tree`, in which `runtime` is the name of `ag__`."""

    def translate(node: Node, position: _Position) -> Any:
        kind = type(node)
        if kind is list:
            return [translate(item, position) for item in node]
        if node is None or kind in (str, int, bool):
            return node
        if hasattr(node, "lineno"):
            position = {attribute: getattr(node, attribute) for attribute in ast.expr._attributes}
        if kind is gast.Name:
            if type(node.ctx) is gast.Param:
                return ast.arg(node.id, translate(node.annotation, position), None, **position)
            return ast.Name(node.id, _CONTEXTS[type(node.ctx)], **position)
        if kind is gast.Constant:
            return ast.Constant(node.value, node.kind, **position)
        if kind is RuntimeCall:
            # Python reports a method call on the line where its attribute ends.
            start = {**position, "end_lineno": position["lineno"], "end_col_offset": position["col_offset"]}
            function = ast.Attribute(ast.Name(runtime, _LOAD, **start), node.function, _LOAD, **start)
            return ast.Call(function, translate(node.args, position), [], **position)
        if kind is LambdaResult:
            value = translate(node.value, position)
            if not mark_lambdas:
                return value
            # The compiler drops the branch that cannot run, but keeps its name.
            marker = ast.Name(lambda_marker(*node.origin), _LOAD, **position)
            return ast.IfExp(ast.Constant(True, None, **position), value, marker, **position)
        target = getattr(ast, kind.__name__)
        fields = [translate(getattr(node, field, None), position) for field in target._fields]
        if kind is gast.ExceptHandler and node.name:
            fields[1] = node.name.id
        return target(*fields, **position) if target._attributes else target(*fields)

    return translate(tree, {})
