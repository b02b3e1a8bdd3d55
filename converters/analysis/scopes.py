"""Which variables each function has, and what each of its statements reads, assigns and does."""

import ast
from collections.abc import Callable, Iterable

import gast

from autograph.converters import nodes
from autograph.converters.nodes import InlineFunction, Node

_COMPOUND = frozenset(
    {
        *(gast.If, gast.While, gast.For, gast.AsyncFor, gast.With, gast.AsyncWith),
        *(gast.Try, gast.TryStar, gast.ExceptHandler, gast.Match, gast.match_case),
    }
)
_GROWING_METHODS = frozenset({"append", "extend", "insert", "add", "update", "setdefault", "pop", "remove", "clear"})
JUMPS = {gast.Break: "break", gast.Continue: "continue", gast.Return: "return"}


class Effects:
    """What a statement or expression may do. A compound statement has no `reads`, `bound` or `functions`."""

    __slots__ = ("assigned", "bound", "calls", "changed", "functions", "jumps", "reads", "suspends")

    def __init__(self) -> None:
        self.reads: list[Node] = []  # each `Name` that needs a value from before
        self.bound: set[str] = set()  # assigned whenever it completes
        self.assigned: set[str] = set()  # possibly assigned or deleted
        self.changed: set[str] = set()  # other writes: `self.count`, `table[]`, `results.append()`
        self.jumps: set[str] = set()  # those that leave it
        self.functions: list[Node] = []
        self.suspends = False  # yields or awaits
        self.calls = False

    def include(self, part: "Effects") -> None:
        self.assigned |= part.assigned
        self.changed |= part.changed
        self.jumps |= part.jumps
        self.suspends |= part.suspends
        self.calls |= part.calls


