"""The walk that applies the converters, and the blocks and names that they build with."""

import abc
import ast
import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import gast

from autograph.converters import nodes
from autograph.converters.analysis.bindings import Bindings
from autograph.converters.analysis.scopes import Effects, Scope
from autograph.converters.names import Namer
from autograph.converters.nodes import Node, RuntimeCall

Converter = Callable[[Any, Node], Node]
"""Takes a rewriter and a node. Returns what replaces the node, or None if it has emitted the statements itself."""


@dataclasses.dataclass
class Function:
    """The user's function that is being rewritten."""

    scope: Scope
    bindings: Bindings
    live: dict[Node, frozenset[str]] = dataclasses.field(default_factory=dict)
    shared: set[str] = dataclasses.field(default_factory=set)  # locals that blocks assign, to be declared
    in_block: bool = False


class Rewriter(abc.ABC):
    """Rewrites a function in one walk, passing each node to the converter for its construct."""

    converters: Mapping[type, Converter]
    function: Function

    def __init__(self, namer: Namer) -> None:
        self.namer = namer
        self.block_names: set[str] = set()
        self.function_names: dict[str, str] = {}  # the user's name of each `def` that was given another
        self._output: list[Node] = []
        self._uses: dict[str, int] = {}
        self._origin: Node = None

    @property
    def scope(self) -> Scope:
        return self.function.scope

    # What the two pipelines do differently.

    @abc.abstractmethod
    def variables(self, effects: Effects, live: frozenset[str] | None = None) -> list[Node]:
        """The arguments that describe what a statement assigns. Without `live`, all of it counts as live."""

    @abc.abstractmethod
    def can_defer(self, parts: Iterable[Node]) -> bool:
        """Whether these statements or expressions can move into a block."""

    @abc.abstractmethod
    def declarations(self, assigned: set[str]) -> list[Node]:
        """The `nonlocal` and `global` statements that a block needs."""

    @abc.abstractmethod
    def deferred(self, operands: Sequence[Node], build: Callable[[], Node], parameters: Sequence[str] = ()) -> Node:
        """A block that evaluates `build()`, the conversion of `operands`."""

    @abc.abstractmethod
    def assign(self, target: Node, value: Node) -> None:
        """Emits the assignment of a converted value to a target that is not yet converted."""

    @abc.abstractmethod
    def compare(self, operator: Node, left: Node, right: Node) -> Node:
        """One comparison of converted operands."""

    @abc.abstractmethod
    def logical(self, is_and: bool, for_truth: bool) -> tuple[str, Callable[[Node], Node]]:
        """The runtime function for `and` or `or`, and what wraps each operand."""

    @abc.abstractmethod
    def run_branch(self, statement: Node) -> Node:
        """The expression that carries out a call of `if_stmt` or `if_chain`."""

    # The walk.

    def visit(self, node: Node) -> Node:
        converter = self.converters.get(type(node))
        if converter is None:
            return self.visit_children(node)
        result = converter(self, node)
        return result if result is None or hasattr(result, "lineno") else nodes.at(result, node)

    def visit_children(self, node: Node) -> Node:
        for field in node._fields:
            value = getattr(node, field, None)
            if type(value) is list:
                if value and isinstance(value[0], ast.stmt):
                    setattr(node, field, self.statements(value) or [gast.Pass()])
                else:
                    setattr(node, field, self.visit_all(value))
            elif isinstance(value, ast.AST) and value._fields:
                setattr(node, field, self.visit(value))
        return node

    def visit_all(self, values: Iterable[Node]) -> list[Node]:
        return [self.visit(value) if isinstance(value, ast.AST) else value for value in values]

    def statements(self, statements: Iterable[Node]) -> list[Node]:
        return self.collect(lambda: self.emit_all(statements))

    def emit_all(self, statements: Iterable[Node]) -> None:
        outer = self._uses, self._origin
        for statement in statements:
            # Blocks reuse their names: the compiler's time for each grows with the number of names around it.
            self._uses, self._origin = {}, statement
            if (result := self.visit(statement)) is not None:
                self.emit(result)
        self._uses, self._origin = outer

    def emit(self, node: Node) -> None:
        """Adds a converted statement, or an expression as a statement, before the one being converted."""
        if isinstance(node, ast.expr):
            node = nodes.at(gast.Expr(node), node)
        if not hasattr(node, "lineno"):
            nodes.at_start(node, self._origin)
        self._output.append(node)

    def collect(self, write: Callable[[], object]) -> list[Node]:
        """The statements that `write` emits."""
        outer, self._output = self._output, []
        write()
        collected, self._output = self._output, outer
        return collected

    # Building blocks.

    def temporary(self, stem: str) -> str:
        """A name that is free until the end of the statement being converted."""
        number = self._uses[stem] = self._uses.get(stem, -1) + 1
        return self.namer.nth(stem, number)

    def release(self, *temporaries: str) -> None:
        self.emit(gast.Delete([gast.Name(name, gast.Del(), None, None) for name in temporaries]))

    def define_block(self, stem: str, body: list[Node], assigned: set[str], parameters: Sequence[str] = ()) -> Node:
        """Emits a nested function with a converted body, and returns its name."""
        name = self.temporary(stem)
        self.block_names.add(name)
        self.function.shared |= assigned
        self.emit(nodes.define(name, nodes.arguments(parameters), self.declarations(assigned) + body or [gast.Pass()]))
        return nodes.load(name)

    def block(self, stem: str, statements: Sequence[Node], target: Node = None, parameter: str = "") -> Node:
        """Converts statements into a block, whose `parameter`, if it has one, is assigned to `target`."""
        if not statements and not parameter:
            return nodes.constant(None)
        assigned = self.assigned_by(self.scope.effects_of_all([target, *statements] if target else statements))
        parameters = [self.namer.nth(parameter, 0)] if parameter else []

        def write() -> None:
            if target:
                self.assign(target, nodes.load(parameters[0]))
                if getattr(target, "id", None) in (None, *self.scope.effects_of_all(statements).assigned):
                    self.release(*parameters)  # or it would keep alive what the user's variables let go
            self.emit_all(statements)

        was_in_block, self.function.in_block = self.function.in_block, True
        body = self.collect(write)
        self.function.in_block = was_in_block
        return self.define_block(stem, body, assigned, parameters)

    def operand(self, expression: Node) -> Node:
        """Converts an expression that may not run into a block."""
        return self.deferred([expression], lambda: self.visit(expression))

    def assigned_by(self, effects: Effects) -> set[str]:
        return effects.assigned

    def is_live(self, name: str, live: frozenset[str] | None) -> bool:
        return live is None or name in live or name in self.scope.captured or name not in self.scope.locals

    def statement_variables(self, node: Node) -> list[Node]:
        return self.variables(self.scope.effects(node), self.function.live[node])

    def checked_read(self, name: str) -> Node:
        """Reads a variable so that, even in a block, a missing value is an `UnboundLocalError`."""
        return RuntimeCall("read", nodes.lambda_of(nodes.load(name)))

    def bindings_of(self, scope: Scope) -> Bindings:
        """Analyses the outermost function, or one nested in the current function."""
        return Bindings(scope, self.function.bindings.at_definition.get(scope.node, ()) if scope.parent else ())

    def local_declarations(self, body: Sequence[Node]) -> list[Node]:
        """`x: ...` for each variable that only blocks assign, which makes it a local without giving it a value."""
        declared = {getattr(node.targets[0], "id", None) for node in body if type(node) is gast.Assign}
        undeclared = self.function.shared - declared - set(self.scope.parameters)
        names = [name for name in self.scope.locals if name in undeclared]
        return [gast.AnnAssign(nodes.store(name), nodes.constant(...), None, 1) for name in names]


def drop_declaration(rewriter: Rewriter, node: Node) -> None:
    """Converts `global` and `nonlocal`: each function and block declares what it needs at its top."""
