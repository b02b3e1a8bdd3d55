"""How the shared converters spell their output when the tracer is to run it."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import Effects
from autograph.converters.names import Namer
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Converter, Rewriter
from autograph.converters.staging import assignments, operators


class StagingRewriter(Rewriter):
    """`emit_name` is the name of every producer's first parameter."""

    def __init__(self, namer: Namer, converters: Mapping[type, Converter]) -> None:
        super().__init__(namer)
        self.converters = converters
        self.emit_name = namer.nth("emit", 0)

    def own(self, names: Iterable[str]) -> list[str]:
        """Those of `names` that are locals of a function being converted."""
        return sorted(name for name in names if self.scope.owner(name))

    def variables(self, effects: Effects, live: frozenset[str] | None = None) -> list[Node]:
        names = self.own(effects.assigned)
        if not names:
            return [nodes.constant(None)]
        live_names = tuple(name for name in names if self.is_live(name, live))
        return [RuntimeCall("variables", nodes.closure_over(names), nodes.constant(live_names))]

    def can_defer(self, parts: Iterable[Node]) -> bool:
        return True

    def declarations(self, assigned: set[str]) -> list[Node]:
        names = self.own(assigned)
        return [gast.Nonlocal(names)] if names else []

    def deferred(self, operands: Sequence[Node], build: Callable[[], Node], parameters: Sequence[str] = ()) -> Node:
        assigned = self.scope.effects_of_all(operands).assigned
        *definitions, result = self.collect(lambda: self.emit(nodes.at(gast.Return(build()), operands[0])))
        if not definitions and not assigned:
            return nodes.at(nodes.lambda_of(result.value, parameters), operands[0])
        return self.define_block("operand", [*definitions, result], assigned, parameters)

    def assign(self, target: Node, value: Node) -> None:
        assignments.assign(self, target, value)

    def compare(self, operator: Node, left: Node, right: Node) -> Node:
        return RuntimeCall("compare", operators.name_of(operator), left, right)

    def logical(self, is_and: bool, for_truth: bool) -> tuple[str, Callable[[Node], Node]]:
        def wrap(operand: Node) -> Node:
            return nodes.at(RuntimeCall("truth", operand), operand) if for_truth else operand

        return "and_" if is_and else "or_", wrap

    def run_branch(self, statement: Node) -> Node:
        return statement
