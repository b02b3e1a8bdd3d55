"""Finds the variables whose values may still be read once a compound statement has assigned them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import JUMPS, Scope
from autograph.converters.nodes import Node

_Live = frozenset[str]
_NOTHING: _Live = frozenset()


class _Exits(NamedTuple):
    """What is live where control goes when it does not go to the next statement."""

    on_error: _Live = _NOTHING
    on_break: _Live = _NOTHING
    on_continue: _Live = _NOTHING


def live_variables(scope: Scope, body: Sequence[Node], stop_flags: Mapping[Node, str]) -> dict[Node, _Live]:
    """Maps each compound statement to what is read after it, or on a later trip, or in one of its later clauses.

    `stop_flags` names the variable that a loop tests before each trip. Captured variables are not accounted for.
    """
    analysis = _Liveness(scope, stop_flags)
    analysis.block(body, _NOTHING, _Exits())
    return analysis.live


class _Liveness:
    def __init__(self, scope: Scope, stop_flags: Mapping[Node, str]) -> None:
        self.live: dict[Node, _Live] = {}
        self._scope = scope
        self._stop_flags = stop_flags
        self._trip_inputs: dict[Node, _Live] = {}
        self._summarising = False

    def block(self, statements: Sequence[Node | None], live: _Live, exits: _Exits) -> _Live:
        for statement in reversed(statements):
            if statement is not None:
                live = self._statement(statement, live | exits.on_error if exits.on_error else live, exits)
        return live | exits.on_error if exits.on_error else live

    def _statement(self, node: Node, after: _Live, exits: _Exits) -> _Live:
        kind = type(node)
        effects = self._scope.effects(node)
        if kind is gast.If:
            before = self.block(node.body, after, exits) | self.block(node.orelse, after, exits)
            before = self.block([node.test], before, exits)
        elif kind in nodes.LOOPS:
            before, after = self._loop(node, after, exits)
        elif kind in (gast.With, gast.AsyncWith):
            # A manager may swallow an exception, once it has been entered.
            entered = self.block([*node.items[1:], *node.body], after, exits._replace(on_error=after))
            before = self.block(node.items[:1], entered, exits)
        elif kind in (gast.Try, gast.TryStar):
            before, after = self._try(node, after, exits)
        elif kind is gast.Match:
            before = after
            for case in reversed(node.cases):
                matched = self.block(case.body, after, exits) | before
                before |= self.block([case.pattern, case.guard], matched, exits)
            before = self.block([node.subject], before, exits)
        else:
            if kind in JUMPS or kind is gast.Raise:
                after = exits.on_break if kind is gast.Break else _NOTHING
                after |= exits.on_continue if kind is gast.Continue else _NOTHING
            return (after - effects.bound).union([name.id for name in effects.reads])
        if "break" in effects.jumps:
            after |= exits.on_break
        if "continue" in effects.jumps:
            after |= exits.on_continue
        self.live[node] = after
        return before

    def _loop(self, node: Node, after: _Live, exits: _Exits) -> tuple[_Live, _Live]:
        is_while = type(node) is gast.While
        trip = node.body if is_while else [node.target, *node.body]
        # What is live at the head is what a trip reads before it assigns it, and what is live beyond the loop.
        # That needs no fixed point, and remembering the first part keeps nested loops linear.
        if node not in self._trip_inputs:
            summarising, self._summarising = self._summarising, True
            self._trip_inputs[node] = self.block(trip, _NOTHING, _Exits())
            self._summarising = summarising
        tested = self._trip_inputs[node] | after | self.block(node.orelse, after, exits)
        head = self.block([node.test], tested, exits) if is_while else tested
        if node in self._stop_flags:
            head |= after | {self._stop_flags[node]}
        if not self._summarising:
            self.block(trip, head, _Exits(exits.on_error, after, head))
        return (head if is_while else self.block([node.iter], head, exits)), head | tested

    def _try(self, node: Node, after: _Live, exits: _Exits) -> tuple[_Live, _Live]:
        after = self.block(node.finalbody, after, exits) | after
        if node.finalbody:
            # Every way out runs the `finally`, so what it reads is live throughout.
            exits = exits._replace(on_error=exits.on_error | self._read_by(node.finalbody))
        handled = exits.on_error
        for handler in node.handlers:
            handled |= self.block([handler.type, handler.name, *handler.body], after, exits)
            self.live[handler] = after | exits.on_break | exits.on_continue
        completed = self.block(node.orelse, after, exits)
        return self.block(node.body, completed, exits._replace(on_error=handled)), after | handled | completed

    def _read_by(self, statements: Sequence[Node]) -> _Live:
        summary = _Liveness(self._scope, self._stop_flags)
        summary._summarising = True
        return summary.block(statements, _NOTHING, _Exits())
