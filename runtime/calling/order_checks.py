"""Refuses a call in which a wrongly guessed memory order would change what a write reaches.

Some arrays' order is known only when the graph runs. What is computed from one may then be in another order than
NumPy's, and its `reshape` be a view where NumPy's is a copy, or the reverse.
"""

import itertools
from collections.abc import Sequence

from autograph.runtime.calling.ordering import Orders, steps_of
from autograph.runtime.calling.writes import is_write, memory_sources, with_sources
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.identities import passed_values
from autograph.runtime.graph.ir import Graph, Node, Undefined, Value
from autograph.runtime.graph.orders import Order
from autograph.runtime.passes.aliases import VIEWS, base_of

_REFUSAL = (
    "the memory order of an array here is known only when the graph runs, and decides whether a later write shows "
    "through `ravel` or `reshape`; pass the array through `np.ascontiguousarray`"
)


def _telling_reshapes(graph: Graph) -> list[Node]:
    """Those that are written through, or whose operand is written while they are in use."""
    nodes = [node for each in graph.with_callees() for node in each.body.walk()]
    reshapes = [node for node in nodes if node.op == "reshape" and not node.following and len(node.inputs[0].shape) > 1]
    if not (reshapes and any(map(is_write, nodes))):
        return []
    sources = memory_sources(graph)

    def is_telling(reshape: Node) -> bool:
        (result,), is_stale = reshape.outputs, False
        shared = with_sources(reshape.inputs[:1], sources)
        for node in nodes[nodes.index(reshape) + 1 :]:
            if is_stale and result in with_sources(node.inputs, sources):
                return True
            written = with_sources(node.inputs[: is_write(node)], sources)
            if result in written:
                return True
            is_stale |= not written.isdisjoint(shared)
        return False

    return list(filter(is_telling, reshapes))


class OrderChecks:
    def __init__(self, graph: Graph, orders: Orders) -> None:
        self._orders = orders
        self._guessed: dict[Node, list[tuple[Value, Order]]] = {}
        pending = [node.inputs[0] for node in _telling_reshapes(graph)]
        self._passed = passed_values({each: each for each in graph.with_callees()}) if pending else {}
        own, reached, passes_callee = set(graph.body.walk()), set(), False
        while pending:
            if (array := pending.pop()) in reached:
                continue
            reached.add(array)
            pending += self._passed.get(array, ())
            if (node := array.node) and node.following:
                pending += node.following.models
                passes_callee |= node not in own
                self._guessed[node] = self._guesses(node.following.models) if node in own else []
            elif node and node.op in VIEWS:
                pending.append(node.inputs[0])
        for call in (node for node in own if node.op == "call" and passes_callee):  # a called graph assumes C order
            self._guessed[call] = [(each, range(len(each.shape))) for each in call.inputs if each in reached]

    def _guesses(self, models: Sequence[Value]) -> list[tuple[Value, Order]]:
        unsure = [model for model in models if len(model.shape) > 1 and not self._is_sure(base_of(model))]
        if any(self._orders.depths(each) == tuple(range(len(each.shape))) for each in models if each not in unsure):
            return []  # C order wins
        return [(model, self._orders.shared([model])) for model in unsure]

    def _is_sure(self, base: Value) -> bool:
        """Whether every array that it may be was made here, or is an argument, and has the order that is assumed."""
        order, pending, reached = self._orders.shared([base]), [base], set()
        while pending:
            if (array := pending.pop()) not in reached and not isinstance(array, Undefined):
                reached.add(array)
                source = base_of(array).node
                if (source and source.op in ("unbox", "call")) or self._orders.shared([array]) != order:
                    return False
                pending += self._passed.get(array, ())
        return True

    def emit(self, b: Builder, node: Node, copies: dict[Value, Value]) -> None:
        """Before the copy of the node."""
        for old, order in self._guessed.get(node, ()):
            if old in copies:
                b.refuse_unless(_is_in_order(b, copies[old], order), f"{node.location}: {_REFUSAL}")


def _is_in_order(b: Builder, array: Value, order: Order) -> Value:
    steps = steps_of(b, array)
    pairs = itertools.combinations([steps[axis] for axis in order], 2)
    is_empty = b.any(*(b.equal(size, 0) for size in b.dims(array)))
    return b.any(is_empty, b.all(*(b.any(b.equal(outer, 0), b.at_most(inner, outer)) for outer, inner in pairs)))
