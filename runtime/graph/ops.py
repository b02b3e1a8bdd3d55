"""Every kind of node: its meaning, in NumPy, beside its result type.

Array operations never fail on their operands. The tracer puts a `check` before each one that could, so
indices are in range and non-negative, shapes agree, and dtypes are those of the loop to run.
A fresh array is C-contiguous. Sizes and indices are int64 scalars.

Control flow, which has no entry in `OPS`:

    if(test)                 two blocks
    scope()                  one block
    while(*initial)          one block, whose parameters are the carried values
    for(start, stop, *initial; step)
                             one block, whose parameters are the index and the carried values;
                             its outputs are the carried values once the range is used up
    try()                    a body, and a handler whose parameter is any exception raised in the body
    call(*arguments; graph)  may be recursive; too deep a recursion raises `RecursionError`

Terminators, one of which ends each block:

    exit(*values; target)    leaves an enclosing `if`, `scope`, `while` or `try`, however far out, with its outputs
    repeat(*values; target)  starts the next trip of an enclosing `while` or `for`, however far out
    return(*values), raise(exception), unreachable()

An array may be passed for a parameter or output whose sizes are less well known than its own.
"""

import enum
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from autograph.runtime.graph.generators import WHOLE_DRAWS
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import (
    BOOL,
    FLOAT,
    INT,
    INT_MAX,
    INT_MIN,
    OBJECT,
    PYTHON_TYPE_OF,
    ArrayType,
    DType,
    ScalarType,
    Type,
)

CONTROL = frozenset({"if", "scope", "while", "for", "try", "call"})
TERMINATORS = frozenset({"exit", "repeat", "return", "raise", "unreachable"})


class Missing:
    """What `lookup` and `attribute` give where there is nothing."""


class Effect(enum.Enum):
    PURE = "depends on its operands alone, not on an array's elements"
    READS = "reads elements or objects, or makes a fresh array or object"
    WRITES = "changes the elements of its first operand"
    RAISES = "may raise"
    ANY = "may raise, and may read or change any object, or any array that was ever boxed or unboxed"


class Shaped(NamedTuple):
    """An array result, whose sizes are graph values."""

    dtype: DType
    dims: Sequence[Value | int]


class Sizes(Protocol):
    def dims(self, array: Value) -> tuple[Value, ...]: ...


Result = Type | Shaped | None
Run = TypeVar("Run", bound=Callable[..., Any])


@dataclass(frozen=True, slots=True)
class Op:
    run: Callable[..., Any]
    result: Callable[..., Result]
    effect: Effect


OPS: dict[str, Op] = {}


def op(effect: Effect, result: Callable[..., Result] | Type | None) -> Callable[[Run], Run]:
    """`result` is a type, or computes one from (builder, *operands, **attributes)."""

    def define(run: Run) -> Run:
        rule = result if callable(result) else lambda *operands, **attrs: result
        OPS[run.__name__.strip("_")] = Op(run, rule, effect)
        return run

    return define


# Elementwise


def _overflows(exact: Callable[[int, int], int]) -> Callable[[Any, Any], Any]:
    return lambda a, b: not INT_MIN <= exact(int(a), int(b)) <= INT_MAX


def _complex(real: Any, imag: Any) -> Any:
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


NOT_UFUNCS: dict[str, Callable[..., Any]] = {
    "cast": lambda x: x,
    "where": np.where,
    "complex": _complex,
    "real": np.real,
    "imag": np.imag,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "erfc": np.vectorize(math.erfc, otypes=[float]),
    "add_overflows": _overflows(int.__add__),
    "subtract_overflows": _overflows(int.__sub__),
    "multiply_overflows": _overflows(int.__mul__),
}


def _map_result(b: Sizes, *operands: Value, dtype: DType, **attrs: Any) -> Result:
    arrays = [b.dims(operand) for operand in operands if operand.is_array]
    if not arrays:
        return ScalarType(dtype)
    # The sizes are equal, so take the best known: a constant has no node.
    return Shaped(dtype, [min(sizes, key=lambda size: size.node is not None) for sizes in zip(*arrays, strict=True)])


