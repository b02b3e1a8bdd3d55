"""Takes a value of a kind apart into graph values, and puts it together from them."""

from collections.abc import Iterator
from typing import Any

from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import Block, Undefined, Value
from autograph.runtime.graph.types import BOOL, INT, OBJECT, ScalarType, Type
from autograph.runtime.tracing import boxing, control, kinds
from autograph.runtime.tracing.context import builder
from autograph.runtime.tracing.records import Local
from autograph.runtime.tracing.values import Array, Boxed, Choice, Number, as_number, assemble, parts


def _members(kind: "kinds.Kind") -> "tuple[kinds.Kind, ...]":
    if isinstance(kind, kinds.UnionKind):
        return kind.options
    return kind.members if isinstance(kind, kinds.TupleKind | kinds.RecordKind) else ()


def leaf_types(kind: "kinds.Kind") -> list[Type]:
    if isinstance(kind, kinds.NumberKind):
        return [ScalarType(kind.dtype), BOOL] if kind.python is None else [ScalarType(kind.dtype)]
    if isinstance(kind, kinds.ArrayKind):
        return [kind.type]
    if isinstance(kind, kinds.BoxedKind):
        return [OBJECT]
    tag: list[Type] = [INT] if isinstance(kind, kinds.UnionKind) else []
    return tag + [leaf for member in _members(kind) for leaf in leaf_types(member)]


def flatten(value: Any, kind: "kinds.Kind", use: "boxing.Use | None" = None) -> list[Value]:
    """`use` is for what must be boxed: by default, anything may become of it."""
    if isinstance(kind, kinds.Fixed):
        return []
    if isinstance(value, Choice):
        return _flatten_choice(value, kind)
    if isinstance(kind, kinds.UnionKind):
        position = kinds.option_for(value, kind)
        return _flatten_union(as_value(position), {position: value}, kind)
    if isinstance(kind, kinds.BoxedKind):
        return [value.value if kind.sites else boxing.box(value, use or boxing.Use.KEEP)]
    if isinstance(kind, kinds.ArrayKind):
        return [value.value]
    if isinstance(kind, kinds.NumberKind):
        number = as_number(value)
        assert number is not None
        return [number.value, as_value(number.python)] if kind.python is None else [number.value]
    members = value.values() if isinstance(value, Local) else parts(value) or ()
    return [leaf for member, inner in zip(members, kind.members, strict=True) for leaf in flatten(member, inner, use)]


def _flatten_union(tag: Value, chosen: dict[int, Any], kind: "kinds.UnionKind") -> list[Value]:
    leaves = [tag]
    for position, option in enumerate(kind.options):
        leaves += flatten(chosen[position], option) if position in chosen else map(Undefined, leaf_types(option))
    return leaves


def _flatten_choice(choice: Choice, kind: "kinds.Kind") -> list[Value]:
    b = builder()
    possible = control.possible_options(choice)
    if isinstance(kind, kinds.UnionKind) and not any(isinstance(option, Choice) for _, option in possible):
        chosen = {kinds.option_for(option, kind): option for _, option in possible}
        if list(chosen) == [position for position, _ in possible] and OBJECT not in leaf_types(kind):
            with b.inside(Block(b.block)):
                leaves = _flatten_union(choice.tag, chosen, kind)
                if not b.block.nodes:  # nothing is computed from an option that may be undefined
                    return leaves

    def rest(options: list[tuple[int, Any]]) -> list[Value]:
        (position, option), *others = options
        if not others:
            return flatten(option, kind)
        return b.branch(b.equal(choice.tag, position), lambda: flatten(option, kind), lambda: rest(others))

    return rest(possible)


def build(kind: "kinds.Kind", leaves: Iterator[Value]) -> Any:
    if isinstance(kind, kinds.Fixed):
        return kind.value
    if isinstance(kind, kinds.NumberKind):
        return Number(next(leaves), next(leaves) if kind.python is None else kind.python)
    if isinstance(kind, kinds.ArrayKind):
        return Array(next(leaves))
    if isinstance(kind, kinds.BoxedKind):
        return Boxed(next(leaves), kind.cls, kind.sites)
    if isinstance(kind, kinds.UnionKind):
        return Choice(next(leaves), [build(option, leaves) for option in kind.options])
    members = [build(member, leaves) for member in kind.members]
    if isinstance(kind, kinds.TupleKind):
        return assemble(kind.cls, members)
    contents = members if kind.cls is list else dict(zip(kind.keys, members, strict=True))
    return Local(kind.cls, contents, kind.sites, kind.published)
