"""Arithmetic on Python's own numbers, which raises where NumPy's wraps or gives an infinity.

An operand may be a Python number on some paths and a NumPy scalar on others. Where the two agree but for
errors, one operation serves both, and the checks apply only to Python's.
"""

from __future__ import annotations

import math
from typing import Any

from autograph.runtime.errors import StagedOverflowError
from autograph.runtime.graph.builder import Operand, scalar
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import BOOL, COMPLEX, FLOAT, INT, INT_MIN
from autograph.runtime.tracing import classes, control, operators
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.values import Number, as_number, wrap

_TOWER = [BOOL, INT, FLOAT, COMPLEX]
_BITWISE = ("and", "or", "xor", "lshift", "rshift")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_EXACT_IN_FLOAT = 2**53


def _python_check(python: Value, holds: Operand, error: type[Exception], message: str) -> None:
    b = builder()
    b.check(b.any(b.negate(python), holds), error, message)


def check_fits(holds: Operand, python: Operand = True) -> None:
    b = builder()
    advice = "use a float, or a NumPy integer if it should wrap"
    b.require(b.any(b.negate(python), holds), "a Python int outgrew 64 bits", advice, StagedOverflowError)


def checked(name: str, first: Operand, second: Operand, python: Operand = True) -> Value:
    """`add`, `subtract` or `multiply` of two int64s."""
    b = builder()
    check_fits(b.negate(b.map(f"{name}_overflows", first, second)), python)
    return b.map(name, first, second, exact=python is True or (isinstance(python, Const) and python.value))


def _split(name: str, left: Any, right: Any) -> Any:
    return control.each_class(left, lambda a: control.each_class(right, lambda b: operators.binary(name, a, b)))


def binary(name: str, left: Any, right: Any) -> Any:
    b, first, second = builder(), as_number(left), as_number(right)
    assert first is not None and second is not None
    python = b.all(first.python, second.python)
    common = [each for each in _TOWER if each in (first.value.type, second.value.type)][-1]
    is_mixed = not isinstance(python, Const)
    if is_mixed and (common in (BOOL, COMPLEX) or (common == INT and name in ("pow", "lshift"))):
        return _split(name, left, right)
    unordered = common == COMPLEX and name in ("lt", "le", "gt", "ge", "floordiv", "mod")
    if name == "matmul" or unordered or (name in _BITWISE and common not in (BOOL, INT)):
        classes.type_error(f"unsupported operand type(s) for {name}: {{}} and {{}}", left, right)
    if common == BOOL and name not in ("and", "or", "xor"):
        common = INT
    x, y = b.cast(first.value, common.dtype), b.cast(second.value, common.dtype)
    ufunc = operators.UFUNCS[name].__name__
    if name in _COMPARISONS:
        return wrap(_compare(ufunc, first.value, second.value, x, y, python), python)
    if name in ("truediv", "floordiv", "mod"):
        words = {"truediv": "division", "floordiv": "floor division", "mod": "modulo"}[name]
        if common == INT and name != "truediv":
            words = "integer division or modulo" if name == "floordiv" else "integer modulo"
        elif common != INT:
            words = f"{'float' if common == FLOAT else 'complex'} {words}"
        _python_check(python, b.map("not_equal", y, scalar(0, y.dtype)), ZeroDivisionError, f"{words} by zero")
    if common == INT:
        return _integers(name, ufunc, x, y, python)
    if name == "pow":
        if common == COMPLEX:
            raise NotNative
        return wrap(_float_power(x, y, python), python)
    return wrap(b.map(ufunc, x, y), python)


def _is_exact_in_float(integer: Value) -> Value:
    b = builder()
    return b.all(b.at_most(-_EXACT_IN_FLOAT, integer), b.at_most(integer, _EXACT_IN_FLOAT))


def _compare(ufunc: str, first: Value, second: Value, x: Value, y: Value, python: Value) -> Value:
    """Python compares an int with a float exactly, where NumPy rounds the int first."""
    b = builder()
    rounded = b.map(ufunc, x, y)
    if {first.type, second.type} != {INT, FLOAT}:
        return rounded
    integer, real = (first, second) if first.type == INT else (second, first)
    may_differ = b.all(python, b.negate(_is_exact_in_float(integer)))
    if isinstance(may_differ, Const) and not may_differ.value:
        return rounded
    is_beyond = b.at_most(scalar(2.0**63, FLOAT.dtype), real)
    pair = [b.where(is_beyond, 0, integer), b.where(is_beyond, 1, b.cast(real, INT.dtype))]
    exact = b.map(ufunc, *(pair if integer is first else pair[::-1]))
    return b.where(b.all(may_differ, b.equal(x, y)), exact, rounded)


