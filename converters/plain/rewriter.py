"""How the shared converters spell their output when it is to run as Python."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import Effects
from autograph.converters.names import Namer
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Converter, Function, Rewriter


@dataclasses.dataclass
class PlainFunction(Function):
    user_locals: Collection[str] = ()  # in order, and without the flags
    stop_flags: Mapping[Node, str] = dataclasses.field(default_factory=dict)
    comprehension_variables: Sequence[str] = ()  # of the comprehensions around the node being converted
    in_lambda_block: bool = False
    needs_snapshot: bool = False  # of its variables, for `locals()`
    doubtful_once_lowered: Collection[Node] = ()  # the reads that seem doubtful when jumps are flags
    alias_ranks: Mapping[str, int] = dataclasses.field(default_factory=dict)


def unpackable(value: Node, targets: Sequence[Node]) -> Node:
    """Lets a handler give the items of a converted value that is assigned to several names."""
    is_unpacked = all(type(target) in (gast.Tuple, gast.List) for target in targets)
    return RuntimeCall("items_of", value) if is_unpacked and type(value) not in (gast.Tuple, gast.List) else value


class PlainRewriter(Rewriter):
    """A class body cannot share its names with blocks, so `in_class` has only the converters of definitions."""

    function: PlainFunction

    def __init__(
        self,
        namer: Namer,
        free_variables: Collection[str],
        in_function: Mapping[type, Converter],
        in_class: Mapping[type, Converter],
    ) -> None:
        super().__init__(namer)
        self.free_variables = free_variables
        self._in_function = in_function
        self._in_class = in_class

    def switch_to(self, function: PlainFunction) -> None:
        self.function = function
        self.converters = self._in_class if function.scope.is_class else self._in_function

    def runtime_name(self, name: str) -> Node:
        return gast.Attribute(nodes.load(self.namer.nth("ag__", 0)), name, nodes.LOAD)

    def assigned_by(self, effects: Effects) -> set[str]:
        if effects.calls and self.scope.closure_writes:
            return effects.assigned | self.scope.closure_writes.intersection(self.scope.locals)
        return effects.assigned

    def variables(self, effects: Effects, live: frozenset[str] | None = None) -> list[Node]:
        scope = self.scope
        assigned = self.assigned_by(effects)
        if not assigned and not effects.changed:
            return []
        subscripted = {text[:-2] for text in effects.changed if text.endswith("[]")}.intersection(scope.locals)
        names = tuple(sorted(assigned - scope.globals | subscripted))
        changed = sorted(effects.changed | {f"global {name}" for name in assigned & scope.globals})
        return [nodes.constant((names, tuple(name for name in names if self.is_live(name, live)), tuple(changed)))]

    def can_defer(self, parts: Iterable[Node]) -> bool:
        effects = self.scope.effects_of_all(parts)
        # A lambda has nowhere to declare the variable of a `:=` that moves out of it.
        return not effects.suspends and not (effects.assigned and type(self.scope.node) is gast.Lambda)

    def declarations(self, assigned: set[str]) -> list[Node]:
        groups = {gast.Global: assigned & self.scope.globals, gast.Nonlocal: assigned - self.scope.globals}
        return [declaration(sorted(names)) for declaration, names in groups.items() if names]

    def deferred(self, operands: Sequence[Node], build: Callable[[], Node], parameters: Sequence[str] = ()) -> Node:
        function = self.function
        outer = function.in_block, function.in_lambda_block
        function.in_block = function.in_lambda_block = True
        block = nodes.at(nodes.lambda_of(build(), parameters), operands[0])
        function.in_block, function.in_lambda_block = outer
        return block

    def assign(self, target: Node, value: Node) -> None:
        self.emit(nodes.at(gast.Assign([self.visit(target)], unpackable(value, [target]), None), target))

    def compare(self, operator: Node, left: Node, right: Node) -> Node:
        if type(operator) in (gast.Is, gast.IsNot) and type(right) is gast.Constant and type(right.value) is bool:
            return RuntimeCall("is_boolean", left, right, nodes.constant(type(operator) is gast.Is))
        return gast.Compare(left, [operator], [right])

    def logical(self, is_and: bool, for_truth: bool) -> tuple[str, Callable[[Node], Node]]:
        conjunction, disjunction = ("both", "either") if for_truth else ("and_", "or_")
        return conjunction if is_and else disjunction, lambda operand: operand

    def run_branch(self, statement: Node) -> Node:
        return nodes.call(statement)
