"""Passes values along jumps and calls, as lists of registers, together with the references that they need."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from autograph.runtime.graph.ir import Undefined
from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.graph.types import ObjectType, ScalarType, Type
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array, dense_strides
from autograph.runtime.native.ir import I64, NULL, PTR, Value
from autograph.runtime.native.kernels.access import joined, part_count, parts
from autograph.runtime.native.kernels.unrolled import load_whole, piece_count, store_whole
from autograph.runtime.native.lowering import storage
from autograph.runtime.native.lowering.frame import Frame, Lowered
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.passes.aliases import VIEWS

_MOST_RELEASED_ONE_BY_ONE = 4


def register_types(type: Type) -> list[str]:
    """What `flattened` gives for a value of which nothing more is known."""
    if isinstance(type, ObjectType):
        return [PTR]
    if isinstance(type, ScalarType):
        return [ir.register_type(type.dtype)] * part_count(type.dtype)
    return [PTR, PTR, I64] + [I64] * (type.shape.count(None) + len(type.shape))


def flattened(frame: Frame, value: GraphValue, type: Type, dense: int = 0) -> list[Value]:
    if isinstance(value, Undefined):
        value = Undefined(type)
    lowered = frame[value]
    if not isinstance(lowered, Array):
        return parts(lowered)
    assert not isinstance(type, ObjectType | ScalarType)
    sizes = [size for size, known in zip(lowered.sizes, type.shape, strict=True) if known is None]
    numbers = [lowered.flags, *sizes, *lowered.strides[: len(type.shape) - dense]]
    return [lowered.owner, lowered.address(frame.e), *map(as_value, numbers)]


def rebuilt(frame: Frame, registers: Iterator[Value], type: Type, dense: int = 0) -> Lowered:
    if isinstance(type, ObjectType | ScalarType):
        return joined([next(registers) for _ in register_types(type)])
    owner, data, flags = next(registers), next(registers), next(registers)
    sizes: tuple[Index, ...] = tuple(next(registers) if known is None else known for known in type.shape)
    loose = len(sizes) - dense
    strides = (*(next(registers) for _ in range(loose)), *dense_strides(frame.e, sizes[loose:], type.dtype.itemsize))
    return Array(type.dtype, data, sizes, strides, 0, dense, owner, flags)


def _contents(frame: Frame, value: GraphValue, receiver: GraphValue) -> list[Value]:
    """For a receiver on the stack: an owner that is only borrowed, the flags, and the elements themselves."""
    array = (
        storage.on_stack(frame, receiver.dtype, _sizes(receiver))
        if isinstance(value, Undefined)
        else frame.array(value)
    )
    placement = frame.analyses.placement
    is_from_outside = value in placement.keeps_owner or (value.node is not None and value.node.op == "unbox")
    owner = array.owner if receiver in placement.keeps_owner and is_from_outside else NULL
    return [owner, as_value(array.flags), *(part for piece in load_whole(frame.e, array) for part in parts(piece))]


def _sizes(receiver: GraphValue) -> list[Index]:
    return [size or 0 for size in receiver.shape]


def _is_owned(frame: Frame, receiver: GraphValue) -> bool:
    return not isinstance(receiver.type, ScalarType) and receiver not in frame.analyses.placement.on_stack


def _holder(frame: Frame, value: GraphValue) -> GraphValue:
    while value not in frame.slots.held and value.node and value.node.op in VIEWS:
        value = value.node.inputs[0]
    return value


def take_references(frame: Frame, values: Sequence[GraphValue], leaving: set[GraphValue]) -> None:
    """Gives the caller a reference to each value: that of a holder in `leaving`, which drops out, or a new one."""
    for value in values:
        if (holder := _holder(frame, value)) in leaving:
            leaving.remove(holder)
            frame.slots.empty(frame.slots.held[holder])
        elif value.is_array:
            frame.retain(frame.array(value).owner, is_object=False)
        else:
            frame.retain(frame.register(value), is_object=True)


def send(
    frame: Frame,
    values: Sequence[GraphValue],
    receivers: Sequence[GraphValue],
    leaving: list[GraphValue],
    first: int | None,
) -> list[Value]:
    """Also releases `leaving`; those are all the slots from `first` up, if that is given."""
    registers: list[Value] = []
    values = [Undefined(to.type) if isinstance(v, Undefined) else v for v, to in zip(values, receivers, strict=True)]
    for value, receiver in zip(values, receivers, strict=True):
        if receiver in frame.analyses.placement.on_stack:
            registers += _contents(frame, value, receiver)
        else:
            registers += flattened(frame, value, receiver.type, _dense(frame, receiver))
    left = set(leaving)
    take_references(frame, [v for v, to in zip(values, receivers, strict=True) if _is_owned(frame, to)], left)
    if first is not None and len(left) > _MOST_RELEASED_ONE_BY_ONE:
        frame.slots.release_from(first, frame.slots.top)
    else:
        for value in leaving:
            if value in left:
                frame.release(frame.slots.held[value])
    return registers


def _dense(frame: Frame, receiver: GraphValue) -> int:
    return frame.analyses.density.of(receiver) if receiver.is_array else 0


def receive(frame: Frame, registers: Sequence[Value], receivers: Sequence[GraphValue]) -> None:
    remaining = iter(registers)
    for receiver in receivers:
        if receiver in frame.analyses.placement.on_stack:
            owner, flags = next(remaining), next(remaining)
            array = storage.on_stack(frame, receiver.dtype, _sizes(receiver))
            pieces = [
                joined([next(remaining) for _ in range(part_count(array.dtype))]) for _ in range(piece_count(array))
            ]
            store_whole(frame.e, pieces, array)
            frame.values[receiver] = replace(array, owner=owner, flags=flags)
        elif _is_owned(frame, receiver):
            frame.own(receiver, rebuilt(frame, remaining, receiver.type, _dense(frame, receiver)))
        else:
            frame.values[receiver] = rebuilt(frame, remaining, receiver.type)
