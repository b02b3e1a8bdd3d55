"""Lowers a graph to a target's two-way branches and single-exit loops.

Whatever a branch or a loop changes is among its results. A jump that leaves more than its own block puts its number
in a register, and the code on the way there runs only while that is 0. A failure sets another, which stops every loop.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from autograph.runtime.errors import Location
from autograph.runtime.export.buffers import Buffers
from autograph.runtime.export.failures import Failure
from autograph.runtime.export.operations import ERROR, LAST_IDENTITY, Operations, Register, State, Variable, identity
from autograph.runtime.export.refusals import Inexpressible, refusing_at
from autograph.runtime.export.target import Target, Tensor
from autograph.runtime.graph.dead_code import carried, initial, receivers, transfers
from autograph.runtime.graph.ir import Block, Graph, Node, Undefined, Value

_JUMP = Register("the number of the jump under way, or 0")


@dataclass
class Lowered:
    """The outputs of a lowered graph.

    Attributes:
        results: Those of the graph. They mean nothing unless `error` is 0.
        changed: The final elements of each parameter that may have changed, by its position.
        identities: Of the parameters and then the results; equal ones are the same array, and `None` is no other.
        error: 0, or 1 more than the position in `failures` of the one that occurred.
        details: For each of `failures`, its details.
    """

    results: list[Tensor]
    changed: dict[int, Tensor]
    identities: list[Tensor | None]
    error: Tensor
    failures: list[Failure]
    details: list[list[Tensor]]


def lower(graph: Graph, buffers: Buffers, target: Target, arguments: Sequence[Tensor | None]) -> Lowered:
    """The graph is `prepared`. `None` stands for a Python object."""
    lowering, params = _Lowering(graph, target, buffers), graph.body.params
    for param, tensor in zip(params, arguments, strict=True):
        if tensor:
            lowering.define(param, tensor)
    lowering.block(graph.body)
    with refusing_at(graph.body.nodes[-1].location, target.name):
        results = list(map(lowering.read, graph.outputs))
    state, failures = lowering.state, list(lowering.failures.values())
    return Lowered(
        results,
        {params.index(param): state[param] for param in buffers.changed},
        [state.get(identity(buffers.origin(value))) for value in (*params, *graph.outputs)],
        state[ERROR],
        failures,
        [[lowering.current(register) for register in lowering.detail_registers(each)] for each in failures],
    )


def _walk(nodes: Sequence[Node]) -> list[Node]:
    block = Block()
    block.nodes = list(nodes)
    return list(block.walk())


class _Lowering(Operations):
    def __init__(self, graph: Graph, target: Target, buffers: Buffers) -> None:
        super().__init__(target, buffers)
        self.state[_JUMP] = target.integer(0)
        self.failures: dict[Node, Failure] = {}
        self._far_jumps: set[Node] = set()  # those that reaching the end of their block does not complete
        self._jump_numbers: dict[tuple[str, Node], int] = {}
        self._host_calls: dict[Location | None, Node] = {}
        self._survey(graph.body, None)
        self._error_numbers = {node: number for number, node in enumerate(self.failures, 1)}

    def _survey(self, block: Block, owner: Node | None) -> None:
        last = block.nodes[-1]
        if last.op in ("exit", "repeat"):
            target: Node = last.attrs["target"]
            if (last.op, target.op) == ("exit", "while") or target is not owner:
                self._far_jumps.add(last)
                self._jump_numbers.setdefault((last.op, target), len(self._jump_numbers) + 1)
        if ending := Failure.ending(block):
            self.failures[last] = ending
        for node in self._lowered_nodes(block):
            if node.op == "check":
                self.failures[node] = Failure.of_check(node)
            elif node.op == "host":
                self._host_calls.setdefault(node.location, node)
            for inner in node.blocks:
                self._survey(inner, node)

    def _lowered_nodes(self, block: Block) -> list[Node]:
        *nodes, last = block.nodes
        return [*block.nodes[: -len(self.failures[last].nodes)], last] if last.op == "raise" else [*nodes, last]

    # Variables

    def current(self, variable: Variable) -> Tensor:
        return self.state.get(variable) or self.placeholder(variable)

    def detail_registers(self, failure: Failure) -> list[Register]:
        """Failures share them, since only the first is reported."""
        if self.target.stops_at_failure:
            return []
        counts: Counter[object] = Counter()
        registers = []
        with refusing_at(failure.nodes[-1].location, self.target.name):
            for type in map(self.type_of, failure.details):
                counts[type] += 1
                registers.append(Register("detail", counts[type], type))
        return registers

    def _holding(self, values: Iterable[Value]) -> list[Variable]:
        own = [value for value in values if self.buffers.origin(value) is value]
        return [*own, *(identity(value) for value in own if value in self.buffers.identified)]

    def _changed_by(self, nodes: Sequence[Node]) -> list[Variable]:
        """The variables that the nodes may set, and that outlive them."""
        changed: list[Variable] = [LAST_IDENTITY] if self.buffers.identified else []
        inside = dict.fromkeys(_walk(nodes))
        for node in inside:
            changed += (buffer for buffer in self.buffers.written_by(node) if buffer in self.state)
            if node in self.failures:
                changed += (ERROR, *self.detail_registers(self.failures[node]))
            elif node.op in ("exit", "repeat") and node.attrs["target"] not in inside:
                changed += self._holding(receivers(node))
                changed += [_JUMP] if node in self._far_jumps else []
        return list(dict.fromkeys(changed))

    def _pass(self, moves: Iterable[tuple[Value, Value]]) -> None:
        passed: State = {}
        for value, receiver in moves:
            if self.buffers.origin(receiver) is receiver:
                self.type_of(receiver)
                passed[receiver] = self.placeholder(receiver) if isinstance(value, Undefined) else self.read(value)
                if receiver in self.buffers.identified:
                    known = self.state.get(identity(self.buffers.origin(value)))
                    passed[identity(receiver)] = known or self.new_identity()
        self.state.update(passed)

    def _apart(self, run: Callable[[], None], results: Sequence[Variable], start: State) -> list[Tensor]:
        """Lowers the inside of a branch or a loop, whose tensors the code after it may not use."""
        outer, self.state = self.state, {**self.state, **start}
        run()
        tensors, self.state = list(map(self.current, results)), outer
        return tensors

    # Control flow

    def block(self, block: Block) -> None:
        self._nodes(self._lowered_nodes(block))

    @contextmanager
    def _refusing_at(self, location: Location | None) -> Iterator[None]:
        """A host call on the line is the cause to give: the sizes inside `np.linalg.solve` are not the user's."""
        with refusing_at(location, self.target.name):
            try:
                yield
            except Inexpressible:
                if call := self._host_calls.get(location):
                    self.operation(call)
                raise

    def _nodes(self, nodes: Sequence[Node]) -> None:
        for position, node in enumerate(nodes):
            with self._refusing_at(node.location):
                if node.op in ("try", "call"):
                    raise Inexpressible(
                        "recursion" if node.op == "call" else "a `try` that keeps or passes on an exception"
                    )
                if node.blocks:
                    if self._control(node, nodes[position + 1 :]):
                        return
                elif node in self.failures:
                    self._fail(node)
                elif node.op in ("exit", "repeat"):
                    self._pass(transfers(node))
                    if node in self._far_jumps:
                        self.state[_JUMP] = self.target.integer(self._jump_numbers[node.op, node.attrs["target"]])
                elif node.op not in ("return", "unreachable"):
                    self.operation(node)

    def _control(self, node: Node, rest: Sequence[Node]) -> bool:
        """Says whether it has lowered the rest of the block too."""
        inside = _walk([node])
        jumps = [each for each in inside if each.op in ("exit", "repeat")]
        may_leave = not {jump.attrs["target"] for jump in jumps} <= set(inside)
        if node.op == "if":
            sides = list(map(self._lowered_nodes, node.blocks))
            exits = [jump for jump in jumps if jump.attrs["target"] is node]
            if may_leave and not node.outputs and exits in sides:  # `if test: break` needs no second branch
                sides[sides.index(exits)] = list(rest)
                self._branch(self.read(node.inputs[0]), *sides)
                return True
            self._branch(self.read(node.inputs[0]), *sides)
        elif node.op == "scope":
            self.block(node.blocks[0])
        else:
            self._loop(node)
        for variable in self._holding(node.outputs):
            self.state[variable] = self.current(variable)
        if not may_leave:
            self.state[_JUMP] = self.target.integer(0)
            return False
        self._arrive("exit", node)
        self._branch(self.state[_JUMP].equals(0), rest, [])
        return True

    def _arrive(self, kind: str, node: Node) -> None:
        if number := self._jump_numbers.get((kind, node)):
            self.state[_JUMP] = self.state[_JUMP].equals(number).choose(0, self.state[_JUMP])

    def _branch(self, test: Tensor, if_true: Sequence[Node], if_false: Sequence[Node]) -> None:
        changed = self._changed_by([*if_true, *if_false])
        types = list(map(self.type_of, changed))

        def side(nodes: Sequence[Node]) -> Callable[[], list[Tensor]]:
            start: State = {_JUMP: self.target.integer(0)} if nodes else {}
            return lambda: self._apart(lambda: self._nodes(nodes), changed, start)

        self.state.update(zip(changed, self.target.branch(test, side(if_true), side(if_false), types), strict=True))

    def _loop(self, loop: Node) -> None:
        (body,), trip = loop.blocks, Register("trip", loop)
        self._pass(zip(initial(loop), carried(loop), strict=True))
        changed = self._changed_by(body.nodes)
        if loop.op == "for":
            start, stop, step = *map(self.read, loop.inputs[:2]), loop.attrs["step"]
            span = stop - start if step > 0 else start - stop
            trips = span if abs(step) == 1 else (span - 1).map("floor_divide", abs(step)) + 1
            changed.append(trip)
        # It waits for the checks before it even if it has none: they may be why it ends.
        changed += [ERROR] if ERROR not in changed and self.state[ERROR].number != 0 else []

        def goes_on(tensors: list[Tensor]) -> Tensor:
            now = dict(zip(changed, tensors, strict=True))
            tests = [now[each].equals(0) for each in (_JUMP, ERROR) if each in now]
            test, *others = tests + ([now[trip] < trips] if trip in now else []) or self.target.tensors([True])
            for other in others:
                test &= other
            return test

        def run_trip() -> None:
            if loop.op == "for":
                self.state[body.params[0]] = start + (self.state[trip] if step == 1 else self.state[trip] * step)
                self.state[trip] += 1
            self.block(body)
            self._arrive("repeat", loop)

        def next_trip(tensors: list[Tensor]) -> list[Tensor]:
            now = dict(zip(changed, tensors, strict=True))
            return self._apart(run_trip, changed, {**now, _JUMP: self.target.integer(0)})

        types = list(map(self.type_of, changed))
        final = self.target.loop(goes_on, next_trip, list(map(self.current, changed)), types)
        self.state.update(zip(changed, final, strict=True))
        if loop.op == "for":
            self._pass(zip(carried(loop), loop.outputs, strict=True))

    def _fail(self, node: Node) -> None:
        failure, error = self.failures[node], self.state[ERROR]
        fails = ~self.read(node.inputs[0]) if node.op == "check" else self.target.tensors([True])[0]
        if self.target.stops_at_failure:
            self.state[ERROR] = self.target.checkpoint(error + fails.astype(error.dtype), str(failure))
            return
        is_first = fails & error.equals(0)
        self.state[ERROR] = is_first.choose(self._error_numbers[node], error)
        for register, detail in zip(self.detail_registers(failure), failure.details, strict=True):
            self.state[register] = is_first.choose(self.read(detail), self.current(register))
