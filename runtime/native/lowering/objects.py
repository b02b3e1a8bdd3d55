"""The nodes on Python objects, as direct calls to CPython and NumPy. Each runs with the GIL."""

import operator
from collections.abc import Callable
from contextvars import ContextVar
from types import BuiltinMethodType
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Const, Node
from autograph.runtime.graph.ops import Missing
from autograph.runtime.graph.types import PYTHON_TYPE_OF, ArrayType
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array, dense_strides
from autograph.runtime.native.ir import I1, I8, I32, I64, NULL, PTR, VOID, Value
from autograph.runtime.native.kernels import access
from autograph.runtime.native.lowering import draws, storage
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.numbers import dense_copy, in_memory
from autograph.runtime.native.lowering.reshaping import watched
from autograph.runtime.native.lowering.unit import Site
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.native.support import blocks, calls, cpython, ndarrays
from autograph.runtime.native.support.cpython import field, incref, set_field

_ARGUMENTS_OFFSET = -(1 << 63)  # lets a bound method put `self` before its arguments without a copy
_NEW_NUMBER = {"i": "PyLong_FromLongLong", "u": "PyLong_FromUnsignedLongLong", "f": "PyFloat_FromDouble"}
_NEW_NUMBER |= {"c": "PyComplex_FromDoubles"}
_DIRECT_CALLS: dict[tuple[int, int], str] = {
    (id(function), arity): name
    for function, arity, name in [
        (operator.getitem, 2, "PyObject_GetItem"),
        (getattr, 2, "PyObject_GetAttr"),
        (iter, 1, "PyObject_GetIter"),
        (operator.add, 2, "PyNumber_Add"),
        (operator.sub, 2, "PyNumber_Subtract"),
        (operator.mul, 2, "PyNumber_Multiply"),
        (operator.truediv, 2, "PyNumber_TrueDivide"),
    ]
}


def _checked(frame: Frame, node: Node, new: Value) -> Value:
    frame.fail_unless(cpython.is_set(frame.fn, new), Site(node.location))
    return new


def _borrowed(frame: Frame, node: Node, boxed: Value) -> None:
    if frame.analyses.may_borrow(node):
        frame.values[node.outputs[0]] = boxed
    else:
        frame.own(node.outputs[0], incref(frame.fn, boxed))


def _host(frame: Frame, node: Node) -> None:
    result = watched(frame, node, lambda: _call_object(frame, node), lambda result: cpython.decref(frame.fn, result))
    frame.own(node.outputs[0], _checked(frame, node, result))


def _call_object(frame: Frame, node: Node) -> Value:
    fn, callee, keywords = frame.fn, node.inputs[0], node.attrs.get("keywords", ())
    function, *arguments = map(frame.register, node.inputs)
    known = callee.value if isinstance(callee, Const) and not keywords else None
    if direct := _DIRECT_CALLS.get((id(known), len(arguments))):
        return fn.call(direct, PTR, arguments)
    if not arguments and (variable := _variable_read_by(known)):
        return fn.call(calls.READ_VARIABLE, PTR, [frame.unit.object(variable), function])
    first = fn.offset(frame.scratch(1 + len(arguments)), 1, PTR)
    for position, argument in enumerate(arguments):
        set_field(fn, first, 8 * position, argument)
    count = as_value(len(arguments) - len(keywords) + _ARGUMENTS_OFFSET)
    names = frame.unit.object(tuple(keywords)) if keywords else NULL
    return fn.call("PyObject_Vectorcall", PTR, [function, first, count, names])


def _variable_read_by(function: Any) -> ContextVar[Any] | None:
    """Every entry reads NumPy's error state by such a method."""
    is_getter = isinstance(function, BuiltinMethodType) and function.__name__ == "get"
    return function.__self__ if is_getter and isinstance(function.__self__, ContextVar) else None


# Boxing


