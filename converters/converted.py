"""Where both pipelines start and end: from a function's `ast` node, to a module that defines its conversion."""

import ast
from collections.abc import Iterable

import gast

from autograph.converters import nodes
from autograph.converters.names import Namer, spell_out_names
from autograph.converters.nodes import Node
from autograph.converters.python_tree import to_python
from autograph.converters.rewriter import Rewriter


def prepare(definition: Node, class_name: str, reserved: Iterable[str] = ()) -> tuple[Node, Namer]:
    """A gast copy of the function, without what only its definition evaluates, and a source of names for it."""
    function = gast.ast_to_gast(definition)
    if type(function) is not gast.Lambda:
        nodes.at_start(function, [*function.decorator_list, function][0])  # which is its `co_firstlineno`
        function.decorator_list, function.returns, function.type_params = [], None, []
    function.args.defaults, function.args.kw_defaults = [], [None] * len(function.args.kwonlyargs)
    for parameter in nodes.parameters(function):
        parameter.annotation = None
    return function, Namer(spell_out_names(function, class_name).union(reserved))


class Converted:
    """A converted function.

    Attributes:
        runtime: What its code calls `ag__`.
        closure: The other variables that it takes from around it.
        block_names: The names of the nested `def`s that the user did not write.
        function_names: The user's name for each `def` that has another here.
    """

    def __init__(self, function: Node, rewriter: Rewriter, closure: Iterable[str]) -> None:
        self.runtime = rewriter.namer.nth("ag__", 0)
        self.closure = list(closure)
        self.block_names = rewriter.block_names
        self.function_names = rewriter.function_names
        self._function = function
        self._spare_name = rewriter.namer.fresh("converted")

    def for_compiling(self) -> ast.Module:
        """A module whose only function holds the converted one, and has the variables of its closure."""
        function = nodes.shallow_copy(self._function)
        # Under its own name, the function would find itself rather than the global of that name.
        function.name = self._spare_name
        statement = gast.Expr(function) if type(function) is gast.Lambda else function
        maker = nodes.define(self._spare_name, nodes.arguments([self.runtime, *self.closure]), [statement])
        return ast.Module([to_python(nodes.at(maker, function), self.runtime, mark_lambdas=True)], [])

    def for_reading(self, name: str, defaults: ast.arguments | None = None) -> ast.stmt:
        """The definition of `name` or, if it has a closure, of `make_<name>`, which takes that and returns it."""
        function = nodes.shallow_copy(self._function)
        function.name = name
        if defaults:
            function.args = nodes.shallow_copy(function.args)
            given = gast.ast_to_gast(defaults)
            function.args.defaults, function.args.kw_defaults = given.defaults, given.kw_defaults
        statement = nodes.assign(name, function) if type(function) is gast.Lambda else function
        if self.closure:
            body = [statement, gast.Return(nodes.load(name))]
            statement = nodes.define(f"make_{name}", nodes.arguments(self.closure), body)
        definition: ast.stmt = to_python(nodes.at(statement, function), self.runtime, mark_lambdas=False)
        return definition
