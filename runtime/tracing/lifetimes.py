"""Keeps a real generator alive for as long as Python would, since its `finally` clauses run when it dies.

A back end drops an object after its last use, as Python does a temporary. So a variable that gets a generator, or
something that holds one, also puts it in a real *keeper*. The function uses its keepers when it returns. A closure
holds the keepers of its variables, and an exception those of the functions that it has left.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType, TracebackType
from typing import Any

from autograph.runtime.errors import Location
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.tracebacks import add_location
from autograph.runtime.tracing import boxing, callbacks, control, functions, records
from autograph.runtime.tracing.context import Retrace, Site, builder, current, is_ours, make_dynamic, with_targets
from autograph.runtime.tracing.heap import Place
from autograph.runtime.tracing.transients import OneShot, Transient
from autograph.runtime.tracing.values import Boxed, Choice, class_of, parts

# What holds a generator


def _members(value: Any) -> Sequence[Any]:
    """In an order in which a tuple lets go of them as the value would."""
    if isinstance(value, records.Local):
        return value.values()[:: 1 if value.cls is list else -1]
    if isinstance(value, Transient):
        return value.held
    return value.options if isinstance(value, Choice) else parts(value) or ()


def _holds_generator(value: Any, outer: tuple[int, ...] = ()) -> bool:
    if isinstance(value, Boxed):
        return not current().lessons.holding.isdisjoint(value.sites) or _may_hold_generator(value.value)
    return id(value) not in outer and any(_holds_generator(each, (*outer, id(value))) for each in _members(value))


def _may_hold_generator(value: Value) -> bool:
    """Whether it is one, or an object made of one."""
    tracer, node = current(), value.node
    if value in tracer.real_generators:
        return True
    if node is None:  # a loop may carry it
        return any(value.name in names for names in tracer.lessons.held_names.values())
    if node.op == "host":
        callee, *operands = node.inputs
        made_by = callee.value if isinstance(callee, Const) else None
        wraps = made_by is iter or hasattr(made_by, "__next__")
        wraps |= tracer.lessons.cleans_up and (isinstance(made_by, type) or made_by is callbacks.make_function)
        return wraps and any(map(_may_hold_generator, operands))
    if node.op in ("tuple", "list"):
        return any(map(_may_hold_generator, node.inputs))
    exits = [each for block in node.blocks for each in block.walk() if each.attrs.get("target") is node]
    return any(_may_hold_generator(each.inputs[node.outputs.index(value)]) for each in exits if each.op == "exit")


def _objects_in(value: Any, outer: tuple[int, ...] = ()) -> list[Value]:
    if isinstance(value, Boxed):
        return [value.value]
    if isinstance(value, Choice):

        def gathered(option: Any) -> Boxed:
            return Boxed(builder().emit("tuple", *_objects_in(option, outer)))

        return [control.each_option(value, gathered).value] if _holds_generator(value) else []
    members = () if id(value) in outer else _members(value)
    return [each for member in members for each in _objects_in(member, (*outer, id(value)))]


def _use(*objects: Any) -> None:
    pass


def may_clean_up(value: Any) -> bool:
    """Whether letting go of it may run the user's code."""
    return current().lessons.cleans_up and _holds_generator(value)


def keep_until_here(value: Any) -> None:
    if may_clean_up(value):
        builder().host(_use, *_objects_in(value))


# Variables


def _keep(keeper: Value, value: Any) -> None:
    b = builder()
    b.host(operator.setitem, keeper, boxed(None), b.emit("tuple", *_objects_in(value)))


def note_assignment(name: str, value: Any) -> None:
    tracer = current()
    if not (tracer.real_generators or tracer.lessons.held_names or tracer.lessons.holding):
        return
    frame = tracer.calls[-1]
    if is_ours(frame.function.code.co_filename):
        return
    if value is tracer.just_caught:  # the handler itself keeps it, for just as long as this name would
        value = tracer.just_caught = None
    owner = frame
    if isinstance(frame.function, functions.Closure):
        outer = tracer.heap.variables(frame.function.converted)
        owner = next((tracer.owners.get(each, frame) for each in outer if each.name == name), frame)
    if (keeper := tracer.keepers.get((owner.began, name))) is not None:
        _keep(keeper, value)
    if isinstance(value, OneShot) and _holds_generator(value):
        value.cannot_be_kept()  # only a real iterator holds on to its sources
    if name not in tracer.lessons.held_names.get(owner.function.code, ()) and _holds_generator(value):
        tracer.lessons.held_names.setdefault(owner.function.code, set()).add(name)
        raise Retrace


def declare(captured: Iterable[Place]) -> None:
    """At the start of the function that they belong to."""
    tracer = current()
    if tracer.lessons.cleans_up:
        tracer.owners.update(dict.fromkeys(captured, tracer.calls[-1]))


def keepers_of(variables: Iterable[Place]) -> list[Boxed]:
    tracer = current()
    keys = [(tracer.owners[each].began, each.name) for each in variables if each in tracer.owners]
    return [Boxed(tracer.keepers[key]) for key in keys if key in tracer.keepers]


def holding_variables(body: Callable[[], Any]) -> Any:
    """Runs the body of the innermost call."""
    tracer = current()
    b, frame = tracer.builder, tracer.calls[-1]
    code = frame.function.code
    keepers = []
    if names := tracer.lessons.held_names.get(code):
        for name in dict.fromkeys((*code.co_varnames, *code.co_cellvars, *sorted(names))):  # as Python lets go of them
            if name in names:
                keepers.append(keeper := b.host(dict))
                tracer.keepers[frame.began, name] = keeper
                tracer.real_generators.add(keeper)
    for name, value in zip(code.co_varnames, frame.values, strict=False):
        note_assignment(name, value)
    if not keepers:
        return body()
    result = with_targets(body, keepers=(*tracer.targets.keepers, *keepers) if tracer.lessons.cleans_up else ())
    for keeper in keepers:
        b.host(_use, keeper)
    return result


# Containers


def note_change(record: records.Local, added: Sequence[Any]) -> None:
    """The keepers have what the container held when it was assigned, so one that changes afterwards must be real."""
    tracer = current()
    if tracer.lessons.cleans_up and record not in tracer.being_filled and _holds_generator((record, *added)):
        make_dynamic(*record.sites)


def note_stored(sites: frozenset[Site], value: Any) -> None:
    """In a real container."""
    lessons = current().lessons
    if lessons.cleans_up and not sites <= lessons.holding and _holds_generator(value):
        lessons.holding.update(sites)
        raise Retrace


def note_taken(container: Boxed, member: Value) -> None:
    tracer = current()
    if not tracer.lessons.holding.isdisjoint(container.sites):
        tracer.real_generators.add(member)


# Exceptions


def with_keepers(exception: Any, keepers: Sequence[Value]) -> Any:
    """For an exception that is raised here. Python's has the variables in the frames of its traceback."""
    b = builder()
    made = b.host(_with_frame, boxing.box(exception, boxing.Use.READ), boxed(b.locate()), *keepers)
    current().real_generators.add(made)
    return Boxed(made, class_of(exception))


def _with_frame(exception: BaseException, location: Location, *keepers: Any) -> BaseException:
    entry = add_location(exception, location).__traceback__
    assert entry is not None
    frame = FunctionType(entry.tb_frame.f_code, {"keepers": keepers[::-1]})().gi_frame
    return exception.with_traceback(TracebackType(entry.tb_next, frame, entry.tb_lasti, entry.tb_lineno))
