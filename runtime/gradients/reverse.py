"""Runs the control flow backwards.

A block is reversed from the jump that left it. Which jumps that can be is known for each use of the block, so a
loop's last trip is reversed apart from the others, and the tape records a jump only where there is a choice.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from autograph.runtime.gradients import operations
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.adjoints import Adjoint, Adjoints
from autograph.runtime.gradients.memory import Memory
from autograph.runtime.gradients.primals import Primals
from autograph.runtime.gradients.region import LOOPS, Region
from autograph.runtime.gradients.tape import Slot, Tape, trip_count
from autograph.runtime.graph.builder import Builder, as_value
from autograph.runtime.graph.dead_code import carried, initial
from autograph.runtime.graph.ir import Block, Node, Value
from autograph.runtime.graph.types import INT


class CustomRule(Protocol):
    """The gradient of a `scope` whose only node passes a call's results and then its arguments."""

    def arguments(self, node: Node) -> list[Value]: ...
    def reverse(self, step: operations.Step, cotangents: Sequence[Adjoint | None]) -> None: ...


class Arrival(NamedTuple):
    """Jumps to one target, one of which was taken, and the cotangents of what it passed."""

    jumps: Sequence[Node]
    cotangents: Sequence[Adjoint | None]

    def among(self, is_kept: Callable[[Node], bool]) -> "Arrival":
        return Arrival([jump for jump in self.jumps if is_kept(jump)], self.cotangents)


