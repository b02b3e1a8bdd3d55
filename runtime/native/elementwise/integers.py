"""The loops on integers and bools."""

import operator
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from autograph.runtime.native import ir
from autograph.runtime.native.elementwise.calls import outlined
from autograph.runtime.native.elementwise.casts import cast_real
from autograph.runtime.native.elementwise.common import REAL_RULES
from autograph.runtime.native.elementwise.expression import BOOL, Lanes, Rule, where

T = TypeVar("T")


def _safe_divisor(b: Lanes) -> Lanes:
    """`b` with 1 in place of the divisors that can trap, 0 and -1."""
    return where((b + 1).view("u") <= 1 if b.dtype.kind == "i" else b.equals(0), 1, b)


def _truncated_quotient(a: Lanes, divisor: Lanes) -> Lanes:
    """No CPU divides vectors of integers, but a float quotient truncates rightly while the operands convert exactly."""
    if a.width == 1:
        return a / divisor

    def through_floats() -> Lanes:
        real = np.dtype(np.float32 if a.bits <= 16 else np.float64)
        return (cast_real(a, real) / cast_real(divisor, real)).convert(
            "fptosi" if a.dtype.kind == "i" else "fptoui", a.dtype
        )

    if a.bits < 64:
        return through_floats()
    large = (abs(a) | abs(divisor)).view("u") >= 2**53
    with a.fn.if_(a.fn.any(large.value)) as branch:
        branch.carried = [outlined("quotient", operator.truediv, a, divisor).value]
        branch.otherwise()
        branch.carried = [through_floats().value]
    return a.like(branch.carried[0])


def _positive_constant(b: Lanes) -> int | None:
    return int(b.constant) if b.constant is not None and b.constant > 0 else None


def _divmod(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    """The floored quotient and its remainder; LLVM drops whichever is not used."""
    if known := _positive_constant(b):
        if known.bit_count() == 1:
            return a >> (known.bit_length() - 1), a & (known - 1)
        # floor(a / b) is ~(~a / b) for a negative a, and LLVM turns the division into a multiplication.
        sign = a >> (a.bits - 1) if a.dtype.kind == "i" else a.like(0)
        quotient = (a ^ sign).binary("udiv", b) ^ sign
        return quotient, a - quotient * b
    divisor = _safe_divisor(b)
    quotient = _truncated_quotient(a, divisor)
    remainder = a - quotient * divisor
    if a.dtype.kind == "i":
        rounded_up = remainder.differs(0) & ((remainder ^ b) < 0)
        quotient, remainder = where(rounded_up, quotient - 1, quotient), where(rounded_up, remainder + b, remainder)
        quotient = where(b.equals(-1), -a, quotient)
    return where(b.equals(0), 0, quotient), remainder


def _fmod(a: Lanes, b: Lanes) -> Lanes:
    if _positive_constant(b):
        return a - a / b * b
    divisor = _safe_divisor(b)
    return a - _truncated_quotient(a, divisor) * divisor


def repeated_product(x: T, count: int, multiply: Callable[[T, T], T]) -> T:
    """`count` factors of `x`, at least one, by repeated squaring."""
    result = x
    for digit in f"{count:b}"[1:]:
        result = multiply(result, result)
        if digit == "1":
            result = multiply(result, x)
    return result


def _until_zero(step: Callable[..., tuple[Lanes, ...]], *state: Lanes) -> Lanes:
    """Apply `step` to the state until its last item is zero in every lane, and give its first."""
    fn = state[0].fn
    entry, test, body, done = fn.here(), fn.fresh("test"), fn.fresh("step"), fn.fresh("done")
    fn.start(test)
    phis = [fn.phi(item.value.type, [(item.value, entry)]) for item in state]
    current = [item.like(phi) for item, phi in zip(state, phis, strict=True)]
    fn.branch(fn.any(current[-1].differs(0).value), body, done)
    fn.start(body)
    for phi, item in zip(phis, step(*current), strict=True):
        phi.add(item.value, fn.here())
    fn.jump(test)
    fn.start(done)
    return current[0]


def _power(x: Lanes, exponent: Lanes) -> Lanes:
    if known := _positive_constant(exponent):
        return repeated_product(x, known, operator.mul)

    def step(result: Lanes, square: Lanes, digits: Lanes) -> tuple[Lanes, ...]:
        return where((digits & 1).differs(0), result * square, result), square * square, digits >> 1

    return _until_zero(step, x.like(1), x, exponent.view("u"))


def _gcd(a: Lanes, b: Lanes) -> Lanes:
    def step(a: Lanes, b: Lanes) -> tuple[Lanes, ...]:
        return where(b.equals(0), a, b), _fmod(a, b)

    return _until_zero(step, abs(a).view("u"), abs(b).view("u")).view(a.dtype.kind)


def _lcm(a: Lanes, b: Lanes) -> Lanes:
    return _truncated_quotient(abs(a).view("u"), _safe_divisor(_gcd(a, b).view("u"))).view(a.dtype.kind) * abs(b)


def _left_shift(x: Lanes, count: Lanes) -> Lanes:
    return where(count.view("u") < x.bits, x << count, 0)


def _right_shift(x: Lanes, count: Lanes) -> Lanes:
    if x.dtype.kind == "i":
        return x >> count.intrinsic("umin", x.bits - 1)
    return where(count < x.bits, x >> count, 0)


def _maximum(a: Lanes, b: Lanes) -> Lanes:
    return a.intrinsic("smax" if a.dtype.kind == "i" else "umax", b)


def _minimum(a: Lanes, b: Lanes) -> Lanes:
    return a.intrinsic("smin" if a.dtype.kind == "i" else "umin", b)


def _overflows(operation: str, a: Lanes, b: Lanes) -> Lanes:
    flag = ir.with_element(a.value.type, ir.I1)
    both = a.fn.intrinsic(f"s{operation}.with.overflow", a.value, b.value, result=f"{{{a.value.type}, {flag}}}")
    return a.like(a.fn.field(both, 1, flag), BOOL)


RULES: dict[str, Rule] = {
    **REAL_RULES,
    "floor_divide": lambda a, b: _divmod(a, b)[0],
    "remainder": lambda a, b: _divmod(a, b)[1],
    "fmod": _fmod,
    "power": _power,
    "reciprocal": lambda x: cast_real(1 / cast_real(x, np.dtype(np.float32)), x.dtype),
    "sign": lambda x: where(x < 0, -1, _minimum(x, x.like(1))),
    **dict.fromkeys(["floor", "ceil", "trunc"], lambda x: x),
    **dict.fromkeys(["isnan", "isinf"], lambda x: x.like(False, BOOL)),
    "isfinite": lambda x: x.like(True, BOOL),
    **dict.fromkeys(["maximum", "fmax"], _maximum),
    **dict.fromkeys(["minimum", "fmin"], _minimum),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": _left_shift,
    "right_shift": _right_shift,
    "bitwise_count": lambda x: cast_real(abs(x).intrinsic("ctpop"), np.dtype(np.uint8)),
    "gcd": _gcd,
    "lcm": _lcm,
    "add_overflows": partial(_overflows, "add"),
    "subtract_overflows": partial(_overflows, "sub"),
    "multiply_overflows": partial(_overflows, "mul"),
}

# Otherwise a bool behaves as an unsigned integer of one bit.
BOOL_RULES: dict[str, Rule] = {
    **RULES,
    **dict.fromkeys(["add", "maximum", "fmax"], operator.or_),
    **dict.fromkeys(["multiply", "minimum", "fmin"], operator.and_),
}
