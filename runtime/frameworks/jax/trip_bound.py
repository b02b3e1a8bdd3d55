"""Reads a bound on the trips off a loop such as `while steps < 50 and error > tolerance: ...; steps += 1`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jax.extend.core import Jaxpr, Literal

# For `counter <comparison> limit`: the direction in which the counter must move, and whether it may reach the limit.
_COMPARISONS = {"lt": (1, False), "le": (1, True), "gt": (-1, False), "ge": (-1, True)}
_LONGEST_SCAN = 1_000_000  # a larger limit is a safety net, and a derivative that made all its trips would not fit


def trip_bound(test: Jaxpr, body: Jaxpr, initial: list[Any]) -> int | None:
    bounds = []
    for comparison in _conjuncts(test, test.outvars[0]):
        direction, is_inclusive = _COMPARISONS[comparison.primitive.name]
        counter, limit = comparison.invars
        if isinstance(counter, Literal):
            counter, limit, direction = limit, counter, -direction
        position = next((index for index, variable in enumerate(test.invars) if variable is counter), None)
        if position is None or type(initial[position]) is not int or (end := _integer(limit)) is None:
            continue
        if (stride := _stride(body, position) * direction) > 0:
            distance = (end - initial[position]) * direction + is_inclusive
            bounds.append(max(0, -(-distance // stride)))
    return min((bound for bound in bounds if bound <= _LONGEST_SCAN), default=None)


def _conjuncts(jaxpr: Jaxpr, result: Any) -> Iterator[Any]:
    """The comparisons that must hold for `result` to be true."""
    if equation := _producer(jaxpr, result):
        if equation.primitive.name == "and" or (_is_conversion(equation) and equation.invars[0].aval.dtype == bool):
            for operand in equation.invars:
                yield from _conjuncts(jaxpr, operand)
        elif equation.primitive.name == "cond":
            # `a and b` with a costly `b`: the branch for a false test gives the test back.
            otherwise = equation.params["branches"][0].jaxpr
            given = otherwise.outvars[equation.outvars.index(result)]
            index = _producer(jaxpr, equation.invars[0])
            for inner, outer in zip(otherwise.invars, equation.invars[1:], strict=True):
                if inner is given and _is_conversion(index) and index.invars[0] is outer:
                    yield from _conjuncts(jaxpr, outer)
        elif equation.primitive.name in _COMPARISONS:
            yield equation


def _stride(body: Jaxpr, position: int) -> int:
    """What every trip adds to one part of the state; 0 if that is not a constant."""
    equation = _producer(body, body.outvars[position])
    if equation and equation.primitive.name in ("add", "sub") and equation.invars[0] is body.invars[position]:
        return (_integer(equation.invars[1]) or 0) * (1 if equation.primitive.name == "add" else -1)
    return 0


def _producer(jaxpr: Jaxpr, variable: Any) -> Any:
    return next((equation for equation in jaxpr.eqns if any(made is variable for made in equation.outvars)), None)


def _is_conversion(equation: Any) -> bool:
    return equation is not None and equation.primitive.name == "convert_element_type"


def _integer(atom: Any) -> int | None:
    return int(atom.val) if isinstance(atom, Literal) and np.issubdtype(atom.aval.dtype, np.integer) else None
