"""Guesses from the text alone whether the array in a local variable can also be reached some other way.

A library with immutable arrays can turn `x[i] = v` into a new value of `x` only if nothing else would see the write.
"""

import builtins
from collections.abc import Iterator

import gast

from autograph.converters import nodes
from autograph.converters.analysis.scopes import Scope
from autograph.converters.nodes import Node

ALWAYS = 0

_VIEWS = frozenset(
    """T mT real imag flat asarray asanyarray ascontiguousarray atleast_1d atleast_2d broadcast_to detach diagonal
    expand_dims flip get moveaxis pop ravel reshape split squeeze swapaxes transpose view""".split()
)
_COLLECTING_BUILTINS = frozenset({"dict", "enumerate", "iter", "list", "next", "reversed", "tuple", "zip"})
_STORING_METHODS = frozenset({"append", "extend", "insert", "add", "setdefault", "update"})


def alias_ranks(scope: Scope) -> dict[str, int]:
    """For each variable that may be aliased, the lowest rank at which it may.

    After `t = x[i]` that is 2 for `x`, since an element of a vector is a copy.
    """
    ranks = dict.fromkeys(_parameters_that_stay_shared(scope), ALWAYS)
    for targets, value in _bindings(scope.node):
        for name, rank in _sources(value):
            # `x = x.reshape(...)` leaves one name for the array, as before.
            if [getattr(target, "id", None) for target in targets] != [name]:
                ranks[name] = min(rank, ranks.get(name, rank))
                ranks.update((found, ALWAYS) for target in targets for found in _bound_names(target))
        if len(targets) > 1:
            ranks.update((found, ALWAYS) for target in targets for found in _bound_names(target))
    return ranks


def _parameters_that_stay_shared(scope: Scope) -> set[str]:
    """All but those that the function replaces, as by `x = x.copy()`, before it writes to them."""
    shared, written = set(scope.parameters), set()
    for statement in scope.node.body if type(scope.node.body) is list else []:
        written |= scope.effects(statement).changed
        if type(statement) is gast.Assign and not any(_sources(statement.value)):
            shared -= {name for name in scope.effects(statement).bound if f"{name}[]" not in written}
    return shared


def _bindings(function: Node) -> Iterator[tuple[list[Node], Node]]:
    """The targets and the value of everything in the function that keeps a reference."""
    pending = [function]
    while pending:
        node = pending.pop()
        pending += nodes.children(node)
        kind = type(node)
        if kind is gast.Assign:
            # An array copies what is assigned to its items.
            if any(type(target) is not gast.Subscript for target in node.targets):
                yield from _pairs(node.targets, node.value)
        elif kind in (gast.AnnAssign, gast.NamedExpr) and node.value:
            yield [node.target], node.value
        elif kind is gast.For:
            yield [node.target], gast.Subscript(node.iter, nodes.constant(0), nodes.LOAD)
        elif kind is gast.Call and getattr(node.func, "attr", None) in _STORING_METHODS:
            yield [], nodes.tuple_of(node.args)


def _pairs(targets: list[Node], value: Node) -> Iterator[tuple[list[Node], Node]]:
    target = targets[0]
    if len(targets) == 1 and type(target) is type(value) is gast.Tuple and len(target.elts) == len(value.elts):
        for part, part_value in zip(target.elts, value.elts, strict=True):
            if type(part) is not gast.Subscript:
                yield [part], part_value
    else:
        yield targets, value


def _bound_names(target: Node) -> list[str]:
    if type(target) is gast.Name:
        return [target.id]
    is_group = type(target) in (gast.Tuple, gast.List, gast.Starred)
    return [name for part in nodes.children(target) for name in _bound_names(part)] if is_group else []


def _sources(value: Node) -> Iterator[tuple[str, int]]:
    """The variables with which `value` may share memory, each from which rank of that variable upwards."""
    kind = type(value)
    parts: list[Node] = []
    if kind is gast.Name:
        yield value.id, ALWAYS
    elif kind is gast.Subscript:
        indices = value.slice.elts if type(value.slice) is gast.Tuple else [value.slice]
        is_view = any(type(index) is gast.Slice or getattr(index, "value", 0) in (None, ...) for index in indices)
        for name, rank in _sources(value.value):
            yield name, rank if is_view else max(rank, 1) + len(indices)
    elif kind is gast.Attribute:
        parts = [] if value.attr in ("shape", "size", "ndim", "dtype") else [value.value]
    elif kind is gast.Call:
        if type(value.func) is gast.Attribute:
            parts = [value.func.value, *value.args[:1]] if value.func.attr in _VIEWS else []
        elif (name := getattr(value.func, "id", "")) in _COLLECTING_BUILTINS or not hasattr(builtins, name):
            parts = value.args
    elif kind is gast.IfExp:
        parts = [value.body, value.orelse]
    elif kind in (gast.Tuple, gast.List, gast.Dict, gast.BoolOp, gast.Starred, gast.NamedExpr):
        parts = list(nodes.children(value))
    for part in parts:
        yield from _sources(part)
