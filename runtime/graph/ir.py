"""Values, nodes, blocks and graphs. `ops.py` says what each kind of node means."""

from __future__ import annotations

import itertools
import shutil
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from autograph.runtime.errors import Location
from autograph.runtime.graph.types import ArrayType, DType, ObjectType, Type

next_serial = itertools.count(1).__next__


class Value:
    """The result of a node, or a parameter of a block. It is assigned once."""

    __slots__ = ("dims", "name", "node", "serial", "type")

    def __init__(self, type: Type, node: Node | None = None, name: str | None = None) -> None:
        self.type = type
        self.node = node
        self.name = name
        self.serial = next_serial()
        self.dims: tuple[Value, ...] | None = None  # an array's sizes, where its node's operands give them

    @property
    def dtype(self) -> DType:
        assert not isinstance(self.type, ObjectType)
        return self.type.dtype

    @property
    def shape(self) -> tuple[int | None, ...]:
        return self.type.shape if isinstance(self.type, ArrayType) else ()

    @property
    def is_array(self) -> bool:
        return isinstance(self.type, ArrayType)

    def __repr__(self) -> str:
        return f"<{self.name or 'value'}: {self.type}>"


class Const(Value):
    """A scalar (held as a Python number), a read-only array, or any object."""

    __slots__ = ("value",)

    def __init__(self, type: Type, value: Any) -> None:
        super().__init__(type)
        self.value = value


class Undefined(Value):
    """Fills a jump's argument that is never read on that path."""

    __slots__ = ()


class Following(NamedTuple):
    """Says of a node that NumPy would lay out its result in the memory order of other arrays.

    Attributes:
        models: Those arrays, all of one rank. There are none if NumPy's order cannot be told.
        axes: For each axis of the result, the models' axis that it stands for.
        only_fortran: Whether any order but Fortran's counts as C order.
        is_like: Whether NumPy sorts one model's axes by stride, so that those that are broadcast come last.
        is_pinned: Whether the node stays in C order all the same. A call is refused if that could change a value.
    """

    models: Sequence[Value]
    axes: Sequence[int]
    only_fortran: bool = False
    is_like: bool = False
    is_pinned: bool = False


class Node:
    __slots__ = ("attrs", "blocks", "following", "inputs", "location", "op", "outputs")

    def __init__(
        self,
        op: str,
        inputs: Iterable[Value] = (),
        attrs: dict[str, Any] | None = None,
        location: Location | None = None,
    ) -> None:
        self.op = op
        self.inputs = list(inputs)
        self.attrs = attrs or {}
        self.location = location
        self.outputs: list[Value] = []
        self.blocks: list[Block] = []
        self.following: Following | None = None

    @property
    def may_be_reordered(self) -> bool:
        return self.following is not None and not self.following.is_pinned

    @property
    def order_sources(self) -> list[Value]:
        """The first operands, whose memory order bears on the result's."""
        return self.inputs if self.op == "gather" else self.inputs[: self.op in ("view", "part", "reshape")]

    def add_output(self, type: Type) -> Value:
        self.outputs.append(Value(type, self))
        return self.outputs[-1]

    def __repr__(self) -> str:
        return f"<{self.op} node at {self.location}>"


class Block:
    """Nodes in program order. The last is a terminator. They may use any value of an enclosing block."""

    __slots__ = ("facts", "nodes", "params", "parent")

    def __init__(self, parent: Block | None = None, params: Sequence[Value] = ()) -> None:
        self.parent = parent
        self.params = list(params)
        self.nodes: list[Node] = []
        self.facts: dict[Any, Any] = {}  # what the builder knows from here on

    def recall(self, key: Any) -> Any:
        block: Block | None = self
        while block is not None:
            found = block.facts.get(key)
            if found is not None:
                return found
            block = block.parent
        return None

    def walk(self) -> Iterator[Node]:
        """Every node at any depth, each before the nodes inside it."""
        pending = [iter(self.nodes)]
        while pending:
            for node in pending[-1]:
                yield node
                if node.blocks:
                    pending.append(itertools.chain.from_iterable(block.nodes for block in node.blocks))
                    break
            else:
                pending.pop()


class Graph:
    """A function. The parameters of its body are its `inputs` and then its `captures`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.body = Block()
        self.capture_count = 0
        self.result_types: list[Type] = []
        self.variables: dict[str, Value] = {}

    @property
    def inputs(self) -> list[Value]:
        return self.body.params[: len(self.body.params) - self.capture_count]

    @property
    def captures(self) -> list[Value]:
        """Outside state that the function reads, in the order of first use."""
        return self.body.params[len(self.body.params) - self.capture_count :]

    @property
    def outputs(self) -> list[Value]:
        last = self.body.nodes[-1]
        return list(last.inputs) if last.op == "return" else []

    def value(self, name: str) -> Value:
        """The value last bound to a variable of the function, or the input of that name."""
        values = {param.name: param for param in reversed(self.body.params) if param.name} | self.variables
        if name not in values:
            known = ", ".join(sorted(values)) or "none"
            raise KeyError(f"{self.name} has no number or array in a variable {name!r}; it has: {known}")
        return values[name]

    def blocks(self) -> list[Block]:
        """The body, then every block inside it."""
        return [self.body, *(inner for node in self.body.walk() for inner in node.blocks)]

    def with_callees(self) -> list[Graph]:
        """This graph, then each graph that its `call` nodes reach."""
        graphs = [self]
        for graph in graphs:
            for node in graph.body.walk():
                if node.op == "call" and node.attrs["graph"] not in graphs:
                    graphs.append(node.attrs["graph"])
        return graphs

    def to_dot(self) -> str:
        """A picture, in Graphviz's language."""
        from autograph.runtime.graph.picture import draw

        return str(draw(self).source)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        """Jupyter shows the picture if Graphviz is installed, and else the text."""
        from autograph.runtime.graph.picture import draw

        picture = {"image/svg+xml": draw(self).pipe(format="svg", encoding="utf-8")} if shutil.which("dot") else {}
        return {"text/plain": str(self), **picture}

    def __str__(self) -> str:
        from autograph.runtime.graph.printer import format_graph

        return format_graph(self)
