"""Python's operators on staged numbers, with a check wherever bounds cannot rule out that Python would differ."""

import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks import bounds
from autograph.runtime.frameworks.array_type import NUMBER_KINDS, ArrayType, widest_kind
from autograph.runtime.frameworks.bounds import NOT_NEGATIVE, Bounds, Interval
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_UNIT = Interval(-1, 1)


class Operation:
    """One operator on Python numbers, of which at least one is staged."""

    def __init__(self, handler: "FrameworkHandler", name: str, operands: Sequence[Any], known: Interval) -> None:
        self._handler, self._name, self._operands, self._known = handler, name, operands, known
        self._function = getattr(operator, f"__{name}__")
        self._bounds = [handler.bounds_of(operand) for operand in operands]
        self._left, self._right = self._bounds[0].values, self._bounds[-1].values
        types = [found for operand in operands if (found := handler.type_of(operand))]
        self._kinds = kinds = [widest_kind(found.kind) for found in types]
        self._kind = self._result_kind(kinds)
        paths = itertools.product(*(found.python_types for found in types))
        self._narrower_kinds = frozenset(map(self._result_kind, paths)) - {self._kind}
        if name == "pow" and self._kind is int and self._right.least < 0 and self._right.most <= 0:
            self._kind = float
        self._common = handler.number_type(widest_kind(self._kind, *kinds, int if name in COMPARISONS else None))

    def _result_kind(self, kinds: Sequence[type]) -> type:
        """Python says which operands are allowed, and what the result is."""
        return type(self._function(*(1 if kind is bool and self._name == "invert" else kind(1) for kind in kinds)))

    def result(self) -> Any:
        handler, name = self._handler, self._name
        for operand in self._operands:
            if type(operand) is int and not handler.can_hold(self._common, operand):
                if name in COMPARISONS:
                    return self._function(*(x if x is operand else 0 for x in self._operands))
                raise StagingError(f"{user_location()}: {operand} {_too_large(handler, self._common)}")
        kind = widest_kind(self._common.kind)
        arrays = [handler.convert(kind(x) if type(x) in NUMBER_KINDS else x, self._common) for x in self._operands]
        if name in ("truediv", "floordiv", "mod"):
            arrays[1] = self._divisor(arrays[1])
        elif name in ("lshift", "rshift"):
            arrays[1] = self._shift_count(arrays[1])
        elif name == "pow":
            arrays[1] = self._exponent(arrays[0], arrays[1])
        if self._kind is int:
            return self._integer(arrays)
        result = handler.operate(name, *arrays)
        if name == "pow" and self._kind is float:
            self._check_float_power(arrays[0], arrays[1], result)
        found = bounds.of_float_result(name, *self._bounds) if self._kind is float else Bounds()
        return handler.number(result, self._kind, found, self._narrower_kinds)

    def _integer(self, arrays: list[Any]) -> Any:
        handler, limits = self._handler, self._handler.integer_range(self._common.dtype)
        exact = bounds.of_integer_result(self._name, *self._bounds).within(self._known)
        safe = arrays
        if self._name in ("floordiv", "mod") and limits.least in self._left and -1 in self._right:
            # The processor traps on this one quotient.
            safe = [arrays[0], self._replaced(arrays[1], (arrays[0] == limits.least) & (arrays[1] == -1), 1)]
        elif self._name in ("lshift", "rshift") and self._right.most > (width := limits.most.bit_length()):
            safe = [arrays[0], self._replaced(arrays[1], arrays[1] > width, width)]
        result = handler.operate(self._name, *safe)
        if not exact.values <= limits:
            error = OverflowError(f"this int {_too_large(handler, self._common)}")
            handler.require(self._did_not_wrap(arrays, result, limits), error)
        return handler.number(result, int, exact, self._narrower_kinds)

    def _did_not_wrap(self, arrays: list[Any], result: Any, limits: Interval) -> Any:
        if self._name in ("add", "sub") and type(step := self._operands[1]) is int:
            step = step if self._name == "add" else -step
            return arrays[0] <= limits.most - step if step > 0 else arrays[0] >= limits.least - step
        # Wrapping moves a result by a multiple of the dtype's whole range, which is far more than a float's rounding.
        *floats, wrapped = (self._handler.convert(x, self._handler.number_type(float)) for x in (*arrays, result))
        if self._name == "lshift":
            width = limits.most.bit_length() + 1.0
            estimate = floats[0] * 2.0 ** self._replaced(floats[1], floats[1] > width, width)
        else:
            estimate = self._handler.operate("truediv" if self._name == "floordiv" else self._name, *floats)
        return abs(estimate - wrapped) < limits.most / 2

    def _divisor(self, divisor: Any) -> Any:
        if 0 not in self._right or (type(self._operands[1]) is float and self._operands[1]):
            return divisor
        return self._required(divisor, divisor == 0, ZeroDivisionError("division by zero"))

    def _shift_count(self, count: Any) -> Any:
        if self._right <= NOT_NEGATIVE:
            return count
        return self._required(count, count < 0, ValueError("negative shift count"))

    def _exponent(self, base: Any, exponent: Any) -> Any:
        if self._right <= NOT_NEGATIVE or self._kind is complex:
            return exponent
        if self._kind is int:
            cause = "an int to a negative power is a float, which this staged int cannot become"
            return self._required(exponent, exponent < 0, StagingError(f"{cause}; write the base as a float"))
        if 0 in self._left:
            error = ZeroDivisionError("0.0 cannot be raised to a negative power")
            self._handler.require(_not((base == 0) & (exponent < 0) & (exponent > -math.inf)), error)
        return exponent

    def _check_float_power(self, base: Any, exponent: Any, result: Any) -> None:
        """From finite operands, Python never gives an infinity or a NaN."""
        may_be_complex = self._left.least < 0 and self._kinds[1] is float
        is_decay = (self._left <= _UNIT and self._right.least >= 0) or (self._left.least >= 1 and self._right.most <= 0)
        may_overflow = not is_decay and not self._right <= Interval(0, 1)
        if may_be_complex or may_overflow:
            is_finite = (abs(base) < math.inf) & (abs(exponent) < math.inf)
        if may_be_complex:
            cause = "a negative number to a fractional power is complex, which this staged float cannot become"
            self._handler.require(_not(is_finite & (result != result)), StagingError(f"{cause}; use `abs` or an `if`"))
        if may_overflow:
            self._handler.require(_not(is_finite & (abs(result) == math.inf)), OverflowError("this power is too large"))

    def _required(self, array: Any, is_wrong: Any, error: Exception) -> Any:
        """The operator may run before the check, and must not fail first with an error of its own."""
        self._handler.require(_not(is_wrong), error)
        return self._replaced(array, is_wrong, 1)

    def _replaced(self, array: Any, test: Any, value: float) -> Any:
        found = self._handler.type_of(array)
        assert found is not None
        other = self._handler.convert(value, found)
        return (other if test else array) if type(test) is bool else self._handler.where(test, other, array)


