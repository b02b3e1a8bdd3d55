"""Nested tuples, lists, dicts and instances, whose leaves are numbers and arrays."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any

from autograph.runtime.gradients.arrays import is_inexact
from autograph.runtime.graph.builder import Builder, boxed
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.tracing import attributes, classes, containers, control, outside_records
from autograph.runtime.tracing.context import builder, current, refuse, site
from autograph.runtime.tracing.records import Local, Record
from autograph.runtime.tracing.values import UNBOUND, Array, Boxed, Choice, as_number, assemble, wrap


def keys_of(record: Record) -> list[Any]:
    if not isinstance(record, outside_records.Outside) or record.cls in (list, dict):
        return record.keys()
    slots = [name for base in record.cls.__mro__ for name in vars(base) if classes.is_stored_in_slot(base, name)]
    names = [*getattr(record.real, "__dict__", ()), *(name for name in slots if not name.startswith("__"))]
    return [name for name in names if record.get(name) is not UNBOUND]


def is_sequence(tree: Any) -> bool:
    return isinstance(tree, tuple) or (isinstance(tree, Record) and tree.cls is list)


def _layout(tree: Any) -> tuple[type, list[Any]] | None:
    """The class and the keys of a container, or those that all the options of a choice share."""
    if isinstance(tree, Choice):
        first, *others = (_layout(option) for _, option in control.possible_options(tree))
        return first if all(other == first for other in others) else None
    if isinstance(tree, Record) and tree.cls not in (set, functools.partial):
        return tree.cls, keys_of(tree)
    return (type(tree), list(range(len(tree)))) if isinstance(tree, tuple) else None


def members_of(tree: Any) -> dict[Any, Any] | None:
    def get(key: Any) -> Any:
        return control.each_option(tree, lambda option: option[key] if isinstance(option, tuple) else option.get(key))

    layout = _layout(tree)
    return layout and {key: get(key) for key in layout[1]}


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


def mapped(tree: Any, change: Callable[[Any], Any], purpose: Hashable) -> Any:
    """A new tree of the same classes. `purpose` tells apart those that are made at one place in the program."""
    if (layout := _layout(tree)) is None:
        return change(tree)
    cls = layout[0]
    members = {key: mapped(inner, change, (purpose, key)) for key, inner in (members_of(tree) or {}).items()}
    if issubclass(cls, tuple):
        return assemble(cls, list(members.values()))
    sites = frozenset([(site(), purpose)])
    if not sites <= current().lessons.dynamic:
        return Local(cls, list(members.values()) if cls is list else members, sites)
    is_instance = cls not in (list, dict)
    made = builder().host(classes.blank_instance, boxed(cls)) if is_instance else containers.new_real(cls).value
    real = Boxed(made, cls, sites)
    for key, inner in members.items():
        if is_instance:
            attributes.store(real, key, inner)
        else:
            containers.add(real, inner if cls is list else (key, inner))
    return real


def frozen(tree: Any, change: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
    """A copy of the containers as they are now, which the program never sees."""
    return mapped(tree, change, "frozen")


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


def with_values(tree: Any, is_replaced: Callable[[Any], bool], values: Iterable[Value], purpose: str) -> Any:
    """A new tree in which the chosen leaves have these graph values, in order."""
    remaining = iter(values)
    return mapped(tree, lambda leaf: with_value(leaf, next(remaining)) if is_replaced(leaf) else leaf, purpose)


def with_value(leaf: Any, value: Value) -> Any:
    if isinstance(leaf, Boxed):
        return Boxed(value, leaf.cls, leaf.sites)
    number = as_number(leaf)
    return wrap(value, number.python if number else False)