def _box(frame: Frame, node: Node) -> None:
    fn, (value,), python = frame.fn, node.inputs, node.attrs.get("python", False)
    if value.is_array:
        boxed = _box_array(frame, frame.array(value), node, value in frame.analyses.placement.on_stack)
    elif value.dtype.kind == "b":
        choices = (True, False) if python else (np.True_, np.False_)
        boxed = incref(fn, fn.select(frame.register(value), *map(frame.unit.object, choices)))
    elif python:
        kind = value.dtype.kind
        opcode, type = {"i": ("sext", I64), "u": ("zext", I64)}.get(kind, ("fpext", ir.F64))
        parts = [fn.convert(opcode, part, type) for part in access.parts(frame.element(value))]
        boxed = _checked(frame, node, fn.call(_NEW_NUMBER[kind], PTR, parts))
    else:
        boxed = _checked(frame, node, fn.call("_PyObject_New", PTR, [frame.unit.object(value.dtype.type)]))
        access.store(fn, frame.element(value), fn.offset(boxed, cpython.PAYLOAD), value.dtype)
    frame.own(node.outputs[0], boxed)


def _box_array(frame: Frame, array: Array, node: Node, is_on_stack: bool) -> Value:
    fn = frame.fn

    def wrap(array: Array) -> Value:
        arguments = [array.owner, array.address(frame.e), as_value(array.flags), frame.unit.object(array.dtype)]
        layout = [as_value(len(array.sizes)), in_memory(fn, array.sizes), in_memory(fn, array.strides)]
        return fn.call(ndarrays.BOX, PTR, arguments + layout)

    if not is_on_stack:
        return _checked(frame, node, wrap(array))
    with fn.if_(cpython.is_set(fn, array.owner)) as came_from_outside:
        came_from_outside.carried = [incref(fn, field(fn, array.owner, blocks.OBJECT))]
        came_from_outside.otherwise()
        copy = dense_copy(frame, array, node)
        came_from_outside.carried = [wrap(copy)]
        fn.call(blocks.RELEASE, VOID, [frame.context, copy.owner])
    return _checked(frame, node, came_from_outside.carried[0])


def _matches(frame: Frame, node: Node) -> None:
    fn, boxed, to = frame.fn, frame.register(node.inputs[0]), node.attrs["to"]
    cls: Any = PYTHON_TYPE_OF[to.dtype] if node.attrs.get("python") else to.dtype.type
    if isinstance(to, ArrayType):
        sizes = in_memory(fn, [-1 if size is None else size for size in to.shape])
        layout = [as_value(len(to.shape)), sizes, as_value(node.attrs.get("dense", 0)), as_value(to.dtype.itemsize)]
        matches = fn.call(ndarrays.MATCHES, I1, [boxed, frame.unit.object(to.dtype), *layout])
    elif cls is int:
        matches = fn.call(calls.IS_INT64, I1, [boxed])
    else:
        matches = fn.icmp("eq", field(fn, boxed, cpython.TYPE), frame.unit.object(cls))
    frame.values[node.outputs[0]] = matches


def _unbox(frame: Frame, node: Node) -> None:
    fn, boxed, (result,) = frame.fn, frame.register(node.inputs[0]), node.outputs
    python = node.attrs.get("python")
    if result.is_array:
        _unbox_array(frame, node, boxed)
    elif python and result.dtype.kind == "b":
        frame.values[result] = fn.icmp("eq", boxed, frame.unit.object(True))
    elif python and result.dtype.kind == "i":
        frame.values[result] = fn.call("PyLong_AsLongLong", I64, [boxed])
    else:
        frame.values[result] = access.load(fn, fn.offset(boxed, cpython.PAYLOAD), result.dtype)


def _unbox_array(frame: Frame, node: Node, boxed: Value) -> None:
    fn, (result,) = frame.fn, node.outputs
    rank, dense = len(result.shape), frame.analyses.density.of(result)
    all_sizes, all_strides = field(fn, boxed, ndarrays.SIZES), field(fn, boxed, ndarrays.STRIDES)
    sizes = tuple(
        ndarrays.item(fn, all_sizes, axis) if size is None else size for axis, size in enumerate(result.shape)
    )
    strides: list[Index] = [ndarrays.item(fn, all_strides, axis) for axis in range(rank - dense)]
    strides += dense_strides(frame.e, sizes[rank - dense :], result.dtype.itemsize)
    is_read_only = fn.icmp("eq", fn.and_(field(fn, boxed, ndarrays.FLAGS, I32), ndarrays.WRITEABLE), 0)
    flags = fn.select(is_read_only, as_value(ndarrays.IS_READ_ONLY), 0)
    is_pinned = frame.analyses.placement.is_pinned(node)
    header = fn.alloca(I8, blocks.HEADER_BYTES, align=8) if is_pinned else storage.new_block(frame, 0, node)
    set_field(fn, header, blocks.OBJECT, boxed)
    array = Array(result.dtype, field(fn, boxed, ndarrays.DATA), sizes, tuple(strides), 0, dense, header, flags)
    if not is_pinned:
        incref(fn, boxed)
        frame.own(result, array)
        return
    set_field(fn, header, blocks.COUNT, blocks.PINNED)
    set_field(fn, header, blocks.KEEPER, NULL)
    if not (isinstance(node.inputs[0], Const) or node.inputs[0] in frame.arguments):
        frame.slots.hold_to_the_end(incref(fn, boxed))
    if frame.unit.may_reshape:
        frame.own(result, array)
    else:
        frame.values[result] = array


