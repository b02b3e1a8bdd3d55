"""Moves the body of a parallel loop into a task function of its own."""

from collections.abc import Callable, Sequence
from typing import Any

from autograph.runtime.native.ir import I64, PTR, VOID, Function, Value
from autograph.runtime.native.threads.pool import emit_parallel_for


def emit_parallel(
    fn: Function, count: Value | int, captured: Sequence[Any], body: Callable[[Function, Value, list[Any]], None]
) -> None:
    """Emit `body(task, chunk, captured)` into a new function, and run that for each chunk in `range(count)`.

    The values of `fn` in `captured` travel through memory; constants and Python objects reach `body` as they are.
    """
    passed = {item.text: item for item in captured if isinstance(item, Value) and item.text.startswith("%")}
    layout = "{" + ", ".join(value.type for value in passed.values()) + "}"

    def field(within: Function, context: Value, position: int) -> Value:
        return within.assign(PTR, f"getelementptr {layout}, {context}, i32 0, i32 {position}")

    task = fn.module.function(f"{fn.name}.{fn.fresh('task')}", VOID, [PTR, I64], internal=True)
    received, chunk = task.parameters
    context = fn.alloca(layout)
    inside = {}
    for position, value in enumerate(passed.values()):
        fn.store(value, field(fn, context, position))
        inside[value.text] = task.load(value.type, field(task, received, position))
    body(task, chunk, [inside.get(item.text, item) if isinstance(item, Value) else item for item in captured])
    if task.block is not None:
        task.ret()
    emit_parallel_for(fn, task.address, context, count)
