"""Outside objects whose members are read one at a time.

Tracing never changes the real object. A write is recorded in the graph, where it happens in program order, and
in a place of the heap, where later reads find it.
"""

from __future__ import annotations

import builtins
import functools
import operator
import types
from collections.abc import Callable, Hashable
from typing import Any

from autograph.runtime.graph.builder import Builder, boxed
from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.ops import OPS, Missing
from autograph.runtime.graph.types import ArrayType
from autograph.runtime.tracing import boxing, classes, control, functions, kinds, outside, rechecks
from autograph.runtime.tracing.context import Retrace, builder, current, make_dynamic
from autograph.runtime.tracing.guards import Path
from autograph.runtime.tracing.heap import Place
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Array, Boxed, Staged, as_number, literal_key

_MOST_PAIRS_COMPARED = 1024


def is_simple_key(key: Any) -> bool:
    if type(key) is tuple:
        return all(map(is_simple_key, key))
    return key is None or type(key) in (str, bytes) or (not isinstance(key, Staged) and as_number(key) is not None)


class Outside(Record):
    """A list, a dict, or the attributes of an instance, a class, a module or a cell."""

    __slots__ = ("_entry_values", "_guarded_keys", "_is_namespace", "_written", "path", "real", "source")

    def __init__(self, real: Any, source: Value, path: Path, is_namespace: bool = False) -> None:
        self.known_class = type(real)
        self.sites = frozenset([path])
        self.real = real
        self.source = source
        self.path = path
        self._is_namespace = is_namespace  # a dict of globals, whose keys are never listed
        self._entry_values: dict[Hashable, Any] = {}
        self._written: dict[Hashable, Place] = {}
        self._guarded_keys = False

    @property
    def is_written(self) -> bool:
        return bool(self._written)

    def has_written(self, key: Any) -> bool:
        return key in self._written

    def boxed(self) -> Value:
        return current().guards.object_input(self.path, self.source)

    def keys(self) -> list[Any]:
        guards = current().guards
        if self.cls is list:
            if not self._guarded_keys:
                length = guards.emit("length", self.source)
                guards.expect(guards.equal(length, len(self.real)), self.path, "changed its length")
            keys = list(range(len(self.real)))
        else:
            keys = list(self.real)
            if not self._guarded_keys:
                guards.expect_call(self.path.then(".keys()"), _has_keys, self.source, list(map(literal_key, keys)))
        self._guarded_keys = True
        return keys

    def get(self, key: Any) -> Any:
        value = self._written[key].read() if key in self._written else self._entry_value(key)
        may_change = current().lessons.volatile and self.cls is not functools.partial
        return self._read_again(key, value) if may_change else value

    def set(self, key: Any, value: Any) -> None:
        old = self._entry_value(key)
        if self.cls in (list, dict) and not self._is_namespace and (old is UNBOUND or value is UNBOUND):
            make_dynamic(*self.sites)
        if key not in self._written:
            self._written[key] = Place("", old, born=0)
        current().heap.write(self._written[key], value)
        setter: Any
        deleter: Any
        if self.cls in (list, dict):
            setter, deleter = operator.setitem, operator.delitem
        elif isinstance(self.real, type):
            setter, deleter = type.__setattr__, type.__delattr__
        else:
            setter, deleter = classes.store_attribute(self.cls), delattr
        if value is UNBOUND:
            builder().host(deleter, self.boxed(), boxed(key))
        else:
            builder().host(setter, self.boxed(), boxed(key), boxing.box(value, boxing.Use.PUBLISH))

    def path_of(self, key: Any) -> Path:
        if self.cls is types.CellType:
            return self.path
        return self.path.then(f"[{key!r}]" if self.cls in (list, dict) and not self._is_namespace else f".{key}")

    def fetch(self, b: Any, owner: Value, key: Any) -> tuple[Any, Value]:
        """The real member as it is now, and the node that reads it from `owner` without running the user's code."""
        if self.cls is list:
            self.keys()
            return self.real[key], b.emit("item", owner, key)
        real = self.real
        if self.cls is not dict:
            if isinstance(real, type):
                return classes.own_attribute(real, key), b.host(classes.own_attribute, owner, boxed(key))
            if classes.is_stored_in_slot(self.cls, key):
                return OPS["attribute"].run(real, key), b.emit("attribute", owner, boxed(key))
            if not self.cls.__dictoffset__:
                return Missing, boxed(Missing)
            real, owner = object.__getattribute__(real, "__dict__"), b.emit("attribute", owner, boxed("__dict__"))
        return real.get(key, Missing), b.emit("lookup", owner, boxed(key))

    def _entry_value(self, key: Any) -> Any:
        if key not in self._entry_values:
            real, source = self.fetch(current().guards, self.source, key)
            self._entry_values[key] = outside.read(real, source, self.path_of(key))
        return self._entry_values[key]

    def _read_again(self, key: Any, expected: Any) -> Any:
        """A host call may have changed the member since the graph began."""
        is_wrapped = isinstance(expected, functions.OutsideFunction) and not expected.is_seen_by_user
        if is_wrapped or (self._is_definition(key, expected) and key not in self._written):
            rechecks.note_definition(self, key)
            return expected
        b = builder()
        now = self.fetch(b, self.boxed(), key)[1]
        name = repr(str(self.path_of(key)))
        hides_another = isinstance(self.real, type) or hasattr(builtins if self._is_namespace else self.cls, str(key))
        if expected is UNBOUND and hides_another and not (self._is_namespace or isinstance(self.real, type)):
            if key in current().lessons.set_on_unknown:
                return self._own_if_added(key, now, name)
            current().taken_as_inherited.add(key)
        is_callable_constant = callable(expected) and not isinstance(expected, Staged | types.MethodType)
        has_identity = isinstance(expected, Outside | functions.OutsideFunction) or is_callable_constant
        if has_identity or (expected is UNBOUND and hides_another):
            same = boxed(Missing) if expected is UNBOUND else boxing.box(expected, boxing.Use.READ)
            b.require(b.emit("is", now, same), f"a host call replaced {name}", "have it return the new value")
            return expected
        kind = _lasting_kind(expected)
        return _unboxed(now, kind, name) if kind else _if_present(now, lambda: Boxed(now))

    def _own_if_added(self, key: str, now: Value, name: str) -> Any:
        """An attribute that the instance takes from its class, until the function sets it through another name."""
        is_plain = not hasattr(type(classes.static_attribute(self.cls, key)), "__get__")
        kind = _lasting_kind(classes.class_attribute(self.cls, key)) if is_plain else None
        return _if_present(now, lambda: _unboxed(now, kind, name) if kind else Boxed(now))

    def is_as_at_entry(self, b: Builder, key: Any) -> Value:
        (real, now), value = self.fetch(b, self.boxed(), key), self._entry_values[key]
        is_input = isinstance(value, functions.OutsideFunction) and value.is_seen_by_user
        return b.emit("is", now, boxing.box(value, boxing.Use.READ) if is_input else boxed(real))

    def _is_definition(self, key: Any, value: Any) -> bool:
        """Whether it is what a `def`, a `class` or an `import` bound, or a builtin's name that nothing hides."""
        if value is UNBOUND:
            return self._is_namespace and hasattr(builtins, key)
        real = value.real if isinstance(value, functions.OutsideFunction) else value
        return isinstance(real, types.ModuleType) or (callable(real) and getattr(real, "__name__", None) == key)


