"""Refuses a call in which a memory order that is not NumPy's would change what a write reaches.

Some arrays' order is known only when the graph runs, and some nodes are pinned to C order. A result may then be in
another order than NumPy's, and its `reshape` be a view where NumPy's is a copy, or the reverse.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from autograph.runtime.calling.ordering import Orders, steps_of
from autograph.runtime.calling.telling_reshapes import reshaped_by, telling_operands
from autograph.runtime.graph.builder import Builder, Operand
from autograph.runtime.graph.identities import passed_values
from autograph.runtime.graph.ir import Graph, Node, Undefined, Value
from autograph.runtime.graph.orders import Order, is_contiguous, is_plain
from autograph.runtime.passes.aliases import VIEWS, base_of

_STAKE = "decides whether a later write shows through `ravel`, `reshape` or the like"
_GUESSED = (
    f"the memory order of an array here is known only when the graph runs, and {_STAKE}; pass the array through "
    "`np.ascontiguousarray`"
)
_DEPARTS = f"the memory order of this result may not be NumPy's, and {_STAKE}; take a `.copy()` of the result"

Copies = Mapping[Value, Value]


def has_pinned_order_at_stake(graph: Graph) -> bool:
    """Whether the checks need the order of the inputs, even if no node is reordered."""
    return any(node.following for node in graph.body.walk()) and bool(telling_operands(graph))


class OrderChecks:
    def __init__(self, graph: Graph, orders: Orders) -> None:
        self._orders = orders
        self._checked: dict[Node, list[Node]] = {}  # before a node: itself, and those removed from behind it
        self._guessed: dict[Node, list[tuple[Value, Order]]] = {}
        if operands := telling_operands(graph):
            self._passed = passed_values({each: each for each in graph.with_callees()})
            self._plan(graph, operands)

    def _plan(self, graph: Graph, operands: Sequence[Value]) -> None:
        own, present = set(graph.body.walk()), {node for each in graph.with_callees() for node in each.body.walk()}
        pending = [(each, each.node) for each in operands]
        reached: set[tuple[Value, Node | None]] = set()
        while pending:
            array, user = pending.pop()
            site = node if (node := array.node) in present or not node else user
            if (array, site) in reached or (node and node.op == "if" and reshaped_by(node)):  # that gives C order
                continue
            reached.add((array, site))
            sources = [*self._passed.get(array, ()), *(node.order_sources[:1] if node else ())]
            if node and site and node.following:
                models = [*node.following.models, *node.inputs[: node.op == "gather"]]
                sources += models
                self._checked.setdefault(site, []).append(node)
                self._guessed[node] = self._guesses(models, node.op != "gather")
            pending += [(each, site) for each in sources]
        arrays = {array for array, _ in reached}
        in_callees = [node for site, nodes in self._checked.items() if site not in own for node in nodes]
        for call in (node for node in own if node.op == "call" and in_callees):  # a called graph assumes C order
            self._checked[call] = [call, *filter(self._orders.departs, in_callees)]
            self._guessed[call] = [(each, range(len(each.shape))) for each in call.inputs if each in arrays]

    def _guesses(self, models: Sequence[Value], do_vote: bool) -> list[tuple[Value, Order]]:
        unsure = {model: found for model in models if (found := self._unsure_part(model))}
        sure = [model for model in models if model not in unsure and do_vote]
        if any(self._orders.depths(each) == tuple(range(len(each.shape))) for each in sure):
            return []  # C order wins
        return [(each, self._orders.shared([each])) for pair in unsure.items() for each in pair]

    def _unsure_part(self, model: Value) -> Value | None:
        """The array, itself or one that it is a view of, whose order is a guess."""
        if len(model.shape) < 2:
            return None
        array = model
        while array.node and array.node.op in VIEWS:
            source = array.node.inputs[0]
            is_sized = None not in (*array.shape, *source.shape) or array.node.following
            if array.node.op == "reshape" and not (is_sized or is_plain(self._orders.shared([source]))):
                return array
            array = source
        return None if self._is_sure(array) else array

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

    def emit(self, b: Builder, node: Node, copies: Copies) -> None:
        """Before the copy of the node."""
        for checked in self._checked.get(node, ()):
            location = checked.location or node.location
            for old, order in self._guessed[checked]:
                if old in copies:
                    b.refuse_unless(_is_in_order(b, copies[old], order), f"{location}: {_GUESSED}")
            for holds in self._agreement(b, checked, copies):
                b.refuse_unless(holds, f"{location}: {_DEPARTS}")

    def _agreement(self, b: Builder, node: Node, copies: Copies) -> Iterator[Operand]:
        """Tests that the result gets NumPy's order, if its models have the order that is assumed."""
        if self._orders.departs(node):
            yield False
        elif node.following and node.following.is_like:
            yield self._has_broadcasts_last(b, node.following.models[0], copies)
        elif node.following and node.following.only_fortran:
            (model,) = node.following.models
            if is_plain(self._orders.shared([model])[::-1]) and sum(size != 1 for size in model.shape) > 1:
                yield model in copies and is_contiguous(b, b.transposed(copies[model], self._orders.shared([model])))

    def _has_broadcasts_last(self, b: Builder, model: Value, copies: Copies) -> Operand:
        pairs = list(itertools.combinations(self._orders.shared([model]), 2))
        depths = self._orders.depths(model)
        seems_so = all(
            depths[outer] is not None or depths[inner] is None or model.shape[outer] == 1 for outer, inner in pairs
        )
        if model not in copies or (seems_so and base_of(model) not in self._passed and not self._unsure_part(model)):
            return seems_so
        sizes, steps = b.dims(copies[model]), steps_of(b, copies[model])
        fit = (
            b.any(b.less(0, steps[outer]), b.equal(steps[inner], 0), b.equal(sizes[outer], 1)) for outer, inner in pairs
        )
        return b.any(_is_empty(b, copies[model]), b.all(*fit))


def _is_empty(b: Builder, array: Value) -> Value:
    return b.any(*(b.equal(size, 0) for size in b.dims(array)))


def _is_in_order(b: Builder, array: Value, order: Order) -> Value:
    steps = steps_of(b, array)
    pairs = itertools.combinations([steps[axis] for axis in order], 2)
    return b.any(
        _is_empty(b, array), b.all(*(b.any(b.equal(outer, 0), b.at_most(inner, outer)) for outer, inner in pairs))
    )
