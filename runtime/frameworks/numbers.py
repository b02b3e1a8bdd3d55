"""Python numbers whose value depends on the data, for frameworks that have no such type of their own."""

import dataclasses
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.array_type import widest_kind

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift")
_DIVISIONS = ("truediv", "floordiv", "mod")
_LOGICAL = ("and", "or", "xor")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_UNARY = ("neg", "abs", "invert")


class StagedNumber:
    """Among other Python numbers it follows Python's rules. Beside an array it takes the array's dtype.

    Like a Python number, it is immutable: `count += 1` makes a new one.
    """

    handler: ClassVar["FrameworkHandler"]
    least: float = -math.inf
    """A bound that is known while tracing. It spares `1 / (i + 1)` a check on every trip."""

    def __hash__(self) -> int:
        return id(self)

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)

    def __pos__(self) -> Any:
        return _apply(self.handler, "add", self, 0)


def _apply(handler: "FrameworkHandler", name: str, *operands: Any) -> Any:
    function = getattr(operator, f"__{name}__")
    types = [found for operand in operands if (found := handler.type_of(operand)) and found.kind]
    if len(types) != len(operands):
        return NotImplemented
    if strong := next((found for found in types if not found.weak), None):
        promoted = [
            handler.convert(operand, dataclasses.replace(strong, shape=()))
            if strong.holds_kind_of(found)
            else handler.beside_narrower_array(operand, found)
            for operand, found in zip(operands, types, strict=True)
            if found.weak
        ]
        return function(*(promoted.pop() if found.weak else x for x, found in zip(operands, types, strict=True)))
    may_divide_by_zero = name in _DIVISIONS and _least(operands[1]) <= 0
    if may_divide_by_zero:
        handler.check_that(operands[1] != 0, ZeroDivisionError("division by zero"))
    negative_power = name == "pow" and type(operands[1]) is int and operands[1] < 0
    least = float if name == "truediv" or negative_power else bool if name in _LOGICAL else int
    common = handler.number_type(widest_kind(least, *(found.kind for found in types)))
    if name == "pow" and common.kind is int and _least(operands[1]) < 0:
        cause = "an int to a negative power is a float, which this staged int cannot become; write the base as a float"
        handler.check_that(operands[1] >= 0, StagingError(cause))
    converted = [handler.convert(operand, common) for operand in operands]
    if may_divide_by_zero:  # the division may run before the check, and must not fail first with an error of its own
        converted[1] = converted[1] + handler.convert(operands[1] == 0, common)
    result = function(*converted)
    number = handler.as_number(result, handler.kind_of(result.dtype) or int)
    bounds = [_least(operand) for operand in operands]
    if name == "add" or (name == "mul" and all(bound >= 0 for bound in bounds)):
        number.least = function(*bounds)
    return number


def _least(operand: Any) -> float:
    if isinstance(operand, StagedNumber):
        return operand.least
    return operand if type(operand) in (bool, int, float) and math.isfinite(operand) else -math.inf


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: StagedNumber, *other: Any) -> Any:
        return _apply(self.handler, name, *((*other, self) if reflected else (self, *other)))

    return method


for _name in (*_ARITHMETIC, *_LOGICAL, *_COMPARISONS, *_UNARY):
    setattr(StagedNumber, f"__{_name}__", _method(_name))
for _name in (*_ARITHMETIC, *_LOGICAL):
    setattr(StagedNumber, f"__r{_name}__", _method(_name, reflected=True))
    setattr(StagedNumber, f"__i{_name}__", _method(_name))
