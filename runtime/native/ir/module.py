"""A unit of compilation: its functions, data and external names."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from autograph.runtime.native.ir.function import Function
from autograph.runtime.native.ir.types import PTR
from autograph.runtime.native.ir.values import Value, listed

_METADATA = '!0 = !{!"branch_weights", i32 2000, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 2000}\n'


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
        self.exports: list[str] = []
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
        if not internal:
            self.exports.append(name)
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
            self._declarations[name] = f"declare {result} @{name}({listed(parameters)}) nounwind {attributes}"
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
        if not internal and name not in self._globals:
            self.exports.append(name)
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
