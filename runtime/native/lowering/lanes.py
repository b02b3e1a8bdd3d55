"""Runs the nodes that `passes/lookahead.py` chose for a group of a loop's trips, each trip in one lane."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autograph.runtime.graph.dead_code import carried, initial
from autograph.runtime.graph.ir import Block, Node, Undefined
from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.graph.types import BOOL
from autograph.runtime.native import ir
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import I1, I8, I64, Value
from autograph.runtime.native.kernels import access
from autograph.runtime.native.kernels.access import joined, part_count, parts, widened
from autograph.runtime.native.kernels.operands import apply
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.polls import FUEL
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.passes.lookahead import Lookahead
from autograph.runtime.passes.uses import LOOPS


@dataclass
class _Meeting:
    """Where lanes wait, after a jump, for the others."""

    mask: Value
    slots: dict[GraphValue, list[Value]]
    loop_depth: int
    is_empty: bool = True


class Group:
    """A value with a fixed stride is held as its first lane alone."""

    def __init__(self, frame: Frame, loop: Node) -> None:
        self._frame, self._fn, self._loop = frame, frame.fn, loop
        self._plan: Lookahead = loop.attrs["lookahead"]
        self._width = self._plan.width
        self._mask_type, self._bits_type = ir.vector(I1, self._width), f"i{self._width}"
        self._values: dict[GraphValue, Element] = {}
        self._meetings: dict[tuple[str, Node], _Meeting] = {}
        self._mask = self._occupied = self._lane = ir.constant(self._mask_type, False)
        self._block_end = self._end = ""
        self._loop_depth = 0
        self._fuel = self._fn.alloca(I64)
        self._reached = {node: self._fn.alloca(self._bits_type) for node in self._plan.results}
        self._results = {
            value: self._fn.alloca(I8, self._width * value.dtype.itemsize, align=64)
            for node in self._plan.results
            for value in node.outputs
        }

    # From the loop's own trips

    def begin_trip(self, start: Value, index: Value, stop: Value) -> None:
        fn, step = self._fn, self._loop.attrs["step"]

        def distance(earlier: Value, later: Value) -> Value:
            return fn.sub(later, earlier) if step > 0 else fn.sub(earlier, later)

        self._lane = fn.and_(fn.binary("udiv", distance(start, index), abs(step)), self._width - 1)
        with fn.if_(fn.icmp("eq", self._lane, 0)):
            later_trips = fn.binary("udiv", fn.sub(distance(index, stop), 1), abs(step))
            self._run(index, fn.icmp("ule", self._ramp(1), fn.splat(later_trips, self._width)))

    def recall(self, node: Node, compute: Callable[[Node], None]) -> None:
        """Defines the node's outputs from this trip's lane, or if that dropped out, by `compute`."""
        fn, frame = self._fn, self._frame
        reached = fn.convert("zext", fn.load(self._bits_type, self._reached[node]), I64)
        with fn.if_(fn.convert("trunc", fn.binary("lshr", reached, self._lane), I1), likely=True) as branch:
            for output in node.outputs:
                place = frame.e.at(self._results[output], (self._lane, output.dtype.itemsize))
                branch.carried += parts(access.load(fn, place, output.dtype))
            branch.otherwise()
            may_lack_gil = frame.may_lack_gil
            compute(node)
            frame.may_lack_gil |= may_lack_gil
            if fn.block is not None:
                branch.carried = [part for output in node.outputs for part in parts(frame.element(output))]
        registers = iter(branch.carried)
        for output in node.outputs:
            frame.values[output] = joined([next(registers) for _ in range(part_count(output.dtype))])

    def _run(self, index: Value, mask: Value) -> None:
        """The lanes give up when they have had all the time that may pass between checks for signals."""
        fn, (body,) = self._fn, self._loop.blocks
        for slot in self._reached.values():
            fn.store(ir.constant(self._bits_type, 0), slot)
        fn.store(as_value(FUEL), self._fuel)
        self._values[body.params[0]] = index
        self._end, self._occupied = fn.fresh("ahead"), mask
        self._block(body, mask)
        fn.start(self._end)
        if any(node.op in LOOPS for node in self._plan.nodes):
            self._frame.burn(fn.sub(FUEL, fn.load(I64, self._fuel)), self._loop)

    # Values

    def _ramp(self, stride: int) -> Value:
        return ir.constant_vector(I64, (lane * stride for lane in range(self._width)))

    def _held(self, value: GraphValue) -> Element:
        return self._values[value] if value in self._values else self._frame.element(value)

    def _lanes(self, value: GraphValue) -> Element:
        """A scalar if all the lanes are alike."""
        element = self._held(value)
        if stride := self._plan.stride(value):
            return self._fn.add(self._fn.splat(parts(element)[0], self._width), self._ramp(stride))
        return element

    def _map(self, node: Node) -> None:
        get = self._lanes if self._plan.stride(node.outputs[0]) is None else self._held
        if node in self._reached:
            self._need_a_lane()
        operands, (result,), name = [get(value) for value in node.inputs], node.outputs, node.attrs["name"]
        self._values[result] = apply(self._fn, name, operands, node.inputs[-1].dtype, result.dtype, as_scalars=True)

    def _load(self, node: Node) -> None:
        if node.outputs[0] in self._values:
            return
        if self._plan.stride(node.outputs[0]) == 0:
            self._need_a_lane()
        self._values[node.outputs[0]] = self._loaded(node, self._mask)

    def _loaded(self, load: Node, mask: Value) -> Element:
        fn, e, array, index = self._fn, self._frame.e, self._frame.array(load.inputs[0]), load.inputs[1:]
        strides = [self._plan.stride(position) for position in index]
        if None not in strides:
            first = array.address(e, [parts(self._held(position))[0] for position in index])
            step: Index = 0
            for stride, axis_stride in zip(strides, array.strides, strict=True):
                step = e.add(step, e.mul(stride or 0, axis_stride))
            if not any(strides):
                return access.load(fn, first, array.dtype)
            if step == array.dtype.itemsize:
                return access.load_run(fn, first, array.dtype, self._width, mask)
        pointers = array.address(e)
        for position, axis_stride in zip(index, array.strides, strict=True):
            (place,) = parts(self._lanes(position))
            pointers = fn.offset(pointers, fn.mul(place, fn.splat(as_value(axis_stride), ir.width_of(place.type))))
        pointers = fn.select(mask, pointers, fn.splat(fn.alloca(I8, 16, align=8), self._width))
        return access.load_each(fn, [fn.extract(pointers, lane) for lane in range(self._width)], array.dtype)

    def _load_early(self, load: Node) -> None:
        """Before the checks that guard it, and so only where it is in range."""
        fn, mask = self._fn, self._mask
        for position, size in zip(load.inputs[1:], self._frame.array(load.inputs[0]).sizes, strict=True):
            (place,) = parts(widened(fn, self._lanes(position), self._width))
            mask = fn.and_(mask, fn.icmp("ult", place, fn.splat(as_value(size), self._width)))
        self._values[load.outputs[0]] = self._loaded(load, mask)

    # Masks

    def _go_on_if(self, condition: Value, otherwise: str) -> None:
        following = self._fn.fresh("on")
        self._fn.branch(condition, following, otherwise, likely=True)
        self._fn.start(following)

    def _need_a_lane(self) -> None:
        """Skips the rest of the block if no lane is here."""
        if self._occupied is not self._mask:
            self._go_on_if(self._fn.any(self._mask), self._block_end)
            self._occupied = self._mask

    def _check(self, node: Node) -> None:
        (holds,) = parts(self._lanes(node.inputs[0]))
        if holds.type == I1:
            self._go_on_if(holds, self._block_end)
        else:
            self._mask = self._fn.and_(self._mask, holds)

    def _under(self, mask: Value, emit: Callable[[], None]) -> None:
        outer = self._mask, self._occupied, self._block_end
        self._mask, self._block_end = mask, self._fn.fresh("rest")
        emit()
        self._fn.start(self._block_end)
        self._mask, self._occupied, self._block_end = outer

    def _fork(self, test: Value, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        fn, mask = self._fn, self._mask
        if test.type == I1:
            self._frame.e.choose(test, lambda: self._under(mask, then), lambda: self._under(mask, otherwise))
        else:
            self._under(fn.and_(mask, test), then)
            self._under(fn.and_(mask, fn.not_(test)), otherwise)

    # Jumps

    def _open(self, op: str, node: Node, receivers: Sequence[GraphValue]) -> _Meeting:
        fn, slots = self._fn, {}
        for receiver in receivers:
            if receiver in self._plan.strides:
                zeros = parts(ir.dtype_constant(receiver.dtype, 0, self._width))
                slots[receiver] = [fn.alloca(zero.type) for zero in zeros]
                for zero, slot in zip(zeros, slots[receiver], strict=True):
                    fn.store(zero, slot)
        meeting = self._meetings[op, node] = _Meeting(fn.alloca(self._mask_type), slots, self._loop_depth)
        fn.store(ir.constant(self._mask_type, False), meeting.mask)
        return meeting

    def _send(self, meeting: _Meeting, values: Sequence[GraphValue], receivers: Sequence[GraphValue]) -> None:
        fn = self._fn
        is_first = meeting.is_empty and meeting.loop_depth == self._loop_depth  # so it need not keep other lanes
        meeting.is_empty = False
        fn.store(fn.or_(fn.load(self._mask_type, meeting.mask), self._mask), meeting.mask)
        for value, receiver in zip(values, receivers, strict=True):
            if receiver in meeting.slots and not isinstance(value, Undefined):
                news = parts(widened(fn, self._lanes(value), self._width))
                for new, slot in zip(news, meeting.slots[receiver], strict=True):
                    fn.store(new if is_first else fn.select(self._mask, new, fn.load(new.type, slot)), slot)

    def _receive(self, meeting: _Meeting) -> None:
        self._mask = self._fn.load(self._mask_type, meeting.mask)
        for receiver, slots in meeting.slots.items():
            type = ir.register_type(receiver.dtype, self._width)
            self._values[receiver] = joined([self._fn.load(type, slot) for slot in slots])

    def _exit(self, node: Node) -> None:
        self._send(self._meetings["exit", node.attrs["target"]], node.inputs, node.attrs["target"].outputs)

    def _repeat(self, node: Node) -> None:
        self._send(self._meetings["repeat", node.attrs["target"]], node.inputs, carried(node.attrs["target"]))

    # Blocks

    def _block(self, block: Block, mask: Value) -> None:
        self._under(mask, lambda: self._nodes(block))

    def _nodes(self, block: Block) -> None:
        fn = self._fn
        for node in block.nodes:
            if node not in self._plan.nodes or node.op in ("poll", "raise", "unreachable"):
                continue
            if node.blocks:
                self._control(node)
            else:
                getattr(self, f"_{node.op}")(node)
            if node in self._reached:
                fn.store(fn.convert("bitcast", self._mask, self._bits_type), self._reached[node])
                for output in node.outputs:
                    access.store_run(fn, self._values[output], self._results[output], output.dtype, None)

    def _control(self, node: Node) -> None:
        meeting = self._open("exit", node, node.outputs)
        if node.op == "if":
            (test,), (then, otherwise) = parts(self._lanes(node.inputs[0])), node.blocks
            self._fork(test, lambda: self._nodes(then), lambda: self._nodes(otherwise))
        elif node.op == "scope":
            self._block(node.blocks[0], self._mask)
        else:
            self._under(self._mask, lambda: self._inner_loop(node, meeting))
        self._receive(meeting)

    def _inner_loop(self, loop: Node, way_out: _Meeting) -> None:
        fn, (body,) = self._fn, loop.blocks
        self._need_a_lane()
        for load in self._plan.steady_loads.get(loop, ()):
            self._load_early(load)
        again = self._open("repeat", loop, carried(loop))
        self._send(again, initial(loop), carried(loop))
        index = parts(self._held(loop.inputs[0]))[0] if loop.op == "for" else None
        before, top = fn.here(), fn.start(fn.fresh("lanes"))
        counter = fn.phi(index.type, [(index, before)]) if index else None
        self._loop_depth += 1
        self._receive(again)
        fn.store(ir.constant(self._mask_type, False), again.mask)
        self._occupied, again.is_empty, again.loop_depth = self._mask, True, self._loop_depth
        if counter:
            self._values[body.params[0]] = counter
            self._fork(
                self._is_in_range(loop),
                lambda: self._nodes(body),
                lambda: self._send(way_out, carried(loop), loop.outputs),
            )
        else:
            self._block(body, self._mask)
        self._loop_depth -= 1
        left = fn.sub(fn.load(I64, self._fuel), 1 + sum(map(self._own_cycles, body.nodes)))
        fn.store(left, self._fuel)
        self._go_on_if(fn.icmp("sge", left, 0), self._end)
        if counter:
            counter.add(fn.add(counter, loop.attrs["step"]), fn.here())
        fn.branch(fn.any(fn.load(self._mask_type, again.mask)), top, self._block_end)

    def _is_in_range(self, loop: Node) -> Value:
        ends = [parts(self._lanes(value))[0] for value in (loop.blocks[0].params[0], loop.inputs[1])]
        (test,) = parts(
            apply(self._fn, "less" if loop.attrs["step"] > 0 else "greater", ends, loop.inputs[1].dtype, BOOL.dtype)
        )
        return test

    def _own_cycles(self, node: Node) -> int:
        """Without those of inner loops, which count their own."""
        if node.op in LOOPS:
            return 0
        if node.blocks:
            return sum(self._own_cycles(each) for block in node.blocks for each in block.nodes)
        return self._frame.unit.costs.of_node(node)