def _lasting_kind(value: Any) -> kinds.Kind | None:
    """What a member must stay, whatever host calls do to it."""
    if isinstance(value, Array):
        return kinds.ArrayKind(ArrayType(value.value.dtype, (None,) * len(value.value.shape)))
    if as_number(value) is not None:
        return kinds.stored_kind(value)
    return kinds.BoxedKind(value.cls) if isinstance(value, Boxed) and value.cls else None


def _unboxed(now: Value, kind: kinds.Kind, name: str) -> Any:
    advice = "keep its type, or have the host call return the new value"
    return boxing.checked_unbox(now, kind, f"a host call changed {name} to something of another type", advice)


def _if_present(member: Value, read: Callable[[], Any]) -> Any:
    return control.branch(builder().emit("is", member, boxed(Missing)), lambda: UNBOUND, read)


def note_unknown_write(name: str) -> None:
    """An attribute is being set on an object that may be any of those from outside."""
    tracer = current()
    tracer.changes_unknown_object = True
    tracer.lessons.set_on_unknown.add(name)
    if name in tracer.taken_as_inherited:
        raise Retrace


def _has_keys(real: dict[Any, Any], keys: list[Hashable]) -> bool:
    return list(map(literal_key, real)) == keys


def as_record(value: Any) -> Any:
    """A list or a dict from outside that the trace holds as one object, to be read member by member instead.

    Anything else is returned as it is, and so is one that the graph might have changed unnoticed.
    """
    tracer = current()
    is_current = tracer.lessons.volatile or not tracer.calls  # each member is read anew, or nothing has run yet
    if isinstance(value, Boxed) and value.cls in (list, dict) and is_current and value.value in tracer.guards.inputs:
        for real, source, known in tracer.guards.known.values():
            if known is value:
                return Outside(real, source, tracer.guards.inputs[value.value].path)
    return value


def record_of(real: Any, name: str = "") -> Outside:
    """Of a class, a module or a dict of globals, which the trace holds as a constant."""
    if isinstance(real, types.ModuleType):
        real = vars(real)
    known = current().guards.known
    if id(real) not in known or not isinstance(known[id(real)][2], Outside):
        record = Outside(real, boxed(real), Path(name, root=id(real)), is_namespace=isinstance(real, dict))
        known[id(real)] = real, record.source, record
    found: Outside = known[id(real)][2]
    return found


def expect_distinct() -> None:
    """Objects that were distinct while tracing must stay so, if a write to one would show in the other."""
    guards = current().guards
    by_class: dict[type, list[tuple[Value, Any]]] = {}
    for real, source, value in guards.known.values():
        if isinstance(value, Outside) or (isinstance(value, Boxed) and type(real) in (list, dict, set)):
            by_class.setdefault(type(real), []).append((source, value))
    for group in by_class.values():
        changed = [isinstance(value, Boxed) or value.is_written for _, value in group]
        if sum(changed) * len(group) > _MOST_PAIRS_COMPARED:
            sources = guards.emit("tuple", *(source for source, _ in group))
            guards.expect_call(Path("which objects are shared"), _are_distinct, sources)
            continue
        for position, (source, value) in enumerate(group):
            for other_position, (other, _) in enumerate(group if changed[position] else ()):
                if other_position < position or not changed[other_position]:
                    path = value.path if isinstance(value, Outside) else Path("a container")
                    guards.expect(guards.negate(guards.emit("is", source, other)), path, "is now shared")


def _are_distinct(objects: tuple[Any, ...]) -> bool:
    return len(set(map(id, objects))) == len(objects)
