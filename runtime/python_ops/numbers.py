"""Numeric builtins and `math`."""

import functools
import math
import operator
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import COMPLEX, FLOAT, INT
from autograph.runtime.tracing import boxing, calls, classes, control, counts, host, items, kinds, operators
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.python_numbers import check_fits
from autograph.runtime.tracing.registry import composite, decline, primitive
from autograph.runtime.tracing.values import Array, Boxed, Number, as_number, class_of, python_int, wrap

_NUMERIC = (int, float, np.generic, np.ndarray)

for _name in operators.UFUNCS:
    _staged = operators.unary if _name in ("neg", "pos", "invert", "abs") else operators.binary
    primitive(getattr(operator, f"__{_name}__"))(functools.partial(_staged, _name))

primitive(abs)(lambda x, /: operators.unary("abs", x))
primitive(pow)(lambda base, exp: operators.binary("pow", base, exp))
primitive(bool, operator.truth)(lambda x, /: operators.truth(x))
primitive(operator.not_)(lambda x, /: operators.not_(x))
primitive(operator.index)(lambda x, /: python_int(counts.as_index(x)))


def _number(value: Any) -> Number:
    if isinstance(value, Array) and not value.value.shape:
        value = items.get_item(value, ())
    if (number := as_number(value)) is None or number.value.dtype.kind == "c":
        raise NotNative("on this argument")
    return number


def _real(value: Any) -> Value:
    if isinstance(value, Boxed) and value.cls is not str:  # `float` would parse it
        value = to_float(value)
    return builder().cast(_number(value).value, FLOAT.dtype)


def _converted_by_object(cls: type, value: Any, dtype: np.dtype[Any]) -> Any:
    if (method := classes.special_method(value, f"__{cls.__name__}__")) is not None:
        return calls.call(method)
    return host.call(cls, [value], use=boxing.Use.READ, reason=None, result=kinds.NumberKind(dtype, True))


@primitive(float)
def to_float(value: Any, /) -> Any:
    try:
        return wrap(builder().cast(_number(value).value, FLOAT.dtype), python=True)
    except NotNative:
        return _converted_by_object(float, value, FLOAT.dtype)


def float_to_int(real: Value) -> Value:
    b = builder()
    b.check(b.negate(b.map("isnan", real)), ValueError, "cannot convert float NaN to integer")
    b.check(b.negate(b.map("isinf", real)), OverflowError, "cannot convert float infinity to integer")
    limit = 2.0**63
    check_fits(b.all(b.at_most(scalar(-limit, real.dtype), real), b.less(real, scalar(limit, real.dtype))))
    return b.cast(real, INT.dtype)


@primitive(int)
def to_int(value: Any, /) -> Any:
    try:
        number = _number(value).value
    except NotNative:
        return _converted_by_object(int, value, INT.dtype)
    if number.dtype.kind == "f":
        return python_int(float_to_int(number))
    return python_int(builder().cast(number, INT.dtype) if number.dtype.kind == "b" else counts.as_index(wrap(number)))


@primitive(complex)
def to_complex(real: Any, imag: Any = None) -> Any:
    b = builder()
    if imag is None and isinstance(real, Number):
        return wrap(b.cast(real.value, COMPLEX.dtype), python=True)
    parts = [b.cast(_number(part).value, FLOAT.dtype) for part in (real, imag)]
    return wrap(b.map("complex", *parts, dtype=COMPLEX.dtype), python=True)


def _rounded(name: str, value: Any, /) -> Any:
    number = _number(value).value
    return to_int(wrap(builder().map(name, number)) if number.dtype.kind == "f" else value)


for _name in ("floor", "ceil", "trunc"):
    primitive(getattr(math, _name))(functools.partial(_rounded, _name))


@primitive(round)
def round_(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _rounded("rint", number)

    def to_digits(option: Any) -> Any:
        if _number(option).value.dtype.kind == "b":
            raise NotNative("on a bool")
        result = kinds.stored_kind(_number(option))  # Python rounds the exact decimal value, which is slow
        return host.call(round, (option, ndigits), use=boxing.Use.READ, reason="it rounds in decimal", result=result)

    return control.each_class(number, to_digits)


@composite(divmod)
def divmod_(a: Any, b: Any, /) -> Any:
    if not (isinstance(a, _NUMERIC) and isinstance(b, _NUMERIC)):
        decline("on a Python object")
    return a // b, a % b


def _math(name: str, error: type[Exception] | None, /, *args: Any) -> Any:
    """`error` is what Python raises where finite arguments give an infinity."""
    b = builder()
    if len(args) != getattr(getattr(np, name, None), "nin", 1):
        raise NotNative("with these arguments")
    operands = [_real(arg) for arg in args]
    result = b.map(name, *operands)
    if error:
        had_nan = b.any(*(b.map("isnan", operand) for operand in operands))
        b.check(b.any(b.negate(b.map("isnan", result)), had_nan), ValueError, "math domain error")
        overflows = b.all(b.map("isinf", result), *(b.map("isfinite", operand) for operand in operands))
        if name == "power":
            is_pole = b.equal(operands[0], scalar(0, FLOAT.dtype))
            b.check(b.negate(b.all(overflows, is_pole)), ValueError, "math domain error")
        b.check(b.negate(overflows), error, f"math {'domain' if error is ValueError else 'range'} error")
    return wrap(result, python=True)


_NUMPY_NAMES = {"pow": "power", **{f"a{name}": f"arc{name}" for name in "sin cos tan tan2 sinh cosh tanh".split()}}
for _error, _names in {
    None: "fabs tanh atan atan2 asinh cbrt erf erfc copysign hypot isnan isinf isfinite degrees radians",
    ValueError: "sqrt log2 log10 log1p sin cos tan asin acos acosh atanh fmod",
    OverflowError: "exp exp2 expm1 sinh cosh pow",
}.items():
    for _name in _names.split():
        primitive(getattr(math, _name))(functools.partial(_math, _NUMPY_NAMES.get(_name, _name), _error))


@primitive(math.log)
def log(x: Any, base: Any = None, /) -> Any:
    natural = _math("log", ValueError, x)
    return natural if base is None else operators.binary("truediv", natural, _math("log", ValueError, base))


@composite(math.isclose)
def isclose(a: Any, b: Any, *, rel_tol: float = 1e-09, abs_tol: float = 0.0) -> bool:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    a, b = float(a), float(b)
    if a == b or math.isinf(a) or math.isinf(b):
        return bool(a == b)
    return bool(abs(a - b) <= max(rel_tol * abs(a), rel_tol * abs(b), abs_tol))


@primitive(math.gcd)
def gcd(a: Any, b: Any, /) -> Any:
    result = builder().map("gcd", counts.as_index(a), counts.as_index(b))
    check_fits(builder().at_most(0, result))
    return python_int(result)


@composite(math.prod)
def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    for factor in iterable:
        start = start * factor
    return start


@primitive()
def better_of(is_max: bool, best: Any, candidate: Any) -> Any:
    """One step of `min` or `max`, without a branch."""
    first, second = as_number(best), as_number(candidate)
    if first and second and first.value.type == second.value.type == INT and class_of(best) is class_of(candidate):
        if isinstance(first.python, bool):
            return wrap(builder().map("maximum" if is_max else "minimum", first.value, second.value), first.python)
    return control.select(operators.test(operators.binary("gt" if is_max else "lt", candidate, best)), candidate, best)
