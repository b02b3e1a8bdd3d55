"""NumPy's `astype`."""

from typing import Any

import numpy as np

from autograph.runtime.native import ir
from autograph.runtime.native.elementwise.expression import Complex, Lanes, Number, where
from autograph.runtime.native.target import host


def cast(x: Number, dtype: np.dtype[Any]) -> Number:
    if dtype.kind == "b":
        return truth(x)
    if dtype.kind != "c":
        return cast_real(x.real if isinstance(x, Complex) else x, dtype)
    part = np.dtype(dtype.char.lower())
    if isinstance(x, Complex):
        return Complex(cast_real(x.real, part), cast_real(x.imag, part))
    return Complex(cast_real(x, part), x.like(0, part))


def truth(x: Number) -> Lanes:
    if isinstance(x, Complex):
        return truth(x.real) | truth(x.imag)
    return x if x.dtype.kind == "b" else x.differs(0)


def cast_real(x: Lanes, dtype: np.dtype[Any]) -> Lanes:
    """Convert to an integer or floating-point dtype. A constant stays one, for the rules that look for them."""
    if x.dtype.kind == "f" and dtype.kind != "f":
        return _float_to_integer(x, dtype)
    if x.constant is not None:
        with np.errstate(all="ignore"):
            return x.like(np.array(x.constant, x.dtype).astype(dtype).item(), dtype)
    narrows = dtype.itemsize < x.dtype.itemsize
    if dtype.kind == "f":
        return x.convert(x.by_kind("fptrunc" if narrows else "fpext", "sitofp", "uitofp"), dtype)
    return x.convert("trunc" if narrows else "sext" if x.dtype.kind == "i" else "zext", dtype)


def _float_to_integer(x: Lanes, dtype: np.dtype[Any]) -> Lanes:
    """Out of range, NumPy gives what the CPU's conversion does: x86 the lowest signed integer, others the nearest."""
    if dtype.itemsize < 4:
        return cast_real(_float_to_integer(x, np.dtype(np.int32)), dtype)
    if not host().is_x86:
        type = ir.register_type(dtype, x.width)
        name = f"llvm.fpto{'s' if dtype.kind == 'i' else 'u'}i.sat.{ir.mangled(type)}.{ir.mangled(x.value.type)}"
        return x.like(x.fn.call(name, type, [x.value]), dtype)
    if dtype.kind == "i":
        lowest = int(np.iinfo(dtype).min)
        return where(abs(x) < -lowest, x.convert("fptosi", dtype), lowest)
    if dtype.itemsize == 4:
        return cast_real(_float_to_integer(x, np.dtype(np.int64)), dtype)
    high = x >= 2**63
    signed = _float_to_integer(where(high, x - 2**63, x), np.dtype(np.int64))
    return where(high, signed ^ 2**63, signed).view("u")
