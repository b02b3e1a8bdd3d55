"""The nodes on scalars and arrays."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from autograph.runtime.graph.ir import Node
from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.graph.ops import split_view
from autograph.runtime.graph.types import MAX_SIZE, ArrayType
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array, constants, dense_strides, product
from autograph.runtime.native.ir import I1, I64, Function, Value
from autograph.runtime.native.kernels import Caller, Operands, access, emit_kernel
from autograph.runtime.native.kernels.operands import apply
from autograph.runtime.native.lowering import storage
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.polls import has_open_size
from autograph.runtime.native.lowering.unit import DETAIL_BYTES, Site
from autograph.runtime.native.matmul import Matrix, emit_matmul, plan_packing
from autograph.runtime.native.matmul.indices import Condition, as_value
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.native.support import blocks, cpython, ndarrays
from autograph.runtime.native.support.ndarrays import IS_READ_ONLY, IS_VIEW
from autograph.runtime.passes.kernels import Kernel, Term, Write, kernel_of


def _map(frame: Frame, node: Node) -> None:
    operands = [frame.element(value) for value in node.inputs]
    frame.values[node.outputs[0]] = apply(
        frame.fn, node.attrs["name"], operands, node.inputs[-1].dtype, node.attrs["dtype"]
    )


def _check(frame: Frame, node: Node) -> None:
    fn, (holds, *details) = frame.fn, node.inputs
    site = Site(node.location, node.attrs["error"], node.attrs["message"], tuple(value.dtype for value in details))
    if not details:
        frame.fail_unless(frame.register(holds), site)
        return
    with fn.if_(frame.register(holds), likely=True) as branch:
        branch.otherwise()
        for position, value in enumerate(details):
            access.store(fn, frame.element(value), fn.offset(frame.details, DETAIL_BYTES * position), value.dtype)
        frame.fail(site)


# Views


def _with_flags(frame: Frame, flags: Index, more: int) -> Index:
    return flags | more if isinstance(flags, int) else frame.fn.or_(flags, more)


def _view(frame: Frame, node: Node) -> None:
    e, array, (result,) = frame.e, frame.array(node.inputs[0]), node.outputs
    offsets, sizes, steps = split_view([frame.index(value) for value in node.inputs[1:]], node.attrs["axes"])
    data, offset = array.data, array.offset
    for distance in map(e.mul, offsets, array.strides):
        if isinstance(distance, int):
            offset += distance
        else:
            data = frame.fn.offset(data, distance)
    strides = []
    for moved, step in zip(node.attrs["axes"], steps, strict=True):
        stride: Index = 0
        for axis in moved:
            stride = e.add(stride, array.strides[axis])
        strides.append(e.mul(stride, step))
    # An axis of size 1 is dense whatever its step, so the dense strides are worked out from the sizes.
    dense = frame.analyses.density.of(result)
    if 1 in sizes[len(sizes) - dense :]:
        strides[len(sizes) - dense :] = dense_strides(e, sizes[len(sizes) - dense :], array.dtype.itemsize)
    frame.values[result] = replace(
        array,
        data=data,
        offset=offset,
        sizes=tuple(sizes),
        strides=tuple(strides),
        dense=dense,
        flags=_with_flags(frame, array.flags, IS_VIEW | IS_READ_ONLY * node.attrs["readonly"]),
        register=array.register if data is array.data else 0,
    )


def _part(frame: Frame, node: Node) -> None:
    array, dtype = frame.array(node.inputs[0]), node.outputs[0].dtype
    offset, flags = array.offset + dtype.itemsize * node.attrs["imag"], _with_flags(frame, array.flags, IS_VIEW)
    frame.values[node.outputs[0]] = replace(array, dtype=dtype, offset=offset, dense=0, flags=flags)


def in_memory(fn: Function, numbers: Sequence[Index]) -> Value:
    """The address of a C array of int64."""
    if (known := constants(numbers)) is not None:
        return fn.module.data(np.array(known or [0], np.int64).tobytes(), align=8)
    memory = fn.alloca(I64, len(numbers))
    for position, number in enumerate(numbers):
        fn.store(as_value(number), fn.offset(memory, position, I64))
    return memory


def _reshape(frame: Frame, node: Node) -> None:
    fn, e, array, (result,) = frame.fn, frame.e, frame.array(node.inputs[0]), node.outputs
    sizes = tuple(frame.index(value) for value in node.inputs[1:])
    packed = dense_strides(e, sizes, array.dtype.itemsize)
    view = replace(array, sizes=sizes, strides=packed, dense=len(sizes), flags=_with_flags(frame, array.flags, IS_VIEW))
    if frame.analyses.density.is_whole(node.inputs[0]) or 0 in sizes:
        frame.values[result] = view
        return
    layout = [constants(numbers) for numbers in (array.sizes, array.strides, sizes)]
    if layout[0] is not None and layout[1] is not None and layout[2] is not None:
        model = np.lib.stride_tricks.as_strided(np.empty(1, array.dtype), layout[0], layout[1])
        try:
            frame.values[result] = replace(view, strides=model.reshape(layout[2], copy=False).strides, dense=0)
        except ValueError:
            frame.own(result, replace(_copy(frame, array, node), sizes=sizes, strides=packed, dense=len(sizes)))
        return
    found = fn.alloca(I64, max(len(sizes), 1))
    arguments = [as_value(len(array.sizes)), in_memory(fn, array.sizes), in_memory(fn, array.strides)]
    arguments += [as_value(len(sizes)), in_memory(fn, sizes), found]
    with fn.if_(fn.icmp("ne", as_value(product(e, sizes)), 0), [ir.constant(I1, False)]) as has_elements:
        has_elements.carried = [fn.call(ndarrays.RESTRIDE, I1, arguments)]
    with fn.if_(has_elements.carried[0]) as is_view:
        frame.retain(array.owner, is_object=False)
        strides = [ndarrays.item(fn, found, axis) for axis in range(len(sizes))]
        is_view.carried = [array.owner, array.address(e), as_value(view.flags), *strides]
        is_view.otherwise()
        copy = _copy(frame, array, node)
        is_view.carried = [copy.owner, copy.data, as_value(0), *map(as_value, packed)]
    owner, data, flags, *strides = is_view.carried
    frame.own(result, Array(array.dtype, data, sizes, tuple(strides), owner=owner, flags=flags))


def _copy(frame: Frame, array: Array, node: Node) -> Array:
    """On the heap. The caller must see that it is released."""
    copy = storage.on_heap(frame, array.dtype, array.sizes, node)
    source, target = (GraphValue(ArrayType(array.dtype, (None,) * len(array.sizes))) for _ in range(2))
    kernel = Kernel((), MAX_SIZE, [Write(target, Term("read", array.dtype, value=source))])
    operands = Operands(array.sizes, {source: array, target: copy}, {})
    emit_kernel(frame.fn, kernel, operands, frame.unit.costs, None)
    return copy


def dense_copy(frame: Frame, array: Array, node: Node) -> Array:
    """As `_copy`, of a C-contiguous array, in little code."""
    copy = storage.on_heap(frame, array.dtype, array.sizes, node)
    size = product(frame.e, [*array.sizes, array.dtype.itemsize])
    access.copy_bytes(frame.fn, copy.data, array.address(frame.e), size)
    return copy


def _reclaim(frame: Frame, node: Node) -> None:
    fn, array = frame.fn, frame.array(node.inputs[0])
    with fn.if_(cpython.is_set(fn, array.owner), [ir.constant(I1, False)], likely=True) as is_on_heap:
        count = cpython.field(fn, array.owner, blocks.COUNT, I64)
        others = [cpython.field(fn, array.owner, offset, I64) for offset in (blocks.OBJECT, blocks.KEEPER)]
        is_on_heap.carried = [fn.icmp("eq", fn.or_(fn.or_(*others), fn.or_(fn.sub(count, 1), array.flags)), 0)]
    with fn.if_(is_on_heap.carried[0], [array.owner], likely=True) as is_alone:
        frame.retain(array.owner, is_object=False)
        is_alone.otherwise()
        is_alone.carried = [dense_copy(frame, array, node).owner]
    (owner,) = is_alone.carried
    data, strides = fn.offset(owner, blocks.HEADER_BYTES), dense_strides(frame.e, array.sizes, array.dtype.itemsize)
    frame.own(node.outputs[0], Array(array.dtype, data, array.sizes, strides, dense=len(strides), owner=owner))


def _dim(frame: Frame, node: Node) -> None:
    frame.values[node.outputs[0]] = as_value(frame.array(node.inputs[0]).sizes[node.attrs["axis"]])


def _stride(frame: Frame, node: Node) -> None:
    frame.values[node.outputs[0]] = as_value(frame.array(node.inputs[0]).strides[node.attrs["axis"]])


def _writeable(frame: Frame, node: Node) -> None:
    flags = as_value(frame.array(node.inputs[0]).flags)
    frame.values[node.outputs[0]] = frame.fn.icmp("eq", frame.fn.and_(flags, IS_READ_ONLY), 0)


def _overlaps(frame: Frame, node: Node) -> None:
    fn, e = frame.fn, frame.e
    tests: list[Condition] = []
    ends = []
    for array in map(frame.array, node.inputs):
        low: Index = 0
        high: Index = array.dtype.itemsize
        for size, stride in zip(array.sizes, array.strides, strict=True):
            reach = e.mul(e.sub(size, 1), stride)
            low, high = e.add(low, e.min(reach, 0)), e.add(high, e.max(reach, 0))
            tests.append(e.at_most(1, size))
        ends.append([e.at(array.address(e), (end, 1)) for end in (low, high)])
    meets = e.all(*tests, fn.icmp("ult", ends[0][0], ends[1][1]), fn.icmp("ult", ends[1][0], ends[0][1]))
    frame.values[node.outputs[0]] = meets if isinstance(meets, Value) else ir.constant(I1, meets)


# Elements


def _empty(frame: Frame, node: Node) -> None:
    storage.define_result(frame, node, [frame.index(size) for size in node.inputs])


def _reserve(frame: Frame, node: Node) -> None:
    storage.reserve(frame, node.attrs["dtype"], [frame.index(size) for size in node.inputs], node)


def _address(frame: Frame, array: GraphValue, index: Sequence[GraphValue]) -> Value:
    return frame.array(array).address(frame.e, [frame.index(position) for position in index])


def _load(frame: Frame, node: Node) -> None:
    array, *index = node.inputs
    frame.values[node.outputs[0]] = access.load(frame.fn, _address(frame, array, index), array.dtype)


def _store(frame: Frame, node: Node) -> None:
    array, value, *index = node.inputs
    access.store(frame.fn, frame.element(value), _address(frame, array, index), array.dtype)


def _kernel(frame: Frame, node: Node) -> None:
    kernel = kernel_of(node)
    operands = Operands(
        tuple(map(frame.index, kernel.dims)),
        {value: frame.array(value) for value in node.inputs if value.is_array},
        {value: frame.element(value) for value in node.inputs if not value.is_array},
    )
    caller = Caller(frame.announce, is_paced=frame.pacer is not None) if frame.shares_gil else None
    if not caller and has_open_size(node):  # a worker must still pause in time for signals
        frame.announce(product(frame.e, [*operands.sizes, math.ceil(frame.unit.costs.per_point(kernel))]), MAX_SIZE)

    def emit() -> None:
        frame.values.update(emit_kernel(frame.fn, kernel, operands, frame.unit.costs, caller))

    owners = [frame.array(array).owner for array in frame.analyses.zero_fills.get(node, ())]
    are_blank = [cpython.field(frame.fn, owner, blocks.IS_BLANK, I1) for owner in owners]
    frame.e.choose(bool(owners) and frame.e.all(*are_blank), lambda: None, emit)


def _matrix(frame: Frame, array: Array) -> Matrix:
    return Matrix(array.address(frame.e), array.sizes, array.strides, array.panel)


def _matmul(frame: Frame, node: Node) -> None:
    e, (left, right) = frame.e, map(frame.array, node.inputs)
    shape = zip(node.outputs[0].shape, (*left.sizes[:-1], right.sizes[-1]), strict=True)
    result = storage.define_result(frame, node, [size if known is None else known for known, size in shape])
    work = product(e, [*left.sizes, right.sizes[-1], left.dtype.itemsize])
    cycles = e.div(work, frame.unit.costs.vector_bytes)
    frame.announce(cycles, cycles if isinstance(cycles, int) else MAX_SIZE)
    emit_matmul(frame.fn, result.data, _matrix(frame, left), _matrix(frame, right), left.dtype)


def _pack(frame: Frame, node: Node) -> None:
    array, side, other = frame.array(node.inputs[0]), node.attrs["side"], node.attrs["other"]
    matrix = _matrix(frame, array)
    pair = [matrix, Matrix(ir.NULL, other, dense_strides(frame.e, other, array.dtype.itemsize))]
    packing = plan_packing(pair[side], pair[1 - side], array.dtype, side)
    if packing is None:
        frame.retain(array.owner, is_object=False)
    else:
        block = storage.new_block(frame, packing.nbytes, node)
        packed = packing.emit(frame.fn, frame.fn.offset(block, blocks.HEADER_BYTES), matrix)
        array = Array(array.dtype, packed.data, packed.shape, packed.strides, owner=block, panel=packed.panel)
    frame.own(node.outputs[0], array)


RULES: dict[str, Callable[[Frame, Node], None]] = {
    rule.__name__[1:]: rule
    for rule in (
        *(_map, _check, _view, _part, _reshape, _reclaim, _dim, _stride, _writeable, _overlaps),
        *(_empty, _reserve, _load, _store, _kernel, _matmul, _pack),
    )
}
