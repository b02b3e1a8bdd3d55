"""Builds LLVM IR as text.

Types are their own spelling (`"double"`, `"<8 x i64>"`), and nothing is checked until LLVM parses the module: this is
many times quicker than `llvmlite.ir`. Wherever an operand's type follows from another's, it may be a Python number.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

VOID, PTR = "void", "ptr"
I1, I8, I16, I32, I64 = "i1", "i8", "i16", "i32", "i64"
F32, F64 = "float", "double"

_FLOAT_BITS = {F32: 32, F64: 64}
_BRANCH_WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}
_METADATA = '!0 = !{!"branch_weights", i32 2000, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 2000}\n'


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


def vector(element: str, width: int) -> str:
    """The type of `width` elements; one element is a scalar, not a vector."""
    return element if width == 1 else f"<{width} x {element}>"


def element_of(type: str) -> str:
    return type[type.index("x") + 2 : -1] if type[0] == "<" else type


def width_of(type: str) -> int:
    return int(type[1 : type.index(" ")]) if type[0] == "<" else 1


def with_element(type: str, element: str) -> str:
    """The type with as many lanes as `type`, each an `element`."""
    return vector(element, width_of(type))


def is_float(type: str) -> bool:
    return element_of(type) in _FLOAT_BITS


def bits_of(type: str) -> int:
    """The size of one lane of an integer or floating-point type."""
    element = element_of(type)
    return _FLOAT_BITS.get(element) or int(element[1:])


def register_type(dtype: np.dtype[Any], width: int = 1) -> str:
    """How `width` elements are held in registers: bool is `i1`, and a complex dtype gives the type of each part."""
    if dtype.kind == "b":
        return vector(I1, width)
    if dtype.kind in "iu":
        return vector(f"i{8 * dtype.itemsize}", width)
    return vector({"f": F32, "F": F32, "d": F64, "D": F64}[dtype.char], width)


def memory_type(dtype: np.dtype[Any], width: int = 1) -> str:
    """As `register_type`, but bool takes a byte."""
    return vector(I8, width) if dtype.kind == "b" else register_type(dtype, width)


def constant(type: str, number: float) -> Value:
    """`number` in every lane, rounded to a floating-point type or wrapped to an integer one."""
    element = element_of(type)
    if element in _FLOAT_BITS:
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
    return lanes[0] if len(lanes) == 1 else Value(vector(element, len(lanes)), f"<{_listed(lanes)}>")


def poison(type: str) -> Value:
    return Value(type, "poison")


def _typed(operand: Operand, type: str) -> Value:
    return operand if isinstance(operand, Value) else constant(type, operand)


def _alike(a: Operand, b: Operand) -> tuple[Value, Value]:
    if isinstance(a, Value):
        return a, _typed(b, a.type)
    assert isinstance(b, Value), "two Python numbers have no type"
    return constant(b.type, a), b


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def mangled(type: str) -> str:
    """How a type is spelled in the name of an overloaded intrinsic."""
    if type[0] == "<":
        return f"v{width_of(type)}{mangled(element_of(type))}"
    return {F32: "f32", F64: "f64", PTR: "p0"}.get(type, type)


@dataclass(frozen=True)
class Library:
    """Helpers that are compiled once a process, when a module that `require`s them is first loaded.

    `build` defines them in an empty module; those that are not internal can be called by name.
    """

    name: str
    build: Callable[[Module], None]


class Module:
    """One unit of compilation; `str()` gives its IR. Addresses stay out of that text, so it can key a cache."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self.symbols: dict[str, int] = {}
        self.libraries: list[Library] = []
        self._declarations: dict[str, str] = {}
        self._globals: dict[str, str] = {}
        self._data: dict[tuple[bytes, int], Value] = {}

    def function(
        self, name: str, result: str, parameters: Sequence[str], *, internal: bool = False, attributes: str = ""
    ) -> Function:
        """Start a definition. A parameter's type may be followed by its attributes: `"ptr noalias"`."""
        assert name not in self.functions, f"{name} is defined twice"
        function = self.functions[name] = Function(self, name, result, parameters, internal, attributes)
        return function

    def helper(
        self, name: str, result: str, parameters: Sequence[str], build: Callable[[Function], None], attributes: str = ""
    ) -> Function:
        """The internal function `name`, whose body `build` emits the first time that it is asked for."""
        if name not in self.functions:
            build(self.function(name, result, parameters, internal=True, attributes=attributes))
        return self.functions[name]

    def declare(self, name: str, result: str, parameters: Iterable[str], attributes: str = "") -> Value:
        """The address of a function of the process, of a required library, or given to `bind`."""
        if name not in self._declarations:
            self._declarations[name] = f"declare {result} @{name}({_listed(parameters)}) nounwind {attributes}"
        return Value(PTR, f"@{name}")

    def external(self, name: str) -> Value:
        """The address of data of the process (`_Py_NoneStruct`), of a required library, or given to `bind`."""
        # Unsized, so that LLVM assumes nothing about its extent, nor that two such names differ.
        self._declarations.setdefault(name, f"@{name} = external global [0 x i8]")
        return Value(PTR, f"@{name}")

    def bind(self, name: str, address: int) -> None:
        """Have the external function or data `name` resolve to `address` when the module is loaded."""
        self.symbols[name] = address

    def require(self, library: Library) -> None:
        if library not in self.libraries:
            self.libraries.append(library)

    def variable(
        self, name: str, type: str, initial: str = "zeroinitializer", *, internal: bool = True, align: int = 8
    ) -> Value:
        """The address of a mutable global, defined on first use."""
        linkage = "internal " if internal else ""
        self._globals.setdefault(name, f"@{name} = {linkage}global {type} {initial}, align {align}")
        return Value(PTR, f"@{name}")

    def data(self, content: bytes, align: int = 64) -> Value:
        """The address of read-only bytes."""
        if (content, align) not in self._data:
            name = f"data.{len(self._data)}"
            escaped = "\\" + content.hex("\\") if content else ""
            self._globals[name] = f'@{name} = private constant [{len(content)} x i8] c"{escaped}", align {align}'
            self._data[content, align] = Value(PTR, f"@{name}")
        return self._data[content, align]

    def string(self, text: str) -> Value:
        """The address of a C string in UTF-8."""
        return self.data(text.encode() + b"\0", align=1)

    def __str__(self) -> str:
        defined = self.functions.keys() | self._globals.keys()
        declarations = [text for name, text in self._declarations.items() if name not in defined]
        return "\n".join([*declarations, *self._globals.values(), *map(str, self.functions.values()), _METADATA])


