"""Blocks, branches, loops, exceptions and calls."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from autograph.runtime.graph.dead_code import carried, initial, receivers
from autograph.runtime.graph.ir import Block, Node
from autograph.runtime.native.ir import I1, I32, I64, PTR, Phi, Value
from autograph.runtime.native.lowering import buffers, numbers, objects
from autograph.runtime.native.lowering.frame import Frame, Landing
from autograph.runtime.native.lowering.lanes import Group
from autograph.runtime.native.lowering.parallel import ParallelLoop
from autograph.runtime.native.lowering.passing import flattened, receive, register_types, send
from autograph.runtime.native.lowering.reshaping import watched
from autograph.runtime.native.lowering.unit import Site
from autograph.runtime.native.support import calls, cpython
from autograph.runtime.native.threads import Pacer, uses_threads
from autograph.runtime.passes.costs import Costs, most_trips

RESULT_BYTES = 8  # for each register of a callee's results
_LEAST_PACED_TRIPS = 8
_MOST_PACED_CYCLES = 1 << 21  # of a trip; in a longer one, the inner loops are paced


@dataclass
class Target:
    """Where jumps meet. They release the slots from `first_slot` up."""

    label: str
    first_slot: int
    edges: list[tuple[Sequence[Value], str]] = field(default_factory=list)
    may_lack_gil: bool = False

    def go(self, frame: Frame, registers: Sequence[Value]) -> None:
        self.edges.append((registers, frame.fn.here()))
        self.may_lack_gil |= frame.may_lack_gil
        frame.fn.jump(self.label)

    def arrive(self, frame: Frame) -> list[Value] | None:
        if not self.edges:
            return None
        frame.may_lack_gil = self.may_lack_gil
        return frame.fn.merge(self.label, self.edges)


def _is_worth_pacing(loop: Node, costs: Costs) -> bool:
    return most_trips(loop) >= _LEAST_PACED_TRIPS and costs.of_block(loop.blocks[0]) <= _MOST_PACED_CYCLES


class Control:
    def __init__(self, frame: Frame, depth: Value | None = None) -> None:
        """`depth` is how many more calls may nest. A function adds its own rule for `return`."""
        self.frame, self.fn = frame, frame.fn
        self.depth = depth
        self._targets: dict[tuple[str, Node], Target] = {}
        self._groups: dict[Node, Group] = {}  # for each node that is worked out ahead
        self.rules: dict[str, Callable[[Node], None]] = {
            **{op: getattr(self, f"_{op}") for op in ("if", "scope", "while", "try", "call", "poll")},
            **{"for": self.counted_loop, "exit": self._jump, "repeat": self._jump},
            **{op: functools.partial(rule, frame) for op, rule in buffers.RULES.items()},
            "unreachable": lambda node: self.fn.terminate("unreachable"),
        }

    def block(self, block: Block, start: Callable[[], None] | None = None) -> None:
        """`start` defines its parameters."""
        frame = self.frame
        with frame.slots.block():
            if start:
                start()
            for node in block.nodes:
                frame.release_dying(None)
                if node in self._groups:
                    self._groups[node].recall(node, self._node)
                else:
                    self._node(node)
                if self.fn.block is None:
                    break
                frame.release_dying(node)

    def _node(self, node: Node) -> None:
        if node.op in numbers.RULES:
            numbers.RULES[node.op](self.frame, node)
        elif node.op in objects.RULES:
            self.frame.take_gil()
            objects.RULES[node.op](self.frame, node)
        else:
            self.rules[node.op](node)

    # Jumps

    def _open(self, op: str, node: Node) -> Target:
        self._targets[op, node] = Target(self.fn.fresh(op), self.frame.slots.top)
        return self._targets[op, node]

    def _jump(self, node: Node) -> None:
        target = self._targets[node.op, node.attrs["target"]]
        leaving = []
        for value, held in reversed(self.frame.slots.held.items()):
            if held.slot < target.first_slot:
                break
            leaving.append(value)
        target.go(self.frame, send(self.frame, node.inputs, receivers(node), leaving, target.first_slot))

    def _close(self, target: Target, node: Node) -> None:
        if (registers := target.arrive(self.frame)) is not None:
            receive(self.frame, registers, node.outputs)

    # Branches

    def _if(self, node: Node) -> None:
        fn, frame, target = self.fn, self.frame, self._open("exit", node)
        labels, may_lack_gil = (fn.fresh("then"), fn.fresh("else")), frame.may_lack_gil
        raises = [block.nodes[-1].op in ("raise", "unreachable") for block in node.blocks]
        likely = node.attrs.get("likely", raises[1] if raises[0] != raises[1] else None)
        fn.branch(frame.register(node.inputs[0]), *labels, likely=likely)
        for label, block in zip(labels, node.blocks, strict=True):
            fn.start(label)
            frame.may_lack_gil = may_lack_gil
            self.block(block)
        self._close(target, node)

    def _scope(self, node: Node) -> None:
        target = self._open("exit", node)
        self.block(node.blocks[0])
        self._close(target, node)

    def _try(self, node: Node) -> None:
        fn, frame, target, (body, handler) = self.fn, self.frame, self._open("exit", node), node.blocks
        outer, frame.landing = frame.landing, Landing(fn.fresh("except"))
        self.block(body)
        landing, frame.landing = frame.landing, outer
        if site := frame.land(landing):
            frame.raise_at(site)
            error = fn.call(calls.CATCH, PTR, [])
            frame.slots.release_from(target.first_slot)
            self.block(handler, lambda: frame.own(handler.params[0], error))
        self._close(target, node)

    # Loops

    def _enter(self, loop: Node) -> list[Value]:
        """Passes the initial values. What only they needed is released now, not after the loop."""
        frame, uses = self.frame, self.frame.analyses.uses
        leaving = [
            value
            for value in frame.dying.get(loop, ())
            if value in frame.slots.held and uses.start[frame.analyses.last_user(value) or loop] == uses.start[loop]
        ]
        registers = send(frame, initial(loop), carried(loop), leaving, None)
        for value in leaving:
            frame.slots.forget(value)
        return registers

    def _trips(
        self, loop: Node, first: Sequence[Value], stop: Value | None = None
    ) -> tuple[str, list[Phi], list[Value] | None]:
        """Emits the body, and goes on where its `repeat`s meet.

        Gives the body's label, its phis, and the registers for the next trip if there is one.
        """
        fn, frame, (body,), before = self.fn, self.frame, loop.blocks, self.fn.here()
        label, again = fn.start(fn.fresh("trip")), self._open("repeat", loop)
        phis = [fn.phi(register.type, [(register, before)]) for register in first]
        frame.may_lack_gil = frame.shares_gil
        frame.loop_depth += 1

        def start() -> None:
            receive(frame, phis, body.params)
            if stop and "lookahead" in loop.attrs:
                group = Group(frame, loop)
                group.begin_trip(first[0], phis[0], stop)
                self._groups.update(dict.fromkeys(loop.attrs["lookahead"].results, group))

        outer_pacer = frame.pacer
        if frame.shares_gil and not outer_pacer and _is_worth_pacing(loop, frame.unit.costs):
            frame.pacer = Pacer(fn)
        self.block(body, start)
        frame.loop_depth -= 1
        following = again.arrive(frame)
        if frame.pacer and not outer_pacer and following is not None and uses_threads(fn.module):
            frame.pacer.end_trip()
        frame.pacer = outer_pacer
        return label, phis, following

    def _while(self, node: Node) -> None:
        first = self._enter(node)
        target = self._open("exit", node)
        label, phis, following = self._trips(node, first)
        if following is not None:
            for phi, register in zip(phis, following, strict=True):
                phi.add(register, self.fn.here())
            self.fn.jump(label)
        self._close(target, node)

    def counted_loop(self, node: Node) -> None:
        if "parallel" in node.attrs and self.frame.shares_gil:
            ParallelLoop(self.frame, node, lambda frame, *rest: Control(frame).over_range(*rest)).emit()
            return
        start, stop = map(self.frame.register, node.inputs[:2])
        receive(self.frame, self.over_range(node, start, stop, self._enter(node)), node.outputs)

    def over_range(self, node: Node, start: Value, stop: Value, first: list[Value]) -> list[Value]:
        """Gives the registers of the carried values once the range is used up."""
        fn, step = self.fn, node.attrs["step"]
        done, before = Target(fn.fresh("done"), 0), "slt" if step > 0 else "sgt"
        with fn.if_(fn.not_(fn.icmp(before, start, stop)), likely=False):
            done.go(self.frame, first)
        label, phis, following = self._trips(node, [start, *first], stop)
        if following is not None:
            index = fn.binary("add nsw", phis[0], step)
            if abs(step) == 1:
                goes_on = fn.icmp(before, index, stop)
            else:  # the next index may overflow
                goes_on = fn.icmp("ugt", fn.sub(*(stop, phis[0])[:: 1 if step > 0 else -1]), abs(step))
            for phi, register in zip(phis, [index, *following], strict=True):
                phi.add(register, fn.here())
            last = fn.fresh("last")
            fn.branch(goes_on, label, last)
            fn.start(last)
            done.go(self.frame, following)
        return done.arrive(self.frame) or []

    def _poll(self, node: Node) -> None:
        frame, polls = self.frame, self.frame.analyses.polls
        if node in polls.follows_host:
            frame.take_gil()
            frame.fail_unless(self.fn.icmp("eq", self.fn.call("PyErr_CheckSignals", I32, []), 0), Site(node.location))
        if node in polls.charges:
            frame.burn(polls.charges[node], node)

    # Calls

    def _call(self, node: Node) -> None:
        fn, frame, graph = self.fn, self.frame, node.attrs["graph"]
        assert self.depth
        types = [type for output in node.outputs for type in register_types(output.type)]
        results = fn.alloca(I64, max(len(types), 1))
        arguments = [frame.context, self.depth, results]
        for value, param in zip(node.inputs, graph.body.params, strict=True):
            arguments += flattened(frame, value, param.type)
        cpython.set_field(fn, frame.context, calls.FUEL, fn.load(I64, frame.fuel))

        def call() -> Value:
            succeeded = fn.call(frame.unit.callees[graph], I1, arguments)
            fn.store(cpython.field(fn, frame.context, calls.FUEL, I64), frame.fuel)
            frame.may_lack_gil = True
            return succeeded

        def take_results() -> None:
            registers = [cpython.field(fn, results, RESULT_BYTES * n, type) for n, type in enumerate(types)]
            receive(frame, registers, node.outputs)

        def discard(succeeded: Value) -> None:
            with fn.if_(succeeded), frame.slots.block():
                take_results()  # into slots, which the failure releases

        frame.fail_unless(watched(frame, node, call, discard), Site(node.location))
        take_results()
