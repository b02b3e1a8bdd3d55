"""Finds the costly parts of a scalar loop's trip that can be worked out ahead, for several trips at once.

Each trip gets one lane of a vector, and a mask says which lanes have reached a node. A lane that meets an error, or
anything that cannot be known ahead, just drops out. The loop itself still runs trip by trip, and takes a result from
its lane if that got there. So effects, errors and sums keep their order.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from autograph.runtime.graph import affine
from autograph.runtime.graph.ir import Block, Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.ops import TERMINATORS
from autograph.runtime.graph.types import INT, INT_MAX, INT_MIN, ScalarType
from autograph.runtime.passes.accesses import may_fail
from autograph.runtime.passes.costs import TYPICAL_SIZE, Costs, most_trips, trip_count
from autograph.runtime.passes.independence import Independence
from autograph.runtime.passes.uses import LOOPS, Uses

_REGISTERS = 2  # for each value: one would wait on the latency of an inner loop
_LEAST_TRIPS = 8
_COSTLY_FUNCTION = 16
_BUSY_LANES = 4  # assumed of a loop that its lanes leave at different times
_RECALL_CYCLES = 3
_GATHER_CYCLES = 2.5  # a lane
_WORTHWHILE_SHARE = 0.75


@dataclass
class Lookahead:
    """The attribute `lookahead` of a `for` node."""

    width: int
    nodes: set[Node] = field(default_factory=set)
    """Those that run in lanes. Lanes drop out at a block's terminator if it is not here."""
    results: list[Node] = field(default_factory=list)
    """Those whose outputs the trips take from their lanes."""
    strides: dict[Value, int | None] = field(default_factory=dict)
    """How much each value grows from one lane to the next, if that is fixed. A value from outside is not here."""
    steady_loads: defaultdict[Node, list[Node]] = field(default_factory=lambda: defaultdict(list))
    """For an inner loop, the loads that give the same lanes on all its trips."""

    def stride(self, value: Value) -> int | None:
        return self.strides.get(value, 0)


def plan_lookahead(graph: Graph, costs: Costs, independence: Independence) -> None:
    """Reads the facts that an `Editor` left in each block."""
    uses = Uses(graph)

    def search(block: Block, taken: set[Node]) -> None:
        for node in block.nodes:
            if node in taken:
                continue
            plan = _Planner(node, costs, uses, independence).run() if _may_gain(node, costs, uses) else None
            if plan:
                node.attrs = node.attrs | {"lookahead": plan}
            for inner in node.blocks:
                search(inner, set(plan.results) if plan else taken)

    if costs.vector_bytes >= 32:
        search(graph.body, set())


def _is_costly(node: Node, costs: Costs) -> bool:
    if node.op == "map":
        return node.inputs[-1].dtype.kind in "fc" and costs.of_node(node) >= _COSTLY_FUNCTION
    return node.op in LOOPS or any(_is_costly(each, costs) for block in node.blocks for each in block.nodes)


def _raises(block: Block, uses: Uses) -> bool:
    return block.nodes[-1].op in ("raise", "unreachable") and not any(uses.leaves(node) for node in block.nodes)


def _may_gain(loop: Node, costs: Costs, uses: Uses) -> bool:
    """A loop that may end early would waste what was worked out for its later trips."""
    if loop.op != "for" or most_trips(loop) < _LEAST_TRIPS or uses.leaves(loop):
        return False
    return any(_is_costly(node, costs) for node in loop.blocks[0].nodes)


