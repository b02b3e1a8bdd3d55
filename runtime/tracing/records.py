"""Lists, dicts, sets and instances whose structure is known while tracing, so that they cost nothing later."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from autograph.runtime.tracing.context import Site, current, make_dynamic
from autograph.runtime.tracing.heap import Place
from autograph.runtime.tracing.values import UNBOUND, Staged


class Record(Staged):
    """Its keys are a list's positions, a dict's keys, a set's members or an instance's attribute names."""

    __slots__ = ("known_class", "sites")
    known_class: type
    sites: frozenset[Site]

    @property
    def cls(self) -> type:
        return self.known_class

    def keys(self) -> list[Any]:
        raise NotImplementedError

    def get(self, key: Hashable) -> Any:
        """`UNBOUND` where there is no such key."""
        raise NotImplementedError

    def set(self, key: Hashable, value: Any) -> None:
        """`UNBOUND` deletes."""
        raise NotImplementedError

    def restructure(self, *added: Any) -> Any:
        """The real list or dict of the members, for the caller to change and to put `added` in."""
        make_dynamic(*self.sites)

    def values(self) -> list[Any]:
        return [self.get(key) for key in self.keys()]


class Local(Record):
    """One that the function itself made. Once `published`, a copy of it is part of the outside state."""

    __slots__ = ("members", "place", "published")

    def __init__(self, cls: type, members: Any, sites: frozenset[Site], published: bool = False) -> None:
        self.known_class = cls
        self.members = members
        self.sites = sites
        self.published = published
        self.place = _Contents(self)
        for site in sites:
            current().first_made.setdefault(site, self.place.born)

    def keys(self) -> list[Any]:
        return list(range(len(self.members)) if self.cls is list else self.members)

    def get(self, key: Any) -> Any:
        return self.members[key] if self.cls is list else self.members.get(key, UNBOUND)

    def set(self, key: Any, value: Any) -> None:
        if value is UNBOUND:
            del self.restructure()[key]
        else:
            self.restructure(value)[key] = value

    def restructure(self, *added: Any) -> Any:
        if self.published or self.cls is set:
            make_dynamic(*self.sites)
        lifetimes.note_change(self, added)
        current().heap.touch([self.place])
        return self.members


class _Contents(Place):
    def __init__(self, owner: Local) -> None:
        super().__init__("")
        self._owner = owner

    def read(self) -> Local:
        owner = self._owner
        return Local(owner.cls, owner.members.copy(), owner.sites, owner.published)

    def write(self, value: Local) -> None:
        self._owner.members = value.members.copy()
        self._owner.published = value.published


# Last, because the modules that it leads to need these classes as they load.
from autograph.runtime.tracing import lifetimes  # noqa: E402
