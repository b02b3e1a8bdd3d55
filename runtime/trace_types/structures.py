"""The types of values that have members: tuples, lists, dicts and records."""

import abc
import copy
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from autograph.runtime.trace_types import plain_data, record_classes
from autograph.runtime.trace_types.base import Leaf, TraceType
from autograph.runtime.trace_types.literals import Literal


class Structure(TraceType):
    """A class, and a type for each key. The order of the keys matters only to `unflatten`."""

    def __init__(self, cls: type, members: Mapping[Any, TraceType]) -> None:
        self.cls = cls
        self.members = dict(members)

    @abc.abstractmethod
    def _members_of(self, value: Any) -> dict[Any, Any] | None:
        """`None` if the value is not this kind of container."""

    @abc.abstractmethod
    def _build(self, members: dict[Any, Any]) -> Any: ...

    def _step(self, key: Any) -> str:
        return f"[{key!r}]"

    def _layout(self) -> tuple[type, frozenset[Literal]]:
        return self.cls, frozenset(map(Literal, self.members))

    def _flat_order(self) -> Iterable[Any]:
        return self.members

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and (self._layout(), self.members) == (other._layout(), other.members)

    def __hash__(self) -> int:
        return hash((self.cls, frozenset(self.members.items())))

    def __repr__(self) -> str:
        return f"{self.cls.__name__}({', '.join(f'{key}: {type}' for key, type in self.members.items())})"

    def join(self, other: TraceType) -> TraceType | None:
        if not isinstance(other, Structure) or self._layout() != other._layout():
            return None
        joined = copy.copy(self)
        joined.members = {}
        for key, type in self.members.items():
            if (member := type.join(other.members[key])) is None:
                return None
            joined.members[key] = member
        return joined

    def cast(self, value: Any, path: str = "the value") -> Any:
        given = self._members_of(value)
        if given is None or frozenset(map(Literal, given)) != self._layout()[1]:
            raise self.misfit(value, path)
        members = {key: self.members[key].cast(member, path + self._step(key)) for key, member in given.items()}
        is_unchanged = type(value) is self.cls and all(map(operator.is_, members.values(), given.values()))
        return value if is_unchanged else self._build(members)

    def leaf_types(self) -> list[Leaf]:
        return [leaf for key in self._flat_order() for leaf in self.members[key].leaf_types()]

    def flatten(self, value: Any) -> list[Any]:
        given = self._members_of(value) or {}
        return [leaf for key in self._flat_order() for leaf in self.members[key].flatten(given[key])]

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        members = {key: self.members[key].unflatten(leaves) for key in self._flat_order()}
        return self._build({key: members[key] for key in self.members})


class SequenceType(Structure, tag="sequence"):
    """A tuple or a list, of one length."""

    def __init__(self, cls: type, members: Iterable[TraceType]) -> None:
        super().__init__(cls, dict(enumerate(members)))

    def __repr__(self) -> str:
        if len(self.members) > 3 and len(set(self.members.values())) == 1:
            return f"{self.cls.__name__}({len(self.members)} of {self.members[0]})"
        return f"{self.cls.__name__}({', '.join(map(str, self.members.values()))})"

    def _members_of(self, value: Any) -> dict[Any, Any] | None:
        return dict(enumerate(value)) if type(value) in (tuple, list) else None

    def _build(self, members: dict[Any, Any]) -> Any:
        return self.cls(members.values())

    def state(self) -> Any:
        return [self.cls.__name__, [type.to_json() for type in self.members.values()]]

    @classmethod
    def from_state(cls, state: Any) -> Self:
        return cls({"tuple": tuple, "list": list}[state[0]], map(TraceType.from_json, state[1]))


class DictType(Structure, tag="dict"):
    """Equal types flatten alike, whatever the order of their keys."""

    def __init__(self, members: Mapping[Any, TraceType]) -> None:
        super().__init__(dict, members)

    def _flat_order(self) -> Iterable[Any]:
        return sorted(self.members, key=repr)

    def _members_of(self, value: Any) -> dict[Any, Any] | None:
        return value if type(value) is dict else None

    def _build(self, members: dict[Any, Any]) -> Any:
        return members

    def state(self) -> Any:
        return [[plain_data.encode(key), type.to_json()] for key, type in self.members.items()]

    @classmethod
    def from_state(cls, state: Any) -> Self:
        return cls({plain_data.decode(key): TraceType.from_json(type) for key, type in state})


class RecordType(Structure, tag="record"):
    """An instance that is no more than the named attributes. It is rebuilt without a call of its `__init__`."""

    def _step(self, key: Any) -> str:
        return f".{key}"

    def _flat_order(self) -> Iterable[Any]:
        return sorted(self.members)

    def _members_of(self, value: Any) -> dict[Any, Any] | None:
        if type(value) is not self.cls and not record_classes.stands_for(self.cls, type(value)):
            return None
        return {name: getattr(value, name) for name in self.members if hasattr(value, name)}

    def _build(self, members: dict[Any, Any]) -> Any:
        if issubclass(self.cls, tuple):
            return tuple.__new__(self.cls, [members[name] for name in record_classes.fields_of(self.cls) or ()])
        instance = object.__new__(self.cls)
        for name, member in members.items():
            object.__setattr__(instance, name, member)
        return instance

    def state(self) -> Any:
        return [record_classes.encode(self.cls), {name: type.to_json() for name, type in self.members.items()}]

    @classmethod
    def from_state(cls, state: Any) -> Self:
        return cls(record_classes.decode(state[0]), {name: TraceType.from_json(t) for name, t in state[1].items()})
