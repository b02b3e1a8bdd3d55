"""Finds the reads of a variable that may not have a value yet."""

from collections.abc import Container, Iterable

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import JUMPS, Scope
from autograph.converters.nodes import Node

_Bound = frozenset[str] | None
"""The variables that surely have a value at a point; None where nothing can get to it."""


class Bindings:
    """Definite assignment in one function, given the variables around it that are `inherited` with a value.

    Attributes:
        doubtful: The `Name` nodes that may be read without a value, those of globals included.
        at_definition: What is surely bound where each nested function is defined.
    """

    def __init__(
        self, scope: Scope, inherited: Iterable[str], lowered: list[Node] | None = None, stopped: Container[Node] = ()
    ) -> None:
        """`lowered` replaces the function's body. Its jumps have become flags, which end the `stopped` loops."""
        self.inherited = inherited
        self._stopped = stopped
        self.doubtful: set[Node] = set()
        self.at_definition: dict[Node, frozenset[str]] = {}
        self._scope = scope
        self._breaks: list[_Bound] = []
        # A variable that is deleted anywhere is never trusted, so bindings only grow and loops need one pass.
        start = (frozenset(inherited).difference(scope.locals) | frozenset(scope.parameters)) - scope.deleted
        body = lowered or scope.node.body
        self._block(body if type(body) is list else [body], start)

    def _block(self, statements: Iterable[Node], bound: _Bound) -> _Bound:
        for statement in statements:
            bound = self._statement(statement, bound)
        return bound

    def _simple(self, node: Node | None, bound: _Bound) -> _Bound:
        if node is None or bound is None:
            return bound
        effects = self._scope.effects(node)
        self.doubtful.update([name for name in effects.reads if name.id not in bound])
        for function in effects.functions:
            self.at_definition[function] = bound
        return bound if effects.bound <= bound else bound | (effects.bound - self._scope.deleted)

    def _statement(self, node: Node, bound: _Bound) -> _Bound:
        kind = type(node)
        if kind is gast.If:
            bound = self._simple(node.test, bound)
            return _merge(self._block(node.body, bound), self._block(node.orelse, bound))
        if kind in nodes.LOOPS:
            return self._loop(node, bound)
        if kind in (gast.With, gast.AsyncWith):
            entered = self._simple(node.items[0], bound)
            self._block([*node.items[1:], *node.body], entered)
            return entered  # a manager may swallow an exception
        if kind in (gast.Try, gast.TryStar):
            ends = [self._block([*node.body, *node.orelse], bound)]
            ends += [self._block([handler.type, handler.name, *handler.body], bound) for handler in node.handlers]
            end, final = _merge(*ends), self._block(node.finalbody, bound)
            return None if end is None or final is None else end | final
        if kind is gast.Match:
            bound = self._simple(node.subject, bound)
            ends = [self._block([case.pattern, case.guard, *case.body], bound) for case in node.cases]
            return _merge(*ends, None if nodes.always_matches(node.cases[-1]) else bound)
        bound = self._simple(node, bound)
        if kind is gast.Break:
            self._breaks.append(bound)
        return None if kind in JUMPS or kind is gast.Raise else bound

    def _loop(self, node: Node, bound: _Bound) -> _Bound:
        is_while = type(node) is gast.While
        bound = self._simple(node.test if is_while else node.iter, bound)
        outer, self._breaks = self._breaks, []
        self._block(node.body, bound if is_while else self._simple(node.target, bound))
        breaks, self._breaks = self._breaks, outer
        endless = is_while and nodes.is_always_true(node.test) and node not in self._stopped
        return _merge(*breaks, self._block(node.orelse, None if endless else bound))


def _merge(*paths: _Bound) -> _Bound:
    reachable = [bound for bound in paths if bound is not None]
    return frozenset.intersection(*reachable) if reachable else None
