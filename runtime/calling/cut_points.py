"""Which values of a graph can be fed or fetched."""

from collections.abc import Iterable, Iterator

from autograph.runtime.calling import writes
from autograph.runtime.graph.dead_code import carried, initial, receivers
from autograph.runtime.graph.ir import Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import OPS
from autograph.runtime.graph.types import OBJECT


def outermost_values(graph: Graph) -> set[Value]:
    return {*graph.body.params, *(value for node in statements(graph.body.nodes) for value in node.outputs)}


def statements(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes that always run. Before each `scope` come those of its own that precede any way out of it."""
    for node in nodes:
        if node.op == "scope":
            for inner in statements(node.blocks[0].nodes[:-1]):
                if any(each.attrs.get("target") is node for each in with_inner(inner)):
                    break
                yield inner
        yield node


def with_inner(statement: Node) -> list[Node]:
    return [statement, *(node for block in statement.blocks for node in block.walk())]


def sometimes_undefined(graph: Graph) -> set[Value]:
    """The tracer reads these only under a test of the tag that travels with them."""
    edges: list[tuple[Value, Value]] = []
    for function in graph.with_callees():
        for node in function.body.walk():
            if node.op in ("exit", "repeat"):
                edges += zip(node.inputs, receivers(node), strict=True)
            elif node.op in ("while", "for"):
                edges += zip(initial(node), carried(node), strict=True)
                edges += zip(carried(node), node.outputs if node.op == "for" else (), strict=False)
            elif node.op == "call":
                edges += zip(node.inputs, node.attrs["graph"].body.params, strict=True)
                for inner in node.attrs["graph"].body.walk():
                    edges += zip(inner.inputs if inner.op == "return" else (), node.outputs, strict=False)
    found: set[Value] = set()
    while more := {to for source, to in edges if isinstance(source, Undefined) or source in found} - found:
        found |= more
    return found


def revived(graph: Graph, values: Iterable[Value]) -> list[Node] | None:
    """The nodes for values that the tracer removed as unused; `None` if they would not give the same at the end."""
    present, written = outermost_values(graph), writes.written_arrays(graph, escapes=("box",))
    in_graph, sources = set(graph.body.walk()), writes.memory_sources(graph)
    nodes, pending = set(), [value for value in values if value not in present]
    while pending:
        value = pending.pop()
        if isinstance(value, Const) or value.node in nodes:
            continue
        if value in present:
            if value.type == OBJECT or not written.isdisjoint(writes.with_sources([value], sources)):
                return None
        elif value.node is None or value.node in in_graph or value.node.op not in OPS:
            return None
        else:
            nodes.add(value.node)
            pending += value.node.inputs
    return sorted(nodes, key=lambda node: node.outputs[0].serial)