class Scope:
    """A function, lambda or class body."""

    def __init__(self, node: Node, parent: "Scope | None" = None, nonlocals: Iterable[str] = ()) -> None:
        self.node = node
        self.parent = parent
        self.is_class = type(node) is gast.ClassDef
        self.parameters = [] if self.is_class else [name.id for name in nodes.parameters(node)]
        self.globals: set[str] = set()
        self.nonlocals = set(nonlocals)
        self.captured: set[str] = set()  # used by a nested function or a generator expression
        self.closure_writes: set[str] = set()  # assigned by a nested function
        self.deleted: set[str] = set()
        self.children: dict[Node, Scope] = {}
        self._mentioned: dict[str, bool] = dict.fromkeys(self.parameters, True)  # name -> whether it is assigned
        self._effects: dict[Node, Effects] = {}
        self.effects_of_all(node.body if type(node.body) is list else [node.body])
        declared = self.globals | self.nonlocals
        self.locals = dict.fromkeys(name for name, own in self._mentioned.items() if own and name not in declared)
        used = self._mentioned.keys() | self.captured | self.nonlocals
        self.free = used - self.locals.keys() - self.globals
        if self.is_class:
            self.free |= self.captured

    def owner(self, name: str) -> "Scope | None":
        """The function whose local `name` is; None for a global or a free variable of the outermost function."""
        scope: Scope | None = self
        while scope and name not in scope.globals:
            if name in scope.locals and not scope.is_class:
                return scope
            scope = scope.parent
        return None

    def effects_of_all(self, parts: Iterable[Node]) -> Effects:
        total = Effects()
        for part in parts:
            total.include(self.effects(part))
        return total

    def effects(self, node: Node) -> Effects:
        """Remembered, so ask before the node is rewritten."""
        effects = self._effects.get(node)
        if effects is None:
            if type(node) in _COMPOUND:
                effects = self._compound(node)
            else:
                self._walk(node, effects := Effects(), True)
            self._effects[node] = effects
        return effects

    def _compound(self, node: Node) -> Effects:
        effects = self.effects_of_all(list(nodes.children(node)))
        kind = type(node)
        if kind in nodes.LOOPS:
            effects.jumps = effects.jumps & {"return"} | self.effects_of_all(node.orelse).jumps
        if kind in (gast.AsyncFor, gast.AsyncWith):
            effects.suspends = True
        if kind is gast.ExceptHandler and node.name:
            self.deleted.add(node.name.id)
        return effects

    def _walk(self, node: Node, effects: Effects, surely: bool) -> None:
        """Visits in the order of evaluation; `surely` is false inside an operand that may not run."""
        visit = _VISITORS.get(type(node))
        if visit:
            visit(self, node, effects, surely)
        else:
            self._children(node, effects, surely)

    def _children(self, node: Node, effects: Effects, surely: bool) -> None:
        for child in nodes.children(node):
            if child._fields:
                self._walk(child, effects, surely)

    def _read(self, name: Node, effects: Effects) -> None:
        self._mentioned.setdefault(name.id, False)
        if name.id not in effects.bound:
            effects.reads.append(name)

    def _bind(self, name: str | None, effects: Effects, surely: bool) -> None:
        if name:
            self._mentioned[name] = True
            effects.assigned.add(name)
            if surely:
                effects.bound.add(name)

    def _name(self, node: Node, effects: Effects, surely: bool) -> None:
        context = type(node.ctx)
        if context is not gast.Store:
            self._read(node, effects)
        if context is not gast.Load:
            self._bind(node.id, effects, surely and context is gast.Store)
        if context is gast.Del:
            self.deleted.add(node.id)

    def _assignment(self, node: Node, effects: Effects, surely: bool) -> None:
        if type(node) is gast.AugAssign and type(node.target) is gast.Name:
            self._read(node.target, effects)
        if node.value:
            self._walk(node.value, effects, surely)
        elif type(node.target) is gast.Name and not node.simple:
            return  # `(x): int` declares nothing
        for target in node.targets if type(node) is gast.Assign else [node.target]:
            self._walk(target, effects, surely and node.value is not None)
        if type(node) is gast.AnnAssign and self.is_class:
            self._walk(node.annotation, effects, False)

    def _member(self, node: Node, effects: Effects, surely: bool) -> None:
        if type(node.ctx) is not gast.Load:
            effects.changed.add(_describe(node))
        self._children(node, effects, surely)

    def _call(self, node: Node, effects: Effects, surely: bool) -> None:
        effects.calls = True
        if type(node.func) is gast.Attribute and node.func.attr in _GROWING_METHODS:
            effects.changed.add(_describe(node))
        self._children(node, effects, surely)

    def _short_circuit(self, node: Node, effects: Effects, surely: bool) -> None:
        always = 2 if type(node) is gast.Compare else type(node) in (gast.BoolOp, gast.IfExp)
        for position, operand in enumerate([child for child in nodes.children(node) if child._fields]):
            self._walk(operand, effects, surely and position < always)

    def _suspension(self, node: Node, effects: Effects, surely: bool) -> None:
        effects.suspends = True
        self._children(node, effects, surely)

    def _jump(self, node: Node, effects: Effects, surely: bool) -> None:
        effects.jumps.add(JUMPS[type(node)])
        self._children(node, effects, surely)

    def _declaration(self, node: Node, effects: Effects, surely: bool) -> None:
        (self.globals if type(node) is gast.Global else self.nonlocals).update(node.names)

    def _import(self, node: Node, effects: Effects, surely: bool) -> None:
        self._bind(node.asname or node.name.partition(".")[0], effects, surely)

    def _capture_pattern(self, node: Node, effects: Effects, surely: bool) -> None:
        self._children(node, effects, surely)
        self._bind(node.rest if type(node) is gast.MatchMapping else node.name, effects, surely)

    def _type_alias(self, node: Node, effects: Effects, surely: bool) -> None:
        self.captured.update(name.id for name in self.effects(node.value).reads)
        self._walk(node.name, effects, surely)

    def _comprehension(self, node: Node, effects: Effects, surely: bool) -> None:
        first = node.generators[0]
        self._walk(first.iter, effects, surely)
        targets = comprehension_variables(node)
        mentioned, self._mentioned = self._mentioned, {}
        inner = Effects()
        for child in nodes.children(node):
            for part in nodes.children(child) if type(child) is gast.comprehension else [child]:
                if part is not first.iter:
                    self._walk(part, inner, False)
        names = {name: own for name, own in self._mentioned.items() if name not in targets}
        self._mentioned = mentioned
        for name, own in names.items():
            mentioned[name] = own or mentioned.get(name, False)
        inner.assigned -= targets
        inner.suspends |= any(generator.is_async for generator in node.generators)
        if type(node) is gast.GeneratorExp:
            self.captured.update(names)
            self.closure_writes |= inner.assigned
            inner.suspends = False
        # Copies keep the variables live without being checked for a value: the comprehension has its own scope.
        effects.reads += [nodes.load(name) for name in names if name not in effects.bound]
        effects.include(inner)

    def _definition(self, node: Node, effects: Effects, surely: bool) -> None:
        inline = type(node) is InlineFunction
        assigns, node = (node.assigns, node.function) if inline else ((), node)
        for part in _evaluated_at_definition(node):
            self._walk(part, effects, surely)
        if node not in self.children:
            child = self.children[node] = Scope(node, self, assigns)
            self.captured |= child.free
            self.closure_writes |= (child.nonlocals | child.closure_writes) & child.free
            self.deleted |= child.deleted & child.free
        effects.functions.append(node)
        for name in assigns:
            self._bind(name, effects, False)
        if not inline and type(node) is not gast.Lambda:
            self._bind(node.name, effects, surely)