class Phi(Value):
    """A value that depends on the block that control came from; `add` more of those at any time."""

    __slots__ = ("incoming",)

    def __init__(self, type: str, text: str) -> None:
        super().__init__(type, text)
        self.incoming: list[str] = []

    def add(self, value: Operand, block: str) -> None:
        self.incoming.append(f"[{_typed(value, self.type).text}, %{block}]")


class Function:
    """A definition in the making. Instructions go to the end of `block`, which is None after a terminator."""

    def __init__(
        self, module: Module, name: str, result: str, parameters: Sequence[str], internal: bool, attributes: str
    ) -> None:
        self.module = module
        self.name = name
        self.result = result
        self.internal = internal
        self.address = Value(PTR, f"@{name}")
        self.parameters = [Value(_without_attributes(text), f"%a{i}") for i, text in enumerate(parameters)]
        signature = _listed(f"{text} %a{i}" for i, text in enumerate(parameters))
        linkage = "internal " if internal else ""
        self._header = f"define {linkage}{result} @{name}({signature}) nounwind {attributes} {{\nentry:"
        self._allocas: list[str] = []
        self._lines: list[str | Phi] = []
        self._count = 0
        self.block: str | None = "entry"

    def __str__(self) -> str:
        lines = [
            line if isinstance(line, str) else f"{line.text} = phi {line.type} {_listed(line.incoming)}"
            for line in self._lines
        ]
        return "\n".join([self._header, *self._allocas, *lines, "}"])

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
        a, b = _alike(a, b)
        return self.assign(a.type, f"{opcode} {a.type} {a.text}, {b.text}")

    def _arithmetic(self, opcode: str, a: Operand, b: Operand) -> Value:
        a, b = _alike(a, b)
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
        return self._compare("icmp", predicate, *_alike(a, b))

    def fcmp(self, predicate: str, a: Operand, b: Operand) -> Value:
        return self._compare("fcmp", predicate, *_alike(a, b))

    def _compare(self, opcode: str, predicate: str, a: Value, b: Value) -> Value:
        return self.assign(with_element(a.type, I1), f"{opcode} {predicate} {a}, {b.text}")

    def select(self, condition: Value, a: Operand, b: Operand) -> Value:
        a, b = _alike(a, b)
        return self.assign(a.type, f"select {condition}, {a}, {b}")

    def convert(self, opcode: str, value: Value, type: str) -> Value:
        """`zext`, `trunc`, `bitcast`, `sitofp` and the like; nothing if `value` has that type already."""
        return value if value.type == type else self.assign(type, f"{opcode} {value} to {type}")

    # Vectors and structures

    def extract(self, value: Value, lane: Value | int) -> Value:
        if value.type[0] != "<":
            return value
        return self.assign(element_of(value.type), f"extractelement {value}, {_typed(lane, I32)}")

    def insert(self, into: Value, element: Value, lane: Value | int) -> Value:
        if into.type[0] != "<":
            return element
        return self.assign(into.type, f"insertelement {into}, {element}, {_typed(lane, I32)}")

    def shuffle(self, a: Value, b: Value | None, lanes: Sequence[int]) -> Value:
        """The given lanes of `a` followed by `b`."""
        mask = f"<{len(lanes)} x i32> <{_listed(f'i32 {lane}' for lane in lanes)}>"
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
        self._allocas.append(f"{name} = alloca {type if count == 1 else f'[{count} x {type}]'}{_aligned(align)}")
        return Value(PTR, name)

    def load(self, type: str, pointer: Value, align: int | None = None) -> Value:
        """Without `align`, a vector is taken to be aligned only as its elements are. So too in `store`."""
        return self.assign(type, f"load {type}, {pointer}{_aligned(align or _element_alignment(type))}")

    def store(self, value: Value, pointer: Value, align: int | None = None) -> None:
        self.emit(f"store {value}, {pointer}{_aligned(align or _element_alignment(value.type))}")

    def offset(self, pointer: Value, count: Value | int, type: str = I8) -> Value:
        """`pointer` advanced by `count` items of `type`; a vector of counts gives a vector of pointers."""
        index = _typed(count, I64)
        result = pointer.type if pointer.type != PTR else with_element(index.type, PTR)
        return self.assign(result, f"getelementptr {type}, {pointer}, {index}")

    # Calls

    def call(self, callee: str | Function | Value, result: str, arguments: Sequence[Value]) -> Value:
        """Call a function of this module, a pointer, or a name, which is declared from this use if need be."""
        if isinstance(callee, str):
            callee = self.module.declare(callee, result, (argument.type for argument in arguments))
        elif isinstance(callee, Function):
            callee = callee.address
        return self._call(result, result, callee, arguments)

    def call_variadic(self, name: str, result: str, fixed: Sequence[Value], rest: Sequence[Value]) -> Value:
        parameters = [*(argument.type for argument in fixed), "..."]
        callee = self.module.declare(name, result, parameters)
        return self._call(result, f"{result} ({_listed(parameters)})", callee, [*fixed, *rest])

    def _call(self, result: str, signature: str, callee: Value, arguments: Sequence[Value]) -> Value:
        instruction = f"call {signature} {callee.text}({_listed(arguments)})"
        if result != VOID:
            return self.assign(result, instruction)
        self.emit(instruction)
        return Value(VOID, "")

    def intrinsic(self, name: str, first: Value, *rest: Operand, result: str | None = None) -> Value:
        """Call `llvm.<name>`, overloaded on the type of `first`, which is also the result's unless that is given."""
        arguments = [first, *(_typed(operand, first.type) for operand in rest)]
        return self.call(f"llvm.{name}.{mangled(first.type)}", result or first.type, arguments)

    # Control flow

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
        self.terminate("ret void" if value is None else f"ret {_typed(value, self.result)}")

    def phi(self, type: str, incoming: Iterable[tuple[Operand, str]] = ()) -> Phi:
        """Must come before the block's other instructions. `incoming` holds pairs (value, block)."""
        phi = Phi(type, "%" + self.fresh("phi"))
        for value, block in incoming:
            phi.add(value, block)
        self._lines.append(phi)
        return phi

    def merge(self, label: str, edges: Sequence[tuple[Sequence[Value], str]]) -> list[Value]:
        """Begin the block `label`, and join the values that arrive along each of its edges (values, block)."""
        self.start(label)
        blocks = [block for _, block in edges]
        return [
            column[0]
            if all(value is column[0] for value in column)
            else self.phi(column[0].type, zip(column, blocks, strict=True))
            for column in zip(*(values for values, _ in edges), strict=True)
        ]

    @contextmanager
    def if_(self, condition: Value, carried: Sequence[Value] = (), likely: bool | None = None) -> Iterator[Branch]:
        """Emit the `with` block under `condition`. Either arm may end in a terminator of its own.

        with fn.if_(negative, [x]) as branch:
            branch.carried = [fn.sub(0, x)]
            branch.otherwise()  # optional; `carried` is `[x]` again
        (magnitude,) = branch.carried
        """
        branch = Branch(self, condition, carried, likely)
        yield branch
        branch.close()

    @contextmanager
    def loop(
        self, start: Value | int, stop: Value | int, step: Value | int = 1, carried: Sequence[Value] = ()
    ) -> Iterator[Loop]:
        """Emit the `with` block for each `index` in `range(start, stop, step)`, which may be empty.

        A step that is not constant must be positive, and `stop + step` must not overflow.

        with fn.loop(0, n, carried=[zero]) as loop:
            loop.carried = [fn.add(loop.carried[0], loop.index)]
        (total,) = loop.carried
        """
        type = next((bound.type for bound in (start, stop, step) if isinstance(bound, Value)), I64)
        start, stop, step = (_typed(bound, type) for bound in (start, stop, step))
        before = "sgt" if (step.constant or 0) < 0 else "slt"
        body, done, entry = self.fresh("loop"), self.fresh("done"), self.here()
        self.branch(self.icmp(before, start, stop), body, done)
        self.start(body)
        index, *phis = (self.phi(value.type, [(value, entry)]) for value in (start, *carried))
        loop = Loop(index, list(phis))
        yield loop
        following, latch = self.binary("add nsw", index, step), self.here()
        for phi, value in zip((index, *phis), (following, *loop.carried), strict=True):
            phi.add(value, latch)
        self.branch(self.icmp(before, following, stop), body, done)
        loop.carried = self.merge(done, [(carried, entry), (loop.carried, latch)])


