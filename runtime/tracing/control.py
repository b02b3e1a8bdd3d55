"""Branches: on a test, or on which option a choice holds."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from autograph.runtime.graph.builder import Operand, as_value
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import INT
from autograph.runtime.tracing.context import builder
from autograph.runtime.tracing.heap import Variables
from autograph.runtime.tracing.values import Choice, Number, as_number, wrap

Code = Callable[[], Any]
F = TypeVar("F", bound=Callable[..., Any])


def nothing() -> None:
    return None


def branch(test: Operand, then: Code, orelse: Code = nothing, variables: Variables | None = None) -> Any:
    b = builder()
    test = b.refined(as_value(test))
    if isinstance(test, Const):
        return then() if test.value else orelse()
    join = joins.Join(b.new_node("if", test), variables)
    for side in (then, orelse):
        join.run(b.new_block(join.node), side)
    return join.finish()


def select(test: Value, if_true: Any, if_false: Any) -> Any:
    """A branch between two values that are already computed."""
    b, first, second = builder(), as_number(if_true), as_number(if_false)
    if first is None or second is None or first.value.dtype != second.value.dtype:
        return branch(test, lambda: if_true, lambda: if_false)
    python = first.python if first.python is second.python else b.where(test, first.python, second.python)
    return wrap(b.where(test, first.value, second.value), python)


def scope(code: Callable[["joins.Join"], Any], variables: Variables | None = None) -> Any:
    """Runs code that may leave early by jumping to the join that it is given."""
    b = builder()
    join = joins.Join(b.new_node("scope"), variables)
    join.run(b.new_block(join.node), lambda: code(join))
    return join.finish()


def intercept(
    code: Callable[["joins.Join"], Any], on_jump: Callable[[Any], Any], variables: Variables | None = None
) -> Any:
    """Runs `on_jump(value)` on the paths of `code` that jump to the join that it is given, and only on those."""
    return scope(lambda done: on_jump(scope(lambda caught: done.jump(code(caught)), variables)), variables)


def possible_options(choice: Choice) -> list[tuple[int, Any]]:
    """Leaves out those that the tests so far have ruled out."""
    b, possible = builder(), []
    for position, option in enumerate(choice.options):
        known = b.refined(b.equal(choice.tag, position))
        if not isinstance(known, Const):
            possible.append((position, option))
        elif known.value:
            return [(position, option)]
    return possible or [(0, choice.options[0])]


def narrowed(value: Any) -> Any:
    """A choice without the options that are ruled out here, so that they go no further."""
    if not isinstance(value, Choice):
        return value
    possible = dict(possible_options(value))
    first = next(iter(possible.values()))
    if len(possible) == len(value.options):
        return value
    return (
        first if len(possible) == 1 else Choice(value.tag, [possible.get(i, first) for i in range(len(value.options))])
    )


def switch(index: Value, cases: Sequence[tuple[int, Code]], variables: Variables | None = None) -> Any:
    """The last case is taken for any other index."""
    assert index.type == INT
    (position, code), *others = cases
    if not others:
        return code()
    return branch(builder().equal(index, position), code, lambda: switch(index, others, variables), variables)


def each_option(value: Any, action: Callable[[Any], Any], variables: Variables | None = None) -> Any:
    """Applies an action to a value, in a branch for each option if it is a choice."""
    if not isinstance(value, Choice):
        return action(value)
    options = possible_options(value)
    cases = [(position, functools.partial(each_option, option, action, variables)) for position, option in options]
    return switch(value.tag, cases, variables)


def each_class(value: Any, action: Callable[[Any], Any]) -> Any:
    """Like `each_option`, and also tells a Python number from a NumPy scalar."""

    def decided(option: Any) -> Any:
        if not (isinstance(option, Number) and isinstance(option.python, Value)):
            return action(option)
        return branch(option.python, lambda: action(wrap(option.value, True)), lambda: action(wrap(option.value)))

    return each_option(value, decided)


def on_options(function: F) -> F:
    """The function never gets a choice as a positional argument."""

    @functools.wraps(function)
    def dispatching(*args: Any, **kwargs: Any) -> Any:
        for position, argument in enumerate(args):
            if isinstance(argument, Choice):
                before, after = args[:position], args[position + 1 :]
                return each_option(argument, lambda option: dispatching(*before, option, *after, **kwargs))  # noqa: B023
        return function(*args, **kwargs)

    return cast(F, dispatching)


# Last, because modules that `joins` leads to are decorated with `on_options` as they load.
from autograph.runtime.tracing import joins  # noqa: E402
