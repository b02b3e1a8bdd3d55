"""NumPy and SciPy only read their arguments, but they hand some on: to a callback, or back in an array of objects."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from autograph.runtime.tracing import boxing, classes, dynamic, host, kinds
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import Boxed, Choice, Staged, class_of, parts

_CODE = (types.FunctionType, types.MethodType, functools.partial)


def for_call(operands: Sequence[Any]) -> Callable[[Any], Any]:
    """What to pass for each operand of one call: the object itself wherever a copy would lose a change."""
    inside = [cls for operand in operands for cls in _classes_in(operand)]
    calls_back = any(cls in _CODE or _is_users(cls) for cls in inside)
    if calls_back:
        host.may_change_outside_state()

    def passed(operand: Any) -> Any:
        if type(operand) is tuple:
            return tuple(map(passed, operand))
        own, *members = _classes_in(operand)
        if types.FunctionType in (own, *members) and own is not types.MethodType and not _is_users(own):
            return operand  # keeping a function would fix its variables
        changeable = (list, dict, set) if calls_back else ()
        is_shared = any(cls in changeable or _is_users(cls) for cls in (own, *members))
        if is_shared or (own in (list, tuple) and not {dict, set}.isdisjoint(members)):
            return Boxed(boxing.box(operand, boxing.Use.KEEP), own)
        return operand

    return passed


def _is_users(cls: type | None) -> bool:
    return cls is not None and classes.has_plain_instances(cls)


def _classes_in(value: Any, enclosing: tuple[int, ...] = ()) -> Iterator[type | None]:
    """Its own first; then those in it, as far as they are known and are containers."""
    yield class_of(value) if isinstance(value, Staged | tuple | types.MethodType) else None
    members = parts(value) or ()
    if isinstance(value, Choice):
        members = tuple(value.options)
    elif isinstance(value, Record) and value.cls in (list, dict) and id(value) not in enclosing:
        members = tuple(value.values())
    elif isinstance(value, Boxed) and value.cls in (list, tuple, dict) and value.sites:
        held = dynamic.held_kind(value)
        yield from (each.cls for each in (kinds.options_of(held) if held else ()) if isinstance(each, kinds.BoxedKind))
    for member in members:
        yield from _classes_in(member, (*enclosing, id(value)))