class Reversal:
    def __init__(
        self,
        b: Builder,
        region: Region,
        memory: Memory,
        activity: Activity,
        rules: Mapping[Node, CustomRule],
        undone: Sequence[Value],
    ) -> None:
        self._b, self._region, self._memory, self._activity, self._rules = b, region, memory, activity, rules
        self.tape = Tape(region)
        self._primals = Primals(b, region, memory, self.tape, undone)
        self._adjoints = Adjoints(b, memory, activity, self._primals)
        self._slots: dict[tuple[str, Node], Slot] = {}

    def gradients(self, inputs: Sequence[Value], seed: Value) -> list[Value]:
        """Each array is fresh."""
        adjoints, body = self._adjoints, self._region.body
        self._block(body, Arrival(body.nodes[-1:], [Adjoint(seed)]))
        found = [adjoints.entries.get(value) or adjoints.zeros(value) for value in inputs]
        return [(adjoints.as_shadow(each) if each.value.is_array else each).value for each in found]

    def _block(self, block: Block, arrival: Arrival, start: int = 0) -> None:
        """Reverses the nodes from `start` on."""
        region, nodes = self._region, block.nodes
        earliest = region.first[arrival.jumps[0]]
        position = next(i for i in range(start, len(nodes)) if region.last[nodes[i]] >= earliest)
        node = nodes[position]
        for base in self._primals.undone:
            defined = region.definition(base)
            if defined.block is block and start <= defined.position <= position:
                self._primals.begin_undoing(base)
        inside = arrival.among(lambda jump: region.contains(node, jump))
        later = arrival.among(lambda jump: not region.contains(node, jump))

        def from_later() -> None:
            self._block(block, later, position + 1)
            self._node(node)

        if later.jumps:
            self._adjoints.branch(self._left_from(node, arrival), lambda: self._control(node, inside), from_later)
        else:
            self._control(node, inside)
        for earlier in reversed(nodes[start:position]):
            self._node(earlier)

    def _left_from(self, node: Node, arrival: Arrival) -> Value:
        """Whether the jump that was taken is no later than the end of a node."""
        region, op, target = self._region, arrival.jumps[0].op, arrival.jumps[0].attrs["target"]
        if (op, target) not in self._slots:
            loop = target if op == "repeat" else region.loop_around(region.before(target))
            slot = self._slots[op, target] = self.tape.slot(INT, loop)
            for jump in region.jumps[op, target]:
                self.tape.write(slot, region.before(jump), functools.partial(_constant, region.first[jump]))
        return self._b.at_most(self.tape.read(self._b, self._slots[op, target]), region.last[node])

    def _node(self, node: Node) -> None:
        """Reverses a node that ran to its end."""
        b, adjoints = self._b, self._adjoints
        b.location = node.location
        step = operations.Step(b, node, adjoints, self._primals, self._activity)
        cotangents = adjoints.take(node.outputs)
        if node in self._rules:
            if any(cotangents):
                self._rules[node].reverse(step, cotangents)
        elif node.op == "for":
            if self._matters(node):
                self._loop(node, None, cotangents)
        elif node.blocks:
            if exits := self._region.jumps["exit", node]:
                self._control(node, Arrival(exits, cotangents))
        elif node.op in operations.OF_WRITES:
            self._primals.undo(node)
            self._write(step)
        elif node.op in operations.OF_RESULTS and cotangents[0]:
            operations.OF_RESULTS[node.op](step, cotangents[0].value)

    def _write(self, step: operations.Step) -> None:
        adjoints, (target, source, *_) = self._adjoints, step.node.inputs
        if self._memory.base(target) not in adjoints.entries:
            return
        if step.node.op == "assign" and target in adjoints.entries and target not in adjoints.pinned:
            step.give(source, adjoints.entries.pop(target).value)
        else:
            operations.OF_WRITES[step.node.op](step, adjoints.shadow(target))

    def _matters(self, node: Node) -> bool:
        used = [value for each in (node, *_inner_nodes(node)) for value in each.inputs]
        return any(self._activity.is_active(v) or self._memory.base(v) in self._primals.undone for v in used)

    def _control(self, node: Node, arrival: Arrival) -> None:
        """Reverses a jump, or a node from the jump inside it that left it."""
        region = self._region
        if not node.blocks:
            self._pass_back(node.inputs, arrival.cotangents)
            return
        if not self._matters(node):
            return
        if node.op in LOOPS:
            self._loop(node, arrival, ())
            return
        boundary = node.blocks[0].nodes[-1] if node.blocks[0].nodes else node
        end = region.last[boundary] if node.blocks[0].nodes else region.first[node]
        parts = arrival.among(lambda j: region.first[j] <= end), arrival.among(lambda j: region.first[j] > end)
        taken = [(block, part) for block, part in zip(node.blocks, parts, strict=False) if part.jumps]
        sides = [functools.partial(self._block, block, part) for block, part in taken]
        if len(sides) == 1:
            sides[0]()
        elif node.op == "if":
            self._adjoints.branch(self._primals.settled(node.inputs[0]), *sides)
        else:
            self._adjoints.branch(self._left_from(boundary, arrival), *sides)

    def _pass_back(self, operands: Sequence[Value], cotangents: Sequence[Adjoint | None]) -> None:
        for operand, cotangent in zip(operands, cotangents, strict=True):
            if cotangent:
                self._adjoints.add(operand, *cotangent)

    def _loop(self, loop: Node, escape: Arrival | None, cotangents: Sequence[Adjoint | None]) -> None:
        """From the jump that ended it, or else from the cotangents of a `for` that used up its range."""
        b, region, adjoints = self._b, self._region, self._adjoints
        first = self._first_row(loop)
        if escape:
            count = b.subtract(self._last_row(loop), first)
            cotangents = self._trip(loop, first, count, escape)
        else:
            count = trip_count(b, *self._bounds(loop), loop.attrs["step"])
            cotangents = self._completed(loop, loop.outputs, cotangents)
        if region.jumps["repeat", loop]:
            pinned = adjoints.pinned
            cotangents = self._repeated_trips(loop, first, count, cotangents)
            adjoints.pinned = pinned
        self._pass_back(initial(loop), cotangents)

    def _bounds(self, loop: Node) -> tuple[Value, Value]:
        return self._primals.settled(loop.inputs[0]), self._primals.settled(loop.inputs[1])

    def _first_row(self, loop: Node) -> Value:
        b, tape, point = self._b, self.tape, self._region.before(loop)
        if (outer_row := tape.row(self._region.loop_around(point))) is None:
            return as_value(0)
        if tape.is_exact(loop):
            return b.product(outer_row, trip_count(b, *self._bounds(loop), loop.attrs["step"]))
        if ("first", loop) not in self._slots:
            self._slots["first", loop] = tape.keep(INT, point, tape.forward_first_row(loop))
        return tape.read(b, self._slots["first", loop])

    def _last_row(self, loop: Node) -> Value:
        region, tape = self._region, self.tape
        if ("last", loop) not in self._slots:
            slot = self._slots["last", loop] = tape.slot(INT, region.loop_around(region.before(loop)))
            for jump in region.escapes(loop):
                tape.write(slot, region.before(jump), tape.forward_row(loop))
        return tape.read(self._b, self._slots["last", loop])

    def _trip(self, loop: Node, first: Value, number: Value, arrival: Arrival) -> list[Adjoint | None]:
        """Returns the cotangents of what was carried into the trip."""
        b = self._b
        if loop.op == "for":
            start = self._primals.settled(loop.inputs[0])
            self._primals.set_index(loop, b.add(start, b.product(number, loop.attrs["step"])))
        with self.tape.at_row(loop, b.add(first, number)):
            self._block(loop.blocks[0], arrival)
            return self._completed(loop, carried(loop), self._adjoints.take(carried(loop)))

    def _completed(
        self, loop: Node, models: Sequence[Value], cotangents: Sequence[Adjoint | None]
    ) -> list[Adjoint | None]:
        """With zeros, of the sizes of `models`, for the active values that a loop carries and that have none."""
        completed = []
        for param, model, cotangent in zip(carried(loop), models, cotangents, strict=True):
            if cotangent is None and self._activity.is_active(param):
                cotangent = self._adjoints.zeros(model)
                jumps = self._region.jumps["repeat", loop]
                self._adjoints.masked.update(jump.inputs[carried(loop).index(param)] for jump in jumps)
            completed.append(cotangent)
        return completed

    def _repeated_trips(
        self, loop: Node, first: Value, count: Value, cotangents: Sequence[Adjoint | None]
    ) -> list[Adjoint | None]:
        b, adjoints, memory = self._b, self._adjoints, self._memory
        used = dict.fromkeys(memory.base(value) for node in _inner_nodes(loop) for value in node.inputs)
        outer = [v for v in used if self._activity.is_active(v) and not self._region.is_defined_in(loop, v)]
        arrays, scalars = [v for v in outer if v.is_array], [v for v in outer if not v.is_array]
        for array in arrays:
            adjoints.shadow(array)
        adjoints.pinned |= set(arrays)
        params = [param for param in carried(loop) if self._activity.is_active(param)]
        has_shadow = {param: memory.any_write(param) is not None for param in params}

        def state(of_params: Mapping[Value, Adjoint | None]) -> list[Value]:
            own = [adjoints.as_shadow(each) if has_shadow[p] else each for p in params if (each := of_params[p])]
            return [each.value for each in (*own, *(adjoints.entries.get(v) or adjoints.zeros(v) for v in scalars))]

        def resume(values: Sequence[Value]) -> list[Adjoint | None]:
            adjoints.entries.update(zip(scalars, map(Adjoint, values[len(params) :]), strict=True))
            own = {param: Adjoint(value, has_shadow[param]) for param, value in zip(params, values, strict=False)}
            return [own.get(param) for param in carried(loop)]

        types = [value.type for value in (*params, *scalars)]
        node = b.new_node("for", b.subtract(count, 1), -1, step=-1)
        node.inputs += state(dict(zip(carried(loop), cotangents, strict=True)))
        with b.inside(b.new_block(node, [INT, *types])):
            number, *values = b.block.params
            if any(each.op == "poll" for each in loop.blocks[0].nodes):
                b.emit("poll")
            found = self._trip(loop, first, number, Arrival(self._region.jumps["repeat", loop], resume(values)))
            b.terminate("repeat", *state(dict(zip(carried(loop), found, strict=True))), target=node)
        b.place(node)
        return resume([node.add_output(type) for type in types])


def _constant(number: int, b: Builder) -> Value:
    return as_value(number)


def _inner_nodes(node: Node) -> list[Node]:
    return [inner for block in node.blocks for inner in block.walk()]