@op(Effect.READS, _map_result)
def _map(*operands: Any, name: str, dtype: DType, exact: bool = False) -> Any:
    """A ufunc or one of `NOT_UFUNCS`, on scalars and on arrays of one shape. On scalars alone it is pure.

    `dtype` is the result's; a `cast` to the same dtype copies. `exact` promises that an int64 does not wrap.
    """
    has_array = any(isinstance(operand, np.ndarray) for operand in operands)
    if dtype.kind == "c" and name in ("multiply", "square") and not has_array:
        return dtype.type(operands[0] * operands[-1])  # the ufunc may fuse its multiply-adds, and a scalar does not
    result = np.asarray((NOT_UFUNCS.get(name) or getattr(np, name))(*operands))
    if result.dtype.kind == "c" and dtype.kind not in "cb":
        result = result.real
    if has_array:
        return result.astype(dtype, order="C")
    return result.astype(dtype)[()]


# Fresh arrays


@op(Effect.READS, lambda b, *dims, dtype: Shaped(dtype, dims))
def _empty(*dims: int, dtype: DType) -> Any:
    return np.empty(dims, dtype)


@op(Effect.READS, lambda b, value, *dims: Shaped(value.dtype, dims))
def _fill(value: Any, *dims: int) -> Any:
    return np.full(dims, value)


@op(Effect.READS, lambda b, count: Shaped(INT.dtype, [count]))
def _iota(count: int) -> Any:
    return np.arange(count, dtype=np.int64)


# Views

T = TypeVar("T")


def split_view(rest: Sequence[T], axes: Sequence[object]) -> tuple[Sequence[T], Sequence[T], Sequence[T]]:
    """The operands of a `view` after its array: (offsets, sizes, steps)."""
    sizes = len(rest) - 2 * len(axes)
    return rest[:sizes], rest[sizes : sizes + len(axes)], rest[sizes + len(axes) :]


@op(Effect.PURE, lambda b, array, *rest, axes, readonly: Shaped(array.dtype, split_view(rest, axes)[1]))
def _view(array: Any, *rest: int, axes: tuple[tuple[int, ...], ...], readonly: bool) -> Any:
    """Slices, transposes, flips, broadcasts and diagonals, in one form.

    The first element is `array[offsets]`. One move along axis `k` of the result moves `steps[k]` along
    each axis of `array` in `axes[k]`. If the result is empty, the offsets may be out of range.
    """
    offsets, sizes, steps = split_view(rest, axes)
    strides = [int(step) * sum(array.strides[a] for a in moved) for moved, step in zip(axes, steps, strict=True)]
    first = array[(*(slice(offset, None) for offset in offsets), ...)] if all(sizes) else array
    return np.lib.stride_tricks.as_strided(first, sizes, strides, writeable=not readonly)


@op(Effect.PURE, lambda b, array, imag: Shaped(np.finfo(array.dtype).dtype, b.dims(array)))
def _part(array: Any, *, imag: bool) -> Any:
    return array.imag if imag else array.real


@op(Effect.READS, lambda b, array, *dims: Shaped(array.dtype, dims))
def _reshape(array: Any, *dims: int) -> Any:
    """A view where NumPy makes one, else a copy."""
    return array.reshape(dims)


@op(Effect.PURE, INT)
def _dim(array: Any, *, axis: int) -> Any:
    return np.int64(array.shape[axis])


@op(Effect.PURE, INT)
def _stride(array: Any, *, axis: int) -> Any:
    """In bytes."""
    return np.int64(array.strides[axis])


@op(Effect.PURE, BOOL)
def _writeable(array: Any) -> Any:
    return np.bool_(array.flags.writeable)


@op(Effect.PURE, BOOL)
def _overlaps(first: Any, second: Any) -> Any:
    """Whether the ranges of addresses that two arrays span intersect."""
    return np.bool_(np.may_share_memory(first, second))


# Reading elements


