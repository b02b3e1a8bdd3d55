"""An array's shape, and the views that change it."""

from typing import Any

import numpy as np

from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.orders import is_contiguous
from autograph.runtime.graph.types import PYTHON_TYPE_OF
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.passes.aliases import is_fresh
from autograph.runtime.tracing import constants, exceptions, items
from autograph.runtime.tracing.context import NotNative, builder, current
from autograph.runtime.tracing.registry import composite, primitive
from autograph.runtime.tracing.values import Array, Number, class_of, python_int, wrap


def dims_of(value: Any) -> tuple[Value, ...]:
    return builder().dims(ops.numeric(value).value)


primitive(np.shape, np.ndarray.shape)(lambda a: tuple(map(python_int, dims_of(a))))
primitive(np.ndim, np.ndarray.ndim)(lambda a: len(dims_of(a)))
primitive(np.ndarray.dtype)(lambda a: a.value.dtype)
primitive(np.ndarray.itemsize)(lambda a: a.value.dtype.itemsize)
primitive(np.ndarray.nbytes)(lambda a: python_int(builder().product(a.value.dtype.itemsize, *dims_of(a))))


@primitive(np.size, np.ndarray.size)
def element_count(a: Any, axis: Any = None) -> Any:
    sizes = dims_of(a)
    return python_int(builder().product(*(sizes[each] for each in ops.axis_tuple(axis, len(sizes)))))


@primitive(np.isscalar)
def isscalar(element: Any) -> bool:
    if element is None or class_of(element) in (list, tuple, dict):
        return False
    return isinstance(element, str) or isinstance(ops.numeric(element), Number)


@primitive(np.transpose, np.permute_dims, np.ndarray.T)
def transpose(a: Any, axes: Any = None) -> Any:
    if isinstance(a, Number) and a.python is not True:
        return a
    array = ops.as_array(a)
    own = ops.axes_of(array)
    order = range(len(own))[::-1] if axes is None else ops.axis_tuple(axes, len(own))
    if len(order) != len(own):
        exceptions.fail(ValueError("axes don't match array"))
    return Array(ops.rearranged(array, [own[axis] for axis in order]))


@primitive(np.ndarray.transpose)
def transpose_method(a: Any, /, *axes: Any) -> Any:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@primitive(np.swapaxes, np.ndarray.swapaxes)
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    order = list(range(len(dims_of(a))))
    first, second = (ops.axis_index(axis, len(order)) for axis in (axis1, axis2))
    order[first], order[second] = second, first
    return transpose(a, tuple(order))


