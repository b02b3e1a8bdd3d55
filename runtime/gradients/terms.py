"""Elementwise formulas, written with Python's operators, that emit nodes only when their value is asked for."""

from __future__ import annotations

import functools
from collections.abc import Callable

from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import DType


class Term:
    def __init__(self, builder: Builder, compute: Callable[[], Value]) -> None:
        self.builder = builder
        self._compute = compute

    @functools.cached_property
    def value(self) -> Value:
        return self._compute()

    def __neg__(self) -> Term:
        return apply("negative", self)

    def __add__(self, other: Term | float) -> Term:
        return apply("add", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> Term:
        return apply("subtract", other, self)

    def __mul__(self, other: Term | float) -> Term:
        return apply("multiply", self, other)

    def __truediv__(self, other: Term | float) -> Term:
        return apply("divide", self, other)

    def __gt__(self, other: Term | float) -> Term:
        return apply("greater", self, other)

    def __and__(self, other: Term) -> Term:
        return apply("logical_and", self, other)

    def __or__(self, other: Term) -> Term:
        return apply("logical_or", self, other)

    def equals(self, other: Term | float) -> Term:
        return apply("equal", self, other)

    def cast_like(self, other: Term) -> Term:
        return Term(self.builder, lambda: self.builder.cast(self.value, other.value.dtype))


def known(b: Builder, value: Value) -> Term:
    return Term(b, lambda: value)


def apply(name: str, *operands: Term | float, dtype: DType | None = None) -> Term:
    """A plain number takes the dtype of the last term."""
    last = [operand for operand in operands if isinstance(operand, Term)][-1]

    def compute() -> Value:
        values = [each.value if isinstance(each, Term) else scalar(each, last.value.dtype) for each in operands]
        if name == "multiply":
            for factor, other in (values, values[::-1]):
                if isinstance(factor, Const) and not factor.is_array and factor.value == 1:
                    return other
        if name == "power" and isinstance(values[1], Const) and not values[1].is_array and values[1].value == 2:
            return last.builder.map("square", values[0])
        return last.builder.map(name, *values, dtype=dtype)

    return Term(last.builder, compute)


def where(test: Term, if_true: Term | float, if_false: Term | float) -> Term:
    return apply("where", test, if_true, if_false)
