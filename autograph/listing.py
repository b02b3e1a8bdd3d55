"""Prints converted functions as a module, and maps its lines back to the user's."""

import ast
import builtins
import functools
import io
import logging
import tokenize
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType
from typing import Any, NamedTuple

from autograph.loading import converting, original_code
from autograph.plain_source import convert_source
from autograph.source import future_flags

_logger = logging.getLogger("autograph")


class Origin(NamedTuple):
    """A place in the user's source. Lines count from 1, and columns from 0."""

    file: str
    line: int
    column: int


class Listing:
    """A module that defines the converted `functions`, and that runs in the globals of the first."""

    def __init__(self, functions: Sequence[FunctionType], recursive: bool) -> None:
        self._namespace = functions[0].__globals__ if functions else {}
        self._names: set[str] = set()
        self._parts: list[tuple[str, ast.stmt]] = []
        imports = ["from __future__ import annotations"] * any(future_flags(f.__code__) for f in functions[:1])
        with converting():
            for function in functions:
                code = original_code(function.__code__)
                converted, parameters = convert_source(code, function.__globals__)
                definition = converted.for_reading(self._name(function), self._defaults(function, parameters))
                self._parts.append((code.co_filename, definition))
                line = (
                    f"from autograph.operators import {'recursive' if recursive else 'shallow'} as {converted.runtime}"
                )
                imports += [line] * (line not in imports)
            self._header = len(imports)
            self.text = "\n\n".join(["\n".join(imports), *(ast.unparse(part) for _, part in self._parts)]) + "\n"

    def _name(self, function: FunctionType) -> str:
        """Its own, unless that would hide something else from the functions that are printed with it."""
        stem = function.__code__.co_name if function.__code__.co_name.isidentifier() else "lambda_"
        name, number = stem, 0
        while self._names and (
            name in self._names
            or self._namespace.get(name, getattr(builtins, name, function)) is not function
            or (name in self._namespace and function.__globals__ is not self._namespace)
        ):
            name = f"{stem}_{(number := number + 1)}"
        self._names.add(name)
        return name

    def _defaults(self, function: FunctionType, written: ast.arguments) -> ast.arguments:
        """A default is shown as written if it can be evaluated here, or else as its value if that is a literal."""
        is_at_top = function.__globals__ is self._namespace and "<locals>" not in function.__code__.co_qualname

        def shown(node: ast.expr, value: Any) -> ast.expr:
            names = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
            if not names or (is_at_top and all(name in self._namespace or name in vars(builtins) for name in names)):
                return node
            return ast.Constant(value if type(value) in (bool, int, float, complex, str, bytes, type(None)) else ...)

        keywords = function.__kwdefaults__ or {}
        values = function.__defaults__ or (...,) * len(written.defaults)
        positional = [shown(*pair) for pair in zip(written.defaults, values, strict=False)]
        named = [
            node and shown(node, keywords.get(name.arg, ...))
            for name, node in zip(written.kwonlyargs, written.kw_defaults, strict=True)
        ]
        return ast.arguments([], [], None, [], named, None, positional)

    def indented(self, indentation: str) -> str:
        lines = self.text.split("\n")
        starts_statement = True
        for token in tokenize.generate_tokens(io.StringIO(self.text).readline):
            if starts_statement and token.string.strip():  # the further lines of a string keep their text
                row, column = token.start
                lines[row - 1] = indentation * (column // 4) + lines[row - 1][column:]
                starts_statement = False
            starts_statement |= token.type == tokenize.NEWLINE
        return "\n".join(lines)

    def origins(self) -> dict[int, Origin]:
        with converting():
            printed = ast.parse(self.text).body[self._header :]
        starts = {}
        for (file, definition), reparsed in zip(self._parts, printed, strict=True):
            for made, read in zip(_clauses(definition), _clauses(reparsed), strict=True):
                origin = Origin(file, made.lineno, made.col_offset)
                first = min([read.lineno, *(decorator.lineno for decorator in getattr(read, "decorator_list", ()))])
                last = read.lineno if hasattr(read, "body") else read.end_lineno
                starts.update(dict.fromkeys(range(first, last + 1), origin))
        # An import, a blank line or an `else:` goes with what follows it.
        for line in range(max(starts, default=0), 0, -1):
            starts.setdefault(line, starts.get(line + 1, origin))
        return dict(sorted(starts.items()))


def _clauses(tree: ast.AST) -> list[Any]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt | ast.ExceptHandler | ast.pattern)]


class SourceMap(Mapping[int, Origin]):
    """The origin of each line of `to_code`. It is worked out when first read, since few ever are."""

    def __init__(self, listing: Callable[[], Listing]) -> None:
        self._listing = listing

    @functools.cached_property
    def _origins(self) -> dict[int, Origin]:
        return self._listing().origins()

    def __getitem__(self, line: int) -> Origin:
        return self._origins[line]

    def __iter__(self) -> Iterator[int]:
        return iter(self._origins)

    def __len__(self) -> int:
        return len(self._origins)

    def __repr__(self) -> str:
        return repr(self._origins)


def log_code(function: FunctionType, verbose: bool) -> None:
    # Unconfigured, `logging` shows only warnings, and whoever passes `verbose` expects to see something.
    level = min(max(_logger.getEffectiveLevel(), logging.INFO), logging.WARNING) if verbose else logging.DEBUG
    if _logger.isEnabledFor(level):
        _logger.log(level, "converted %s:\n%s", function.__qualname__, Listing([function], recursive=True).text)
