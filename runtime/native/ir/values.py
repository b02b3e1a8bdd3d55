"""Operands and constants."""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograph.runtime.native.ir.types import (
    F32,
    FLOAT_BITS,
    I1,
    PTR,
    element_of,
    register_type,
    vector,
)


class Value:
    """An operand. `str()` gives it with its type; `constant` is the number in every lane, where that is known."""

    __slots__ = ("constant", "text", "type")

    def __init__(self, type: str, text: str, constant: float | None = None) -> None:
        self.type = type
        self.text = text
        self.constant = constant

    def __repr__(self) -> str:
        return f"{self.type} {self.text}"


Operand = Value | float
NULL = Value(PTR, "null")


def constant(type: str, number: float) -> Value:
    """`number` in every lane, rounded to a floating-point type or wrapped to an integer one."""
    element = element_of(type)
    if element in FLOAT_BITS:
        number = _round_to_float32(number) if element == F32 else float(number)
        text = "0x" + struct.pack(">d", number).hex()
    elif element == I1:
        number = bool(number)
        text = "true" if number else "false"
    else:
        number = int(number)
        half = 1 << (int(element[1:]) - 1)
        text = str((number + half) % (2 * half) - half)
    return Value(type, text if element == type else f"splat ({element} {text})", number)


def _round_to_float32(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def dtype_constant(dtype: np.dtype[Any], number: Any, width: int = 1) -> Value | tuple[Value, Value]:
    """`number` as registers hold it: for a complex dtype, the pair (real, imaginary)."""
    type = register_type(dtype, width)
    if dtype.kind == "c":
        return constant(type, number.real), constant(type, number.imag)
    return constant(type, number)


def constant_vector(element: str, numbers: Iterable[float]) -> Value:
    """A vector with the given lanes."""
    lanes = [constant(element, number) for number in numbers]
    return lanes[0] if len(lanes) == 1 else Value(vector(element, len(lanes)), f"<{listed(lanes)}>")


def poison(type: str) -> Value:
    return Value(type, "poison")


def typed(operand: Operand, type: str) -> Value:
    return operand if isinstance(operand, Value) else constant(type, operand)


def alike(a: Operand, b: Operand) -> tuple[Value, Value]:
    if isinstance(a, Value):
        return a, typed(b, a.type)
    assert isinstance(b, Value), "two Python numbers have no type"
    return constant(b.type, a), b


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


class Phi(Value):
    """A value that depends on the block that control came from; `add` more of those at any time."""

    __slots__ = ("incoming",)

    def __init__(self, type: str, text: str) -> None:
        super().__init__(type, text)
        self.incoming: list[str] = []

    def add(self, value: Operand, block: str) -> None:
        self.incoming.append(f"[{typed(value, self.type).text}, %{block}]")