@op(Effect.READS, lambda b, array, *index: ScalarType(array.dtype))
def _load(array: Any, *index: int) -> Any:
    return array[index]


def _gather_result(b: Sizes, array: Value, *indices: Value) -> Result:
    return Shaped(array.dtype, b.dims(indices[0]) + b.dims(array)[len(indices) :])


@op(Effect.READS, _gather_result)
def _gather(array: Any, *indices: Any) -> Any:
    """Indexes the leading axes by int64 arrays of one shape, of rank 1 or more."""
    return np.ascontiguousarray(array[indices])


@op(Effect.READS, lambda b, array, mask, count: Shaped(array.dtype, [count]))
def _compress(array: Any, mask: Any, count: int) -> Any:
    """The `count` elements at which a mask of the same shape is true."""
    return array[mask]


def _reduce_result(b: Sizes, array: Value, *, name: str, axes: tuple[int, ...]) -> Result:
    dtype = INT.dtype if name.startswith("arg") else array.dtype
    kept = [size for axis, size in enumerate(b.dims(array)) if axis not in axes]
    return Shaped(dtype, kept) if kept else ScalarType(dtype)


REDUCTIONS = frozenset("add multiply maximum minimum logical_and logical_or argmax argmin".split())


@op(Effect.READS, _reduce_result)
def _reduce(array: Any, *, name: str, axes: tuple[int, ...]) -> Any:
    """One of `REDUCTIONS`; `argmax` and `argmin` take one axis. Only those with an identity meet empty axes."""
    if name.startswith("arg"):
        result = getattr(np, name)(array, axes[0]).astype(np.int64)
    else:
        result = getattr(np, name).reduce(array, axes, array.dtype)
    return np.ascontiguousarray(result) if result.ndim else result


@op(Effect.READS, lambda b, left, right: Shaped(left.dtype, b.dims(left)[:-1] + b.dims(right)[-1:]))
def _matmul(left: Any, right: Any) -> Any:
    """Both have one dtype, one rank of 2 or more, and the same leading sizes. A vector has an axis of size 1."""
    return np.ascontiguousarray(left @ right)


# Writing elements. Each acts as if its other operands were copied first.


@op(Effect.WRITES, None)
def _store(array: Any, value: Any, *index: int) -> None:
    array[index] = value


@op(Effect.WRITES, None)
def _assign(array: Any, source: Any, *, exact: bool = False) -> None:
    """`source` is a scalar, or an array of the same shape.

    If `exact`, both are vectors, and as in NumPy nothing is copied first where their strides have the same sign.
    """
    array[...] = source if exact else source.copy()


@op(Effect.WRITES, None)
def _scatter(array: Any, source: Any, *indices: Any, combine: str | None) -> None:
    """The reverse of `gather`, in order. `combine` names a ufunc of (old, new); without one the last write wins."""
    indices = tuple(index.copy() for index in indices)
    if combine:
        getattr(np, combine).at(array, indices, source.copy())
    else:
        array[indices] = source.copy()


@op(Effect.WRITES, None)
def _place(array: Any, source: Any, mask: Any) -> None:
    """The reverse of `compress`."""
    array[mask.copy()] = source.copy()


# Errors


@op(Effect.RAISES, None)
def _check(holds: Any, *details: Any, error: type[Exception], message: str) -> None:
    """`details` are scalars for the `{}` of the message."""
    if not holds:
        raise error(message.format(*details))


@op(Effect.RAISES, None)
def _poll() -> None:
    """A point at which a signal's handler may run. A back end may skip it in a loop that ends soon."""


@op(Effect.RAISES, None)
def _reserve(*dims: int, dtype: DType) -> None:
    """Raises `MemoryError` if there is no room for such an array. Any back end may skip it if it allocates ahead."""
    np.empty(dims, dtype)


# Python objects


@op(Effect.ANY, OBJECT)
def _host(function: Any, *arguments: Any, keywords: tuple[str, ...] = (), reason: str | None = None) -> Any:
    """Calls an object on objects; the last of them go by keyword. `reason` is for `explain`."""
    positional = len(arguments) - len(keywords)
    return function(*arguments[:positional], **dict(zip(keywords, arguments[positional:], strict=True)))


