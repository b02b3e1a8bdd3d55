"""The running state of a reduction, in any number of lanes: the value, and for `argmax` and `argmin` its index."""

from collections.abc import Sequence

from autograph.runtime.native import ir
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import I64, Function, Value
from autograph.runtime.native.kernels.access import joined, parts, picked, widened
from autograph.runtime.native.kernels.operands import Evaluator, apply
from autograph.runtime.passes.kernels import Reduction, Term, identity

State = list[Value]


class Reducer:
    def __init__(self, fn: Function, reduction: Reduction) -> None:
        self.fn = fn
        self.term, self.target, self.name = reduction.term, reduction.target, reduction.name
        self.dtype = reduction.term.dtype
        self.seeks_index = self.name.startswith("arg")
        self.rounds = self.name == "add" and self.dtype.kind in "fc"
        is_magnitude = self.term.name == "absolute" and self.term.operands[0].dtype.kind == "f"
        self._seeks_magnitude = is_magnitude and self.name == "maximum"

    def initial(self, width: int) -> State:
        value = parts(ir.dtype_constant(self.dtype, identity(self.name, self.dtype), width))
        return [*value, ir.constant(ir.vector(I64, width), 0)] if self.seeks_index else value

    def of_points(self, evaluate: Evaluator, axes: Sequence[int], width: int) -> State:
        """The state in which each lane has seen its own point alone."""
        state = parts(widened(self.fn, evaluate(self.term), width))
        if self.seeks_index:
            state += parts(widened(self.fn, evaluate.leaf(Term("index", self.target.dtype, axis=axes[0])), width))
        return state

    def step(self, state: State, evaluate: Evaluator, axes: Sequence[int], mask: Value | None) -> State:
        """Takes in one more point for each lane, later than those it has seen."""
        fn, term, width = self.fn, self.term, ir.width_of(state[0].type)
        if self.rounds and self.dtype.kind == "f" and term.name == "multiply":
            factors = [parts(widened(fn, evaluate(factor), width))[0] for factor in term.operands]
            new = [fn.intrinsic("fmuladd", *factors, state[0])]
        else:
            new = self.combine(state, self.of_points(evaluate, axes, width), is_in_order=True)
        return new if mask is None else self.chosen(mask, new, state)

    def chosen(self, mask: Value, if_true: State, if_false: State) -> State:
        return [self.fn.select(mask, a, b) for a, b in zip(if_true, if_false, strict=True)]

    def combine(self, first: State, second: State, is_in_order: bool = False) -> State:
        fn = self.fn
        if self._seeks_magnitude and ir.width_of(first[0].type) > 1:
            # Without their signs, floats are in the order of their bits, and NaN is last.
            bits = ir.vector(f"i{8 * self.dtype.itemsize}", ir.width_of(first[0].type))
            greater = fn.intrinsic("smax", *(fn.convert("bitcast", state[0], bits) for state in (first, second)))
            return [fn.convert("bitcast", greater, first[0].type)]
        if not self.seeks_index:
            return parts(self._apply(self.name, first, second))
        wins = self._beats(second[:-1], first[:-1])
        if not is_in_order:
            is_earlier = fn.icmp("slt", second[-1], first[-1])
            wins = fn.or_(wins, fn.and_(is_earlier, fn.not_(self._beats(first[:-1], second[:-1]))))
        return self.chosen(wins, second, first)

    def _apply(self, name: str, *operands: State) -> Element:
        return apply(self.fn, name, [joined(operand) for operand in operands], self.dtype, self.dtype)

    def _beats(self, first: State, second: State) -> Value:
        """NaN beats every number."""
        fn, seeks_greatest = self.fn, self.name == "argmax"
        if self.dtype.kind == "f":
            is_beyond = fn.fcmp("ugt" if seeks_greatest else "ult", first[0], second[0])
            return fn.and_(is_beyond, fn.fcmp("ord", second[0], second[0]))
        (is_beyond,) = parts(self._apply("greater" if seeks_greatest else "less", first, second))
        if self.dtype.kind != "c":
            return is_beyond
        first_is_nan, second_is_nan = (fn.fcmp("uno", *state) for state in (first, second))
        return fn.and_(fn.or_(is_beyond, first_is_nan), fn.not_(second_is_nan))

    def narrowed(self, state: State, width: int) -> State:
        """Folds the upper half of the lanes onto the lower, until there are `width`."""
        while (half := ir.width_of(state[0].type) // 2) >= width:
            low, high = ([picked(self.fn, v, range(first, first + half)) for v in state] for first in (0, half))
            state = self.combine(low, high)
        return state

    def result(self, state: State) -> Element:
        return state[-1] if self.seeks_index else joined(state)
