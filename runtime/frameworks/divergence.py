"""Prepares a statement whose test differs from one device to the next, as it may inside `shard_map`.

Where a replicated value meets one that varies, the gradient sums over the devices. Inside a branch that only some of
them take, that sum would wait for ever. So replicated values are marked as varying before the statement begins.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from autograph.runtime.frameworks.places import Contents, HostState, Place

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class Divergence:
    def __init__(self, handler: "FrameworkHandler") -> None:
        self._handler = handler
        self._axes: frozenset[Any] = frozenset()
        self._originals: dict[Place, Any] = {}

    def grows_with(self, predicate: Any) -> bool:
        """Notes the axes along which a test varies, and tells whether any is new."""
        found = self._handler.array_type(predicate)
        known, self._axes = self._axes, self._axes.union(found.varying if found else ())
        return known != self._axes

    def spread(self, places: Iterable[Place]) -> Iterator[Place]:
        """Gives those that it has changed."""
        for place in places if self._axes else ():
            if not isinstance(place, HostState):
                value = self._varying_parts(place.saved) if isinstance(place, Contents) else self.varying(place.saved)
                if value is not place.saved:
                    self._originals.setdefault(place, place.saved)
                    place.reset(value)
                    yield place

    def restore(self) -> None:
        for place, value in self._originals.items():
            place.reset(value)

    def varying(self, value: Any) -> Any:
        if not self._axes:
            return value
        if (found := self._handler.array_type(value)) and not self._axes <= found.varying:
            array = self._handler.convert(value, dataclasses.replace(found, varying=found.varying | self._axes))
            if found.is_number and found.kind:
                return self._handler.number(array, found.kind, self._handler.bounds_of(value))
            return array
        return self._varying_parts(value) if isinstance(value, tuple) else value

    def _varying_parts(self, value: Any) -> Any:
        if parts := self._handler.parts_of(value):
            children = {key: self.varying(child) for key, child in parts.children.items()}
            if any(children[key] is not child for key, child in parts.children.items()):
                return parts.rebuild(children)
        return value
