"""The `numpy` back end: runs each node with NumPy. It is the oracle for the others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.liveness import dying_objects
from autograph.runtime.graph.ops import OPS
from autograph.runtime.graph.types import ScalarType
from autograph.runtime.signals import GATE, gated
from autograph.runtime.tracebacks import add_location

_Jump = tuple[Node, list[Any]]
_Dying = Mapping[Node | Block, Sequence[Value]]


class _Values(dict[Value, Any]):
    def __init__(self, dying: _Dying) -> None:
        self.dying = dying

    def drop_after(self, finished: Node | Block) -> None:
        for value in self.dying.get(finished, ()):
            self.pop(value, None)

    def __missing__(self, value: Value) -> Any:
        if isinstance(value, Undefined):
            return value.dtype.type(0) if isinstance(value.type, ScalarType) else None
        assert isinstance(value, Const)
        self[value] = value.dtype.type(value.value) if isinstance(value.type, ScalarType) else value.value
        return self[value]


def run_graph(graph: Graph, arguments: Sequence[Any], dying: _Dying | None = None) -> list[Any]:
    """Scalars go in and come out as NumPy scalars."""
    with np.errstate(all="ignore"):
        return _run_body(graph, arguments, dying or {})


def _run_body(graph: Graph, arguments: Sequence[Any], dying: _Dying) -> list[Any]:
    values = _Values(dying)
    try:
        return _run_block(graph.body, arguments, values)[1]
    finally:
        values.clear()  # an exception's traceback would keep them, and itself among them


def compile_entry(graph: Graph, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a callable of a graph from objects to an object.

    A call with keywords, with another number of arguments, or for which the graph returns nothing, goes to
    `otherwise`.
    """
    has_try = any(node.op == "try" for each in graph.with_callees() for node in each.body.walk())
    run = gated()(run_graph) if has_try else run_graph
    dying = dying_objects(graph)  # a generator is closed when it is dropped

    def entry(*args: Any, **kwargs: Any) -> Any:
        if not kwargs and len(args) == len(graph.body.params) and (results := run(graph, args, dying)):
            return results[0]
        return otherwise(*args, **kwargs)

    return entry


def _run_block(block: Block, arguments: Sequence[Any], values: _Values) -> _Jump:
    """Runs up to the `exit`, `repeat` or `return` that leaves the block."""
    values.update(zip(block.params, arguments, strict=True))
    for node in block.nodes:
        inputs = [values[value] for value in node.inputs]
        if node.op in OPS:
            was_open = GATE.is_open
            try:
                if node.op in ("poll", "host"):
                    GATE.open()
                result = OPS[node.op].run(*inputs, **node.attrs)
            except BaseException as error:
                inside = error.__traceback__ and error.__traceback__.tb_next
                add_location(error.with_traceback(inside and inside.tb_next), node.location)
                raise
            finally:
                GATE.is_open = was_open
            if node.outputs:
                values[node.outputs[0]] = result
        elif node.blocks:
            jump, results = _run_control(node, inputs, values)
            if jump is not node and jump.attrs.get("target") is not node:
                values.drop_after(block)
                return jump, results
            values.update(zip(node.outputs, results, strict=True))
            results.clear()  # an exception among them has, by its traceback, the frames that passed this list on
        elif node.op == "call":
            GATE.let_through()
            results = _run_body(node.attrs["graph"], inputs, values.dying)
            values.update(zip(node.outputs, results, strict=True))
        elif node.op == "raise":
            raise add_location(inputs.pop(), node.location)
        elif node.op != "unreachable":
            values.drop_after(block)
            return node, inputs
        if node in values.dying:
            values.drop_after(node)
        result, results = None, []
    raise AssertionError("a graph reached its unreachable end")


def _run_control(node: Node, inputs: list[Any], values: _Values) -> _Jump:
    body = node.blocks[0]
    if node.op == "if":
        return _run_block(body if inputs[0] else node.blocks[1], (), values)
    if node.op == "scope":
        return _run_block(body, (), values)
    if node.op == "try":
        try:
            return _run_block(body, (), values)
        except BaseException as error:
            caught = [error]
        try:
            return _run_block(node.blocks[1], caught, values)
        finally:
            caught.clear()  # its traceback has this frame
    if node.op == "while":
        while True:
            jump, inputs = _run_block(body, inputs, values)
            if jump.op != "repeat" or jump.attrs["target"] is not node:
                return jump, inputs
    start, stop, *state = inputs
    for index in range(start, stop, node.attrs["step"]):
        jump, state = _run_block(body, [np.int64(index), *state], values)
        if jump.attrs.get("target") is not node:
            return jump, state
    return node, state