class _Planner:
    def __init__(self, loop: Node, costs: Costs, uses: Uses, independence: Independence) -> None:
        self._loop, self._costs, self._uses, self._independence = loop, costs, uses, independence
        self._plan = Lookahead(_REGISTERS * costs.vector_bytes // INT.dtype.itemsize)
        self._plan.strides[loop.blocks[0].params[0]] = loop.attrs["step"]
        self._exits: defaultdict[Node, list[Node]] = defaultdict(list)

    def run(self) -> Lookahead | None:
        plan, uses = self._plan, self._uses
        self._scan(self._loop.blocks[0])
        if not plan.results:
            return None
        plan.nodes = {node for node in plan.nodes if uses.start[node] <= uses.end[plan.results[-1]]}
        saved = sum(self._alone(node) - _RECALL_CYCLES for node in plan.results) * plan.width
        return plan if self._together(self._loop.blocks[0]) < _WORTHWHILE_SHARE * saved else None

    # What can be known ahead

    def _is_known(self, value: Value) -> bool:
        is_outside = isinstance(value, Const | Undefined) or not self._uses.is_inside(value, self._loop)
        return is_outside or value in self._plan.strides

    def _scan(self, block: Block) -> None:
        plan = self._plan
        for node in block.nodes:
            inside: list[Node] = []
            if node.op in TERMINATORS:
                if node.op == "exit" and node.attrs["target"] in plan.nodes:
                    self._exits[node.attrs["target"]].append(node)
                    plan.nodes.add(node)
            elif not self._uses.leaves(node) and self._follow(block, node, inside):
                plan.nodes.update(inside)
                if node.outputs and plan.stride(node.outputs[0]) is None and _is_costly(node, self._costs):
                    plan.results.append(node)
            elif node.op in ("if", "scope") and all(map(self._is_known, node.inputs)):
                plan.nodes.add(node)
                for inner in node.blocks:
                    self._scan(inner)
                for position, output in enumerate(node.outputs):
                    passed = (jump.inputs[position] for jump in self._exits[node])
                    if isinstance(output.type, ScalarType) and all(map(self._is_known, passed)):
                        plan.strides[output] = None
            elif may_fail(node) or self._uses.leaves(node):
                return  # it may be what keeps a later index in range

    def _follow(self, block: Block, node: Node, found: list[Node]) -> bool:
        """Whether all of the node can run in lanes. If so, its outputs become known."""
        strides, before = self._plan.strides, len(self._plan.strides)
        if self._admits(block, node):
            found.append(node)
            for inner in node.blocks:
                strides.update(dict.fromkeys(inner.params))
                if node.op == "for":
                    strides[inner.params[0]] = self._plan.stride(node.inputs[0])
            blocks = (inner for inner in node.blocks if not _raises(inner, self._uses))
            if all(self._follow(inner, each, found) for inner in blocks for each in inner.nodes):
                strides.update(dict.fromkeys(node.outputs, None if node.blocks else self._stride_of(node)))
                self._hoist(node)
                return True
        while len(strides) > before:
            strides.popitem()
        return False

    def _admits(self, block: Block, node: Node) -> bool:
        if node.op not in ("map", "load", "check", "poll", "if", "scope", "while", "for", *TERMINATORS):
            return False
        numbers = [*node.inputs[node.op == "load" :], *node.outputs]
        if not all(map(self._is_known, node.inputs)) or not all(isinstance(v.type, ScalarType) for v in numbers):
            return False
        if node.op == "for":  # its index must not wrap as it steps past the end
            (body,), step = node.blocks, int(node.attrs["step"])
            low, high = affine.interval(body, affine.as_sum(body, body.params[0]))
            return abs(step) == 1 or INT_MIN <= (high if step > 0 else low) + step <= INT_MAX
        return node.op != "load" or self._independence.may_load_ahead(self._loop, block, node)

    def _stride_of(self, node: Node) -> int | None:
        strides = [self._plan.stride(value) for value in node.inputs]
        known = [stride for stride in strides if stride is not None]
        if len(known) < len(strides) or not any(known):
            return None if len(known) < len(strides) else 0
        if node.op == "map" and node.outputs[0].type == INT:
            name = node.attrs["name"]
            if name in ("add", "subtract"):
                return known[0] + (known[1] if name == "add" else -known[1])
            if name == "multiply" and (factor := next((v for v in node.inputs if isinstance(v, Const)), None)):
                return int(sum(known) * factor.value)
        return None

    def _hoist(self, load: Node) -> None:
        if load.op != "load" or self._plan.stride(load.outputs[0]) == 0:
            return
        uses, exists = self._uses, self._independence.aliases.is_sure_to_exist(load.inputs[0])
        around = [node for node in uses.nest(load, self._loop.blocks[0].params[0]) if node.op in LOOPS]
        steady = [loop for loop in around if not any(uses.is_inside(value, loop) for value in load.inputs)]
        if steady and exists and load not in self._plan.steady_loads[steady[-1]]:
            self._plan.steady_loads[steady[-1]].append(load)

    # Cycles

    def _trips(self, loop: Node) -> int:
        trips = trip_count(loop)
        return min(TYPICAL_SIZE, most_trips(loop)) if trips is None else trips

    def _alone(self, node: Node) -> float:
        """For one trip. Arithmetic on floats mostly waits on its latency."""
        if node.op == "map":
            is_whole = node.inputs[-1].dtype.kind in "biu"
            return min(self._costs.of_node(node), 6) * 0.5 if is_whole else self._costs.of_node(node) * 1.2
        if not node.blocks:
            return 0.5 * (node.op != "poll")
        sides = [sum(map(self._alone, block.nodes)) for block in node.blocks if not _raises(block, self._uses)]
        return max(sides, default=0) * (self._trips(node) if node.op in LOOPS else 1)

    def _together(self, block: Block) -> float:
        """For all the lanes."""
        return sum(self._in_lanes(node) for node in block.nodes if node in self._plan.nodes)

    def _in_lanes(self, node: Node) -> float:
        plan = self._plan
        if node.op in LOOPS:
            idle = plan.width / _BUSY_LANES if self._diverges(node) else 1
            return self._trips(node) * idle * (1 + self._together(node.blocks[0]))
        if node.blocks:
            return sum(map(self._together, node.blocks))
        if node.outputs and plan.stride(node.outputs[0]) is not None:
            return self._alone(node)
        if node.op == "load":
            *leading, last = (plan.stride(position) for position in node.inputs[1:])
            if any(node in loads for loads in plan.steady_loads.values()):
                return 0
            return _REGISTERS if last == 1 and set(leading) <= {0} else _GATHER_CYCLES * plan.width
        return 0.6 * _REGISTERS * self._costs.of_node(node) if node.op == "map" else 0.5 * (node.op != "poll")

    def _diverges(self, loop: Node) -> bool:
        if loop.op == "while" or self._uses.leaves(loop):
            return True
        return None in map(self._plan.stride, loop.inputs[:2])
