"""Elementwise functions. NumPy itself says which loop runs, and so what is cast and what comes out."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import scalar
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import BOOL, INT, ArrayType, DType
from autograph.runtime.graph.ufunc_loops import is_native, is_native_dtype
from autograph.runtime.numpy_ops import layout
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.composing import array_of
from autograph.runtime.tracing import boxing, calls, constants, control, host, kinds
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import composite, for_instances_of, primitive
from autograph.runtime.tracing.values import Array, Number, dtype_of, wrap

_COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")

Operands = Sequence[Array | Number]


def by_weakness(operands: Operands, decide: Callable[[Operands], Any], apply: Callable[[Operands, Any], Any]) -> Any:
    """Calls `apply(operands, decide(operands))`; in branches only if a number's weakness is unknown and matters."""
    mixed = [i for i, each in enumerate(operands) if isinstance(each, Number) and isinstance(each.python, Value)]
    if not mixed:
        return apply(operands, decide(operands))

    def assuming(weak: Sequence[int]) -> Operands:
        return [Number(each.value, i in weak) if i in mixed else each for i, each in enumerate(operands)]

    def outcome(weak: Sequence[int]) -> Any:
        return decide(assuming(weak))

    strong = outcome(())
    if len(mixed) < len(operands) and all(outcome(weak) == strong for weak in (mixed, *([i] for i in mixed))):
        return apply(operands, strong)
    before, after = operands[: mixed[0]], operands[mixed[0] + 1 :]
    return control.each_class(
        operands[mixed[0]], lambda decided: by_weakness([*before, ops.numeric(decided), *after], decide, apply)
    )


def _loop(ufunc: np.ufunc, out: DType | None, dtype: DType | None, operands: Operands) -> Any:
    """The loop's dtypes, or the exception for there being none."""
    types = [ops.promotion_type(operand) for operand in operands]
    if all(isinstance(each, type) for each in types):
        types = [operand.value.dtype for operand in operands]
    if ufunc.__name__ in _COMPARISONS and int in types and all(each.value.dtype.kind in "iu" for each in operands):
        types = [operand.value.dtype for operand in operands]  # an int that does not fit still compares
    signature = {} if dtype is None else {"signature": (*[None] * ufunc.nin, dtype)}
    try:
        return ufunc.resolve_dtypes((*types, out), **signature)  # type: ignore[arg-type]
    except TypeError as error:
        return error


@for_instances_of(np.ufunc)
def apply_ufunc(ufunc: np.ufunc, /, *args: Any, out: Any = None, dtype: Any = None, where: Any = True) -> Any:
    if ufunc.nout != 1 or ufunc.signature or not ufunc.nin <= len(args) <= ufunc.nin + 1:
        raise NotNative("with these arguments")
    out = args[ufunc.nin] if len(args) > ufunc.nin else out[0] if isinstance(out, tuple) else out
    if not (isinstance(out, Array) or (out is None and where is True)):
        raise NotNative("with this `out`")
    operands = [ops.numeric(arg) for arg in args[: ufunc.nin]]
    mask = None if where is True else ops.numeric(where).value
    decide = functools.partial(_loop, ufunc, dtype_of(out), None if dtype is None else ops.native_dtype(dtype))

    def apply(operands: Operands, loop: Any) -> Any:
        if isinstance(loop, Exception):
            raise NotNative("on these dtypes")  # the host raises NumPy's own error
        value = _run_loop(ufunc, operands, loop)
        return ops.result(value) if out is None else store_result(out, value, mask)

    return by_weakness(operands, decide, apply)


def store_result(out: Array, value: Value, mask: Value | None = None) -> Array:
    b, target = builder(), out.value
    ops.check_writeable(target, "output array is read-only")
    message = "non-broadcastable output operand: shape {} doesn't match the output's shape {}"
    b.check(len(value.shape) <= len(target.shape), ValueError, "non-broadcastable output operand")
    value = ops.stretched_to(b.cast(value, target.dtype), b.dims(target), message)
    if mask is not None:
        value = b.where(ops.stretched_to(b.cast(mask, BOOL.dtype), b.dims(target), message), value, target)
    b.emit("assign", target, value)
    return out


def _run_loop(ufunc: np.ufunc, operands: Operands, loop: tuple[DType, ...]) -> Value:
    b, name = builder(), ufunc.__name__
    if not all(map(is_native_dtype, loop)):
        raise NotNative(f"for {loop[-1]}")
    converted = [
        layout.cast(operand.value, dtype) if isinstance(operand, Array) else ops.convert(operand, dtype)
        for operand, dtype in zip(operands, loop, strict=False)
    ]
    values = ops.broadcast_together([ops.element_or_array(value) for value in converted])
    if name in _COMPARISONS and loop[0] != loop[1]:
        return layout.in_order(functools.partial(_compare_signed_with_unsigned, name), values)
    if len(set(loop[:-1])) > 1 or getattr(np, name, None) is not ufunc or not is_native(name, loop[0]):
        shape = next((value.shape for value in values if value.is_array), None)
        kind = kinds.NumberKind(loop[-1], False) if shape is None else kinds.ArrayKind(ArrayType(loop[-1], shape))
        reason = f"`{name}` has no native loop for {loop[0]}"
        done = host.call(ufunc, [wrap(value) for value in values], use=boxing.Use.READ, reason=reason, result=kind)
        return ops.numeric(done).value
    if name == "power" and loop[1].kind == "i":
        is_negative = any_true(b.less(values[1], ops.zero(loop[1])))
        b.check(b.negate(is_negative), ValueError, "Integers to negative integer powers are not allowed.")
    if name == "power" and isinstance(values[1], Const) and values[1].value == 2:
        name, values = "square", values[:1]
    elif name == "power" and loop[1].kind == "f" and values[0].is_array and isinstance(values[1], Const):
        # NumPy's array loop takes these short cuts, which differ from `pow` at -0.0 and -inf.
        if shortcut := {0.5: "sqrt", -1.0: "reciprocal"}.get(values[1].value):
            name, values = shortcut, values[:1]
    return layout.in_order(functools.partial(b.map, name, dtype=loop[-1]), values)


