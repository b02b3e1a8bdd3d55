"""Converts reads, assignments and deletions of variables, and assignments to attributes, items and tuples."""

import gast

from autograph.converters import nodes
from autograph.converters.nodes import Node, RuntimeCall
from autograph.converters.rewriter import Rewriter
from autograph.converters.staging.operators import member_access, name_of
from autograph.converters.staging.unsupported import unsupported


def _outside(rewriter: Rewriter, operation: str, name: str, *value: Node) -> Node:
    return RuntimeCall(operation, nodes.load(rewriter.namer.nth("scope__", 0)), nodes.constant(name), *value)


def convert_name(rewriter: Rewriter, node: Node) -> Node:
    if not rewriter.scope.owner(node.id):
        return _outside(rewriter, "load", node.id)
    return rewriter.checked_read(node.id) if node in rewriter.function.bindings.doubtful else nodes.load(node.id)


def _held(rewriter: Rewriter, stem: str, value: Node) -> Node:
    """Evaluates a converted expression now, and returns one that gives its value later in the statement."""
    if type(value) is gast.Constant:
        return value
    name = rewriter.temporary(stem)
    rewriter.emit(nodes.at(nodes.assign(name, value), value))
    return nodes.load(name)


def assign(rewriter: Rewriter, target: Node, value: Node) -> None:
    kind = type(target)
    if kind is gast.Name:
        if rewriter.scope.owner(target.id):
            statement = nodes.assign(target.id, RuntimeCall("bind", nodes.constant(target.id), value))
        else:
            statement = _outside(rewriter, "store", target.id, value)
        rewriter.emit(nodes.at(statement, target))
    elif kind in (gast.Tuple, gast.List):
        _unpack(rewriter, target, value)
    else:
        value = _held(rewriter, "value", value)
        member, owner, key = member_access(rewriter, target)
        rewriter.emit(nodes.at(RuntimeCall(f"set_{member}", owner, key, value), target))


def _unpack(rewriter: Rewriter, target: Node, value: Node) -> None:
    star = next((index for index, part in enumerate(target.elts) if type(part) is gast.Starred), None)
    names = [rewriter.temporary("part") for _ in target.elts]
    parts = RuntimeCall("unpack", value, nodes.constant(len(names)), nodes.constant(star))
    rewriter.emit(nodes.at(gast.Assign([gast.Tuple([*map(nodes.store, names)], nodes.STORE)], parts, None), target))
    for part, name in zip(target.elts, names, strict=True):
        assign(rewriter, part.value if type(part) is gast.Starred else part, nodes.load(name))


def convert_assign(rewriter: Rewriter, node: Node) -> None:
    value = rewriter.visit(node.value)
    if len(node.targets) > 1:
        value = _held(rewriter, "value", value)
    for target in node.targets:
        assign(rewriter, target, value)


def convert_annotated_assign(rewriter: Rewriter, node: Node) -> None:
    if node.value:
        assign(rewriter, node.target, rewriter.visit(node.value))
    elif type(node.target) is gast.Name:
        rewriter.function.shared.add(node.target.id)


def convert_augmented_assign(rewriter: Rewriter, node: Node) -> None:
    def updated(current: Node) -> Node:
        return nodes.at(RuntimeCall("inplace", name_of(node.op), current, rewriter.visit(node.value)), node)

    if type(node.target) is gast.Name:
        assign(rewriter, node.target, updated(convert_name(rewriter, node.target)))
        return
    member, owner, key = member_access(rewriter, node.target)
    owner, key = _held(rewriter, "owner", owner), _held(rewriter, "key", key)
    value = updated(RuntimeCall(f"get_{member}", owner, key))
    rewriter.emit(nodes.at(RuntimeCall(f"set_{member}", owner, key, value), node))


def convert_walrus(rewriter: Rewriter, node: Node) -> Node:
    name, value = node.target.id, rewriter.visit(node.value)
    if rewriter.scope.owner(name):
        return gast.NamedExpr(nodes.store(name), RuntimeCall("bind", nodes.constant(name), value))
    parameter = rewriter.namer.nth("stored", 0)
    steps = nodes.tuple_of([_outside(rewriter, "store", name, nodes.load(parameter)), nodes.load(parameter)])
    return nodes.call(nodes.lambda_of(gast.Subscript(steps, nodes.constant(1), nodes.LOAD), [parameter]), value)


def convert_delete(rewriter: Rewriter, node: Node) -> None:
    for target in node.targets:
        kind = type(target)
        if kind in (gast.Tuple, gast.List):
            convert_delete(rewriter, gast.Delete(target.elts))
        elif kind is not gast.Name:
            member, owner, key = member_access(rewriter, target)
            rewriter.emit(RuntimeCall(f"del_{member}", owner, key))
        elif rewriter.scope.owner(target.id):
            rewriter.emit(rewriter.checked_read(target.id))
            rewriter.emit(RuntimeCall("bind", nodes.constant(target.id), nodes.constant(None)))
            rewriter.emit(gast.Delete([target]))
        else:
            rewriter.emit(_outside(rewriter, "delete", target.id))


def convert_import(rewriter: Rewriter, node: Node) -> Node | None:
    if not all(map(rewriter.scope.owner, rewriter.scope.effects(node).assigned)):
        return unsupported("an import into a global or nonlocal variable")
    if type(node) is gast.Import:
        for alias in node.names:  # so that a failure is the program's, and not the trace's
            rewriter.emit(_outside(rewriter, "imported", alias.name))
        return node
    module = "." * node.level + (node.module or "")
    for alias in node.names:  # what it binds is outside state, like any attribute of a module
        source = _outside(rewriter, "imported", module, nodes.constant(alias.name))
        value = RuntimeCall("get_attr", source, nodes.constant(alias.name))
        assign(rewriter, nodes.at(nodes.store(alias.asname or alias.name), node), value)
    return None
