"""What composites need that plain NumPy cannot say: checks, working copies, and handing hard cases to NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops import shapes
from autograph.runtime.tracing import boxing, constants, host, kinds, operators
from autograph.runtime.tracing.context import NotNative, builder
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import Array, is_constant


@primitive()
def check(holds: Any, error: type[Exception], message: str, *details: Any) -> None:
    builder().check(operators.test(holds), error, message, *(ops.numeric(each).value for each in details))


@primitive()
def known(value: Any, what: str) -> Any:
    """Declines unless the value is a constant."""
    return constants.adopt(constants.static(value, what))


@primitive()
def decline_if_certain(test: Any, why: str) -> None:
    if is_constant(test) and test:
        raise NotNative(why)


@primitive()
def array_of(value: Any) -> Any:
    """As `np.asarray`, but what is no native array makes the whole composite decline."""
    return value if isinstance(value, Array) else Array(ops.as_array(value))


@primitive()
def fresh(a: Any, dtype: Any = None) -> Any:
    """A C-contiguous copy, so that reshaping it gives a view."""
    array = ops.as_array(a)
    return Array(builder().map("cast", array, dtype=array.dtype if dtype is None else ops.native_dtype(dtype)))


@primitive()
def around(a: Any, axis: int) -> Any:
    """Reshapes to three axes: all before `axis`, itself, and all after."""
    b, sizes = builder(), shapes.dims_of(a)
    return Array(shapes.reshaped(a.value, [b.product(*sizes[:axis]), sizes[axis], b.product(*sizes[axis + 1 :])]))


@primitive()
def flat(a: Any) -> Any:
    """The elements in C order, to be read only: it may or may not be a view."""
    array = ops.as_array(a)
    return Array(shapes.reshaped(array, [builder().product(*builder().dims(array))]))


def along(a: Any, axis: Any) -> tuple[Any, int]:
    """An array and a non-negative axis, where `None` means that the array is flattened."""
    return (flat(a), 0) if axis is None else (array_of(a), ops.axis_index(axis, np.ndim(a)))


@primitive()
def at_axis(axis: int, key: Any) -> tuple[Any, ...]:
    """The index that applies `key` to a non-negative axis."""
    return (*[slice(None)] * axis, key)


def numpys_answer(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Marks a host call in a branch that is taken for size, or to settle ties and near-singular cases as NumPy does."""
    return function(*args, **kwargs)


@primitive()
def ask_numpy(like: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A host call whose result has the type of `like`. It is the rare side of a branch, so `explain` omits it."""
    result = kinds.stored_kind(like)
    return host.call(numpys_answer, (function, *args), kwargs, use=boxing.Use.READ, reason=None, result=result)
