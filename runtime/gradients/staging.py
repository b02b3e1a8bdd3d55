"""A call of a gradient, as the tracer meets it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.gradients import sweep, trees
from autograph.runtime.gradients.arrays import is_inexact
from autograph.runtime.gradients.registered import Interceptor
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import FLOAT
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.tracing import boxing, calls, constants, control, exceptions, kinds
from autograph.runtime.tracing.context import builder, current, refuse
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import UNBOUND, Boxed, Choice, class_of, wrap


def positions_of(argnums: Any) -> tuple[int, ...]:
    positions = tuple(argnums) if isinstance(argnums, tuple | list) else (argnums,)
    if not all(isinstance(each, int | np.integer) and not isinstance(each, bool) for each in positions):
        raise TypeError(f"argnums is an int or a tuple of ints, not {argnums!r}")
    return tuple(map(int, positions))


@primitive()
def evaluate(task: tuple[Any, Any, bool], /, *args: Any, **kwargs: Any) -> Any:
    """`task` is the function, its `argnums`, and whether its value is wanted too."""
    function, argnums, with_value = task
    argnums = constants.static(argnums, "`argnums`")
    positions = constants.evaluate(positions_of, argnums)
    if not all(-len(args) <= position < len(args) for position in positions):
        exceptions.fail(TypeError(f"argnums is {argnums}, but the call has {len(args)} positional arguments"))
    positions = [position % len(args) for position in positions]

    def decided(*chosen: Any) -> Any:
        value, gradients = _value_and_gradients(function, args, kwargs, dict(zip(positions, chosen, strict=True)))
        found = tuple(gradients[position] for position in positions)
        gradient = found if isinstance(argnums, tuple | list) else found[0]
        return (value, gradient) if with_value else gradient

    return control.on_options(decided)(*(trees.opened(args[position]) for position in positions))


def _value_and_gradients(
    function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], chosen: dict[int, Any]
) -> tuple[Any, dict[int, Any]]:
    tracer, b = current(), builder()
    values = [value for position, tree in chosen.items() for value in _inputs_in(tree, position)]
    # New names tell an argument from the same value reached in another way, which counts as a constant.
    inputs = trees.renamed(b, values).outputs
    stand_ins = trees.with_values(tuple(chosen.values()), trees.is_differentiable, inputs)
    given = dict(zip(chosen, stand_ins, strict=True))
    before = [_contents(tree, stand_in) for tree, stand_in in zip(chosen.values(), stand_ins, strict=True)]
    shapes = trees.mapped(tuple(chosen.values()), lambda leaf: leaf)

    outer = tracer.interceptor
    interceptor = tracer.interceptor = outer if isinstance(outer, Interceptor) else Interceptor()
    try:
        start = len(b.block.nodes)
        value = calls.call(function, [given.get(position, arg) for position, arg in enumerate(args)], kwargs)
        result = ops.numeric(control.each_option(value, lambda option: _as_scalar(option, value))).value
        gradients = iter(sweep.differentiate(b, start, result, inputs, interceptor.calls))
    finally:
        tracer.interceptor = outer
    for records in before:
        _copy_back(records)

    def gradient_of(leaf: Any) -> Any:
        return wrap(next(gradients)) if trees.is_differentiable(leaf) else None

    return value, dict(zip(chosen, trees.mapped(shapes, gradient_of), strict=True))


def _inputs_in(tree: Any, position: int) -> list[Value]:
    leaves = trees.leaves(tree)
    if any(isinstance(leaf, Choice) or (isinstance(leaf, Boxed) and leaf.cls is not str) for leaf in leaves):
        cause = f"argument {position} holds an object whose structure is known only when the graph runs"
        refuse(cause, "keep its lengths, keys and types fixed, or stack its members into an array")
    values = [value for value in map(trees.graph_value, leaves) if value is not None and is_inexact(value)]
    if leaves and not values:
        exceptions.fail(TypeError(f"argument {position} has no gradient: it holds no floating-point number or array"))
    return values


def _as_scalar(option: Any, result: Any) -> Any:
    """One path's result. Where the paths differ in type, as when one returns 0, they meet in float64."""
    if isinstance(option, Boxed):
        kind = kinds.NumberKind(FLOAT.dtype, None)
        option = boxing.checked_unbox(option.value, kind, "the function's result is no float", "return a real scalar")
    value = trees.graph_value(option)
    if value is None or value.shape or value.dtype.kind not in ("fiu" if isinstance(result, Choice) else "f"):
        what = getattr(class_of(option), "__name__", "object") if value is None else value.type
        exceptions.fail(TypeError(f"a gradient needs a function that returns a real floating-point scalar, not {what}"))
    value = ops.element_or_array(value)
    return wrap(builder().cast(value, FLOAT.dtype) if isinstance(result, Choice) else value)


_Contents = list[tuple[Record, Any, dict[Any, Any] | None]]


def _contents(tree: Any, stand_in: Any) -> _Contents:
    """Each container of an argument, the one that the function gets in its place, and what that holds now."""
    given = trees.members_of(stand_in)
    inner = [_contents(trees.member(tree, key), member) for key, member in (given or {}).items()]
    return [*[(tree, stand_in, given)] * isinstance(tree, Record), *(each for found in inner for each in found)]


def _copy_back(contents: _Contents) -> None:
    """Passes on what the function stored in the containers that stood in for its arguments."""
    for original, stand_in, given in contents:
        if isinstance(stand_in, Boxed):
            cause = "the function changes the structure of an argument, or hands it to the host"
            refuse(cause, "work on a copy, such as `list(argument)` or `dict(argument)`")
        now = trees.members_of(stand_in) or {}
        if original.cls is list and len(now) != len(given or {}):
            original.restructure()[:] = now.values()
            continue
        for key in {**(given or {}), **now}:
            if now.get(key, UNBOUND) is not (given or {}).get(key, UNBOUND):
                original.set(key, now.get(key, UNBOUND))