def fitted(handler: "FrameworkHandler", value: Any, target: ArrayType) -> Any:
    """`handler.convert`, but the graph fails if an integer dtype cannot hold the number that `value` is or becomes."""
    source = handler.type_of(value)
    if target.kind is int and source and (source.is_number or target.is_number):
        limits, known = handler.integer_range(target.dtype), handler.bounds_of(value).values
        error = OverflowError(f"this number {_too_large(handler, target)}")
        if source.kind is float:
            real = handler.convert(value, source)
            if source.dtype != (wide := handler.number_type(float)).dtype:
                real = handler.convert(real, dataclasses.replace(wide, varying=source.varying))
            handler.require(real == real, ValueError("cannot convert float NaN to integer"))
            handler.require(_not((real < float(limits.least)) | (real >= float(limits.most + 1))), error)
        elif not known <= limits:
            array = handler.convert(value, source)
            tests = [array >= limits.least] if known.least < limits.least else []
            tests += [array <= limits.most] if known.most > limits.most else []
            handler.require(functools.reduce(operator.and_, tests), error)
    return handler.convert(value, target)


def _not(test: Any) -> Any:
    return not test if type(test) is bool else ~test


def _too_large(handler: "FrameworkHandler", target: ArrayType) -> str:
    dtype = dataclasses.replace(target, weak=False, shape=())
    advice = handler.wider_integer_advice if target.is_number else "cast the array that it meets to a wider dtype"
    return f"does not fit the {str(dtype).removesuffix('[]')} that holds it in {handler.name}; {advice}"
