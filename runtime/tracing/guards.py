"""The reads that a trace assumed, as a graph of their own that runs before each call."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from autograph.runtime.graph.builder import Builder, Operand, boxed
from autograph.runtime.graph.ir import Const, Graph, Value
from autograph.runtime.graph.types import OBJECT, Type


class GuardMiss(Exception):
    """A trace does not fit a call."""


class Path(NamedTuple):
    """How an outside value is reached. `argument` is the position of the argument that it starts from, if any."""

    text: str
    argument: int | None = None
    root: Hashable = None

    def __str__(self) -> str:
        return self.text

    def then(self, step: str) -> "Path":
        return self._replace(text=self.text + step if self.text else step.lstrip("."))


class Input(NamedTuple):
    """An outside value that the graph takes as a parameter. `source` is its object in the guards' graph."""

    path: Path
    source: Value
    type: Type
    python: bool


History = dict[Hashable, Any]
"""What a function's earlier traces saw at each path, so that what varies becomes an input."""


class Guards(Builder):
    def __init__(self, name: str, argument_count: int, history: History) -> None:
        self.graph = Graph(name)
        self.graph.body.params = [Value(OBJECT) for _ in range(argument_count)]
        super().__init__(self.graph.body)
        self.history = history
        self.inputs: dict[Value, Input] = {}
        self.known: dict[int, tuple[Any, Value, Any]] = {}  # by id: the object, its source, what stands for it
        self.containers: list[tuple[Any, Value, Any]] = []  # likewise, those whose members' kinds are tracked
        self._objects: dict[Value, Value] = {}

    def expect(self, holds: Operand, path: Path, change: str = "changed") -> None:
        self.check(holds, GuardMiss, f"{path} {change}".replace("{", "{{").replace("}", "}}"))

    def expect_same(self, source: Value, expected: Any, path: Path, change: str = "changed") -> None:
        self.expect(self.emit("is", source, boxed(expected)), path, change)

    def expect_class(self, source: Value, cls: type, path: Path) -> None:
        if not isinstance(source, Const):
            self.expect_same(self.emit("type", source), cls, path, f"is no longer of class {cls.__name__}")

    def expect_call(self, path: Path, predicate: Any, source: Value, *constants: Any) -> None:
        self.expect_same(self.host(predicate, source, *map(boxed, constants)), True, path)

    def input(self, path: Path, source: Value, type: Type, python: bool = False) -> Value:
        value = Value(type, name=path.text)
        self.inputs[value] = Input(path, source, type, python)
        return value

    def object_input(self, path: Path, source: Value) -> Value:
        if isinstance(source, Const):
            return source
        if source not in self._objects:
            self._objects[source] = self.input(path, source, OBJECT)
        return self._objects[source]

    def has_varied(self, path: Path, topic: object, observation: Hashable, tolerated: int = 1) -> bool:
        """Notes an observation; true once more than `tolerated` different ones were made."""
        seen = self.history.setdefault((path, topic), set())
        if len(seen) <= tolerated:
            seen.add(observation)
        return len(seen) > tolerated