def _compare_signed_with_unsigned(name: str, *values: Value) -> Value:
    b, position = builder(), [value.dtype for value in values].index(INT.dtype)
    as_unsigned = [b.cast(value, np.dtype(np.uint64)) for value in values]
    if_negative = bool(getattr(np, name)(position, 1 - position))
    return b.where(b.less(values[position], 0), if_negative, b.map(name, *as_unsigned))


def any_true(mask: Value) -> Value:
    axes = tuple(range(len(mask.shape)))
    return builder().emit("reduce", mask, name="logical_or", axes=axes) if axes else ops.element_or_array(mask)


@primitive(np.where)
def where(condition: Any, /, *choices: Any) -> Any:
    if len(choices) != 2:
        return calls.call(np.nonzero, [condition, *choices])
    b, test = builder(), layout.cast(ops.numeric(condition).value, BOOL.dtype)

    def apply(operands: Operands, dtype: DType) -> Any:
        values = [ops.element_or_array(each) for each in (test, *(layout.cast(o.value, dtype) for o in operands))]
        return Array(ops.as_array(wrap(layout.in_order(b.where, ops.broadcast_together(values)))))

    return by_weakness([ops.numeric(choice) for choice in choices], ops.common_dtype, apply)


@primitive(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> Any:
    staged = [each for each in arrays_and_dtypes if isinstance(each, Array | Number)]
    others = [constants.static(each, "a dtype") for each in arrays_and_dtypes if not isinstance(each, Array | Number)]

    def decide(operands: Operands) -> Any:
        return constants.evaluate(np.result_type, *map(ops.promotion_example, operands), *others)

    return by_weakness(staged, decide, lambda operands, dtype: dtype)


@primitive(np.ndarray.astype, np.astype)
def astype(array: Any, /, dtype: Any, order: Any = "K", *, copy: bool = True) -> Any:
    operand, wanted = ops.numeric(array), ops.native_dtype(dtype)
    if operand.value.dtype == wanted and not constants.static(copy, "`copy`"):
        if order != "K":
            raise NotNative("with these arguments")
        return array
    return wrap(layout.copy(operand.value, wanted, order))


def _part(imag: bool, value: Any, /) -> Any:
    b, operand = builder(), ops.numeric(value)
    number = operand.value
    if isinstance(operand, Number):
        python = operand.python
        if number.dtype.kind == "c":
            return wrap(b.map("imag" if imag else "real", number, dtype=np.finfo(number.dtype).dtype), python)
        number = b.cast(number, INT.dtype) if python is True and number.type == BOOL else number
        return wrap(scalar(0, number.dtype) if imag else number, python)
    if number.dtype.kind == "c":
        return Array(b.emit("part", number, imag=imag))
    return Array(ops.stretched(b.emit("fill", ops.zero(number.dtype)), b.dims(number), True)) if imag else operand


primitive(np.real, np.ndarray.real)(functools.partial(_part, False))
primitive(np.imag, np.ndarray.imag)(functools.partial(_part, True))


@composite(np.ndarray.conj, np.ndarray.conjugate)
def conjugate(array: Any) -> Any:
    return np.conjugate(array) if array.dtype.kind == "c" else array


@composite(np.clip, np.ndarray.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = array_of(a)
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    if a.dtype.kind in "iu":  # a Python int beyond the dtype's range is no limit
        if type(low) is int and low <= np.iinfo(a.dtype).min:
            low = np.iinfo(a.dtype).min
        if type(high) is int and high >= np.iinfo(a.dtype).max:
            high = np.iinfo(a.dtype).max
    if high is None:
        return np.positive(a, out=out) if low is None else np.maximum(a, low, out=out)
    return np.minimum(a if low is None else np.maximum(a, low), high, out=out)


def _scalar_of(cls: type[np.generic], value: Any = 0, /) -> Any:
    operand = ops.numeric(value)
    if operand.value.shape:
        return wrap(layout.cast(operand.value, np.dtype(cls)))
    return ops.result(ops.convert(operand, np.dtype(cls)))


for _code in "? i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 c8 c16".split():
    primitive(np.dtype(_code).type)(functools.partial(_scalar_of, np.dtype(_code).type))