def _integers(name: str, ufunc: str, x: Value, y: Value, python: Value) -> Any:
    b = builder()
    if name in ("add", "sub", "mul"):
        return wrap(checked(ufunc, x, y, python), python)
    if name == "truediv":
        is_power_of_two = isinstance(y, Const) and y.value.bit_count() == 1
        exact = is_power_of_two or b.all(_is_exact_in_float(x), _is_exact_in_float(y))
        cause = "a Python int beyond 2**53 is divided, which Python rounds differently from floats"
        b.require(b.any(b.negate(python), exact), cause, "convert it with `float` first", StagedOverflowError)
        return wrap(b.map("divide", b.cast(x, FLOAT.dtype), b.cast(y, FLOAT.dtype)), python)
    if name == "pow":
        as_floats = [wrap(b.cast(operand, FLOAT.dtype), True) for operand in (x, y)]
        return control.branch(
            b.at_most(0, y), lambda: wrap(_integer_power(x, y), True), lambda: operators.binary(name, *as_floats)
        )
    if name in ("lshift", "rshift"):
        _python_check(python, b.at_most(0, y), ValueError, "negative shift count")
    result = b.map(ufunc, x, y)
    if name == "lshift":
        check_fits(b.equal(b.map("right_shift", result, y), x))
    elif name == "floordiv":
        check_fits(b.negate(b.all(b.equal(y, -1), b.equal(x, INT_MIN))), python)
    return wrap(result, python)


def _integer_power(base: Value, exponent: Value) -> Value:
    b = builder()
    if isinstance(exponent, Const) and exponent.value <= 4:
        result: Value = Const(INT, 1)
        for _ in range(exponent.value):
            result = checked("multiply", result, base)
        return result
    estimate = b.map("power", b.cast(base, FLOAT.dtype), b.cast(exponent, FLOAT.dtype))
    result = b.map("power", base, exponent)
    # A result that wrapped is off by a multiple of 2**64, far more than the estimate's rounding.
    error = b.map("absolute", b.map("subtract", estimate, b.cast(result, FLOAT.dtype)))
    check_fits(b.less(error, scalar(2.0**62, FLOAT.dtype)))
    return result


def base_for_pow(base: Value, exponent: Value) -> Value:
    """The ufunc takes a root for `** 0.5`, where a scalar's operator counts -0.0 and -inf as positive."""
    if base.dtype.kind != "f" or not (isinstance(exponent, Const) and exponent.value == 0.5):
        return base
    b, (zero, lowest, highest) = builder(), (scalar(number, base.dtype) for number in (0, -math.inf, math.inf))
    return b.where(b.equal(base, lowest), highest, b.map("add", base, zero))


def _float_power(x: Value, y: Value, python: Value) -> Value:
    b, zero = builder(), scalar(0, FLOAT.dtype)
    finite = b.all(b.map("isfinite", x), b.map("isfinite", y))
    is_pole = b.all(b.less(y, zero), b.map("isfinite", y), b.equal(x, zero))
    _python_check(python, b.negate(is_pole), ZeroDivisionError, "0.0 cannot be raised to a negative power")
    is_complex = b.all(b.map("not_equal", y, b.map("floor", y)), python, finite, b.less(x, zero))
    b.require(b.negate(is_complex), "a negative float to a fractional power is complex", "use `complex` or `np.power`")
    result = b.map("power", base_for_pow(x, y), y)
    overflows = b.all(finite, b.map("isinf", result))
    _python_check(python, b.negate(overflows), OverflowError, "(34, 'Numerical result out of range')")
    return result


def unary(name: str, operand: Number) -> Any:
    b, value, python = builder(), operand.value, operand.python
    if value.type == BOOL and isinstance(python, Value):
        return control.each_class(operand, lambda decided: operators.unary(name, decided))
    value = b.cast(value, INT.dtype) if value.type == BOOL else value
    if name == "invert" and value.type != INT:
        classes.type_error("bad operand type for unary ~: {}", operand)
    if value.type == INT and name == "neg":
        return wrap(checked("subtract", 0, value, python), python)
    if value.type == INT and name == "abs":
        check_fits(b.less(INT_MIN, value), python)
    dtype = FLOAT.dtype if value.type == COMPLEX and name == "abs" else None
    return wrap(b.map(operators.UFUNCS[name].__name__, value, dtype=dtype), python)
