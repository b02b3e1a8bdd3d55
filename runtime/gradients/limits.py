"""Refuses the programs whose gradient would come out wrong: while tracing if it can, else when they run."""

import itertools
from typing import NoReturn

from autograph.runtime.gradients import hosts, stashes
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.arrays import reduced, same_elements
from autograph.runtime.gradients.memory import Memory
from autograph.runtime.gradients.region import Point, Region, refuse_at, require
from autograph.runtime.graph.ir import Node, Value

_REGISTER = "give it one with `ag.register_gradient`"


def refuse_call(node: Node) -> NoReturn:
    if node.op == "call":
        cause = f"{node.attrs['graph'].name!r} is recursive, and so has no gradient"
        refuse_at(node, cause, f"write it as a loop, or {_REGISTER}")
    refuse_at(node, f"{hosts.name_of(node)} runs on the host and has no gradient", _REGISTER)


def check_program(region: Region, memory: Memory, activity: Activity) -> None:
    for base, write in memory.stale_reads:
        if activity.is_useful(base) and any(map(activity.is_varied, (base, *write.inputs))):
            name = repr(base.name) if base.name else "another array"
            cause = f"this write may also change {name}, depending on the path, which cannot be differentiated"
            refuse_at(write, cause, "write to a `.copy()`, or index one array instead of choosing between two")
    for node in region.nodes:
        if node.op == "call" and activity.is_varied(node):
            changed = [base for base, writes in memory.writes.items() if node in writes]
            if any(map(activity.is_active, (*node.outputs, *changed))):
                refuse_call(node)
        elif node.op == "unbox":
            _check_unboxed(node, memory, activity)


def _check_unboxed(unbox: Node, memory: Memory, activity: Activity) -> None:
    (boxed,), (value,) = unbox.inputs, unbox.outputs
    if activity.is_active(value) and (source := activity.opaque_source(boxed)):
        refuse_call(source)
    maker = boxed.node
    is_new = maker is not None and maker.op == "host" and not hosts.only_moves(maker)
    write = memory.any_write(value)
    if write and not is_new and (activity.is_active(value) or any(map(activity.is_varied, write.inputs))):
        cause = "this writes to an array that is held by a Python object, which cannot be differentiated"
        refuse_at(write, cause, "write to a `.copy()` and store that, or use one array with another axis")


def add_checks(region: Region, memory: Memory, activity: Activity) -> Region:
    _check_overlaps(region, memory)
    stashes.add_checks(region, activity)
    for node in memory.assumed_views:
        b, (result,) = region.builder_at(region.after(node), node.location), node.outputs
        is_view = b.any(b.emit("overlaps", result, node.inputs[0]), b.equal(b.product(*b.dims(result)), 0))
        require(b, is_view, "this reshape made a copy that is then written to", "add `.copy()` after it")
    for node in region.nodes:
        if node.op == "host" and hosts.may_write(node):
            boxes = [value.node for value in node.inputs if value.node and value.node.op == "box"]
            for array in (box.inputs[0] for box in boxes if box.inputs[0].is_array):
                if activity.is_useful(array) and activity.is_varied(node):
                    _check_unchanged(region, node, array)
    return region.apply_insertions()


def _check_overlaps(region: Region, memory: Memory) -> None:
    """The analyses take arrays from outside to be separate."""
    used = (value for node in region.nodes if node.op not in ("dim", "stride") for value in node.inputs)
    outside = dict.fromkeys(value for value in used if value.is_array and region.is_free(value))
    for one, other in itertools.permutations(outside, 2):
        if memory.base(one) is not memory.base(other) and (write := memory.any_write(memory.base(one))):
            b = region.builder_at(Point(region.body, 0), write.location)
            cause = "this writes to an array that shares memory with another that the function is given"
            require(b, b.negate(b.emit("overlaps", one, other)), cause, "pass a `.copy()` of one of them")


def _check_unchanged(region: Region, call: Node, array: Value) -> None:
    before = region.builder_at(region.before(call), call.location).copy(array)
    b = region.builder_at(region.after(call), call.location)
    cause = f"{hosts.name_of(call)} changed an array on the host, which cannot be differentiated"
    require(b, reduced(b, same_elements(b, before, array), "logical_and"), cause, "have it return a new array")
