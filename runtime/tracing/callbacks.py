"""Makes the user's nested functions again when the graph runs, for host code to call."""

from __future__ import annotations

import dis
import types
from typing import Any

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Value
from autograph.runtime.tracing import boxing, host, shared_cells
from autograph.runtime.tracing.context import builder, current, is_ours, refuse
from autograph.runtime.tracing.heap import Place
from autograph.runtime.tracing.values import UNBOUND

_ADVICE = "pass the value as an argument or a default"


def rebuilt(converted: types.FunctionType, original: types.CodeType, scope: Any, itself: Any, is_kept: bool) -> Value:
    """The original function, over copies of the variables that `converted` closes over."""
    b, tracer = builder(), current()
    if not is_ours(original.co_filename):
        host.may_change_outside_state()
    own = {variable.name: variable for variable in tracer.heap.variables(converted)}
    for name in _assigned_by(original) & own.keys():
        shared_cells.share(own[name])
    cells = []
    for name in original.co_freevars:
        if name not in own:
            cells.append(scope.home(name)[0].boxed())
            continue
        if (cell := shared_cells.cells().get(own[name])) is not None:
            if is_kept:
                refuse(f"{itself!r} is kept, while a callback assigns its variable {name!r}", shared_cells.ADVICE)
            cells.append(cell)
            continue
        value = own[name].read()
        contents = [] if value is UNBOUND or value is itself else [boxing.box(value, boxing.Use.KEEP)]
        cells.append(boxed(None) if value is itself else b.host(types.CellType, *contents))
        if value is UNBOUND and name == original.co_name:  # its decorators are being applied
            b.block.facts["awaits", name, tracer.calls[-1].began] = cells[-1]
        elif value is not itself:
            b.block.facts["copies", own[name]] = (*_copies(own[name]), cells[-1])
            tracer.lent_variables.setdefault(own[name], value)
        if is_kept:
            if own[name] in tracer.assigned_in_loops:
                refuse(f"{itself!r} is kept while a loop goes on to change its variable {name!r}", _ADVICE)
            tracer.copied_variables.add(own[name])
    has_defaults = original.co_name != "<genexpr>"
    keywords = tuple((converted.__kwdefaults__ or {}).items())
    defaults = boxing.box((converted.__defaults__ if has_defaults else None, keywords), boxing.Use.KEEP)
    return b.host(make_function, boxed(original), boxed(scope.real.__globals__), defaults, *cells)


def _assigned_by(code: types.CodeType) -> set[str]:
    """The outer variables that a function, or one inside it, assigns."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname in ("STORE_DEREF", "DELETE_DEREF")}
    inner = (_assigned_by(each) for each in code.co_consts if isinstance(each, types.CodeType))
    return names.union(*inner).intersection(code.co_freevars)


def make_function(code: types.CodeType, namespace: dict[str, Any], defaults: Any, *cells: Any) -> Any:
    itself = types.CellType()
    function = types.FunctionType(code, namespace, None, defaults[0], tuple(cell or itself for cell in cells))
    function.__kwdefaults__ = dict(defaults[1])
    itself.cell_contents = function
    return function


def _copies(variable: Place) -> tuple[Value, ...]:
    return builder().block.recall(("copies", variable)) or ()


def _fill(cell: Value, value: Any) -> None:
    builder().host(setattr, cell, boxed("cell_contents"), boxing.box(value, boxing.Use.KEEP))


def refresh_copies() -> None:
    """Before a host call. A library may have kept a function, as `np.vectorize` does, whose variables have changed."""
    lent = current().lent_variables
    for variable, copied in list(lent.items()):
        if (value := variable.read()) is not copied and value is not UNBOUND:
            lent[variable] = UNBOUND  # from now on the copy may hold anything
            for cell in _copies(variable):
                _fill(cell, value)


def check_assignment(name: str, value: Any) -> None:
    """A copy of a variable would miss the assignment. Those of functions that have returned are out of reach."""
    tracer = current()
    awaited = "awaits", name, tracer.calls[-1].began
    if (cell := builder().block.facts.pop(awaited, None)) is not None:
        _fill(cell, value)
        return
    for variable in tracer.copied_variables:
        if variable.name == name and any(frame.began < variable.born for frame in tracer.calls[-1:]):
            refuse(f"{name!r} changes after a function or generator that reads it was kept", _ADVICE)
