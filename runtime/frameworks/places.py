"""The places that a block can write to, each of which can be read, compared and put back."""

import abc
import copy
import dataclasses
import operator
import random
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from types import CellType
from typing import Any

import numpy as np

from autograph.runtime.frameworks.array_type import NUMBER_KINDS
from autograph.runtime.state import UNBOUND, read_cell

IMMUTABLE_TYPES = (*NUMBER_KINDS, str, bytes, range, type(None))


def is_same(first: Any, second: Any) -> bool:
    """Equal constants are the same too. Comparing text tells 0.0 from -0.0, and finds NaN equal to itself."""
    if first is second:
        return True
    return type(first) is type(second) and type(first) in IMMUTABLE_TYPES and repr(first) == repr(second)


class Place(abc.ABC):
    """`label` is what the user calls it. Only a `local` place can take a staged value; others outlive the trace."""

    def __init__(self, label: str, local: bool = False) -> None:
        self.label = label
        self.local = local
        self.saved = self.read()

    @abc.abstractmethod
    def read(self) -> Any: ...

    @abc.abstractmethod
    def write(self, value: Any) -> None: ...

    def reset(self, value: Any) -> None:
        """Writes a value that does not count as a change."""
        self.write(value)
        self.saved = value

    def has_changed(self) -> bool:
        return not is_same(self.saved, self.read())


class Variable(Place):
    def __init__(self, label: str, local: bool, cell: CellType) -> None:
        self.cell = cell
        super().__init__(label, local)

    def read(self) -> Any:
        return read_cell(self.cell)

    def write(self, value: Any) -> None:
        self.cell.cell_contents = value
        if value is UNBOUND:
            del self.cell.cell_contents


class Global(Place):
    def __init__(self, name: str, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        super().__init__(name)

    def read(self) -> Any:
        return self._namespace.get(self.label, UNBOUND)

    def write(self, value: Any) -> None:
        self._namespace[self.label] = value
        if value is UNBOUND:
            del self._namespace[self.label]


class Attribute(Place):
    def __init__(self, label: str, owner: Any, name: str, lookup: Callable[[Any, str], Any]) -> None:
        self._owner, self._name, self._lookup = owner, name, lookup
        super().__init__(label)

    def read(self) -> Any:
        return self._lookup(self._owner, self._name)

    def write(self, value: Any) -> None:
        if value is UNBOUND:
            delattr(self._owner, self._name)
        elif dataclasses.is_dataclass(type(self._owner)):  # it may be frozen
            object.__setattr__(self._owner, self._name, value)
        else:
            setattr(self._owner, self._name, value)


class Attributes(Place):
    """All that an object stores, for code that computes the names. `label` comes to name the one that changed."""

    def __init__(self, label: str, owner: Any, lookup: Callable[[Any, str], Any]) -> None:
        self._owner_label, self._owner, self._lookup = label, owner, lookup
        super().__init__(label)

    def read(self) -> Any:
        stored = {name: self._lookup(self._owner, name) for name in dir(self._owner) if not name.startswith("__")}
        return {name: value for name, value in stored.items() if value is not UNBOUND}

    def write(self, value: Any) -> None:
        for name in self._differences(value):
            Attribute(name, self._owner, name, self._lookup).write(value.get(name, UNBOUND))

    def has_changed(self) -> bool:
        if names := self._differences(self.saved):
            self.label = f"{self._owner_label}.{names[0]}"
        return bool(names)

    def _differences(self, other: Mapping[str, Any]) -> list[str]:
        now = self.read()
        return [name for name in {**now, **other} if not is_same(now.get(name, UNBOUND), other.get(name, UNBOUND))]


class Contents(Place):
    """What a list, deque, set or dict holds."""

    def __init__(self, label: str, local: bool, container: Any) -> None:
        self.container = container
        super().__init__(label, local and not isinstance(container, set))

    def read(self) -> Any:
        return dict(self.container) if isinstance(self.container, dict) else list(self.container)

    def write(self, value: Any) -> None:
        self.container.clear()
        (self.container.extend if isinstance(self.container, list | deque) else self.container.update)(value)

    def has_changed(self) -> bool:
        now = self.read()
        if len(now) != len(self.saved) or not all(map(is_same, now, self.saved)):
            return True
        return isinstance(now, Mapping) and not all(map(is_same, now.values(), self.saved.values()))


class StagedList:
    """Stands in for a list that grows under staged control flow. `contents` is replaced, never changed in place."""

    contents: Any
    origin: list[Any] | None = None
    """The list that this took over from."""


class StagedListContents(Place):
    def __init__(self, label: str, owner: StagedList) -> None:
        self._owner = owner
        super().__init__(label, local=True)

    def read(self) -> Any:
        return self._owner.contents

    def write(self, value: Any) -> None:
        self._owner.contents = value


class HostState(Place):
    """A NumPy array, an iterator or a random generator: a change to one can be noticed, but not staged."""

    def __init__(self, label: str, fingerprint: Callable[[], Any]) -> None:
        self._fingerprint = fingerprint
        super().__init__(label)

    def read(self) -> Any:
        return self._fingerprint()

    def write(self, value: Any) -> None:
        """Nothing staged can have been stored here, so there is nothing to take back."""

    def has_changed(self) -> bool:
        return bool(self.saved != self.read())


def host_state(label: str, value: Any) -> HostState | None:
    if isinstance(value, np.ndarray | bytearray):
        return HostState(label, lambda: hash(value.tobytes() if isinstance(value, np.ndarray) else bytes(value)))
    if isinstance(value, random.Random) and not isinstance(value, random.SystemRandom):
        return HostState(label, value.getstate)
    if isinstance(value, np.random.Generator | np.random.RandomState):
        return HostState(label, lambda: copy.deepcopy(value).bytes(16))
    if isinstance(value, Iterator) and type(value).__module__ == "builtins":
        return HostState(label, lambda: (operator.length_hint(value), _generator_position(value)))
    return None


def _generator_position(iterator: Any) -> Any:
    frame = getattr(iterator, "gi_frame", None)
    return frame and (frame.f_lasti, [id(value) for value in frame.f_locals.values()])
