"""Refuses a host call that leaves a differentiated value in outside state, from which the result then reads it.

A call is watched only at the places that it shares with a later reader, so one that merely logs costs nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograph.runtime.gradients import hosts
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.reach import Place, places_reached
from autograph.runtime.gradients.region import LOOPS, Region, require
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.graph.types import OBJECT
from autograph.runtime.passes.aliases import transfers
from autograph.runtime.tracing.context import current

_Snapshot = list[tuple[list[Any], bytes]]


def add_checks(region: Region, activity: Activity) -> None:
    calls = [node for node in region.nodes if node.op == "host" and hosts.may_write(node) and activity.is_varied(node)]
    if not (calls and current().lessons.volatile):
        return
    origins = _Origins(region)
    readers = [node for node in region.nodes if node.op == "unbox" and activity.is_useful(node.outputs[0])]
    read = {reader: places_reached(origins.of(reader.inputs)) for reader in readers}
    for call in calls:
        *_, outermost = call, *(node for node in region.enclosing(region.before(call).block) if node.op in LOOPS)
        later = (place for node in readers if region.first[node] > region.first[outermost] for place in read[node])
        if shared := _common(places_reached(origins.of(call.inputs)), later):
            before = region.builder_at(region.before(call), call.location).host(_snapshot, boxed(shared))
            b = region.builder_at(region.after(call), call.location)
            given = [v for v in call.inputs if v.node and v.node.op == "box" and activity.is_varied(v)]
            is_kept = b.emit("is", b.host(_is_unchanged, boxed(shared), before, *given), boxed(True))
            cause = f"{hosts.name_of(call)} stored a value on the host that the result may read, which has no gradient"
            require(b, is_kept, cause, "keep that value in a variable of the differentiated function")


class _Origins:
    """The real objects and the names from which the graph gets a Python object."""

    def __init__(self, region: Region) -> None:
        guards = current().guards
        reals = {source: real for real, source, _ in guards.known.values()}
        self._reals = {value: reals.get(each.source) for value, each in guards.inputs.items()}
        self._passed: defaultdict[Value, list[Value]] = defaultdict(list)
        for node in region.nodes:
            for value, receiver in transfers(node):
                self._passed[receiver].append(value)

    def of(self, values: Iterable[Value]) -> list[Any]:
        pending, seen = list(values), set()
        while pending:
            if (value := pending.pop()).type == OBJECT and value not in seen:
                seen.add(value)
                pending += self._passed.get(value, ())
                pending += value.node.inputs if value.node else ()
        return [value.value if isinstance(value, Const) else self._reals.get(value) for value in seen]


def _common(places: Iterable[Place], others: Iterable[Place]) -> tuple[Place, ...]:
    names: defaultdict[int, set[str | None]] = defaultdict(set)
    for holder, name in places:
        names[id(holder)].add(name)
    found = {}
    for holder, name in others:
        own = names.get(id(holder), set())
        for each in own if name is None else {name} if name in own or None in own else ():
            found[id(holder), each] = Place(holder, each)
    return tuple(found.values())


def _snapshot(places: Sequence[Place]) -> _Snapshot:
    return [(each.contents(), each.holder.tobytes() if isinstance(each.holder, np.ndarray) else b"") for each in places]


def _is_unchanged(places: Sequence[Place], before: _Snapshot, *given: Any) -> bool:
    """One of the differentiated objects that it was `given` counts as new even if an earlier call left it there."""
    return all(
        elements == old_elements and set(map(id, members)) <= set(map(id, old_members)) - set(map(id, given))
        for (members, elements), (old_members, old_elements) in zip(_snapshot(places), before, strict=True)
    )
