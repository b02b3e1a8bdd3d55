"""Python numbers whose value depends on the data."""

import dataclasses
import math
import operator
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks import arithmetic, limits
from autograph.runtime.frameworks.array_type import NUMBER_KINDS
from autograph.runtime.frameworks.bounds import ANY, Bounds, Interval
from autograph.runtime.frameworks.matching import Matchable
from autograph.runtime.frameworks.reachable import FRAMEWORK_PACKAGES, location_behind_framework, package_of
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor")
_UNARY = ("neg", "abs", "invert")


class _Unhashable(StagingError, TypeError):
    """Libraries catch `TypeError` to learn that a value has no hash."""


class StagedNumber(Matchable):
    """Among other Python numbers it gives Python's value, or the graph fails. Beside an array it takes its dtype.

    Like a Python number, it is immutable: `count += 1` makes a new one.
    """

    handler: ClassVar["FrameworkHandler"]
    bounds = Bounds()
    narrower_kinds: frozenset[type] = frozenset()

    @property
    def python_types(self) -> frozenset[type]:
        found = self.handler.type_of(self)
        assert found is not None
        return found.python_types

    def __hash__(self) -> int:
        """By identity, it would silently miss every key of the user's. PyTorch's tracer needs just that."""
        if package_of(sys._getframe(1).f_globals.get("__name__")) == "torch":
            return id(self)
        raise _Unhashable(
            f"{location_behind_framework()}: a number that depends on the data cannot be looked up in a dict or a "
            "set; index an array with it, or compare it with `==`"
        )

    def __bool__(self) -> bool:
        try:
            return self.known_truth()
        except Exception as error:
            if package_of(sys._getframe(1).f_globals.get("__name__")) in FRAMEWORK_PACKAGES:
                raise
            raise StagingError(
                f"{location_behind_framework()}: Python itself needs the truth of a staged number here, as it does for "
                "a `case` or to compare containers; write an `if` with `==`, `and` and `or`"
            ) from error

    def known_truth(self) -> bool:
        """The framework's own `__bool__`, which fails unless it knows the value while it traces."""
        return bool(super().__bool__())  # type: ignore[misc]

    def __divmod__(self, other: Any) -> Any:
        return operator.floordiv(self, other), operator.mod(self, other)

    def __rdivmod__(self, other: Any) -> Any:
        return operator.floordiv(other, self), operator.mod(other, self)

    def __pos__(self) -> Any:
        return operator.mul(self, 1)

    def __trunc__(self) -> Any:
        return self.handler.call_builtin(int, [self], {})

    def __floor__(self) -> Any:
        whole = math.trunc(self)
        return whole - (whole > self)

    def __ceil__(self) -> Any:
        whole = math.trunc(self)
        return whole + (whole < self)


def apply(handler: "FrameworkHandler", name: str, *operands: Any, known: Interval = ANY) -> Any:
    """The operator of that name. The caller may know more of the result's bounds than those of the operands tell."""
    if all(type(operand) in NUMBER_KINDS for operand in operands):
        return getattr(operator, f"__{name}__")(*operands)
    types = [found for operand in operands if (found := handler.type_of(operand)) and found.kind]
    if len(types) != len(operands):
        return NotImplemented
    if all(found.is_number for found in types):
        result = arithmetic.Operation(handler, name, operands, known).result()
    else:
        result = handler.beside_array(name, operands, types)
    if name in arithmetic.COMPARISONS and all(found.kind is int for found in types):
        limits.note_comparison(result, name, *map(handler.bounds_of, operands))
    elif name == "and" and all(found.kind is bool for found in types):
        limits.note_conjunction(result, *operands)
    return result


def as_kind(handler: "FrameworkHandler", value: Any, kind: type) -> Any:
    """The staged `kind(value)`, for a scalar."""
    source, target = handler.type_of(value), handler.number_type(kind)
    assert source is not None
    if source.kind is complex and kind is not complex:
        raise TypeError(f"{kind.__name__}() takes a real number, not {source}")
    target = dataclasses.replace(target, varying=source.varying)
    bounds = Bounds() if source.kind is float and kind is not float else handler.bounds_of(value)
    return handler.number(arithmetic.fitted(handler, value, target), kind, bounds)


def bounded(number: Any, known: Interval) -> Any:
    """Records what the caller knows of a number that it has just made."""
    if isinstance(number, StagedNumber):
        number.bounds = number.bounds.within(known)
    return number


def _method(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: StagedNumber, *other: Any) -> Any:
        if len(other) > 1:
            raise StagingError(f"{user_location()}: `pow` with a modulus cannot take a staged int; write a loop")
        return apply(self.handler, name, *((*other, self) if reflected else (self, *other)))

    return method


for _name in (*_BINARY, *arithmetic.COMPARISONS, *_UNARY):
    setattr(StagedNumber, f"__{_name}__", _method(_name))
for _name in _BINARY:
    setattr(StagedNumber, f"__r{_name}__", _method(_name, reflected=True))
    setattr(StagedNumber, f"__i{_name}__", _method(_name))
