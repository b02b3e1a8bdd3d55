"""Python's operators and truth tests, on any values."""

from __future__ import annotations

import dataclasses
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import as_value, boxed, scalar
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import BOOL
from autograph.runtime.tracing import (
    attributes,
    boxing,
    calls,
    classes,
    constants,
    container_operators,
    control,
    counts,
    dynamic,
    host,
    kinds,
    outside_records,
    python_numbers,
    registered_types,
)
from autograph.runtime.tracing.context import NotNative, builder, current
from autograph.runtime.tracing.records import Local, Record
from autograph.runtime.tracing.transients import Transient
from autograph.runtime.tracing.values import (
    Array,
    Boxed,
    Number,
    Range,
    Staged,
    as_number,
    class_of,
    is_constant,
    parts,
    wrap,
)

UFUNCS: dict[str, np.ufunc] = {
    **{"add": np.add, "sub": np.subtract, "mul": np.multiply, "truediv": np.divide, "floordiv": np.floor_divide},
    **{"mod": np.remainder, "pow": np.power, "matmul": np.matmul, "lshift": np.left_shift, "rshift": np.right_shift},
    **{"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor},
    **{"neg": np.negative, "pos": np.positive, "invert": np.invert, "abs": np.absolute},
    **{"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal},
    **{"eq": np.equal, "ne": np.not_equal},
}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


def _function(name: str) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr(operator, f"__{name}__")
    return function


def _is_numpy(value: Any) -> bool:
    return (
        isinstance(value, Array)
        or (isinstance(value, np.generic) and as_number(value) is not None)
        or (isinstance(value, Number) and value.python is False)
    )


def _is_array_like(value: Any) -> bool:
    return isinstance(value, Array) or as_number(value) is not None or class_of(value) in (list, tuple, range, int)


def _is_foldable(*operands: Any) -> bool:
    """Constants, whose operators are not the user's own code."""
    return all(is_constant(operand) and not classes.is_users(type(operand)) for operand in operands)


def _on_host(name: str, *operands: Any) -> Any:
    is_text = class_of(operands[0]) is str and name in ("mod", "add", "iadd", "imod")
    is_text = is_text and (name.endswith("mod") or class_of(operands[1]) is str)
    is_builtin = all(class_of(operand) in (*dynamic.CONTAINERS, str, bytes, type(None)) for operand in operands)
    use = boxing.Use.READ if is_text or name in _MIRRORED else boxing.Use.SHARE
    if name.startswith("i") and name != "invert" and not is_text:
        use = boxing.Use.KEEP
        current().changes_unknown_object |= class_of(operands[0]) is None
    result: kinds.Kind | None = kinds.BoxedKind(str) if is_text else None
    if is_builtin and name in _MIRRORED:
        result = kinds.NumberKind(BOOL.dtype, True if name in ("eq", "ne") else None)  # as that of two members
    reason = "it formats text" if is_text else "an operand is a Python object"
    return host.call(_function(name), operands, use=use, reason=reason, result=result)


def _try_methods(attempts: list[tuple[Any, str, Any]], otherwise: Callable[[], Any]) -> Any:
    """Calls the users' special methods in turn, until one does not give `NotImplemented`."""
    for position, (receiver, name, other) in enumerate(attempts):
        if (method := classes.special_method(receiver, name)) is not None:
            rest = attempts[position + 1 :]
            return control.each_option(
                calls.call(method, [other]),
                lambda result: _try_methods(rest, otherwise) if result is NotImplemented else result,  # noqa: B023
            )
    return otherwise()


@control.on_options
def binary(name: str, left: Any, right: Any) -> Any:
    """Arithmetic, and the six comparisons."""
    if _is_foldable(left, right):
        return constants.adopt(constants.evaluate(_function(name), left, right))
    attempts = [(left, f"__{name}__", right), (right, f"__{_MIRRORED.get(name) or 'r' + name}__", left)]
    if isinstance(left, Array) and not hasattr(class_of(right), "__array_ufunc__"):
        attempts = []
    return _try_methods(attempts, lambda: _builtin_binary(name, left, right))


def _builtin_binary(name: str, left: Any, right: Any) -> Any:
    repeats = name == "mul" and not (isinstance(left, Array) or isinstance(right, Array))
    is_sequence = any(class_of(operand) in (list, tuple, str) for operand in (left, right))
    if name == "matmul" and not (isinstance(left, Array) or isinstance(right, Array)):
        return _on_host(name, left, right)  # NumPy's scalars have no `@`
    try:
        if (_is_numpy(left) or _is_numpy(right)) and not (repeats and is_sequence):
            if name == "pow" and isinstance(left, Array) and type(right) is int and right == 2:
                return calls.call(np.square, [left])  # as NumPy does, which makes int8 of bool
            if name == "pow" and isinstance(left, Number) and (exponent := as_number(right)):
                left = wrap(python_numbers.base_for_pow(left.value, exponent.value), left.python)
            if _is_array_like(left) and _is_array_like(right):
                return calls.call(UFUNCS[name], (left, right))
        elif as_number(left) is not None and as_number(right) is not None:
            return python_numbers.binary(name, left, right)
        if (result := container_operators.binary(name, left, right)) is not NotImplemented:
            return result
    except NotNative:
        pass
    if name in ("eq", "ne") and (equal := _plain_equality(left, right)) is not None:
        return equal if name == "eq" else not_(equal)
    if any(operand is None for operand in (left, right)) and name not in ("eq", "ne", "mod"):
        if not any(isinstance(operand, Boxed | Array) for operand in (left, right)):
            classes.type_error(f"unsupported operand type(s) for {name}: {{}} and {{}}", left, right)
    return _on_host(name, left, right)


def _plain_equality(left: Any, right: Any) -> Any:
    """Where it needs no host call."""
    for first, second in ((left, right), (right, left)):
        if isinstance(first, Number) and (second is None or type(second) is str):
            return False
        cls = class_of(first)
        if cls and isinstance(first, Record) and not isinstance(second, Boxed | Array):
            if dataclasses.is_dataclass(cls) and classes.is_generated(cls, "__eq__"):
                if class_of(second) is not cls:
                    return False
                names = [field.name for field in dataclasses.fields(cls) if field.compare]
                fields = [tuple(attributes.get_attr(each, n) for n in names) for each in (left, right)]
                if sys.version_info < (3, 13):
                    return binary("eq", *fields)
                return left is right or calls.call(_equal_in_turn, fields)
            if cls.__eq__ is object.__eq__:  # type: ignore[comparison-overlap]
                return wrap(is_same(left, right), python=True)
    return None


def _equal_in_turn(left: tuple[Any, ...], right: tuple[Any, ...]) -> Any:
    """As a dataclass compares since Python 3.13: the result is that of a field's own `==`."""
    if len(left) <= 1:
        return left[0] == right[0] if left else True
    return left[0] == right[0] and _equal_in_turn(left[1:], right[1:])


@control.on_options
def inplace(name: str, left: Any, right: Any) -> Any:
    if isinstance(left, Array) and (_is_array_like(right) or isinstance(right, Boxed)):
        if isinstance(right, Boxed) and right.cls not in (list, tuple):
            _on_host("i" + name, left, right)
        else:
            calls.call(UFUNCS[name], (left, right), {"out": left})
        return left
    if class_of(left) is list and name in ("add", "mul"):
        if isinstance(right, Array) or (name == "add" and _is_numpy(right)):
            return binary(name, left, right)  # Python asks NumPy before it asks the list
        if isinstance(right, Boxed) and right.cls in (None, np.ndarray):
            b, cause = builder(), "this in-place operator turns a list into an array"
            is_array = b.emit("is", b.emit("type", right.value), boxed(np.ndarray))
            b.require(b.negate(is_array), cause, "call `extend`, or make the list an array first")
    if (result := container_operators.inplace(name, left, right)) is not NotImplemented:
        return result
    cls = class_of(left)
    if isinstance(left, Boxed) and (cls is None or (hasattr(cls, f"__i{name}__") and not classes.is_users(cls))):
        return _on_host("i" + name, left, right)
    return _try_methods([(left, f"__i{name}__", right)], lambda: binary(name, left, right))


@control.on_options
def unary(name: str, operand: Any) -> Any:
    if _is_foldable(operand):
        return constants.evaluate(_function(name), operand)
    if _is_numpy(operand):
        return calls.call(UFUNCS[name], [operand])
    if isinstance(operand, Number):
        return python_numbers.unary(name, operand)
    method = classes.special_method(operand, f"__{name}__")
    return _on_host(name, operand) if method is None else calls.call(method)


def compare(name: str, left: Any, right: Any) -> Any:
    if name in ("is", "is not"):
        result = wrap(is_same(left, right), python=True)
    elif name in ("in", "not in"):
        result = container_operators.contains(right, left)
    else:
        return binary(name, left, right)
    return not_(result) if "not" in name else result


def is_same(left: Any, right: Any) -> Value:
    return test(_is_same(left, right))


@control.on_options
def _is_same(left: Any, right: Any) -> Any:
    b = builder()
    if left is right or not (isinstance(left, Staged) or isinstance(right, Staged)):
        return left is right
    first, second = class_of(left), class_of(right)
    if first and second and first is not second:
        return False
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Local | Transient) or (isinstance(one, Number) and other is None):
            return False
        if isinstance(one, Number) and one.value.type == BOOL and isinstance(other, bool):
            return wrap(b.all(one.python, b.equal(one.value, other)), python=True)
    if isinstance(left, Array) and isinstance(right, Array):
        if left.value.dtype != right.value.dtype or (left.value is right.value and left.value not in b.repeated_views):
            return left.value is right.value
    if isinstance(left, outside_records.Outside) and isinstance(right, outside_records.Outside):
        guards = current().guards
        guards.expect(guards.negate(guards.emit("is", left.source, right.source)), left.path, "is now shared")
        return False
    return wrap(b.emit("is", *(boxing.box(each, boxing.Use.READ) for each in (left, right))), python=True)


@control.on_options
def truth(value: Any) -> Any:
    """`bool(value)`."""
    b = builder()
    if isinstance(value, Array):
        size = b.product(*b.dims(value.value))
        problem = "The truth value of an {} is ambiguous. Use "
        b.check(b.less(0, size), ValueError, problem.format("empty array") + "`array.size > 0` to check for that.")
        b.check(b.equal(size, 1), ValueError, problem.format("array with more than one element") + "a.any() or a.all()")
        value = Number(b.emit("load", value.value, *[0] * len(value.value.shape)), False)
    if isinstance(value, Number):
        number = value.value
        return wrap(number if number.type == BOOL else b.map("not_equal", number, scalar(0, number.dtype)), True)
    registered_types.check(value)
    for name in ("__bool__", "__len__"):
        if (method := classes.special_method(value, name)) is not None:
            return truth(calls.call(method))
    if isinstance(value, Range) or (isinstance(value, Staged) and value.cls in (*dynamic.CONTAINERS, str)):
        return truth(counts.length(value))
    if isinstance(value, Boxed):
        real = host.call(bool, [value], use=boxing.Use.READ, reason=None)
        return wrap(b.emit("is", real.value, boxed(True)), python=True)
    return isinstance(value, Staged) or bool(parts(value) if isinstance(value, tuple) else value)


def test(value: Any) -> Value:
    result = truth(value)
    return result.value if isinstance(result, Number) else as_value(result)


def not_(value: Any) -> Any:
    return wrap(builder().negate(test(value)), python=True)
