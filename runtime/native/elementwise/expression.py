"""Values whose operators emit instructions, so that a loop's rule reads as its formula."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograph.runtime.native import ir
from autograph.runtime.native.ir import Function, Value

BOOL = np.dtype(bool)


class Lanes:
    """A scalar or a vector of one real dtype. The other operand of an operator may be a Python number."""

    __slots__ = ("dtype", "fn", "value")

    def __init__(self, fn: Function, value: Value, dtype: np.dtype[Any]) -> None:
        self.fn = fn
        self.value = value
        self.dtype = dtype

    @property
    def width(self) -> int:
        return ir.width_of(self.value.type)

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def constant(self) -> float | None:
        number = self.value.constant
        if number is None or self.dtype.kind not in "iu":
            return number
        lowest = int(np.iinfo(self.dtype).min)
        return (int(number) - lowest) % (1 << self.bits) + lowest

    def __bool__(self) -> bool:
        raise TypeError("lanes have no value until the code runs: use `where`")

    def like(self, other: Lanes | Value | float, dtype: np.dtype[Any] | None = None) -> Lanes:
        """`other` as lanes of this function and width, and of this dtype unless another is given."""
        if isinstance(other, Lanes):
            return other
        dtype = self.dtype if dtype is None else dtype
        if not isinstance(other, Value):
            other = ir.constant(ir.register_type(dtype, self.width), other)
        return Lanes(self.fn, other, dtype)

    def convert(self, opcode: str, dtype: np.dtype[Any]) -> Lanes:
        return self.like(self.fn.convert(opcode, self.value, ir.register_type(dtype, self.width)), dtype)

    def view(self, kind: str) -> Lanes:
        """The same bits as signed (`"i"`), unsigned (`"u"`) or floating-point (`"f"`) numbers."""
        return self.convert("bitcast", np.dtype(f"{kind}{self.dtype.itemsize}"))

    def intrinsic(self, name: str, *others: Lanes | float) -> Lanes:
        return self.like(self.fn.intrinsic(name, self.value, *(self.like(other).value for other in others)))

    def binary(self, opcode: str, other: Lanes | float) -> Lanes:
        return self.like(self.fn.binary(opcode, self.value, self.like(other).value))

    def by_kind(self, floating: str, signed: str, unsigned: str) -> str:
        return {"f": floating, "i": signed}.get(self.dtype.kind, unsigned)

    def __add__(self, other: Lanes | float) -> Lanes:
        return self.binary(self.by_kind("fadd", "add", "add"), other)

    def __sub__(self, other: Lanes | float) -> Lanes:
        return self.binary(self.by_kind("fsub", "sub", "sub"), other)

    def __rsub__(self, other: float) -> Lanes:
        return self.like(other) - self

    def __mul__(self, other: Lanes | float) -> Lanes:
        return self.binary(self.by_kind("fmul", "mul", "mul"), other)

    def __truediv__(self, other: Lanes | float) -> Lanes:
        """On integers this truncates, and the divisor must be one that cannot trap."""
        return self.binary(self.by_kind("fdiv", "sdiv", "udiv"), other)

    def __rtruediv__(self, other: float) -> Lanes:
        return self.like(other) / self

    def __and__(self, other: Lanes | int) -> Lanes:
        return self.binary("and", other)

    def __or__(self, other: Lanes | int) -> Lanes:
        return self.binary("or", other)

    def __xor__(self, other: Lanes | int) -> Lanes:
        return self.binary("xor", other)

    def __lshift__(self, other: Lanes | int) -> Lanes:
        return self.binary("shl", other)

    def __rshift__(self, other: Lanes | int) -> Lanes:
        return self.binary("ashr" if self.dtype.kind == "i" else "lshr", other)

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __neg__(self) -> Lanes:
        if self.dtype.kind != "f":
            return 0 - self
        return self.like(self.fn.assign(self.value.type, f"fneg {self.value}"))

    def __abs__(self) -> Lanes:
        if self.dtype.kind == "i":
            return self.intrinsic("abs", Lanes(self.fn, ir.constant(ir.I1, False), BOOL))  # the lowest value wraps
        return self.intrinsic("fabs") if self.dtype.kind == "f" else self

    def _compare(self, other: Lanes | float, floating: str, signed: str, unsigned: str) -> Lanes:
        compare = self.fn.fcmp if self.dtype.kind == "f" else self.fn.icmp
        return self.like(compare(self.by_kind(floating, signed, unsigned), self.value, self.like(other).value), BOOL)

    def __lt__(self, other: Lanes | float) -> Lanes:
        return self._compare(other, "olt", "slt", "ult")

    def __le__(self, other: Lanes | float) -> Lanes:
        return self._compare(other, "ole", "sle", "ule")

    def __gt__(self, other: Lanes | float) -> Lanes:
        return self._compare(other, "ogt", "sgt", "ugt")

    def __ge__(self, other: Lanes | float) -> Lanes:
        return self._compare(other, "oge", "sge", "uge")

    def equals(self, other: Lanes | float) -> Lanes:
        return self._compare(other, "oeq", "eq", "eq")

    def differs(self, other: Lanes | float) -> Lanes:
        return self._compare(other, "une", "ne", "ne")


@dataclass(frozen=True)
class Complex:
    real: Lanes
    imag: Lanes


Number = Lanes | Complex
Rule = Callable[..., Number]
Element = Value | tuple[Value, Value]


def parts(number: Number) -> list[Lanes]:
    return [number.real, number.imag] if isinstance(number, Complex) else [number]


def dtype_of(number: Number) -> np.dtype[Any]:
    return np.dtype(number.real.dtype.char.upper()) if isinstance(number, Complex) else number.dtype


def wrap(fn: Function, element: Element, dtype: np.dtype[Any]) -> Number:
    if isinstance(element, tuple):
        return Complex(*(Lanes(fn, part, np.dtype(dtype.char.lower())) for part in element))
    return Lanes(fn, element, dtype)


def unwrap(number: Number) -> Element:
    return (number.real.value, number.imag.value) if isinstance(number, Complex) else number.value


def where(condition: Lanes, a: Lanes | float, b: Lanes | float) -> Lanes:
    typed = a if isinstance(a, Lanes) else b
    assert isinstance(typed, Lanes), "two Python numbers have no dtype"
    return typed.like(condition.fn.select(condition.value, typed.like(a).value, typed.like(b).value))


def fma(a: Lanes, b: Lanes | float, c: Lanes | float) -> Lanes:
    """`a * b + c`, rounded once."""
    return a.intrinsic("fma", b, c)


def sqrt(x: Lanes) -> Lanes:
    return x.intrinsic("sqrt")


def copysign(magnitude: Lanes, sign: Lanes) -> Lanes:
    return magnitude.intrinsic("copysign", sign)


def signbit(x: Lanes) -> Lanes:
    return x.view("i") < 0


def isnan(x: Lanes) -> Lanes:
    return x.differs(x)


def isinf(x: Lanes) -> Lanes:
    return abs(x).equals(math.inf)


def isfinite(x: Lanes) -> Lanes:
    return abs(x) < math.inf


def at_most(x: Lanes, limit: float) -> Lanes:
    """A NaN stays, here and in `at_least`."""
    return where(x > limit, limit, x)


def at_least(x: Lanes, limit: float) -> Lanes:
    return where(x < limit, limit, x)
