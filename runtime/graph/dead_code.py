"""Removes the nodes, outputs and carried values that nothing needs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from autograph.runtime.graph.ir import Block, Graph, Node, Value
from autograph.runtime.graph.ops import OPS, Effect

T = TypeVar("T")


def has_effect(node: Node) -> bool:
    """Whether a node matters even if its results are unused. A `while` might not end."""
    if node.op in OPS:
        return OPS[node.op].effect not in (Effect.PURE, Effect.READS)
    return node.op in ("while", "call", "return", "raise", "poke")


def carried(loop: Node) -> list[Value]:
    return loop.blocks[0].params[loop.op == "for" :]


def initial(loop: Node) -> list[Value]:
    return loop.inputs[2 * (loop.op == "for") :]


def receivers(jump: Node) -> list[Value]:
    """The outputs or parameters that an `exit` or `repeat` passes its operands to."""
    target: Node = jump.attrs["target"]
    return carried(target) if jump.op == "repeat" else target.outputs


def transfers(node: Node) -> Iterator[tuple[Value, Value]]:
    """The pairs (value, parameter or output that receives it) of a jump or a loop."""
    if node.op in ("exit", "repeat"):
        yield from zip(node.inputs, receivers(node), strict=True)
    elif node.op in ("while", "for"):
        yield from zip(initial(node), carried(node), strict=True)
        if node.op == "for":
            yield from zip(carried(node), node.outputs, strict=True)


def _order_origins(node: Node, seen: set[Value]) -> Iterator[Value]:
    """The arrays from which its result takes its memory order, and whose own order no operation gives."""
    pending = [each for each in node.following.models if each not in node.inputs] if node.following else []
    while pending:
        if (array := pending.pop()) not in seen:
            seen.add(array)
            if not (maker := array.node) or maker.op not in OPS or maker.op == "unbox":
                yield array
            else:
                pending += [*maker.order_sources, *(maker.following.models if maker.following else ())]


def needed(graph: Graph, is_root: Callable[[Node], bool] = has_effect, keeps_orders: bool = False) -> set[Value | Node]:
    """The roots, and every value and node that they depend on through data or control; perhaps also memory order."""
    needs: defaultdict[Value | Node, list[Value | Node]] = defaultdict(list)
    pending: list[Value | Node] = []

    def scan(block: Block, enclosing: tuple[Node, ...]) -> None:
        for node in block.nodes:
            needs[node] += enclosing[-1:]
            for output in node.outputs:
                needs[output].append(node)
            if is_root(node):
                pending.append(node)
            if node.op in ("exit", "repeat"):
                for receiver, value in zip(receivers(node), node.inputs, strict=True):
                    needs[receiver].append(value)
                needs[node.attrs["target"]].append(node)
            elif node.op in ("while", "for"):
                needs[node] += node.inputs[: 2 * (node.op == "for")]
                for position, (param, value) in enumerate(zip(carried(node), initial(node), strict=True)):
                    needs[param].append(value)
                    if node.op == "for":
                        needs[node.outputs[position]].append(param)
            else:
                needs[node] += node.inputs
            for inner in node.blocks:
                scan(inner, (node,))

    scan(graph.body, ())
    reached: set[Value | Node] = set()
    models: set[Value] = set()
    while pending:
        if (item := pending.pop()) not in reached:
            reached.add(item)
            pending += needs.get(item, ())
            if keeps_orders and isinstance(item, Node) and item.following:
                pending += _order_origins(item, models)
    return reached


def remove_dead_code(graph: Graph, is_root: Callable[[Node], bool] = has_effect, keeps_orders: bool = False) -> None:
    live = needed(graph, is_root, keeps_orders)

    def kept(items: Iterable[T], receiving: Iterable[Value]) -> list[T]:
        return [item for item, receiver in zip(items, receiving, strict=True) if receiver in live]

    def sweep(block: Block) -> None:
        block.nodes = [node for node in block.nodes if node in live or node.op == "unreachable"]
        for node in block.nodes:
            for inner in node.blocks:
                sweep(inner)
            if node.op in ("exit", "repeat"):
                node.inputs = kept(node.inputs, receivers(node))
            elif node.op in ("while", "for"):
                params, counted = carried(node), int(node.op == "for")
                node.inputs[2 * counted :] = kept(initial(node), params)
                node.outputs = kept(node.outputs, params if counted else node.outputs)
                node.blocks[0].params[counted:] = kept(params, params)
            elif node.blocks:
                node.outputs = kept(node.outputs, node.outputs)

    sweep(graph.body)
