"""The converter for each construct when the result is to run as Python. `try`, `with` and `match` stay as they are."""

from collections.abc import Collection

import gast

from autograph.converters import logical, nodes
from autograph.converters.analysis.scopes import Scope
from autograph.converters.asserts import convert_assert
from autograph.converters.conditionals import convert_if
from autograph.converters.converted import Converted, prepare
from autograph.converters.nodes import Node
from autograph.converters.plain import calls, functions, loops, text, variables
from autograph.converters.plain.rewriter import PlainRewriter
from autograph.converters.rewriter import Converter, drop_declaration


def _convert_unary(rewriter: PlainRewriter, node: Node) -> Node:
    return logical.convert_not(rewriter, node) if type(node.op) is gast.Not else rewriter.visit_children(node)


def _convert_singleton_pattern(rewriter: PlainRewriter, node: Node) -> Node:
    """`case True` goes by identity, and would pass over a staged bool. `case bool(1)` asks for its value."""
    if node.value is None:
        return node
    return gast.MatchClass(rewriter.runtime_name("bool"), [gast.MatchValue(nodes.constant(int(node.value)))], [], [])


_DEFINITIONS: dict[type, Converter] = {
    **dict.fromkeys(
        [gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda, gast.ClassDef], functions.convert_definition
    ),
    gast.AnnAssign: variables.convert_annotated_assign,
    gast.TypeAlias: lambda rewriter, node: node,  # types are never converted
}
_CONVERTERS: dict[type, Converter] = {
    **_DEFINITIONS,
    gast.If: convert_if,
    gast.While: loops.convert_while,
    gast.For: loops.convert_for,
    gast.AsyncFor: loops.convert_for,
    gast.Assert: convert_assert,
    gast.IfExp: logical.convert_if_expression,
    gast.BoolOp: logical.convert_and_or,
    gast.Compare: logical.convert_comparison,
    gast.UnaryOp: _convert_unary,
    gast.MatchSingleton: _convert_singleton_pattern,
    gast.JoinedStr: text.convert_f_string,
    gast.FormattedValue: text.convert_field,
    gast.Raise: text.convert_raise,
    gast.BinOp: text.convert_operation,
    gast.Call: calls.convert_call,
    gast.Attribute: calls.convert_attribute,
    gast.Name: variables.convert_name,
    gast.Assign: variables.convert_assign,
    gast.Starred: variables.convert_starred,
    gast.AugAssign: variables.convert_augmented_assign,
    gast.NamedExpr: variables.convert_walrus,
    gast.Delete: variables.convert_delete,
    gast.Subscript: variables.convert_subscript,
    **dict.fromkeys(nodes.COMPREHENSIONS, variables.convert_comprehension),
    gast.Global: drop_declaration,
    gast.Nonlocal: drop_declaration,
}


def convert(definition: Node, class_name: str, free_variables: Collection[str]) -> Converted:
    """Converts the `ast` node of a function or lambda, which is left as it is."""
    function, namer = prepare(definition, class_name, free_variables)
    rewriter = PlainRewriter(namer, free_variables, _CONVERTERS, _DEFINITIONS)
    functions.convert_body(rewriter, Scope(function))
    return Converted(function, rewriter, free_variables)
