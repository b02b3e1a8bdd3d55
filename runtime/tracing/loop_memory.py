"""What a loop carried when it was last staged.

An inner loop is staged once for each trial of the outer ones: without a memory, that costs 2^depth.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from autograph.runtime.tracing import joins, kinds
from autograph.runtime.tracing.context import Site, current
from autograph.runtime.tracing.heap import Place
from autograph.runtime.tracing.values import UNBOUND


def first_guess(head: joins.Join, here: Site) -> tuple[joins.State, Callable[[joins.State], None]]:
    """The state for a loop's first trial, and a function that takes the state of its last."""
    tracer = current()
    if not tracer.loop_began:
        tracer.carried, tracer.outermost_loop_began = {}, head.since
    live = [place for place in head.variables.assigned if place not in head.variables.dead]
    state = {place: kinds.loosened(kind) for place, kind in head.kinds_now(live).items()}
    types = tracer.lessons.loop_kinds.setdefault((here, *map(_portable, state.values())), {})
    state = {place: kinds.join(kind, types.get(place.name, kind)) for place, kind in state.items()}

    own = set(live)

    def key_of(place: Place) -> Place | str:
        return place.name if place in own else place  # each call has new variables

    earlier = tracer.carried.get(here, {})
    state |= head.kinds_now([key for key in earlier if isinstance(key, Place) and key not in state])
    for place, kind in state.items():
        if key_of(place) in earlier:
            state[place] = _loosened_like(kind, earlier[key_of(place)])

    def remember(final: joins.State) -> None:
        types.update({place.name: final[place] for place in live if _portable(final[place])})
        lasting = [place for place in final if place in own or place.born < tracer.outermost_loop_began]
        tracer.carried[here] = {key_of(place): final[place] for place in lasting}

    return state, remember


def _loosened_like(kind: kinds.Kind, earlier: kinds.Kind) -> kinds.Kind:
    """Forgets the value of each part that varied then."""
    if isinstance(kind, kinds.RecordKind | kinds.TupleKind) and isinstance(earlier, kinds.RecordKind | kinds.TupleKind):
        if len(kind.members) == len(earlier.members):
            return dataclasses.replace(kind, members=tuple(map(_loosened_like, kind.members, earlier.members)))
    if isinstance(earlier, kinds.Fixed):
        return kind
    varied = kinds.options_of(earlier)
    return kinds.join_all(
        kinds.loosened(each) if kinds.loosened(each) in varied else each for each in kinds.options_of(kind)
    )


def _portable(kind: kinds.Kind) -> kinds.Kind | None:
    """The kind, if it refers to nothing that belongs to one trial."""
    if isinstance(kind, kinds.UnionKind | kinds.TupleKind):
        members = kind.options if isinstance(kind, kinds.UnionKind) else kind.members
        return kind if all(map(_portable, members)) else None
    if isinstance(kind, kinds.Fixed):
        return kind if kind.value is None or kind.value is UNBOUND else None
    return None if isinstance(kind, kinds.RecordKind) else kind
