"""The nodes that are being differentiated: where each one sits, and how to put more between them."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, NoReturn

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.ir import Block, Const, Node, Undefined, Value

LOOPS = ("for", "while")


def refuse_at(node: Node, cause: str, advice: str) -> NoReturn:
    raise StagingError(f"{node.location}: {cause}; {advice}")


def require(b: Builder, holds: Value, cause: str, advice: str) -> None:
    """Refuses those calls on which a test fails."""
    b.check(holds, StagingError, f"{b.location}: {cause}; {advice}".replace("{", "{{").replace("}", "}}"))


def substitute(block: Block, replacements: Mapping[Value, Value]) -> None:
    for node in block.walk():
        node.inputs = [replacements.get(value, value) for value in node.inputs]
        for output in node.outputs:
            output.dims = output.dims and tuple(replacements.get(size, size) for size in output.dims)


class Point(NamedTuple):
    """The gap in a block before the node at `position`."""

    block: Block
    position: int


class Region:
    """A block that ends in `return`. A path that raises, or whose block is still open, never gets there."""

    def __init__(self, body: Block) -> None:
        self.body = body
        self.first: dict[Node, int] = {}  # in program order
        self.last: dict[Node, int] = {}  # of the nodes inside it
        self.owner: dict[Block, Node] = {}
        self.jumps: defaultdict[tuple[str, Node | None], list[Node]] = defaultdict(list)
        self._before: dict[Node, Point] = {}
        self._defined: dict[Value, Point] = {}
        self._insertions: dict[Point, Builder] = {}
        self._scan(body)

    def _scan(self, block: Block) -> None:
        self._defined.update(dict.fromkeys(block.params, Point(block, 0)))
        for position, node in enumerate(block.nodes):
            self.first[node], self._before[node] = len(self.first), Point(block, position)
            self._defined.update(dict.fromkeys(node.outputs, Point(block, position + 1)))
            if node.op in ("exit", "repeat", "return"):
                self.jumps[node.op, node.attrs.get("target")].append(node)
            for inner in node.blocks:
                self.owner[inner] = node
                self._scan(inner)
            self.last[node] = len(self.first) - 1

    @property
    def nodes(self) -> list[Node]:
        return list(self.first)

    def before(self, node: Node) -> Point:
        return self._before[node]

    def after(self, node: Node) -> Point:
        block, position = self._before[node]
        return Point(block, position + 1)

    def definition(self, value: Value) -> Point:
        """The first point at which a value can be used."""
        return self._defined.get(value, Point(self.body, 0))

    def is_free(self, value: Value) -> bool:
        return value not in self._defined and not isinstance(value, Const | Undefined)

    def enclosing(self, block: Block) -> Iterator[Node]:
        """Innermost first."""
        while block in self.owner:
            yield self.owner[block]
            block = self._before[self.owner[block]].block

    def loop_around(self, point: Point) -> Node | None:
        return next((node for node in self.enclosing(point.block) if node.op in LOOPS), None)

    def contains(self, outer: Node, inner: Node) -> bool:
        return self.first[outer] <= self.first[inner] <= self.last[outer]

    def is_defined_in(self, node: Node, value: Value) -> bool:
        return node in self.enclosing(self.definition(value).block)

    def escapes(self, loop: Node) -> list[Node]:
        """The jumps that end a loop from inside it."""
        jumps = (node for node in loop.blocks[0].walk() if node.op in ("exit", "repeat"))
        return [jump for jump in jumps if (jump.op, jump.attrs["target"]) == ("exit", loop) or self._leaves(jump, loop)]

    def _leaves(self, jump: Node, node: Node) -> bool:
        return not self.contains(node, jump.attrs["target"])

    def builder_at(self, point: Point, location: Location | None) -> Builder:
        """Its nodes join the region when `apply_insertions` is called."""
        b = self._insertions.setdefault(point, Builder(Block()))
        b.location = location
        return b

    def redefine(self, node: Node, compute: Callable[[Builder, Value], Value]) -> None:
        """Puts a new node's result, computed from a node's output, in place of that output for all its users."""
        b, original = self.builder_at(self.after(node), node.location), node.outputs.pop()
        result = compute(b, node.add_output(original.type))
        assert result.node is not None
        original.node, result.node.outputs = result.node, [original]
        substitute(b.block, {result: original})

    def apply_insertions(self) -> "Region":
        for (block, position), b in sorted(self._insertions.items(), key=lambda entry: -entry[0].position):
            block.nodes[position:position] = b.block.nodes
        return Region(self.body)
