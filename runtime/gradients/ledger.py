"""Carries gradients through real containers, such as a list that a loop appends to.

Each active value that is boxed is also pushed on a pile, and a ledger notes its position under the object's
identity. A value that is unboxed is then read from the pile. That leaves only array operations between the two,
which can be differentiated to any order.
"""

import collections
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autograph.runtime.gradients import hosts
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.arrays import reduced, resized, same_elements
from autograph.runtime.gradients.buffers import Pile
from autograph.runtime.gradients.region import Point, Region, require
from autograph.runtime.gradients.variables import promote
from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.types import INT, ArrayType

Ledger = dict[int, tuple[Any, Any]]
"""By address: the object, which keeps the address taken, and the position of each element. 0 is for constants."""


def _new_ledger() -> Ledger:
    return {}


def _note(ledger: Ledger, real: Any, offset: int) -> None:
    ledger[id(real)] = real, np.arange(offset, offset + real.size).reshape(real.shape) if np.ndim(real) else offset


def _note_copy(ledger: Ledger, copy: Any, real: Any) -> None:
    ledger[id(copy)] = copy, _positions(ledger, real)


def _note_joined(ledger: Ledger, real: Any, join: Callable[..., Any], members: Any, *args: Any, **kwargs: Any) -> None:
    kwargs.pop("dtype", None)
    positions = join(_positions(ledger, members), *(() if join is np.array else args), **kwargs)
    ledger[id(real)] = real, positions.astype(np.int64, copy=False)


def _positions(ledger: Ledger, real: Any) -> Any:
    if id(real) in ledger:
        return ledger[id(real)][1]
    if isinstance(real, list | tuple | collections.deque):
        return [_positions(ledger, member) for member in real]
    return np.zeros(real.shape, np.int64) if np.ndim(real) else 0


def route_through_pile(region: Region, activity: Activity, unboxes: Sequence[Node]) -> Region:
    is_complex = any(node.outputs[0].dtype.kind == "c" for node in unboxes)
    pile = Pile(np.dtype(complex if is_complex else float), "boxed")
    b = region.builder_at(Point(region.body, 0), unboxes[0].location)
    ledger = b.host(_new_ledger)
    pile.create(b)
    pile.push(b, scalar(0, pile.dtype))
    for node in region.nodes:
        if node.op == "box" and activity.is_active(node.inputs[0]) and activity.is_useful(node.outputs[0]):
            b, real = region.builder_at(region.after(node), node.location), node.outputs[0]
            if not node.inputs[0].is_array:
                region.redefine(node, lambda b, number: b.host(hosts.own_object, number))
            offset = pile.push(b, b.cast(node.inputs[0], pile.dtype))
            b.host(_note, ledger, real, b.emit("box", offset, python=True))
        elif node.op == "host" and hosts.gives_own_object(node):  # for an inner gradient
            b = region.builder_at(region.after(node), node.location)
            b.host(_note_copy, ledger, node.outputs[0], node.inputs[1])
        elif node.op == "host" and hosts.joins(node) and activity.is_useful(node.outputs[0]):
            b = region.builder_at(region.after(node), node.location)
            b.host(_note_joined, ledger, node.outputs[0], *node.inputs, keywords=node.attrs.get("keywords", ()))
    for node in unboxes:
        _read_from_pile(region, node, ledger, pile)
    region = region.apply_insertions()
    promote(region.body)
    return Region(region.body)


def _read_from_pile(region: Region, unbox: Node, ledger: Value, pile: Pile) -> None:
    def read(b: Builder, value: Value) -> Value:
        found = b.host(_positions, ledger, unbox.inputs[0])
        if value.shape:
            positions = resized(b, b.emit("unbox", found, to=ArrayType(INT.dtype, value.shape)), b.dims(value))
        else:
            positions = b.emit("unbox", found, to=INT, python=True)
        kept = b.emit("gather" if value.shape else "load", pile.elements.get(b), positions)
        result = b.where(b.equal(positions, 0), value, b.cast(kept, value.dtype))
        cause = "an array was changed after it was put in a container, which cannot be differentiated"
        require(b, reduced(b, same_elements(b, result, value), "logical_and"), cause, "store a `.copy()` of it")
        return result

    region.redefine(unbox, read)
