"""The builder of a trace: it knows the user's line, and sends errors to the user's `try`."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.graph.builder import Builder, Operand, as_value
from autograph.runtime.graph.ir import Block, Const, Node, Undefined, Value, next_serial
from autograph.runtime.graph.ops import OPS, Missing, Shaped
from autograph.runtime.graph.types import OBJECT, DType
from autograph.runtime.tracing import exceptions, recursion
from autograph.runtime.tracing.context import Diverged, current, refusal_text, user_location
from autograph.runtime.tracing.values import Boxed

_ALLOCATING = frozenset("empty fill iota map gather compress reduce matmul".split())
_BYTES_ALWAYS_FOUND = 1 << 20


def _may_be_large(dims: Sequence[Operand], dtype: DType) -> bool:
    sizes = [each.value if isinstance(each, Const) else math.inf for each in map(as_value, dims)]
    return bool(math.prod(sizes) * dtype.itemsize >= _BYTES_ALWAYS_FOUND)


def _may_raise_stop_iteration(operands: Sequence[Operand]) -> bool:
    """Of a host call. Only an iterator's step raises one, and the user's own code."""
    constants = [each.value for each in operands if isinstance(each, Const)]
    if any(each is Missing for each in constants):  # the default of a loop's `next`
        return False
    is_step = any(
        callable(each) and getattr(each, "__name__", "") in ("next", "__next__", "send") for each in constants
    )
    return is_step or current().lessons.volatile or not isinstance(operands[0], Const)


class RecordingBuilder(Builder):
    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.repeated_views: set[Value] = set()  # each stands for several of the program's
        self.sizes_used: dict[Value, int] = {}  # the serial of the last time, for each array
        self.followed_from: dict[Node, int] = {}  # for each call, the serial of the first code that may run after it

    def place(self, node: Node) -> None:
        super().place(node)
        if node.op in ("host", "call"):
            tracer = current()
            since = tracer.outermost_loop_began if tracer.loop_began else next_serial()
            self.followed_from[node] = 0 if tracer.outlined else since

    def note_use(self, array: Value) -> None:
        self.sizes_used[array] = next_serial()

    def dims(self, array: Value) -> tuple[Value, ...]:
        self.note_use(array)
        return super().dims(array)

    def locate(self) -> Location | None:
        return user_location() or self.location

    def emit(self, op: str, /, *operands: Operand, **attrs: Any) -> Value:
        emit = super().emit
        if op in _ALLOCATING and current().targets.sees_memory_error:
            result = OPS[op].result(self, *map(as_value, operands), **attrs)
            if isinstance(result, Shaped) and _may_be_large(result.dims, result.dtype):
                self._reserve(result.dims, result.dtype)
        elif op == "reshape" and current().targets.sees_memory_error:
            self._reserve_copy(*map(as_value, operands))
        if op in ("view", "part"):
            before, view = next_serial(), emit(op, *operands, **attrs)
            if view.serial < before:
                self.repeated_views.add(view)
            return view
        if op not in ("check", "host", "poll") or issubclass(attrs.get("error", Exception), StagingError):
            return emit(op, *operands, **attrs)
        if current().targets.keepers and current().loop_began and not (attrs.get("reason") or current().targets.raise_):
            return emit(op, *operands, **attrs)  # a `try` here would keep the loop from being optimised
        may_stop = op == "host" and bool(attrs.get("reason")) and _may_raise_stop_iteration(operands)
        results = self.catching(lambda: [emit(op, *operands, **attrs)][: op == "host"], attrs.get("error"), may_stop)
        return results[0] if results else Undefined(OBJECT)

    def _reserve(self, dims: Sequence[Operand], dtype: DType) -> None:
        """Asks for the memory first, as an array operation in a `try` of its own would not fuse with others."""
        emit = super().emit
        self.catching(lambda: [emit("reserve", *dims, dtype=dtype)][:0], MemoryError)

    def _reserve_copy(self, array: Value, *dims: Value) -> None:
        """For a `reshape`, which copies if it merges two axes of which the outer does not continue the inner."""
        is_new = array.node is not None and array.node.op in _ALLOCATING  # asking for its strides would stop fusion
        if is_new or len(array.shape) < 2 or not _may_be_large(dims, array.dtype):
            return
        boundaries = [self.product(*dims[axis:]) for axis in range(len(dims))]
        copies, inner, continuing = self.any(), self.product(), as_value(0)
        for axis, size in reversed(list(enumerate(self.dims(array)))):
            stride, is_single = self.emit("stride", array, axis=axis), self.equal(size, 1)
            stays_apart = self.any(*(self.equal(inner, each) for each in (as_value(1), *boundaries)))
            copies = self.any(copies, self.negate(self.any(is_single, stays_apart, self.equal(stride, continuing))))
            continuing, inner = self.where(is_single, continuing, self.product(stride, size)), self.product(inner, size)
        self._reserve([self.where(copies, inner, 0)], array.dtype)

    def catching(
        self, emit: Callable[[], Sequence[Value]], error: type | None = None, may_stop: bool = False
    ) -> Sequence[Value]:
        """Gives one raising node its own `try`, so that the handler gets the variables as they are now."""
        targets = current().targets
        if may_stop:
            recursion.note_stop_iteration()
        is_direct = not (targets.keepers or (may_stop and targets.leaves_generator))
        if targets.raise_ is None and is_direct:
            return emit()
        node = self.new_node("try")
        with self.inside(self.new_block(node)):
            results = emit()
            self.terminate("exit", *results, target=node)
        with self.inside(self.new_block(node, [OBJECT])), contextlib.suppress(Diverged):
            exception = Boxed(self.block.params[0], error)
            if error is None and current().lessons.cleans_up:  # it may have left a function that has one
                current().real_generators.add(exception.value)
            if targets.raise_ and is_direct:
                targets.raise_.jump(exception)
            exceptions.propagate(exception)
        self.place(node)
        return [node.add_output(result.type) for result in results]

    def check(self, holds: Operand, error: type[Exception], message: str, *details: Operand) -> None:
        known = self.refined(as_value(holds))
        super().check(known, error, message, *details)
        if isinstance(known, Const) and not known.value:
            self.abandon()

    def require(self, holds: Operand, cause: str, advice: str, error: type[StagingError] = StagingError) -> None:
        """Refuses those calls on which a test fails."""
        if not (isinstance(holds, Const) and holds.value):
            self.refuse_unless(holds, refusal_text(cause, advice), error)

    def abandon(self) -> Any:
        self.terminate("unreachable")
        raise Diverged
