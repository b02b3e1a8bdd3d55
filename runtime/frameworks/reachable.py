"""Finds every place that some blocks, or the functions that they call, could write to.

A framework runs a block once, whatever the data, so a write that went unnoticed would happen on the wrong paths.
The search follows only attributes that the user's code names, which keeps it out of the frameworks' own objects,
unless that code can compute a name.
"""

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinMethodType, CellType, CodeType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

from autograph.runtime.errors import Location
from autograph.runtime.frameworks.places import (
    Attribute,
    Attributes,
    Contents,
    Global,
    Place,
    StagedList,
    StagedListContents,
    Variable,
    host_state,
)
from autograph.runtime.state import UNBOUND, Block, cells_of, is_ours

FRAMEWORK_PACKAGES = frozenset({"jax", "jaxlib", "keras", "tensorflow", "torch"})
_LIBRARIES = FRAMEWORK_PACKAGES | sys.stdlib_module_names | {"autograph", "numpy", "scipy"}
_CALLED_WITHOUT_NAMING = ("__call__", "__enter__", "__exit__", "__iadd__", "__setitem__", "call", "forward")
_WRITING_ANY_NAME = frozenset({"setattr", "delattr", "__setattr__", "__delattr__", "vars", "__dict__"})
_READING_ANY_NAME = frozenset({"getattr", "vars", "__dict__"})
_ATOMS = frozenset({bool, int, float, complex, str, bytes, range, type(None), type(UNBOUND)})


def package_of(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def _user_frames() -> Iterator[FrameType]:
    """The user's calls under way, from the innermost."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if not is_ours(frame) and package_of(frame.f_globals.get("__name__")) not in FRAMEWORK_PACKAGES:
            yield frame
        frame = frame.f_back


def location_behind_framework() -> Location:
    """The user's line, for code that a framework calls."""
    frames = list(_user_frames())
    frame = next((f for f in frames if package_of(f.f_globals.get("__name__")) not in _LIBRARIES), frames[0])
    return Location(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name)


def variable_holding(is_wanted: Callable[[Any], bool]) -> str | None:
    """The name of a variable, in any of the user's calls under way, whose value is wanted."""
    return next((name for frame in _user_frames() for name, value in frame.f_locals.items() if is_wanted(value)), None)


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[str, ...]:
    nested = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names_in(constant))
    return tuple(dict.fromkeys((*code.co_names, *nested)))


class Reachable:
    """
    Attributes:
        places: Each holds the value that it had when the search ran.
        references: How many times the search came upon each object, by its id.
    """

    def __init__(
        self,
        blocks: Iterable[Block],
        local_names: frozenset[str],
        lookup: Callable[[Any, str], Any],
        is_opaque: Callable[[Any], bool],
    ) -> None:
        self.places: dict[Any, Place] = {}
        self.references: dict[int, int] = {}
        self._kept_alive: list[Any] = []
        self._local_names, self._lookup, self._is_opaque = local_names, lookup, is_opaque
        self._names = dict.fromkeys(_CALLED_WITHOUT_NAMING)
        self._owners: list[tuple[str, Any]] = []
        self._read_in_full: set[int] = set()
        self._pending: deque[tuple[str, Any, bool]] = deque()
        for block in blocks:
            self._add_function(block)
        self._search()

    def variable(self, cell: CellType) -> Variable:
        place = self.places[id(cell)]
        assert isinstance(place, Variable)
        return place

    def _search(self) -> None:
        names_tried: dict[int, int] = {}
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            # A function that was found late may name attributes of an object that was found early.
            names = list(self._names)
            for label, owner in self._owners:
                for name in names[names_tried.get(id(owner), 0) :]:
                    self._add_attribute(f"{label}.{name}", owner, name)
                names_tried[id(owner)] = len(names)
                self._add_computed_attributes(label, owner)

    def _add_computed_attributes(self, label: str, owner: Any) -> None:
        if isinstance(owner, ModuleType) and package_of(owner.__name__) in _LIBRARIES:
            return
        key = (id(owner), "attributes")
        if key not in self.places and not _WRITING_ANY_NAME.isdisjoint(self._names):
            self.places[key] = Attributes(label, owner, self._lookup)
        if id(owner) not in self._read_in_full and not _READING_ANY_NAME.isdisjoint(self._names):
            self._read_in_full.add(id(owner))
            # A library's private attributes are its own business, and may change whenever it is called.
            is_own = all(package_of(cls.__module__) not in _LIBRARIES for cls in type(owner).__mro__[:-1])
            for name, value in Attributes(label, owner, self._lookup).saved.items():
                if name not in self._names and (is_own or not name.startswith("_")):
                    self._pending.append((f"{label}.{name}", value, False))

    def _visit(self, label: str, value: Any, local: bool) -> None:
        if type(value) in _ATOMS:
            return
        self.references[id(value)] = self.references.get(id(value), 0) + 1
        if self.references[id(value)] > 1:
            if not local and id(value) in self.places:
                self.places[id(value)].local = False
            return
        self._kept_alive.append(value)
        if isinstance(value, StagedList):
            self.places[id(value)] = StagedListContents(label, value)
            return
        if self._is_opaque(value):
            return
        if isinstance(value, list | dict | set | deque):
            self.places[id(value)] = Contents(label, local, value)
        if isinstance(value, list | dict | tuple | deque):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            self._pending += ((f"{label}[{key!r}]", item, local) for key, item in items if type(item) not in _ATOMS)
        elif isinstance(value, FunctionType):
            if package_of(value.__globals__.get("__name__")) not in _LIBRARIES:
                self._add_function(value)
            self._pending.append((label, getattr(value, "__wrapped__", None), False))
        elif isinstance(value, functools.partial):
            self._pending += ((label, part, local) for part in (value.func, *value.args, *value.keywords.values()))
        elif isinstance(value, property):
            self._pending += ((label, accessor, False) for accessor in (value.fget, value.fset))
        elif isinstance(value, MethodType | BuiltinMethodType | staticmethod | classmethod):
            self._pending += ((label, getattr(value, part, None), local) for part in ("__func__", "__self__"))
        elif place := host_state(label, value):
            self.places[id(value)] = place
        elif not isinstance(value, type) or package_of(value.__module__) not in _LIBRARIES:
            self._owners.append((label, value))
            classes = value.__bases__ if isinstance(value, type) else (type(value),)
            self._pending += ((cls.__name__, cls, False) for cls in classes)

    def _add_function(self, function: Block) -> None:
        names = _names_in(function.__code__)
        self._names |= dict.fromkeys(names)
        for name, cell in cells_of(function).items():
            if id(cell) not in self.places:
                self._add(id(cell), Variable(name, name in self._local_names, cell))
        namespace = function.__globals__
        if package_of(namespace.get("__name__")) not in _LIBRARIES:
            if "globals" in names:
                self.places.setdefault(id(namespace), Contents("globals()", False, namespace))
            for name in names:
                if (id(namespace), name) not in self.places:
                    self._add((id(namespace), name), Global(name, namespace))

    def _add_attribute(self, label: str, owner: Any, name: str) -> None:
        if isinstance(owner, ModuleType) and package_of(owner.__name__) in _LIBRARIES:
            # A library may load its attributes lazily. What matters is that `random.random` leads to a generator.
            self._pending.append((label, vars(owner).get(name), False))
        else:
            self._add((id(owner), name, "attribute"), Attribute(label, owner, name, self._lookup))

    def _add(self, key: Any, place: Place) -> None:
        self.places[key] = place
        self._pending.append((place.label, place.saved, place.local))
