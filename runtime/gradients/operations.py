"""The reverse of each operation on arrays. Elementwise ones are in `derivatives.py`, and views in `adjoints.py`."""

from collections.abc import Callable
from dataclasses import dataclass

from autograph.runtime.gradients import derivatives
from autograph.runtime.gradients.activity import Activity
from autograph.runtime.gradients.adjoints import Adjoints, may_repeat
from autograph.runtime.gradients.arrays import reduced, spread, zero
from autograph.runtime.gradients.primals import Primals
from autograph.runtime.gradients.region import refuse_at
from autograph.runtime.gradients.terms import Term, apply, known, where
from autograph.runtime.graph.builder import Builder, scalar
from autograph.runtime.graph.ir import Node, Value
from autograph.runtime.graph.types import INT


@dataclass
class Step:
    """One node, as the reverse pass meets it."""

    b: Builder
    node: Node
    adjoints: Adjoints
    primals: Primals
    activity: Activity

    def primal(self, value: Value) -> Value:
        return self.primals(value, self.node)

    def term(self, value: Value) -> Term:
        return Term(self.b, lambda: self.primal(value))

    def operands(self, first: int) -> list[Value]:
        return [self.primal(value) for value in self.node.inputs[first:]]

    def give(self, operand: Value, cotangent: Value) -> None:
        """A scalar operand stood for each element."""
        self.adjoints.add(operand, cotangent if operand.is_array else reduced(self.b, cotangent))

    def mask(self, operand: Value) -> None:
        while operand.node and operand.node.op == "view":
            operand = operand.node.inputs[0]
        self.adjoints.masked.add(operand)


# Operations that have a result. Each gets its cotangent.


def _map(step: Step, cotangent: Value) -> None:
    node, g = step.node, known(step.b, cotangent)
    name, is_masked = node.attrs["name"], node.outputs[0] in step.adjoints.masked
    values = [step.term(value) for value in (*node.outputs, *node.inputs)]
    for position, operand in enumerate(node.inputs):
        if step.activity.is_active(operand) and (rule := derivatives.rule_for(node, position)):
            share = rule(g, *values)
            if is_masked and name not in derivatives.WITHOUT_PRODUCTS:
                # What the program passed over adds nothing, even where its derivative is infinite or NaN.
                share = where(g.equals(0) & apply("isnan", share), 0, share)
            if is_masked or name in derivatives.SELECTIONS:
                step.mask(operand)
            step.give(operand, step.b.cast(share.value, operand.dtype))


def _fill(step: Step, cotangent: Value) -> None:
    step.give(step.node.inputs[0], cotangent)


def _reshape(step: Step, cotangent: Value) -> None:
    array = step.node.inputs[0]
    step.give(array, step.b.emit("reshape", cotangent, *step.primals.dims(array)))


def _load(step: Step, cotangent: Value) -> None:
    b, index, shadow = step.b, step.operands(1), step.adjoints.shadow(step.node.inputs[0])
    b.emit("store", shadow, b.map("add", b.emit("load", shadow, *index), cotangent), *index)


def _gather(step: Step, cotangent: Value) -> None:
    array = step.node.inputs[0]
    target = step.adjoints.zeros(array).value if may_repeat(array) else step.adjoints.shadow(array)
    step.b.emit("scatter", target, cotangent, *step.operands(1), combine="add")
    step.mask(array)
    if may_repeat(array):
        step.give(array, target)


def _compress(step: Step, cotangent: Value) -> None:
    array, mask, _ = step.node.inputs
    whole = step.adjoints.zeros(array).value
    step.b.emit("place", whole, cotangent, step.primal(mask))
    step.mask(array)
    step.give(array, whole)


def _reduce(step: Step, cotangent: Value) -> None:
    b, (array,), (result,) = step.b, step.node.inputs, step.node.outputs
    name, axes, sizes = step.node.attrs["name"], step.node.attrs["axes"], step.primals.dims(array)

    def stretched(value: Value) -> Term:
        return known(b, spread(b, value, sizes, axes))

    def over_axes(name: str, term: Term) -> Term:
        return stretched(reduced(b, term.value, name, axes))

    g, x = stretched(cotangent), step.term(array)
    if name == "multiply":
        g = g * _products_of_others(x, over_axes)
    elif name != "add":
        is_chosen = x.equals(stretched(step.primal(result)))
        g = where(is_chosen, g / over_axes("add", is_chosen.cast_like(x)), 0)
    if name in derivatives.SELECTIONS or result in step.adjoints.masked:
        step.mask(array)
    step.give(array, g.value)