# Containers


def _is(frame: Frame, node: Node) -> None:
    frame.values[node.outputs[0]] = frame.fn.icmp("eq", *map(frame.register, node.inputs))


def _type(frame: Frame, node: Node) -> None:
    _borrowed(frame, node, field(frame.fn, frame.register(node.inputs[0]), cpython.TYPE))


def _fill(frame: Frame, node: Node, constructor: str, items_of: Callable[[Value], Value]) -> None:
    fn = frame.fn
    container = _checked(frame, node, fn.call(constructor, PTR, [as_value(len(node.inputs))]))
    items = items_of(container)
    for position, value in enumerate(node.inputs):
        set_field(fn, items, 8 * position, frame.new_reference(value, node))
    frame.own(node.outputs[0], container)


def _tuple(frame: Frame, node: Node) -> None:
    _fill(frame, node, "PyTuple_New", lambda new: frame.fn.offset(new, cpython.TUPLE_ITEMS))


def _list(frame: Frame, node: Node) -> None:
    _fill(frame, node, "PyList_New", lambda new: field(frame.fn, new, cpython.LIST_ITEMS))


def _length(frame: Frame, node: Node) -> None:
    length = frame.fn.call("PyObject_Size", I64, [frame.register(node.inputs[0])])
    frame.fail_unless(frame.fn.icmp("sge", length, 0), Site(node.location))  # a huge `range` overflows
    frame.values[node.outputs[0]] = length


def _item(frame: Frame, node: Node) -> None:
    fn, (sequence, index) = frame.fn, map(frame.register, node.inputs)
    flags = field(fn, field(fn, sequence, cpython.TYPE), cpython.TYPE_FLAGS, I32)
    is_list = fn.icmp("ne", fn.and_(flags, cpython.LIST_SUBCLASS), 0)
    items = fn.select(is_list, field(fn, sequence, cpython.LIST_ITEMS), fn.offset(sequence, cpython.TUPLE_ITEMS))
    _borrowed(frame, node, fn.load(PTR, fn.offset(items, index, PTR)))


def _or_missing(frame: Frame, node: Node, helper: str, *more: Value) -> Value:
    return frame.fn.call(helper, PTR, [*map(frame.register, node.inputs), frame.unit.object(Missing), *more])


def _lookup(frame: Frame, node: Node) -> None:
    _borrowed(frame, node, _or_missing(frame, node, calls.LOOKUP))


def _attribute(frame: Frame, node: Node) -> None:
    name = node.inputs[1]
    if isinstance(name, Const) and name.value in cpython.PLAIN_FIELDS:
        cls, offset = cpython.PLAIN_FIELDS[name.value]
        found = _or_missing(frame, node, calls.PLAIN_FIELD, frame.unit.object(cls), as_value(offset))
    else:
        found = _or_missing(frame, node, calls.ATTRIBUTE)
    frame.own(node.outputs[0], found)


def _raise(frame: Frame, node: Node) -> None:
    error = frame.register(node.inputs[0])
    frame.fn.call("PyErr_SetObject", VOID, [field(frame.fn, error, cpython.TYPE), error])
    frame.fail(Site(node.location))


RULES: dict[str, Callable[[Frame, Node], None]] = {
    rule.__name__[1:]: rule
    for rule in (_host, _box, _matches, _unbox, _is, _type, _tuple, _list, _length, _item, _lookup, _attribute, _raise)
}
RULES["draw"] = draws.draw
