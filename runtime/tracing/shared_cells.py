"""Variables that a callback assigns. Each has a real cell, which is filled before a host call and read after it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from types import CellType
from typing import Any

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Value
from autograph.runtime.tracing import boxing, control, exceptions
from autograph.runtime.tracing.context import Retrace, builder, current, refuse
from autograph.runtime.tracing.heap import Place, Variable, cell_value
from autograph.runtime.tracing.values import UNBOUND, Boxed

ADVICE = "return the value instead, or keep it in a list"


def cells() -> dict[Place, Value]:
    return builder().block.recall("shared cells") or {}


def declare(variables: Iterable[Place]) -> None:
    """At the start of the function that they belong to."""
    for variable in variables:
        if variable.name in current().lessons.shared_names:
            builder().block.facts["shared cells"] = cells() | {variable: builder().host(CellType)}


def share(variable: Place) -> None:
    names = current().lessons.shared_names
    if variable.name not in names:
        names.add(variable.name)
        raise Retrace
    if variable not in cells():
        refuse(f"a callback assigns {variable.name!r} after its function has returned", ADVICE)


def around(host_call: Callable[[], Value]) -> Value:
    tracer, b = current(), builder()
    if not tracer.lessons.shared_names:
        return host_call()
    if tracer.outlined:
        refuse("a recursive function makes a host call, while a callback assigns a `nonlocal` variable", ADVICE)
    shared, result = cells(), Place("")
    for variable, cell in shared.items():
        b.host(_fill, cell, boxing.box(variable.read(), boxing.Use.KEEP))

    def read_back(exception: Any) -> bool:
        for variable, cell in shared.items():
            tracer.heap.write(variable, _contents(cell))
        return False

    exceptions.with_cleanup(lambda: tracer.heap.write(result, Boxed(host_call())), read_back, None)
    real: Value = result.read().value
    return real


def _fill(cell: CellType, value: Any) -> None:
    Variable("", cell).write(value)


def _contents(cell: Value) -> Any:
    b = builder()
    real = b.host(cell_value, cell)
    return control.branch(b.emit("is", real, boxed(UNBOUND)), lambda: UNBOUND, lambda: Boxed(real))