_VISITORS: dict[type, Callable[[Scope, Node, Effects, bool], None]] = {
    kind: visitor
    for visitor, kinds in {
        Scope._name: [gast.Name],
        Scope._assignment: [gast.Assign, gast.AugAssign, gast.AnnAssign, gast.NamedExpr],
        Scope._member: [gast.Attribute, gast.Subscript],
        Scope._call: [gast.Call],
        # An `assert` may be switched off, and a dict's fields are not in the order of their evaluation.
        Scope._short_circuit: [gast.BoolOp, gast.IfExp, gast.Compare, gast.Assert, gast.Dict],
        Scope._suspension: [gast.Yield, gast.YieldFrom, gast.Await],
        Scope._jump: [*JUMPS],
        Scope._declaration: [gast.Global, gast.Nonlocal],
        Scope._import: [gast.alias],
        Scope._capture_pattern: [gast.MatchAs, gast.MatchStar, gast.MatchMapping],
        Scope._type_alias: [gast.TypeAlias],
        Scope._comprehension: [*nodes.COMPREHENSIONS],
        Scope._definition: [gast.FunctionDef, gast.AsyncFunctionDef, gast.Lambda, gast.ClassDef, InlineFunction],
    }.items()
    for kind in kinds
}


def comprehension_variables(node: Node) -> set[str]:
    parts: list[Node] = [part for generator in node.generators for part in ast.walk(generator.target)]
    return {part.id for part in parts if type(part) is gast.Name and type(part.ctx) is gast.Store}


def _evaluated_at_definition(node: Node) -> list[Node]:
    if type(node) is gast.ClassDef:
        return [*node.decorator_list, *node.bases, *node.keywords]
    parts = [*getattr(node, "decorator_list", ()), *node.args.defaults, *node.args.kw_defaults]
    parts += [*(name.annotation for name in nodes.parameters(node)), getattr(node, "returns", None)]
    return [part for part in parts if part]


def _describe(node: Node) -> str:
    """The text of a target, without its indices and arguments."""
    kind = type(node)
    if kind is gast.Attribute:
        return f"{_describe(node.value)}.{node.attr}"
    if kind is gast.Subscript:
        return f"{_describe(node.value)}[]"
    if kind is gast.Call:
        return f"{_describe(node.func)}()"
    return str(node.id) if kind is gast.Name else "(...)"
