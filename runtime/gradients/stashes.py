"""Refuses a host call that leaves a differentiated value in outside state, from which the result then reads it.

A call is watched only at the places that it shares with a later reader, so one that merely logs costs nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograph.runtime.gradients import hosts
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.reach import Place, places_inside, places_reached
from autograph.runtime.gradients.region import LOOPS, Region, refuse_at, require
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Const, Node, Value
from autograph.runtime.graph.types import OBJECT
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
            _watch(region, activity, call, boxed(shared))
        if any(map(activity.is_useful, activity.outside_operands(call))):
            _watch(region, activity, call, _places_read(region, origins, readers, call))


def _places_read(region: Region, origins: "_Origins", readers: Iterable[Node], call: Node) -> Value:
    """All of them, found just before the call: an argument may be another object each time that the graph runs."""
    sources = origins.sources(value for reader in readers for value in reader.inputs)
    starts = [value for value in sources if isinstance(value, Const) or region.is_free(value)]
    steps = [value.node for value in sources if value.node and not region.is_free(value)]
    if any(node.op == "call" or (node.op == "host" and not hosts.only_moves(node)) for node in steps):
        cause = f"{hosts.name_of(call)} may store a value in an object that another host call reads for the result"
        refuse_at(call, cause, "give the callback an object of its own")
    return region.builder_at(region.before(call), call.location).host(_places_from, *starts)


def _places_from(*starts: Any) -> list[Place]:
    return places_inside(starts, {each for each in starts if isinstance(each, str)})


def _watch(region: Region, activity: Activity, call: Node, places: Value) -> None:
    before = region.builder_at(region.before(call), call.location).host(_snapshot, places)
    b = region.builder_at(region.after(call), call.location)
    given = [v for v in call.inputs if v.node and v.node.op == "box" and activity.is_varied(v)]
    is_kept = b.emit("is", b.host(_is_unchanged, places, before, *given), boxed(True))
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
        return [each.value if isinstance(each, Const) else self._reals.get(each) for each in self.sources(values)]

    def sources(self, values: Iterable[Value]) -> dict[Value, None]:
        pending = list(values)
        seen: dict[Value, None] = {}
        while pending:
            if (value := pending.pop()).type == OBJECT and value not in seen:
                seen[value] = None
                pending += self._passed.get(value, ())
                pending += value.node.inputs if value.node else ()
        return seen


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
