"""Chooses the arrays that live on the stack, from where the small ones reach registers.

A parameter or output on the stack receives a copy. That is done only where no program could tell: the arrays that flow
together are small, are not written once passed, and have no identity but for one `box` at the very end.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict

from autograph.runtime.graph.dead_code import transfers
from autograph.runtime.graph.ir import Graph, Node, Undefined, Value
from autograph.runtime.passes.aliases import Aliases, arrays_written, base_of
from autograph.runtime.passes.costs import Costs, typical
from autograph.runtime.passes.density import Density
from autograph.runtime.passes.uses import Uses

_LARGEST_BYTES = 4096
_SEES_IDENTITY = frozenset({"box", "call", "return", "overlaps", "reclaim"})


class Placement:
    def __init__(self, graph: Graph, uses: Uses, density: Density, costs: Costs, budget: int, pins: bool) -> None:
        """`budget` is in bytes. `pins` is whether an `unbox` outside all loops keeps its object to the end."""
        self._uses, self._costs, self._aliases, self._pins = uses, costs, Aliases(graph), pins
        self._density, self._budget = density, budget
        self._writers = [node for node in uses.start if not node.blocks and any(self._aliases.changes(node))]
        self._written = {base_of(array) for node in self._writers for array in arrays_written(node)}
        self.on_stack: set[Value] = set()
        self.keeps_owner: set[Value] = set()
        """The receivers on the stack that are boxed in the end, as the very object that came in if it still is."""
        self._edges: defaultdict[Value, list[tuple[Node, Value]]] = defaultdict(list)
        self._passed_to: defaultdict[Value, list[Value]] = defaultdict(list)
        for node in uses.start:
            for value, receiver in transfers(node):
                if receiver.is_array:
                    self._edges[receiver].append((node, value))
                    self._passed_to[base_of(value)].append(receiver)
        seen: set[Value] = set()
        for receiver in list(self._edges):
            if receiver not in seen:
                web = self._web(receiver)
                seen.update(web)
                self._place_web(web)
        for node in uses.start:
            for array in node.outputs:
                if self._is_local(array) and self.on_stack.issuperset(self._passed_to.get(array, ())):
                    if not any(use.node.op in _SEES_IDENTITY for use in uses.through_views(array)):
                        self._take([array])

    def is_pinned(self, unbox: Node) -> bool:
        return self._pins and self._uses.outermost_loop(unbox) is None

    def _is_local(self, array: Value) -> bool:
        is_made = array.node is not None and array.node.op in ("empty", "matmul")
        return is_made and None not in array.shape and _bytes(array) <= _LARGEST_BYTES

    def _take(self, arrays: list[Value]) -> bool:
        size = sum(map(_bytes, arrays))
        if size > self._budget:
            return False
        self._budget -= size
        self.on_stack.update(arrays)
        return True

    def _web(self, receiver: Value) -> list[Value]:
        """The receivers that are linked to this one by jumps."""
        web = {receiver: None}
        pending = [receiver]
        while pending:
            current = pending.pop()
            linked = [base_of(value) for _, value in self._edges[current]] + self._passed_to.get(current, [])
            for other in linked:
                if other in self._edges and other not in web:
                    web[other] = None
                    pending.append(other)
        return list(web)

    def _span(self, node: Node, value: Value | None = None) -> tuple[int, int]:
        """The numbers of the nodes that may run between two runs of `node`."""
        outer = self._uses.outermost_loop(node, value) or node
        return self._uses.start[outer], self._uses.end[outer]

    def _place_web(self, web: list[Value]) -> None:
        if not all(self._costs.is_small(receiver) and 0 not in receiver.shape for receiver in web):
            return
        edges = [edge for receiver in web for edge in self._edges[receiver] if not isinstance(edge[1], Undefined)]
        users = [use for receiver in web for use in self._uses.through_views(receiver)]
        end = max(self._span(node)[1] for node, _ in edges + users)
        if any(use.node.op == "stride" for use in users):
            if not all(self._density.is_whole(value) for _, value in edges if len(value.shape) > 1):
                return  # the copy would be in another order
        observers = [use for use in users if use.node.op in _SEES_IDENTITY]
        if observers:
            box, boxed = observers[0]
            is_last = self._span(box) == (end, end)
            if len(observers) > 1 or box.op != "box" or boxed not in web or not is_last:
                return
            if not all(self._has_known_identity(value, web) for _, value in edges):
                return
        if any(receiver in self._written for receiver in web):
            return
        for node, value in edges:
            if base_of(value) not in web and self._is_written(value, self._span(node, base_of(value))[0], end):
                return
        if self._take(web) and observers:
            self.keeps_owner.update(web)

    def _has_known_identity(self, value: Value, web: list[Value]) -> bool:
        """Whether boxing a copy of it is as good as boxing it, or else its object is sure to be at hand."""
        if value in web or (value.node and value.node.op == "unbox" and self.is_pinned(value.node)):
            return True
        if not self._is_local(value) or not set(self._passed_to[value]) <= set(web):
            return False
        return not any(use.node.op in _SEES_IDENTITY for use in self._uses.through_views(value))

    def _is_written(self, array: Value, first: int, last: int) -> bool:
        start = bisect_left(self._writers, first, key=self._uses.start.__getitem__)
        stop = bisect_right(self._writers, last, key=self._uses.start.__getitem__)
        return any(
            self._aliases.may_ever_change(self._aliases.changes(node), array) for node in self._writers[start:stop]
        )


def _bytes(array: Value) -> int:
    return typical(array.shape) * array.dtype.itemsize