@primitive(np.moveaxis)
def moveaxis(a: Any, source: Any, destination: Any) -> Any:
    rank = len(dims_of(a))
    sources, destinations = ops.axis_tuple(source, rank), ops.axis_tuple(destination, rank)
    if len(sources) != len(destinations):
        raise NotNative("with these axes")
    order = [axis for axis in range(rank) if axis not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        order.insert(position, axis)
    return transpose(a, tuple(order))


@primitive(np.reshape)
def reshape(a: Any, /, shape: Any) -> Any:
    b, array, sizes = builder(), ops.as_array(a), ops.sizes_of(shape)
    total = b.product(*b.dims(array))
    message = f"cannot reshape array of size {{}} into shape {ops.shape_text(len(sizes))}"
    known = [b.where(b.less(size, 0), 1, size) for size in sizes]
    unknown_count = b.product(0)
    product = b.product()
    for size, factor in zip(sizes, known, strict=True):
        unknown_count = b.add(unknown_count, b.where(b.less(size, 0), 1, 0))
        b.check(b.negate(b.map("multiply_overflows", product, factor)), ValueError, message, total, *sizes)
        product = b.product(product, factor)
    b.check(b.at_most(unknown_count, 1), ValueError, "can only specify one unknown dimension")
    inferred = b.map("floor_divide", total, b.map("maximum", product, 1))
    divides = b.all(b.less(0, product), b.equal(b.product(inferred, product), total))
    b.check(b.where(b.equal(unknown_count, 0), b.equal(product, total), divides), ValueError, message, total, *sizes)
    return _scalar_stays(a, reshaped(array, [b.where(b.less(size, 0), inferred, size) for size in sizes]))


def _scalar_stays(a: Any, view: Value) -> Any:
    """A NumPy scalar's own methods give no 0-d array."""
    return a if isinstance(a, Number) and a.python is False and not view.shape else Array(view)


def reshaped(array: Value, sizes: list[Value]) -> Value:
    """Adding or dropping axes of size 1 is a plain view, which fuses."""
    b = builder()

    def is_one(size: Value | int) -> bool:
        return isinstance(size := as_value(size), Const) and size.value == 1

    kept = [axis for axis in ops.axes_of(array) if not is_one(axis[1])]
    wanted = [size for size in sizes if not is_one(size)]
    if len(kept) == len(wanted):
        same = b.all(*(b.equal(axis[1], size) for axis, size in zip(kept, wanted, strict=True)))
        if len(kept) == 1 or (isinstance(same, Const) and same.value):
            remaining = iter(kept)
            return ops.rearranged(array, [((), 1, 0) if is_one(size) else next(remaining) for size in sizes])
    return b.emit("reshape", array, *sizes)


@primitive(np.ndarray.reshape)
def reshape_method(a: Any, first: Any, /, *rest: Any) -> Any:
    return reshape(a, (first, *rest) if rest else first)


@primitive(np.ravel, np.ndarray.ravel)
def ravel(a: Any) -> Any:
    """A view only of a C-contiguous array, where `reshape` would also view some others."""
    b, array = builder(), ops.as_array(a)
    array = array if is_fresh(array) else contiguous(array)  # in another order, `reshape` copies a fresh array too
    return Array(reshaped(array, [b.product(*b.dims(array))]))


def contiguous(array: Value) -> Value:
    b = builder()
    if is_fresh(array) and array.node and not array.node.following:
        return array
    if is_fresh(array) and current().interceptor:  # a gradient needs one name for it, and the order checks a node
        return b.emit("reshape", array, *b.dims(array)) if len(array.shape) > 1 else array
    return b.branch(is_contiguous(b, array), lambda: [array], lambda: [b.copy(array)])[0]


@primitive(np.ascontiguousarray)
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    array = ops.as_array(a)
    array = array if dtype is None else builder().cast(array, ops.native_dtype(dtype))
    return Array(contiguous(array) if array.shape else reshaped(array, [as_value(1)]))


@primitive(np.asfortranarray)
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return transpose(ascontiguousarray(transpose(a), dtype))


@composite(np.matrix_transpose, np.ndarray.mT)
def matrix_transpose(x: Any, /) -> Any:
    if np.ndim(x) < 2:
        ops.decline("on this array")
    return swapaxes(x, -1, -2)


@composite(np.ndarray.flatten)
def flatten(a: Any) -> Any:
    return a.copy().reshape(-1) if a.size else np.empty(0, a.dtype)


@primitive(np.expand_dims)
def expand_dims(a: Any, axis: Any) -> Any:
    array = ops.as_array(a)
    axes, added = ops.axes_of(array), constants.static(axis, "the axis")
    for position in sorted(ops.axis_tuple(added, len(axes) + np.size(added))):
        axes.insert(position, ((), 1, 0))
    return Array(ops.rearranged(array, axes))


@primitive(np.squeeze, np.ndarray.squeeze)
def squeeze(a: Any, axis: Any = None) -> Any:
    b, array = builder(), ops.as_array(a)
    if axis is None:
        sizes = constants.static(tuple(map(python_int, b.dims(array))), "the shape")
        axis = tuple(position for position, size in enumerate(sizes) if size == 1)
    dropped = ops.axis_tuple(axis, len(array.shape))
    message = "cannot select an axis to squeeze out which has size not equal to one"
    b.check(b.all(*(b.equal(b.dims(array)[each], 1) for each in dropped)), ValueError, message)
    kept = [each for position, each in enumerate(ops.axes_of(array)) if position not in dropped]
    return _scalar_stays(a, ops.rearranged(array, kept))


@primitive(np.broadcast_to)
def broadcast_to(array: Any, shape: Any) -> Any:
    source, sizes = ops.as_array(array), ops.new_sizes(shape)
    ops.check_product(sizes)
    builder().check(len(source.shape) <= len(sizes), ValueError, "input operand has more dimensions than allowed")
    message = "operands could not be broadcast together with remapped shapes {} and {}"
    return Array(ops.stretched_to(source, sizes, message, readonly=True))


@primitive(np.flip)
def flip(m: Any, axis: Any = None) -> Any:
    array = Array(ops.as_array(m))
    rank = len(array.value.shape)
    flipped = ops.axis_tuple(axis, rank)
    return items.get_item(array, tuple(slice(None, None, -1 if each in flipped else 1) for each in range(rank)))


@primitive(np.diagonal, np.ndarray.diagonal)
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    b, array = builder(), ops.as_array(a)
    rank, shift = len(array.shape), ops.sizes_of(offset)[0]
    if rank < 2 or ops.axis_index(axis1, rank) == ops.axis_index(axis2, rank):
        raise NotNative("with these axes")
    pair = ops.axis_index(axis1, rank), ops.axis_index(axis2, rank)
    starts = dict(zip(pair, (b.map("maximum", each, 0) for each in (b.subtract(0, shift), shift)), strict=True))
    count = b.map("maximum", b.map("minimum", *(b.subtract(b.dims(array)[each], starts[each]) for each in pair)), 0)
    axes = [each for position, each in enumerate(ops.axes_of(array)) if position not in pair]
    return Array(b.view(array, [starts.get(each, 0) for each in range(rank)], [*axes, (pair, count, 1)], readonly=True))


@primitive(np.ndarray.item)
def item(a: Any, /) -> Any:
    b, array = builder(), ops.as_array(a)
    message = "can only convert an array of size 1 to a Python scalar"
    b.check(b.equal(b.product(*b.dims(array)), 1), ValueError, message)
    element = a.value if isinstance(a, Number) else b.emit("load", array, *[0] * len(array.shape))
    if element.dtype == np.uint64:
        raise NotNative("for uint64")
    kind = "i" if element.dtype.kind == "u" else element.dtype.kind
    return wrap(b.cast(element, next(dtype for dtype in PYTHON_TYPE_OF if dtype.kind == kind)), python=True)


@composite(np.ndarray.tolist)
def tolist(a: Any) -> Any:
    return [row.tolist() for row in a] if a.ndim else a.item()


@primitive(np.ndarray.strides)
def strides(a: Any) -> tuple[Any, ...]:
    return tuple(python_int(builder().emit("stride", a.value, axis=axis)) for axis in range(len(a.value.shape)))
