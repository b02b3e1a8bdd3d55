"""`+`, `*`, `|`, comparisons and `in`, on tuples, lists, dicts and sets."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Const
from autograph.runtime.tracing import (
    boxing,
    calls,
    classes,
    constants,
    containers,
    control,
    counts,
    dynamic,
    items,
    loops,
    operators,
)
from autograph.runtime.tracing.context import builder, make_dynamic
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.transients import OneShot
from autograph.runtime.tracing.values import (
    UNBOUND,
    Array,
    Boxed,
    View,
    as_number,
    class_of,
    is_constant,
    python_int,
    wrap,
)

_LONGEST_STATIC_REPEAT = 32


def binary(name: str, left: Any, right: Any) -> Any:
    first, second = class_of(left), class_of(right)
    if isinstance(left, tuple) and isinstance(right, tuple):
        if name == "add":
            return (*left, *right)
        if name in ("eq", "ne", "lt", "le", "gt", "ge"):
            return _compare(name, left, right)
    if first is second is list:
        if name == "add":
            return containers.new_list(containers.Starred(left), containers.Starred(right))
        if name in ("eq", "ne") and isinstance(left, Record) and isinstance(right, Record):
            return _compare(name, left.values(), right.values())
    if first is second is dict and name == "or":
        return containers.new_dict(containers.Starred(left), containers.Starred(right))
    if name == "mul":
        sequence, count = (left, right) if as_number(right) is not None else (right, left)
        if class_of(sequence) in (list, tuple) and as_number(count) is not None:
            return _repeat(sequence, count)
    if name == "mod" and first is str:
        try:
            return constants.evaluate(operator.mod, constants.plain(left), constants.plain(right))
        except constants.NotConstant:
            pass
    return NotImplemented


def inplace(name: str, left: Any, right: Any) -> Any:
    if (name, class_of(left)) in (("add", list), ("or", dict)):
        containers.extend(left, right)
        return left
    if isinstance(left, Record) and left.cls in (list, set):
        make_dynamic(*left.sites)
    return NotImplemented


def _repeat(sequence: Any, count: Any) -> Any:
    if isinstance(sequence, tuple):
        loops.demand_constant(count)
    times = counts.as_index(count)
    if isinstance(sequence, tuple):
        return tuple(sequence) * times.value if isinstance(times, Const) else NotImplemented
    if isinstance(sequence, Record):
        if isinstance(times, Const) and times.value * len(sequence.keys()) <= _LONGEST_STATIC_REPEAT:
            return containers.new_list(*sequence.values() * times.value)
        unit = containers.new_real(list)
        containers.extend(unit, sequence)
        sequence = unit
    made = builder().host(operator.mul, sequence.value, boxing.box(python_int(times), boxing.Use.READ))
    return containers.real_copy(sequence, sequence.cls, made)


def _equal(first: Any, second: Any) -> Any:
    """As containers compare their members: an object equals itself."""
    return first is second or operators.test(operators.binary("eq", first, second))


def _compare(name: str, left: Sequence[Any], right: Sequence[Any]) -> Any:
    if not left or not right or (name in ("eq", "ne") and len(left) != len(right)):
        return operators.binary(name, len(left), len(right))
    return control.branch(
        _equal(left[0], right[0]),
        lambda: _compare(name, left[1:], right[1:]),
        lambda: name == "ne" if name in ("eq", "ne") else operators.binary(name, left[0], right[0]),
    )


def _any_equal(members: Iterable[Any], wanted: Any) -> bool:
    for member in members:
        if member == wanted:
            return True
    return False


@control.on_options
def contains(container: Any, wanted: Any) -> Any:
    b, cls = builder(), class_of(container)
    if (method := classes.special_method(container, "__contains__")) is not None:
        return operators.truth(calls.call(method, [wanted]))
    if is_constant(container) and is_constant(wanted):
        return constants.evaluate(operator.contains, container, wanted)
    if isinstance(container, View) and container.part == "keys":
        return contains(container.mapping, wanted)
    if isinstance(container, Array):
        return operators.truth(calls.call(np.any, [operators.binary("eq", container, wanted)]))
    if isinstance(container, Record) and cls in (dict, set):
        if items.is_static_key(wanted):
            return container.get(wanted) is not UNBOUND
        if as_number(wanted) is not None and len(container.keys()) <= _LONGEST_STATIC_REPEAT:
            container = tuple(container.keys())
    if isinstance(container, tuple) or (isinstance(container, Record) and cls is list):
        members = container if isinstance(container, tuple) else container.values()
        found: Any = False
        for member in members:
            found = control.branch(operators.test(found), lambda: True, lambda: _found(member, wanted))  # noqa: B023
        return found
    if isinstance(container, OneShot) or (isinstance(container, Record) and cls not in (dict, set)):
        return calls.call(_any_equal, [container, wanted])
    if isinstance(container, Boxed) and cls in dynamic.CONTAINERS:
        real = b.host(operator.contains, container.value, boxing.box(wanted, boxing.Use.READ))
        return wrap(b.emit("is", real, boxed(True)), python=True)
    return containers.bool_of(operator.contains, container, wanted)


def _found(member: Any, wanted: Any) -> Any:
    equal = _equal(member, wanted)
    return equal if isinstance(equal, bool) else wrap(equal, python=True)
