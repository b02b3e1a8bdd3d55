"""Which arrays of a graph may be changed."""

from collections.abc import Collection

from autograph.runtime.graph.ir import Graph, Node, Value
from autograph.runtime.graph.ops import OPS, Effect
from autograph.runtime.graph.types import OBJECT


def memory_sources(graph: Graph) -> dict[Value, list[Value]]:
    """For each array that is not fresh, those whose memory it may be part of."""
    sources: dict[Value, list[Value]] = {}
    for function in graph.with_callees():
        for node in function.body.walk():
            for receiver in _receivers(node):
                if receiver.is_array:
                    sources.setdefault(receiver, []).extend(value for value in node.inputs if value.is_array)
    return sources


def _receivers(node: Node) -> list[Value]:
    if node.op in ("view", "part", "reshape"):
        return node.outputs
    if node.op in ("while", "for", "exit", "repeat"):
        target = node.attrs.get("target", node)
        return [*target.outputs, *target.blocks[0].params]
    return [*node.outputs, *node.attrs["graph"].body.params] if node.op == "call" else []


def with_sources(arrays: list[Value], sources: dict[Value, list[Value]]) -> set[Value]:
    reached, pending = set(), list(arrays)
    while pending:
        if (value := pending.pop()) not in reached and value.is_array:
            reached.add(value)
            pending += sources.get(value, ())
    return reached


def is_write(node: Node) -> bool:
    return node.op in OPS and OPS[node.op].effect is Effect.WRITES


def written_arrays(graph: Graph, escapes: Collection[str]) -> set[Value]:
    """The operands of the kinds of node in `escapes` count as written, since other code gets them."""
    targets: list[Value] = []
    for function in graph.with_callees():
        for node in function.body.walk():
            targets += node.inputs if node.op in escapes else node.inputs[: is_write(node)]
    return with_sources(targets, memory_sources(graph))


def written_inputs(graph: Graph, escapes: Collection[str] = ("box",)) -> list[int]:
    """The positions of the array parameters that a write may reach."""
    written = written_arrays(graph, escapes)
    return [position for position, param in enumerate(graph.body.params) if param in written]


def changeable_inputs(graph: Graph) -> list[int]:
    """The arrays that the graph itself writes to; and every object, if it may change one."""
    written = written_arrays(graph, escapes=())
    nodes = (node for function in graph.with_callees() for node in function.body.walk())
    changes_objects = any(node.op == "host" or (node.op == "unbox" and node.outputs[0] in written) for node in nodes)
    params = enumerate(graph.body.params)
    return [position for position, param in params if param in written or (changes_objects and param.type == OBJECT)]
