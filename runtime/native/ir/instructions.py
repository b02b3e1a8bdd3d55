"""Appends single instructions to the body of a function."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from autograph.runtime.native.ir.types import (
    I1,
    I8,
    I32,
    I64,
    PTR,
    VOID,
    bits_of,
    element_of,
    is_float,
    mangled,
    vector,
    width_of,
    with_element,
)
from autograph.runtime.native.ir.values import (
    Operand,
    Phi,
    Value,
    alike,
    constant,
    listed,
    poison,
    typed,
)

if TYPE_CHECKING:
    from autograph.runtime.native.ir.module import Module

_BRANCH_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}


def _rough_bytes(type: str) -> int:
    if type[0] == "{" or element_of(type) == PTR:
        return 8 * (type.count(",") + 1)
    return width_of(type) * max(bits_of(type) // 8, 1)


class Instructions:
    """They go to the end of `block`, which is None after a terminator."""

    def __init__(self, module: Module, name: str, result: str) -> None:
        self.module = module
        self.result = result
        self.address = Value(PTR, f"@{name}")
        self.block: str | None = "entry"
        self.stack_bytes = 0  # roughly, of the `alloca`s
        self._allocas: list[str] = []
        self._lines: list[str | Phi] = []
        self._count = 0

    # Any instruction

    def fresh(self, hint: str = "v") -> str:
        """A name, for a block or a value, that this function has not used."""
        self._count += 1
        return f"{hint}.{self._count}"

    def here(self) -> str:
        """The current block. After a terminator this opens one that nothing reaches, so dead code is still valid."""
        return self.block or self.start(self.fresh("dead"))

    def emit(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        if self.block is None:
            self.here()
        self._lines.append(instruction)

    def assign(self, type: str, instruction: str) -> Value:
        """Append an instruction whose result has `type`."""
        self._count += 1
        name = f"%v{self._count}"
        self.emit(f"{name} = {instruction}")
        return Value(type, name)

    # Arithmetic

    def binary(self, opcode: str, a: Operand, b: Operand) -> Value:
        """`opcode` may carry flags: `"add nsw"`."""
        a, b = alike(a, b)
        return self.assign(a.type, f"{opcode} {a.type} {a.text}, {b.text}")

    def _arithmetic(self, opcode: str, a: Operand, b: Operand) -> Value:
        a, b = alike(a, b)
        return self.binary("f" + opcode if is_float(a.type) else opcode, a, b)

    def add(self, a: Operand, b: Operand) -> Value:
        return self._arithmetic("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self._arithmetic("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self._arithmetic("mul", a, b)

    def and_(self, a: Operand, b: Operand) -> Value:
        return self.binary("and", a, b)

    def or_(self, a: Operand, b: Operand) -> Value:
        return self.binary("or", a, b)

    def xor(self, a: Operand, b: Operand) -> Value:
        return self.binary("xor", a, b)

    def not_(self, a: Value) -> Value:
        return self.binary("xor", a, -1)

    def icmp(self, predicate: str, a: Operand, b: Operand) -> Value:
        return self._compare("icmp", predicate, *alike(a, b))

    def fcmp(self, predicate: str, a: Operand, b: Operand) -> Value:
        return self._compare("fcmp", predicate, *alike(a, b))

    def _compare(self, opcode: str, predicate: str, a: Value, b: Value) -> Value:
        return self.assign(with_element(a.type, I1), f"{opcode} {predicate} {a}, {b.text}")

    def select(self, condition: Value, a: Operand, b: Operand) -> Value:
        a, b = alike(a, b)
        return self.assign(a.type, f"select {condition}, {a}, {b}")

    def convert(self, opcode: str, value: Value, type: str) -> Value:
        """`zext`, `trunc`, `bitcast`, `sitofp` and the like; nothing if `value` has that type already."""
        return value if value.type == type else self.assign(type, f"{opcode} {value} to {type}")

    # Vectors and structures

    def extract(self, value: Value, lane: Value | int) -> Value:
        if value.type[0] != "<":
            return value
        return self.assign(element_of(value.type), f"extractelement {value}, {typed(lane, I32)}")

    def insert(self, into: Value, element: Value, lane: Value | int) -> Value:
        if into.type[0] != "<":
            return element
        return self.assign(into.type, f"insertelement {into}, {element}, {typed(lane, I32)}")

    def shuffle(self, a: Value, b: Value | None, lanes: Sequence[int]) -> Value:
        """The given lanes of `a` followed by `b`."""
        mask = f"<{len(lanes)} x i32> <{listed(f'i32 {lane}' for lane in lanes)}>"
        type = f"<{len(lanes)} x {element_of(a.type)}>"
        result = self.assign(type, f"shufflevector {a}, {b or poison(a.type)}, {mask}")
        return self.extract(result, 0) if len(lanes) == 1 else result

    def splat(self, scalar: Value, width: int) -> Value:
        """`scalar` in each of `width` lanes. A constant stays one."""
        if width == 1:
            return scalar
        type = vector(scalar.type, width)
        if scalar.constant is not None:
            return constant(type, scalar.constant)
        first = self.insert(poison(type), scalar, 0)
        return self.assign(type, f"shufflevector {first}, {type} poison, <{width} x i32> zeroinitializer")

    def any(self, mask: Value) -> Value:
        """Whether any lane of `mask` is set."""
        return mask if mask.type == I1 else self.icmp("ne", self.convert("bitcast", mask, f"i{width_of(mask.type)}"), 0)

    def field(self, structure: Value, index: int, type: str) -> Value:
        return self.assign(type, f"extractvalue {structure}, {index}")

    # Memory

    def alloca(self, type: str, count: int = 1, align: int | None = None) -> Value:
        """Stack space that lasts for the whole call, wherever it is asked for."""
        name = "%" + self.fresh("slot")
        self.stack_bytes += count * _rough_bytes(type)
        self._allocas.append(f"{name} = alloca {type if count == 1 else f'[{count} x {type}]'}{_aligned(align)}")
        return Value(PTR, name)

    def load(self, type: str, pointer: Value, align: int | None = None) -> Value:
        """Without `align`, a vector is taken to be aligned only as its elements are. So too in `store`."""
        return self.assign(type, f"load {type}, {pointer}{_aligned(align or _element_alignment(type))}")

    def store(self, value: Value, pointer: Value, align: int | None = None) -> None:
        self.emit(f"store {value}, {pointer}{_aligned(align or _element_alignment(value.type))}")

    def offset(self, pointer: Value, count: Value | int, type: str = I8) -> Value:
        """`pointer` advanced by `count` items of `type`; a vector of counts gives a vector of pointers."""
        index = typed(count, I64)
        result = pointer.type if pointer.type != PTR else with_element(index.type, PTR)
        return self.assign(result, f"getelementptr {type}, {pointer}, {index}")

    # Calls

    def call(self, callee: str | Instructions | Value, result: str, arguments: Sequence[Value]) -> Value:
        """Call a function of this module, a pointer, or a name, which is declared from this use if need be."""
        if isinstance(callee, str):
            callee = self.module.declare(callee, result, (argument.type for argument in arguments))
        elif isinstance(callee, Instructions):
            callee = callee.address
        return self._call(result, result, callee, arguments)

    def call_variadic(self, name: str, result: str, fixed: Sequence[Value], rest: Sequence[Value]) -> Value:
        parameters = [*(argument.type for argument in fixed), "..."]
        callee = self.module.declare(name, result, parameters)
        return self._call(result, f"{result} ({listed(parameters)})", callee, [*fixed, *rest])

    def _call(self, result: str, signature: str, callee: Value, arguments: Sequence[Value]) -> Value:
        instruction = f"call {signature} {callee.text}({listed(arguments)})"
        if result != VOID:
            return self.assign(result, instruction)
        self.emit(instruction)
        return Value(VOID, "")

    def intrinsic(self, name: str, first: Value, *rest: Operand, result: str | None = None) -> Value:
        """Call `llvm.<name>`, overloaded on the type of `first`, which is also the result's unless that is given."""
        arguments = [first, *(typed(operand, first.type) for operand in rest)]
        return self.call(f"llvm.{name}.{mangled(first.type)}", result or first.type, arguments)

    # Blocks

    def start(self, label: str) -> str:
        """Begin the block `label`, a name from `fresh`. The current block, if still open, falls into it."""
        if self.block is not None:
            self.jump(label)
        self._lines.append(f"{label}:")
        self.block = label
        return label

    def terminate(self, instruction: str) -> None:
        self.emit(instruction)
        self.block = None

    def jump(self, label: str) -> None:
        self.terminate(f"br label %{label}")

    def branch(self, condition: Value, then: str, otherwise: str, likely: bool | None = None) -> None:
        """`likely` is the value that `condition` nearly always has, if any."""
        self.terminate(f"br {condition}, label %{then}, label %{otherwise}{_BRANCH_WEIGHTS[likely]}")

    def ret(self, value: Operand | None = None) -> None:
        self.terminate("ret void" if value is None else f"ret {typed(value, self.result)}")

    def phi(self, type: str, incoming: Iterable[tuple[Operand, str]] = ()) -> Phi:
        """Must come before the block's other instructions. `incoming` holds pairs (value, block)."""
        phi = Phi(type, "%" + self.fresh("phi"))
        for value, block in incoming:
            phi.add(value, block)
        self._lines.append(phi)
        return phi


def _aligned(align: int | None) -> str:
    return f", align {align}" if align else ""


def _element_alignment(type: str) -> int | None:
    if type[0] != "<":
        return None
    return 8 if element_of(type) == PTR else max(1, bits_of(type) // 8)
