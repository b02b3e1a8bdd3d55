"""Checks, after each host call that may run the user's code, what the rest of the trace takes to be unchanged.

That is the names of definitions, and the sizes of arrays. A check at each use would slow loops that call nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.hosts import RESHAPED, may_call_back
from autograph.runtime.graph.ir import Block, Graph, Node, Value, next_serial
from autograph.runtime.passes.aliases import Aliases
from autograph.runtime.tracing.context import Retrace, current

_MOST_PAIRS = 1000  # of a call and a definition
_ADVICE = "have it return the new value"


def note_definition(record: Any, key: str) -> None:
    tracer, b = current(), current().builder
    if not tracer.lessons.checks_each_definition:
        tracer.definitions_used[record, key] = next_serial()
    elif not record.has_written(key):
        b.require(record.is_as_at_entry(b, key), f"a host call rebound {str(record.path_of(key))!r}", _ADVICE)


def insert() -> None:
    tracer = current()
    graphs = tracer.graph.with_callees() if tracer.lessons.volatile else []
    calls = sum(may_call_back(node) for graph in graphs for node in graph.body.walk())
    if calls * len(tracer.definitions_used) > _MOST_PAIRS:
        tracer.lessons.checks_each_definition = True
        raise Retrace
    for graph in graphs:
        _Inserter(graph).edit(graph.body, list(tracer.guards.inputs))


class _Inserter:
    def __init__(self, graph: Graph) -> None:
        self._boxed = {node.inputs[0] for node in graph.body.walk() if node.op == "box"}
        self._aliases = Aliases(graph)

    def edit(self, block: Block, defined: list[Value]) -> None:
        """`defined` holds the values in scope."""
        count, nodes = len(defined), []
        defined += filter(self._may_change, block.params)
        for node in block.nodes:
            for inner in node.blocks:
                self.edit(inner, defined)
            if node.op == "try":
                calls = filter(_runs_users_code, node.blocks[0].nodes)
                node.blocks[1].nodes[:0] = [check for call in calls for check in _checks_after(call, defined)]
            nodes.append(node)
            if _runs_users_code(node):
                nodes += _checks_after(node, defined)
            defined += filter(self._may_change, node.outputs)
        block.nodes = nodes
        del defined[count:]

    def _may_change(self, value: Value) -> bool:
        is_visible = value in self._boxed or (value.node is not None and value.node.op == "unbox")
        return is_visible and value in current().builder.sizes_used and not self._aliases.may_be_undefined(value)


def _runs_users_code(node: Node) -> bool:
    return node.op == "call" or may_call_back(node)


def _checks_after(call: Node, arrays: Sequence[Value]) -> list[Node]:
    tracer, b = current(), Builder(Block())
    since, b.location = tracer.builder.followed_from.get(call, 0), call.location

    def require(holds: Value, text: str) -> None:
        b.refuse_unless(holds, f"{call.location}: {text}")

    for array in arrays:
        if tracer.builder.sizes_used.get(array, 0) > since:
            require(b.emit("matches", b.emit("box", array), to=array.type), RESHAPED)
    if call.op == "host":  # a called graph checks these itself
        for (record, key), last_use in tracer.definitions_used.items():
            if last_use > since and not record.has_written(key):
                text = f"this call rebound {str(record.path_of(key))!r}, which the function still uses"
                require(record.is_as_at_entry(b, key), f"{text}; {_ADVICE}")
    return b.block.nodes
