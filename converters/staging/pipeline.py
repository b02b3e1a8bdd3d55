"""The converter for each construct when a function is to be traced."""

from collections.abc import Collection

import gast

from autograph.converters import logical
from autograph.converters.analysis.scopes import JUMPS, Scope
from autograph.converters.asserts import convert_assert
from autograph.converters.conditionals import convert_if
from autograph.converters.converted import Converted, prepare
from autograph.converters.nodes import InlineFunction, Node
from autograph.converters.rewriter import Converter, drop_declaration
from autograph.converters.staging import assignments, displays, functions, operators, statements
from autograph.converters.staging.lowering import Lowering
from autograph.converters.staging.rewriter import StagingRewriter
from autograph.converters.staging.unsupported import UNSUPPORTED, convert_unsupported

_CONVERTERS: dict[type, Converter] = {
    gast.If: convert_if,
    gast.While: statements.convert_loop,
    gast.For: statements.convert_loop,
    **dict.fromkeys(JUMPS, statements.convert_jump),
    gast.Raise: statements.convert_raise,
    gast.Try: statements.convert_try,
    gast.With: statements.convert_with,
    gast.Assert: convert_assert,
    gast.IfExp: logical.convert_if_expression,
    gast.BoolOp: logical.convert_and_or,
    gast.Compare: logical.convert_comparison,
    gast.BinOp: operators.convert_binary,
    gast.UnaryOp: operators.convert_unary,
    gast.Attribute: operators.convert_member,
    gast.Subscript: operators.convert_member,
    gast.Slice: operators.convert_slice,
    gast.Name: assignments.convert_name,
    gast.Assign: assignments.convert_assign,
    gast.AnnAssign: assignments.convert_annotated_assign,
    gast.AugAssign: assignments.convert_augmented_assign,
    gast.NamedExpr: assignments.convert_walrus,
    gast.Delete: assignments.convert_delete,
    gast.Import: assignments.convert_import,
    gast.ImportFrom: assignments.convert_import,
    gast.Global: drop_declaration,
    gast.Nonlocal: drop_declaration,
    gast.Call: displays.convert_call,
    gast.Starred: displays.convert_starred,
    gast.Tuple: displays.convert_tuple,
    gast.List: displays.convert_list_or_set,
    gast.Set: displays.convert_list_or_set,
    gast.Dict: displays.convert_dict,
    gast.JoinedStr: displays.convert_f_string,
    gast.FormattedValue: displays.convert_formatted_value,
    gast.FunctionDef: functions.convert_def,
    gast.Lambda: functions.convert_lambda,
    InlineFunction: functions.convert_producer,
    gast.Yield: functions.convert_yield,
    **dict.fromkeys(UNSUPPORTED, convert_unsupported),
}


def convert(definition: Node, class_name: str, free_variables: Collection[str]) -> Converted:
    """Converts the `ast` node of a function or lambda, which is left as it is. Its closure is `ag__` and `scope__`."""
    function, namer = prepare(definition, class_name)
    function = Lowering(namer, "__class__" in free_variables).function(function)
    rewriter = StagingRewriter(namer, _CONVERTERS)
    function = functions.convert_function(rewriter, Scope(function))
    return Converted(function, rewriter, [namer.nth("scope__", 0)])
