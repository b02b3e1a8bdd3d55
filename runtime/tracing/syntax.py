"""`ag__`: what code that was converted for staging calls in place of Python's own syntax."""

# ruff: noqa: F401  (converted code uses what is imported here)

from __future__ import annotations

import builtins
import collections.abc
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from autograph.runtime.graph.builder import as_value
from autograph.runtime.tracing import (
    callbacks,
    calls,
    classes,
    constants,
    control,
    exceptions,
    functions,
    joins,
    lifetimes,
    shared_cells,
    spreading,
)
from autograph.runtime.tracing.attributes import del_attr, get_attr, set_attr
from autograph.runtime.tracing.containers import Starred, display, new_set
from autograph.runtime.tracing.context import builder, current, refuse
from autograph.runtime.tracing.control import Code
from autograph.runtime.tracing.counts import length
from autograph.runtime.tracing.exceptions import raise_stmt, try_stmt, with_stmt
from autograph.runtime.tracing.generators import comprehension, generator
from autograph.runtime.tracing.handler import HANDLER
from autograph.runtime.tracing.heap import Variables, cell_value
from autograph.runtime.tracing.items import del_item, get_item, set_item
from autograph.runtime.tracing.iteration import for_stmt
from autograph.runtime.tracing.loops import while_stmt
from autograph.runtime.tracing.operators import binary, compare, inplace, unary
from autograph.runtime.tracing.spreading import known_items, new_tuple, spread, spread_mapping
from autograph.runtime.tracing.text import format_value, join_text
from autograph.runtime.tracing.unpacking import unpack
from autograph.runtime.tracing.values import UNBOUND, Choice, wrap

slice = builtins.slice
new_list = functools.partial(display, list)
new_dict = functools.partial(display, dict)
made_function = functions.Closure


def unsupported(what: str) -> NoReturn:
    refuse(f"{what} cannot be staged", "move it out of the staged function, or into one marked with `RunMode.PY_FUNC`")


# Variables


def variables(assigned: Code, live: Sequence[str]) -> Variables:
    places = current().heap.variables(assigned)
    return Variables(places, frozenset(place for place in places if place.name not in live))


def enter(captured: Code | None, assigned_outer: Code | None) -> None:
    heap = current().heap
    if captured:
        own = heap.variables(captured)  # which also dates them
        shared_cells.declare(own)
        lifetimes.declare(own)
    if assigned_outer:
        heap.touch(heap.variables(assigned_outer))


def bind(name: str, value: Any) -> Any:
    callbacks.check_assignment(name, value)
    lifetimes.note_assignment(name, value)
    value = exceptions.changeable(control.narrowed(value))
    joins.name_value(name, value)
    return value


def _bound(value: Any, error: Callable[[], Exception]) -> Any:
    if value is UNBOUND:
        exceptions.fail(error())
    if not isinstance(value, Choice):
        return value
    for position, option in control.possible_options(value):
        if option is UNBOUND:
            control.branch(builder().equal(value.tag, position), lambda: exceptions.fail(error()))
    return control.narrowed(value)


def read(variable: Any) -> Any:
    (name,), (cell,) = variable.__code__.co_freevars, variable.__closure__
    message = f"cannot access local variable {name!r} where it is not associated with a value"
    return _bound(cell_value(cell), lambda: UnboundLocalError(message))


def bound(value: Any) -> Any:
    return _bound(value, lambda: UnboundLocalError("cannot access a local variable that has no value"))


def load(scope: Any, name: str) -> Any:
    return _bound(scope.load(name), lambda: NameError(f"name {name!r} is not defined"))


def imported(scope: functions.OutsideFunction, name: str, member: str | None = None) -> Any:
    """The module; if it or its member cannot be imported, the program raises."""
    level = len(name) - len(name.lstrip("."))
    module = constants.evaluate(__import__, name[level:], scope.real.__globals__, None, [member or "__name__"], level)
    if member and not hasattr(module, member):
        exceptions.fail(ImportError(f"cannot import name {member!r} from {module.__name__!r}", name=module.__name__))
    return module


def store(scope: functions.OutsideFunction, name: str, value: Any) -> None:
    record, key = scope.home(name)
    record.set(key, value)


def delete(scope: functions.OutsideFunction, name: str) -> None:
    load(scope, name)
    store(scope, name, UNBOUND)


# Calls


def resolve(function: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: spreading.call(function, args, kwargs)


# Control flow


if_stmt, if_exp, assert_stmt = HANDLER.if_stmt, HANDLER.if_exp, HANDLER.assert_stmt
and_, or_, not_, truth = HANDLER.and_, HANDLER.or_, HANDLER.not_, HANDLER.truth


def if_chain(cases: Sequence[tuple[Code, Code]], orelse: Code | None, variables: Variables | None) -> None:
    def chain(done: joins.Join) -> None:
        for test, body in cases:
            if_stmt(test(), functools.partial(lambda taken: done.jump(taken()), body), None, variables)
        if orelse:
            orelse()

    control.scope(chain, variables)


def _jump(target: joins.Join | None, value: Any = None) -> NoReturn:
    assert target is not None
    target.jump(value)


def break_stmt() -> NoReturn:
    _jump(current().targets.break_)


def continue_stmt() -> NoReturn:
    _jump(current().targets.continue_)


def return_stmt(value: Any = None) -> NoReturn:
    _jump(current().targets.return_, control.narrowed(value))


# Patterns


def is_instance(value: Any, cls: Any) -> Any:
    return wrap(as_value(classes.is_instance(value, cls)), python=True)


def is_sequence(value: Any) -> Any:
    is_text = is_instance(value, (str, bytes, bytearray))
    return and_(not_(is_text), lambda: is_instance(value, collections.abc.Sequence), None)


def is_mapping(value: Any) -> Any:
    return is_instance(value, collections.abc.Mapping)


def has_attr(value: Any, name: str) -> Any:
    return calls.call(hasattr, [value, name])


def match_attribute(value: Any, cls: type, position: int) -> Any:
    names = getattr(cls, "__match_args__", None)
    if names is None and position == 0 and cls.__module__ == "builtins":
        return value
    if position >= len(names or ()):
        exceptions.fail(TypeError(f"{cls.__name__}() accepts {len(names or ())} positional sub-patterns"))
    return get_attr(value, (names or ())[position])
