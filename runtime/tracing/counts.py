"""Indices, ranges and lengths, as int64 values of the graph."""

from __future__ import annotations

import operator
from typing import Any

from autograph.runtime.graph.builder import Operand
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import INT, INT_MAX
from autograph.runtime.tracing import (
    calls,
    classes,
    constants,
    containers,
    control,
    dynamic,
    exceptions,
    items,
    python_numbers,
)
from autograph.runtime.tracing.context import builder
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import (
    Array,
    Boxed,
    Range,
    Staged,
    View,
    as_number,
    is_constant,
    python_int,
)


def as_index(value: Any) -> Value:
    """`operator.index(value)`."""

    def convert(option: Any) -> Any:
        if isinstance(option, Array) and not option.value.shape:
            option = items.get_item(option, ())
        number = as_number(option)
        if number is not None and number.value.dtype.kind in ("biu" if number.python else "iu"):
            result = builder().cast(number.value, INT.dtype)
            if number.value.dtype.name == "uint64":
                python_numbers.check_fits(builder().at_most(0, result))
            return python_int(result)
        if (method := classes.special_method(option, "__index__")) is not None:
            return calls.call(method)
        if type(option) is int:
            python_numbers.check_fits(False)
        if isinstance(option, Boxed) or is_constant(option):
            return containers.int_of(operator.index, option)
        classes.type_error("{} object cannot be interpreted as an integer", option)

    number = as_number(control.each_option(value, convert))
    assert number is not None
    return number.value


def range_bounds(value: Any) -> list[Value]:
    return [as_index(bound) for bound in (value.bounds if isinstance(value, Range) else _bounds_of(value))]


def _bounds_of(value: range) -> tuple[int, int, int]:
    return value.start, value.stop, value.step


def count_steps(start: Operand, stop: Operand, step: Operand) -> Value:
    """`len(range(start, stop, step))`."""
    b = builder()
    forward = b.less(0, step)
    span = python_numbers.checked("subtract", b.where(forward, stop, start), b.where(forward, start, stop))
    stride = b.map("maximum", b.map("absolute", b.map("maximum", step, -INT_MAX)), 1)
    if isinstance(stride, Const) and stride.value == 1:
        return b.map("maximum", span, 0)
    return b.add(b.map("floor_divide", b.subtract(b.map("maximum", span, 0), 1), stride), 1)


@control.on_options
def length(value: Any) -> Any:
    b = builder()
    if (method := classes.special_method(value, "__len__")) is not None:
        return calls.call(method)
    if isinstance(value, View):
        return length(value.mapping)
    if isinstance(value, Array):
        if not value.value.shape:
            exceptions.fail(TypeError("len() of unsized object"))
        return python_int(b.dims(value.value)[0])
    if isinstance(value, Range):
        return python_int(count_steps(*range_bounds(value)))
    if isinstance(value, Record) and value.cls in (list, dict, set):
        return len(value.keys())
    if isinstance(value, Boxed):
        is_builtin = value.cls in (*dynamic.CONTAINERS, str, bytes)
        return python_int(b.emit("length", value.value)) if is_builtin else containers.int_of(len, value)
    if isinstance(value, Staged):
        classes.type_error("object of type {} has no len()", value)
    return constants.evaluate(len, value)