@op(Effect.ANY, lambda b, *operands, method, legacy: INT if method in WHOLE_DRAWS else FLOAT)
def _draw(generator: Any, *parameters: Any, method: str, legacy: bool) -> Any:
    """The next number from a `Generator`, or if `legacy` a `RandomState`. It changes nothing else, and cannot fail.

    `method` is `random`, `standard_normal` or `standard_exponential`; `integers` or `randint`, with `low < high`;
    or one of `generators.WITH_PARAMETERS`, with valid parameters. Of those, only `poisson` may be `legacy`.
    """
    return (np.int64 if method in WHOLE_DRAWS else np.float64)(getattr(generator, method)(*parameters))


@op(Effect.READS, OBJECT)
def _box(value: Any, *, python: bool = False) -> Any:
    """A NumPy or a Python scalar; or an ndarray on the same memory, the same object each time if it is no view."""
    return value.item() if python else value


@op(Effect.READS, BOOL)
def _matches(boxed: Any, *, to: ScalarType | ArrayType, python: bool = False, dense: int = 0) -> Any:
    """Whether `unbox` may be used: the class is exact, a Python int fits, and an array has the known sizes.

    Its last `dense` axes must also be laid out as in a C-contiguous array; a size of 1 allows any stride.
    """
    if isinstance(to, ArrayType):
        return np.bool_(
            type(boxed) is np.ndarray
            and (boxed.dtype, boxed.ndim) == (to.dtype, len(to.shape))
            and all(size in (None, actual) for size, actual in zip(to.shape, boxed.shape, strict=True))
            and dense_axes(boxed) >= dense
        )
    if python:
        is_too_large = isinstance(boxed, int) and not INT_MIN <= boxed <= INT_MAX
        return np.bool_(type(boxed) is PYTHON_TYPE_OF[to.dtype] and not is_too_large)
    return np.bool_(type(boxed) is to.dtype.type)


def dense_axes(array: Any) -> int:
    """How many of an array's last axes are laid out as in a C-contiguous array."""
    expected = array.itemsize
    for count, (size, stride) in enumerate(zip(array.shape[::-1], array.strides[::-1], strict=True)):
        if array.size and size != 1 and stride != expected:
            return count
        expected *= size
    return int(array.ndim)


@op(Effect.READS, lambda b, boxed, to, **attrs: to)
def _unbox(
    boxed: Any, *, to: ScalarType | ArrayType, python: bool = False, dense: int = 0, region: int | None = None
) -> Any:
    """Of an object that `matches`. A write to an array of one `region` changes no array of another."""
    return boxed if isinstance(to, ArrayType) else to.dtype.type(boxed)


@op(Effect.PURE, BOOL)
def _is(first: Any, second: Any) -> Any:
    return np.bool_(first is second)


@op(Effect.READS, OBJECT)
def _type(boxed: Any) -> Any:
    return type(boxed)


@op(Effect.READS, OBJECT)
def _tuple(*items: Any) -> Any:
    return items


@op(Effect.READS, OBJECT)
def _list(*items: Any) -> Any:
    return list(items)


@op(Effect.READS, INT)
def _length(sized: Any) -> Any:
    """Of a container whose class is built in, or is a named tuple."""
    return np.int64(len(sized))


@op(Effect.READS, OBJECT)
def _item(sequence: Any, index: int) -> Any:
    """Of a list or any tuple, at an index that is in range and non-negative."""
    return sequence[index]


@op(Effect.READS, OBJECT)
def _lookup(mapping: dict[Any, Any], key: Any) -> Any:
    """Of any dict, for a key that can be hashed and compared without failing."""
    return dict.get(mapping, key, Missing)


@op(Effect.READS, OBJECT)
def _attribute(owner: Any, name: str) -> Any:
    """Of an attribute that runs no code of the user's. An empty cell has no `cell_contents`."""
    try:
        return getattr(owner, name)
    except Exception:
        return Missing