def _products_of_others(x: Term, over_axes: Callable[[str, Term], Term]) -> Term:
    """Zeros enter through their sum, which keeps the second derivative right where there are one or two."""
    is_zero = x.equals(0)
    factors, zeros = where(is_zero, 1, x), where(is_zero, x, 0)
    other_zeros = over_axes("add", is_zero.cast_like(x)) - is_zero.cast_like(x)
    scale = where(other_zeros.equals(0), 1, where(other_zeros.equals(1), over_axes("add", zeros) - zeros, 0))
    return _conjugated(over_axes("multiply", factors) / factors * scale)


def _conjugated(term: Term) -> Term:
    return apply("conjugate", term) if term.value.dtype.kind == "c" else term


def _matmul(step: Step, cotangent: Value) -> None:
    b, (left, right) = step.b, step.node.inputs

    def adjoint_of(matrix: Value) -> Value:
        value = _conjugated(step.term(matrix)).value
        *batch, rows, columns = (((axis,), size, 1) for axis, size in enumerate(b.dims(value)))
        return b.view(value, [0] * len(value.shape), [*batch, columns, rows])

    if step.activity.is_active(left):
        step.give(left, _product(b, cotangent, adjoint_of(right)))
    if step.activity.is_active(right):
        step.give(right, _product(b, adjoint_of(left), cotangent))


def _product(b: Builder, left: Value, right: Value) -> Value:
    """An outer product is a `map`, which fuses with the sum that it goes into."""
    if left.shape[-1] != 1:
        return b.emit("matmul", left, right)
    sizes, rank = (*b.dims(left)[:-1], b.dims(right)[-1]), len(left.shape)

    def stretched(matrix: Value, along: int) -> Value:
        axes = [((), size, 0) if axis == along else ((axis,), size, 1) for axis, size in enumerate(sizes)]
        return b.view(matrix, [0] * rank, axes, readonly=True)

    return b.map("multiply", stretched(left, rank - 1), stretched(right, rank - 2))


# Writes. Each gets the shadow of its target, moves the overwritten part to the source, and leaves zeros there.


def _store(step: Step, shadow: Value) -> None:
    index = step.operands(2)
    cotangent = step.b.emit("load", shadow, *index)
    step.b.emit("store", shadow, zero(shadow), *index)
    step.give(step.node.inputs[1], cotangent)


def _assign(step: Step, shadow: Value) -> None:
    cotangent = step.b.copy(shadow)
    step.b.emit("assign", shadow, zero(shadow))
    step.give(step.node.inputs[1], cotangent)


def _place(step: Step, shadow: Value) -> None:
    b, source, (mask,) = step.b, step.node.inputs[1], step.operands(2)
    cotangent = b.emit("compress", shadow, mask, *step.primals.dims(source))
    b.emit("assign", shadow, b.where(mask, zero(shadow), shadow))
    step.give(source, cotangent)


def _scatter(step: Step, shadow: Value) -> None:
    b, node, indices, combine = step.b, step.node, step.operands(2), step.node.attrs["combine"]
    if combine not in (None, "add", "subtract"):
        refuse_at(node, f"`np.{combine}.at` has no gradient", "write it as a loop over the indices")
    cotangent = b.emit("gather", shadow, *indices)
    if combine == "subtract":
        cotangent = b.map("negative", cotangent)
    elif combine is None:
        sizes, rank = b.dims(cotangent), len(indices[0].shape)
        b.emit("scatter", shadow, b.emit("fill", zero(shadow), *sizes), *indices, combine=None)
        # Of the elements that went to one place, only the last stayed.
        turns = b.emit("reshape", b.emit("iota", b.product(*sizes[:rank])), *sizes[:rank])
        last_turns = b.emit("empty", *b.dims(shadow)[: len(indices)], dtype=INT.dtype)
        b.emit("scatter", last_turns, turns, *indices, combine=None)
        stayed = b.equal(b.emit("gather", last_turns, *indices), turns)
        cotangent = b.where(spread(b, stayed, sizes, range(rank, len(sizes))), cotangent, scalar(0, shadow.dtype))
    step.give(node.inputs[1], cotangent)


OF_RESULTS: dict[str, Callable[[Step, Value], None]] = {
    "map": _map,
    "fill": _fill,
    "reshape": _reshape,
    "load": _load,
    "gather": _gather,
    "compress": _compress,
    "reduce": _reduce,
    "matmul": _matmul,
}
OF_WRITES: dict[str, Callable[[Step, Value], None]] = {
    "store": _store,
    "assign": _assign,
    "place": _place,
    "scatter": _scatter,
}
