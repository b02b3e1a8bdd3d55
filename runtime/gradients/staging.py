"""A call of a gradient, as the tracer meets it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.errors import Location
from autograph.runtime.gradients import stand_in, sweep, trees
from autograph.runtime.gradients.arrays import is_inexact
from autograph.runtime.gradients.registered import Interceptor
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import FLOAT
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.tracing import boxing, calls, constants, control, exceptions, functions, kinds, outside_records
from autograph.runtime.tracing.context import builder, current, refuse
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import Boxed, Choice, class_of, wrap


def positions_of(argnums: Any) -> tuple[int, ...]:
    positions = tuple(argnums) if isinstance(argnums, tuple | list) else (argnums,)
    if not all(isinstance(each, int | np.integer) and not isinstance(each, bool) for each in positions):
        raise TypeError(f"argnums is an int or a tuple of ints, not {argnums!r}")
    return tuple(map(int, positions))


@primitive()
def evaluate(task: tuple[Any, Any, bool], /, *args: Any, **kwargs: Any) -> Any:
    """`task` is the function, its `argnums`, and whether its value is wanted too."""
    function, argnums, with_value = task
    if builder().location is None and isinstance(function, functions.Function):
        builder().location = Location(function.code.co_filename, function.code.co_firstlineno, function.code.co_name)
    argnums = constants.static(argnums, "`argnums`")
    positions = constants.evaluate(positions_of, argnums)
    if not all(-len(args) <= position < len(args) for position in positions):
        problem = f"argnums is {argnums}, but the call has {len(args)} positional arguments; they count from 0"
        exceptions.fail(TypeError(problem))
    positions = [position % len(args) for position in positions]

    chosen = {position: outside_records.as_record(args[position]) for position in positions}

    def decided(copies: tuple[Any, ...]) -> Any:
        if (choice := next((leaf for leaf in trees.leaves(copies) if isinstance(leaf, Choice)), None)) is not None:
            return control.each_option(
                choice, lambda option: decided(trees.frozen(copies, lambda leaf: option if leaf is choice else leaf))
            )
        value, gradients = _value_and_gradients(function, args, kwargs, chosen, copies)
        found = tuple(gradients[position] for position in positions)
        gradient = found if isinstance(argnums, tuple | list) else found[0]
        return (value, gradient) if with_value else gradient

    return decided(trees.frozen(tuple(chosen.values())))


def _value_and_gradients(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], chosen: dict[int, Any], copies: tuple[Any, ...]
) -> tuple[Any, dict[int, Any]]:
    """`copies` are of the `chosen` arguments, and hold no choice."""
    tracer, b = current(), builder()
    values = [value for position, tree in zip(chosen, copies, strict=True) for value in _inputs_in(tree, position)]
    # New names tell an argument from the same value reached in another way, which counts as a constant.
    inputs = trees.renamed(b, values).outputs
    start = len(b.block.nodes)
    stand_ins = trees.with_values(copies, trees.is_differentiable, inputs, "argument")
    given = dict(zip(chosen, stand_ins, strict=True))
    watched = list(stand_in.watch(tuple(chosen.values()), stand_ins))

    outer = tracer.interceptor
    interceptor = tracer.interceptor = outer if isinstance(outer, Interceptor) else Interceptor()
    try:
        value = calls.call(function, [given.get(position, arg) for position, arg in enumerate(args)], kwargs)
        result = ops.numeric(control.each_option(value, lambda option: _as_scalar(option, value))).value
        gradients = iter(sweep.differentiate(b, start, result, inputs, interceptor.calls))
    finally:
        tracer.interceptor = outer
    for container in watched:
        container.copy_back()

    def gradient_of(leaf: Any) -> Any:
        return wrap(next(gradients)) if trees.is_differentiable(leaf) else None

    return value, dict(zip(chosen, trees.mapped(copies, gradient_of, "gradient"), strict=True))


def _inputs_in(tree: Any, position: int) -> list[Value]:
    leaves = trees.leaves(tree)
    if any(isinstance(leaf, Boxed) and leaf.cls is not str for leaf in leaves):
        cause = f"argument {position} holds an object whose structure is known only when the graph runs"
        advice = "pass `np.array(...)` of its members, or a new container of a fixed length, such as `[x[0], x[1]]`"
        refuse(cause, advice)
    values = [value for value in map(trees.graph_value, leaves) if value is not None and is_inexact(value)]
    if leaves and not values:
        cause = f"argument {position} has no gradient: it holds no floating-point number or array"
        exceptions.fail(TypeError(f"{cause}; pass 3.0 for 3 or `x.astype(float)` for `x`, or choose other `argnums`"))
    return values


def _as_scalar(option: Any, result: Any) -> Any:
    """One path's result. Where the paths differ in type, as when one returns 0, they meet in float64."""
    if isinstance(option, Boxed):
        kind = kinds.NumberKind(FLOAT.dtype, None)
        option = boxing.checked_unbox(option.value, kind, "the function's result is no float", "return a real scalar")
    value = trees.graph_value(option)
    if value is None or value.shape or value.dtype.kind not in ("fiu" if isinstance(result, Choice) else "f"):
        what = getattr(class_of(option), "__name__", "object") if value is None else value.type
        cause = f"a gradient needs a function that returns a real floating-point scalar, not {what}"
        exceptions.fail(TypeError(f"{cause}; return one float, such as a sum"))
    value = ops.element_or_array(value)
    return wrap(builder().cast(value, FLOAT.dtype) if isinstance(result, Choice) else value)
