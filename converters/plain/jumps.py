"""Lowers `break`, `continue` and `return` to flags, which a block can set and a framework can stage."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import JUMPS, Scope
from autograph.converters.names import Namer
from autograph.converters.nodes import Node

# What follows a jump is nested in the branch that does not take it, where a framework sees exactly which variables
# have values. Past this depth it is cut into pieces that each test the flag, to stay within Python's limits.
_DEEPEST_NESTING = 12


class Lowered(NamedTuple):
    body: list[Node]
    stop_flags: dict[Node, str]  # the flag that ends each loop that can be left early
    variables: list[str]  # the new locals


class _Loop(NamedTuple):
    stop: str | None  # set by `break` and `return`
    skip: str | None  # set by those and by `continue`: the rest of the trip is skipped


class _Place(NamedTuple):
    loops: tuple[_Loop, ...] = ()
    depth: int = 0
    protected: bool = False  # inside a `try` or `with`, which may catch an exception


def lower_jumps(scope: Scope, body: list[Node], namer: Namer) -> Lowered:
    lowering = _Lowering(scope, namer, body)
    lowered = lowering.function(body)
    if lowering.tested != lowering.flags():
        lowering.untested = lowering.flags() - lowering.tested
        lowered = lowering.function(body)
    return Lowered(lowered, lowering.stop_flags, list(lowering.names.values()))


class _Lowering:
    """Builds new nodes and changes none, so that it can run again without the flags that nothing tests."""

    def __init__(self, scope: Scope, namer: Namer, body: list[Node]) -> None:
        self.names: dict[tuple[str, object], str] = {}
        self.tested: set[str] = set()
        self.untested: set[str] = set()
        self.stop_flags: dict[Node, str] = {}
        self._scope = scope
        self._namer = namer
        self._kinds = {"break", "continue", "return"}
        self._saves_value = False
        returns = list(self._returns(body))
        self._has_value = any(node.value for node, _ in returns)
        if not any(in_block for _, in_block in returns):
            self._kinds.remove("return")

    def _returns(self, body: list[Node]) -> Iterable[tuple[Node, bool]]:
        """Each `return`, and whether it will be in a block."""
        pending = [(statement, False) for statement in body]
        while pending:
            node, in_block = pending.pop()
            if type(node) is gast.Return:
                yield node, in_block
            elif "return" in self._scope.effects(node).jumps:
                in_block = in_block or type(node) is gast.If or type(node) in nodes.LOOPS
                pending += [(child, in_block) for child in nodes.children(node)]

    def flags(self) -> set[str]:
        return {name for (stem, _), name in self.names.items() if stem.startswith("did_")}

    def _name(self, stem: str, owner: object = None) -> str:
        if (stem, owner) not in self.names:
            self.names[stem, owner] = self._namer.fresh(stem)
        return self.names[stem, owner]

    def _jumps(self, statements: Iterable[Node]) -> set[str]:
        return self._scope.effects_of_all(statements).jumps & self._kinds

    def _set(self, flags: Iterable[str | None], value: bool, origin: Node) -> list[Node]:
        names = [flag for flag in dict.fromkeys(flags) if flag and flag not in self.untested]
        return [nodes.at_start(nodes.assign(name, nodes.constant(value)), origin) for name in names]

    def _flags_set_by(self, jumps: set[str], place: _Place) -> list[str]:
        flags: list[str | None] = []
        if "return" in jumps:
            flags = [self._name("did_return"), *(flag for loop in place.loops for flag in loop)]
        elif jumps:
            flags = [*place.loops[-1]] if "break" in jumps else [place.loops[-1].skip]
        return [flag for flag in dict.fromkeys(flags) if flag]

    def _unless(self, flag: str | None, statements: list[Node], origin: Node) -> Node:
        flag = flag or self._name("did_return")
        self.tested.add(flag)
        return nodes.at_start(gast.If(nodes.at_start(nodes.load(flag), origin), [], statements), origin)

    def _unless_jumped(self, place: _Place, statements: list[Node], origin: Node) -> Node:
        return self._unless(place.loops[-1].skip if place.loops else None, statements, origin)

    def function(self, body: list[Node]) -> list[Node]:
        if "return" not in self._kinds:
            return self._block(body, _Place())
        origin = self._scope.node
        if self._has_value and not _never_completes(self._scope, body):
            body = [*body, nodes.at_start(gast.Return(None), origin)]
        lowered = [*self._set([self._name("did_return")], False, origin), *self._block(body, _Place())]
        if self._saves_value:
            lowered.insert(0, nodes.assign(self._name("return_value"), nodes.constant(None)))
        if self._has_value:
            lowered.append(nodes.at_start(gast.Return(nodes.load(self._name("return_value"))), origin))
        return lowered

    def _block(self, statements: Sequence[Node], place: _Place) -> list[Node]:
        lowered: list[Node] = []
        piece = lowered
        for position, statement in enumerate(statements, 1):
            jumps_before_end = position < len(statements) and self._jumps([statement])
            if jumps_before_end and place.depth < _DEEPEST_NESTING:
                return lowered + self._with_rest(statement, statements[position:], place)
            piece += self._statement(statement, place)
            if jumps_before_end:
                lowered.append(self._unless_jumped(place, piece := [], statement))
        return lowered

    def _with_rest(self, node: Node, rest: Sequence[Node], place: _Place) -> list[Node]:
        inner = place._replace(depth=place.depth + 1)
        if type(node) is gast.If:
            if _never_completes(self._scope, node.body):
                return [self._if(node, node.body, [*node.orelse, *rest], inner)]
            if _never_completes(self._scope, node.orelse):
                return [self._if(node, [*node.body, *rest], node.orelse, inner)]
        return [*self._statement(node, place), self._unless_jumped(place, self._block(rest, inner), node)]

    def _if(self, node: Node, body: list[Node], orelse: list[Node], place: _Place) -> Node:
        lowered = self._block(body, place) or [nodes.at_start(gast.Pass(), body[0])]
        return nodes.at(gast.If(node.test, lowered, self._block(orelse, place)), node)

    def _statement(self, node: Node, place: _Place) -> list[Node]:
        kind = type(node)
        if kind in JUMPS:
            return self._jump(node, place) if JUMPS[kind] in self._kinds else [node]
        if kind is gast.If:
            return [self._if(node, node.body, node.orelse, place)]
        if kind in nodes.LOOPS:
            return self._loop(node, place)
        if kind is gast.Match:
            return [_replace(node, cases=[self._clause(case, place) for case in node.cases])]
        if kind in (gast.With, gast.AsyncWith):
            if len(node.items) > 1 and self._jumps([node]):
                node = _replace(node, items=node.items[:1], body=[_replace(node, items=node.items[1:])])
            return self._cancelling(node, self._clause(node, place._replace(protected=True)), place)
        if kind in (gast.Try, gast.TryStar):
            return self._try(node, place)
        return [node]

    def _clause(self, node: Node, place: _Place) -> Node:
        return _replace(node, body=self._block(node.body, place) or [gast.Pass()])

    def _jump(self, node: Node, place: _Place) -> list[Node]:
        flags = self._set(self._flags_set_by({JUMPS[type(node)]}, place), True, node)
        if type(node) is gast.Return and self._has_value:
            return [
                nodes.at(nodes.assign(self._name("return_value"), node.value or nodes.constant(None)), node),
                *flags,
            ]
        return flags

    def _loop(self, node: Node, place: _Place) -> list[Node]:
        jumps = self._jumps(node.body)
        own_stop = self._name("did_break", node.body[0]) if "break" in jumps else None
        own_skip = self._name("did_continue", node.body[0]) if "continue" in jumps else None
        stop = own_stop or (self._name("did_return") if "return" in jumps else None)
        inner = place._replace(loops=(*place.loops, _Loop(stop, own_skip or stop)))
        body = [*self._set([own_skip], False, node), *self._block(node.body, inner)]
        loop = _replace(node, body=body or [nodes.at_start(gast.Pass(), node.body[0])], orelse=[])
        orelse = self._block(node.orelse, place)
        if stop:
            self.tested.add(stop)
            self.stop_flags[loop] = stop
            orelse = orelse and [self._unless(stop, orelse, node)]
        return [*self._set([own_stop], False, node), loop, *orelse]

    def _try(self, node: Node, place: _Place) -> list[Node]:
        inner = place._replace(protected=True)
        lowered = self._clause(node, inner)
        lowered.handlers = [self._clause(handler, inner) for handler in node.handlers]
        lowered.orelse = self._block(node.orelse, inner)
        if lowered.orelse and self._jumps(node.body):
            lowered.orelse = [self._unless_jumped(place, lowered.orelse, node)]
        if not node.finalbody:
            return [lowered]
        if not self._jumps(node.finalbody):
            lowered.finalbody = self._block(node.finalbody, place)
            return self._cancelling(node, lowered, place)
        # A jump in a `finally` also drops the exception under way.
        lowered.finalbody = self._jumping_finally(node, inner) or [gast.Pass()]
        return [_on_any_exception(lowered, [self._unless_jumped(place, [gast.Raise(None, None)], node)])]

    def _jumping_finally(self, node: Node, place: _Place) -> list[Node]:
        """A jump in a `finally` replaces the one under way, which is put aside and resumes only if there is none."""
        pending, own = self._jumps([*node.body, *node.handlers, *node.orelse]), self._jumps(node.finalbody)
        if not pending:
            return self._block(node.finalbody, place)
        flags = self._flags_set_by(pending, place)
        self.tested.update(flags)
        saves_value = self._has_value and "return" in pending & own
        self._saves_value |= saves_value
        variables = [*flags, self._name("return_value")] if saves_value else flags
        saved = {name: self._name(f"saved_{name}", node.finalbody[0]) for name in variables}
        origin = node.finalbody[0]
        save = [nodes.at_start(nodes.assign(copy, nodes.load(name)), origin) for name, copy in saved.items()]
        restore = [nodes.at_start(nodes.assign(name, nodes.load(copy)), origin) for name, copy in saved.items()]
        return [*save, *self._set(flags, False, origin), *self._block([*node.finalbody, *restore], place)]

    def _cancelling(self, node: Node, lowered: Node, place: _Place) -> list[Node]:
        """An exception from `__exit__` or `finally` cancels the jump under way, which matters if it is caught."""
        clear = self._set(self._flags_set_by(self._jumps([node]), place), False, node) if place.protected else []
        return [_on_any_exception(lowered, [*clear, gast.Raise(None, None)]) if clear else lowered]


def _on_any_exception(statement: Node, handler: list[Node]) -> Node:
    return nodes.at_start(gast.Try([statement], [gast.ExceptHandler(None, None, handler)], [], []), statement)


def _replace(node: Node, **fields: object) -> Node:
    clone = nodes.shallow_copy(node)
    clone.__dict__.update(fields)
    return clone


def _never_completes(scope: Scope, statements: Sequence[Node]) -> bool:
    """Whether every path through the statements ends in a jump or an exception."""
    if not statements:
        return False
    last = statements[-1]
    kind = type(last)
    if kind is gast.If:
        return _never_completes(scope, last.body) and _never_completes(scope, last.orelse)
    if kind is gast.While and nodes.is_always_true(last.test):
        return "break" not in scope.effects_of_all(last.body).jumps
    if kind in nodes.LOOPS:
        return _never_completes(scope, last.orelse) and "break" not in scope.effects_of_all(last.body).jumps
    if kind is gast.Try:
        paths = [last.orelse or last.body, *(handler.body for handler in last.handlers)]
        return all(_never_completes(scope, path) for path in paths) or _never_completes(scope, last.finalbody)
    if kind is gast.Match:
        return nodes.always_matches(last.cases[-1]) and all(_never_completes(scope, case.body) for case in last.cases)
    return kind in JUMPS or kind is gast.Raise
