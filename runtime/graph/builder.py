"""Appends nodes to a graph, folding and sharing them as it goes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.graph import simplify
from autograph.runtime.graph.ir import Block, Const, Node, Undefined, Value
from autograph.runtime.graph.ops import OPS, TERMINATORS, Effect, Shaped
from autograph.runtime.graph.types import BOOL, INT, OBJECT, ArrayType, DType, ScalarType, Type, common_type

Operand: TypeAlias = Value | int
Side: TypeAlias = Callable[[], Sequence[Operand] | None]

_PREDICATES = frozenset(
    "less less_equal greater greater_equal equal not_equal isnan isinf isfinite signbit logical_and logical_or "
    "logical_xor logical_not add_overflows subtract_overflows multiply_overflows".split()
)


def scalar(number: Any, dtype: DType) -> Const:
    with np.errstate(all="ignore"):
        return Const(ScalarType(dtype), dtype.type(number).item())


def boxed(anything: Any) -> Const:
    return Const(OBJECT, anything)


def as_value(operand: Operand) -> Value:
    if isinstance(operand, Value):
        return operand
    return Const(BOOL if isinstance(operand, bool) else INT, operand)


def identity_of(value: Value) -> Hashable:
    """Equal for two values that are sure to be the same."""
    if not isinstance(value, Const):
        return value
    return (value.type, repr(value.value)) if isinstance(value.type, ScalarType) else id(value.value)


def is_size_of(size: Value, array: Value, axis: int) -> bool:
    """Whether it is sure to be that of the axis."""
    if isinstance(size, Const):
        return bool(size.value == array.shape[axis])
    if size.node and size.node.op == "dim" and size.node.inputs[0] is array:
        return bool(size.node.attrs["axis"] == axis)
    return array.dims is not None and size is array.dims[axis]


def joined_types(edges: Sequence[Sequence[Value]]) -> list[Type]:
    """The types of the outputs or parameters that receive each of these lists of values."""
    types = []
    for column in zip(*edges, strict=True):
        defined = [value for value in column if not isinstance(value, Undefined)] or list(column)
        joined = defined[0].type
        for value in defined[1:]:
            joined = common_type(joined, value.type)
        types.append(joined)
    return types


class Builder:
    """Python ints and bools stand for int64 and bool constants wherever an `Operand` is taken."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self.location: Location | None = None
        self.shares_views = True

    def locate(self) -> Location | None:
        return self.location

    def place(self, node: Node) -> None:
        self.block.nodes.append(node)

    @property
    def is_closed(self) -> bool:
        return bool(self.block.nodes) and self.block.nodes[-1].op in TERMINATORS

    def emit(self, op: str, /, *operands: Operand, **attrs: Any) -> Value:
        """The result of an entry of `OPS`, which may be a constant or an older value."""
        inputs = [as_value(operand) for operand in operands]
        rule = simplify.RULES.get(op)
        if rule and (simpler := rule(self, *inputs, **attrs)) is not None:
            return simpler
        key = None
        is_pure = OPS[op].effect is Effect.PURE or (op == "map" and not any(value.is_array for value in inputs))
        if is_pure and (self.shares_views or op not in ("view", "part")):
            key = (op, *map(identity_of, inputs), *attrs.items())
            if (older := self.block.recall(key)) is not None:
                return self.refined(older)
        result = OPS[op].result(self, *inputs, **attrs)
        node = Node(op, inputs, attrs, self.locate())
        if isinstance(result, Shaped):
            dims = tuple(map(as_value, result.dims))
            shape = tuple(size.value if isinstance(size, Const) else None for size in dims)
            node.add_output(ArrayType(result.dtype, shape)).dims = dims
        elif result is not None:
            node.add_output(result)
        self.place(node)
        if not node.outputs:
            return Undefined(OBJECT)
        if key:
            self.block.facts[key] = node.outputs[0]
        simplify.learn(self.block, node)
        return node.outputs[0]

    def refined(self, value: Value) -> Value:
        """A constant in place of a test whose outcome is known here."""
        return self.block.recall(("outcome", value)) or value

    def assume(self, test: Value, outcome: bool) -> None:
        simplify.assume(self.block, test, outcome)

    # Scalars and elementwise arrays

    def map(self, name: str, *operands: Operand, dtype: DType | None = None, **attrs: Any) -> Value:
        """By default the result has the last operand's dtype, or is bool for a predicate."""
        if dtype is None:
            dtype = BOOL.dtype if name in _PREDICATES else as_value(operands[-1]).dtype
        return self.emit("map", *operands, name=name, dtype=dtype, **attrs)

    def cast(self, value: Value, dtype: DType) -> Value:
        return value if value.dtype == dtype else self.map("cast", value, dtype=dtype)

    def copy(self, array: Value) -> Value:
        return self.map("cast", array)

    def where(self, test: Operand, if_true: Operand, if_false: Operand) -> Value:
        return self.map("where", test, if_true, if_false)

    def all(self, *tests: Operand) -> Value:
        result = as_value(True)
        for test in tests:
            result = self.map("logical_and", result, test)
        return result

    def any(self, *tests: Operand) -> Value:
        result = as_value(False)
        for test in tests:
            result = self.map("logical_or", result, test)
        return result

    def negate(self, test: Operand) -> Value:
        return self.map("logical_not", test)

    def equal(self, first: Operand, second: Operand) -> Value:
        return self.map("equal", first, second)

    def less(self, first: Operand, second: Operand) -> Value:
        return self.map("less", first, second)

    def at_most(self, first: Operand, second: Operand) -> Value:
        return self.map("less_equal", first, second)

    # Sizes and indices, whose arithmetic does not wrap

    def add(self, first: Operand, second: Operand) -> Value:
        return self.map("add", first, second, exact=True)

    def subtract(self, first: Operand, second: Operand) -> Value:
        return self.map("subtract", first, second, exact=True)

    def product(self, *factors: Operand) -> Value:
        result = as_value(1)
        for factor in factors:
            result = self.map("multiply", result, factor, exact=True)
        return result

    def dims(self, array: Value) -> tuple[Value, ...]:
        return array.dims or tuple(
            self.emit("dim", array, axis=axis) if size is None else as_value(size)
            for axis, size in enumerate(array.shape)
        )

    def view(
        self,
        array: Value,
        offsets: Sequence[Operand],
        axes: Sequence[tuple[tuple[int, ...], Operand, Operand]],
        readonly: bool = False,
    ) -> Value:
        """Each of `axes` is (the array's axes that it moves along, size, step)."""
        sizes, steps = [axis[1] for axis in axes], [axis[2] for axis in axes]
        moved = tuple(axis[0] for axis in axes)
        return self.emit("view", array, *offsets, *sizes, *steps, axes=moved, readonly=readonly)

    def transposed(self, array: Value, order: Sequence[int]) -> Value:
        """The array itself if the order changes nothing. A scalar stays as it is."""
        if not array.is_array or list(order) == sorted(order):
            return array
        sizes = self.dims(array)
        return self.view(array, [0] * len(sizes), [((axis,), sizes[axis], 1) for axis in order])

    def check(self, holds: Operand, error: type[Exception], message: str, *details: Operand) -> None:
        holds = self.refined(as_value(holds))
        if not (isinstance(holds, Const) and holds.value):
            self.emit("check", holds, *details, error=error, message=message)
            self.assume(holds, True)

    def refuse_unless(self, holds: Operand, text: str, error: type[StagingError] = StagingError) -> None:
        self.check(holds, error, text.replace("{", "{{").replace("}", "}}"))

    def host(self, function: Any, *arguments: Value, **attrs: Any) -> Value:
        return self.emit("host", function if isinstance(function, Value) else boxed(function), *arguments, **attrs)

    # Control flow

    def new_node(self, op: str, /, *operands: Operand, **attrs: Any) -> Node:
        """A control node that is not yet in a block."""
        return Node(op, map(as_value, operands), attrs, self.locate())

    def new_block(self, node: Node, params: Sequence[Type] = ()) -> Block:
        """The node's next block, knowing what the node's operands imply inside it."""
        block = Block(self.block, [Value(type) for type in params])
        node.blocks.append(block)
        if node.op == "if":
            simplify.assume(block, node.inputs[0], len(node.blocks) == 1)
        elif node.op == "for":
            simplify.assume_in_range(block, block.params[0], node.inputs[0], node.inputs[1], node.attrs["step"])
        return block

    @contextlib.contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def terminate(self, op: str, /, *operands: Operand, **attrs: Any) -> None:
        self.block.nodes.append(self.new_node(op, *operands, **attrs))

    def adopt(self, block: Block) -> None:
        """Moves here the nodes of an unfinished block, which is the only way to get past its node."""
        self.block.nodes += block.nodes
        self.block.facts.update(block.facts)
        block.nodes = []

    def branch(self, test: Operand, first: Side, second: Side = list) -> list[Value]:
        """An `if` whose sides each return its outputs, or end their own block."""
        test = self.refined(as_value(test))
        if isinstance(test, Const):
            return [as_value(result) for result in (first() if test.value else second()) or ()]
        node = self.new_node("if", test)
        edges = []
        for side in (first, second):
            with self.inside(self.new_block(node)):
                results = [as_value(result) for result in side() or ()]
                if not self.is_closed:
                    edges.append(results)
                    self.terminate("exit", *results, target=node)
        self.block.nodes.append(node)
        return [node.add_output(type) for type in joined_types(edges)]