@dataclass
class Loop:
    """`carried` holds the values at the top of a trip; set it to those for the next. Afterwards it holds the last."""

    index: Value
    carried: list[Value]


class Branch:
    """An open `if`. Set `carried` to the values that an arm gives; afterwards it holds those of the arm taken."""

    def __init__(self, fn: Function, condition: Value, carried: Sequence[Value], likely: bool | None) -> None:
        self.carried = list(carried)
        self._fn = fn
        self._initial = tuple(carried)
        self._edges: list[tuple[Sequence[Value], str]] = []
        then, self._else, self._join = fn.fresh("then"), fn.fresh("else"), fn.fresh("join")
        self._in_else = False
        fn.branch(condition, then, self._else, likely)
        fn.start(then)

    def otherwise(self) -> None:
        self._leave_arm()
        self._fn.start(self._else)
        self.carried = list(self._initial)
        self._in_else = True

    def close(self) -> None:
        if not self._in_else:
            self.otherwise()
        self._leave_arm()
        if self._edges:
            self.carried = self._fn.merge(self._join, self._edges)

    def _leave_arm(self) -> None:
        if self._fn.block is not None:
            self._edges.append((self.carried, self._fn.block))
            self._fn.jump(self._join)


def _without_attributes(parameter: str) -> str:
    closer = {"<": ">", "{": "}", "[": "]"}.get(parameter[0])
    return parameter[: parameter.rindex(closer) + 1] if closer else parameter.partition(" ")[0]


def _aligned(align: int | None) -> str:
    return f", align {align}" if align else ""


def _element_alignment(type: str) -> int | None:
    if type[0] != "<":
        return None
    return 8 if element_of(type) == PTR else max(1, bits_of(type) // 8)
