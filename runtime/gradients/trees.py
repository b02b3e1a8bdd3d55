"""Nested tuples, lists, dicts and instances, whose leaves are numbers and arrays."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from autograph.runtime.gradients.arrays import is_inexact
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.tracing import attributes, classes, containers, outside_records
from autograph.runtime.tracing.context import current, refuse
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Array, Boxed, as_number, assemble, wrap


def keys_of(record: Record) -> list[Any]:
    if not isinstance(record, outside_records.Outside) or record.cls in (list, dict):
        return record.keys()
    slots = [name for base in record.cls.__mro__ for name in vars(base) if classes.is_stored_in_slot(base, name)]
    names = [*getattr(record.real, "__dict__", ()), *(name for name in slots if not name.startswith("__"))]
    return [name for name in names if record.get(name) is not UNBOUND]


def opened(tree: Any) -> Any:
    """A list or a dict from outside that the trace holds as one object, to be read member by member instead."""
    tracer = current()
    is_current = tracer.lessons.volatile or not tracer.calls  # each member is read anew, or nothing has run yet
    if isinstance(tree, Boxed) and tree.cls in (list, dict) and is_current:
        for real, source, value in tracer.guards.known.values():
            if value is tree and tree.value in tracer.guards.inputs:
                return outside_records.Outside(real, source, tracer.guards.inputs[tree.value].path)
    return tree


def is_sequence(tree: Any) -> bool:
    return isinstance(tree, tuple) or (isinstance(tree, Record) and tree.cls is list)


def members_of(tree: Any) -> dict[Any, Any] | None:
    if isinstance(tree, Record) and tree.cls not in (set, functools.partial):
        return {key: tree.get(key) for key in keys_of(tree)}
    return dict(enumerate(tree)) if isinstance(tree, tuple) else None


def member(tree: Any, key: Any) -> Any:
    return (members_of(tree) or {}).get(key, UNBOUND)


def with_paths(tree: Any, around: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each leaf, after the keys that lead to it."""
    if any(tree is outer for outer in around):
        refuse("an argument contains itself, so it has no gradient", "pass its arrays in a dict or a tuple")
    members = members_of(tree)
    if members is None:
        yield (), tree
    for key, inner in (members or {}).items():
        yield from (((key, *path), leaf) for path, leaf in with_paths(inner, (*around, tree)))


def leaves(tree: Any) -> list[Any]:
    return [leaf for _, leaf in with_paths(tree)]


def mapped(tree: Any, change: Callable[[Any], Any]) -> Any:
    """A new tree of the same classes."""
    if (members := members_of(tree)) is None:
        return change(tree)
    members = {key: mapped(inner, change) for key, inner in members.items()}
    if isinstance(tree, tuple):
        return assemble(type(tree), list(members.values()))
    if tree.cls is list:
        return containers.new_list(*members.values())
    if tree.cls is dict:
        return containers.new_dict(*members.items())
    instance = classes.new_instance(tree.cls)
    for key, inner in members.items():
        attributes.store(instance, key, inner)
    return instance


def graph_value(leaf: Any) -> Value | None:
    numeric = leaf if isinstance(leaf, Array) else as_number(leaf)
    return None if numeric is None else numeric.value


def is_differentiable(leaf: Any) -> bool:
    value = graph_value(leaf)
    return value is not None and is_inexact(value)


def renamed(b: Builder, values: Sequence[Value]) -> Node:
    """A node whose outputs are the same values, under names that nothing folds or shares."""
    node = b.new_node("scope")
    with b.inside(b.new_block(node)):
        b.terminate("exit", *values, target=node)
    for value in values:
        output = node.add_output(value.type)
        output.name, output.dims = value.name, b.dims(value) if value.is_array else None
    b.place(node)
    return node


def with_values(tree: Any, is_replaced: Callable[[Any], bool], values: Iterable[Value]) -> Any:
    """A new tree in which the chosen leaves have these graph values, in order."""
    remaining = iter(values)
    return mapped(tree, lambda leaf: with_value(leaf, next(remaining)) if is_replaced(leaf) else leaf)


def with_value(leaf: Any, value: Value) -> Any:
    if isinstance(leaf, Boxed):
        return Boxed(value, leaf.cls, leaf.sites)
    number = as_number(leaf)
    return wrap(value, number.python if number else False)
