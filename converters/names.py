"""The user's identifiers, with private ones spelled out, and fresh ones that cannot clash with them."""

import collections

import gast

from autograph.converters import nodes
from autograph.converters.nodes import Node

_IDENTIFIER_FIELDS = {
    gast.Name: ("id",),
    gast.Attribute: ("attr",),
    gast.alias: ("name", "asname"),
    gast.MatchAs: ("name",),
    gast.MatchStar: ("name",),
    gast.MatchMapping: ("rest",),
}
_DEFINITIONS = (gast.FunctionDef, gast.AsyncFunctionDef, gast.ClassDef)
_TYPE_PARAMETERS = (gast.TypeVar, gast.TypeVarTuple, gast.ParamSpec)


class Namer:
    """Makes the names of generated variables."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._counts: collections.Counter[str] = collections.Counter()
        self._numbered: dict[tuple[str, int], str] = {}

    def fresh(self, stem: str) -> str:
        """A name that nothing else has."""
        while True:
            count = self._counts[stem]
            self._counts[stem] += 1
            name = f"{stem}_{count}" if count else stem
            if name not in self._taken:
                self._taken.add(name)
                return name

    def nth(self, stem: str, number: int) -> str:
        """The same fresh name whenever it is asked for, for what lives no longer than one statement."""
        if (stem, number) not in self._numbered:
            self._numbered[stem, number] = self.fresh(stem)
        return self._numbered[stem, number]


def mangle(name: str, class_name: str) -> str:
    """What Python makes of `name` inside that class."""
    if name.startswith("__") and not name.endswith("__") and "." not in name and class_name.strip("_"):
        return f"_{class_name.lstrip('_')}{name}"
    return name


def spell_out_names(function: Node, class_name: str) -> set[str]:
    """Mangles the private names of a function that leaves its class, and returns every identifier in it."""
    identifiers: set[str] = set()
    pending = [(function, class_name)]
    while pending:
        node, class_name = pending.pop()
        kind = type(node)
        if kind in _IDENTIFIER_FIELDS:
            for field in _IDENTIFIER_FIELDS[kind]:
                if name := getattr(node, field):
                    setattr(node, field, name := mangle(name, class_name))
                    identifiers.add(name.partition(".")[0])
        elif kind in (gast.Global, gast.Nonlocal):
            node.names = [mangle(name, class_name) for name in node.names]
            identifiers.update(node.names)
        elif kind in _DEFINITIONS or kind in _TYPE_PARAMETERS:
            identifiers.add(node.name)
        if kind is gast.ClassDef:
            pending += [(child, class_name) for child in (*node.decorator_list, *node.bases, *node.keywords)]
            pending += [(child, node.name) for child in (*node.type_params, *node.body)]
            continue
        for child in nodes.children(node):
            if child._fields:
                pending.append((child, class_name))
        if class_name and not isinstance(node, gast.expr):
            _bind_private_definitions(node, class_name)
    return identifiers


def _bind_private_definitions(node: Node, class_name: str) -> None:
    """Follows `def __f` with `_C__f = __f`: renaming the definition would change its `__name__`."""
    for field in ("body", "orelse", "finalbody"):
        body = getattr(node, field, None)
        if type(body) is list:
            for position, statement in reversed(list(enumerate(body))):
                if type(statement) in _DEFINITIONS and (name := mangle(statement.name, class_name)) != statement.name:
                    alias = nodes.assign(name, nodes.load(statement.name))
                    body.insert(position + 1, nodes.at_start(alias, statement))
