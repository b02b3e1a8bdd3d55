"""Converts a function into the form that the tracer runs, in which every operation is a call of `ag__`."""

import ast
import builtins
import functools
from types import CellType, CodeType, FunctionType
from typing import Any

from autograph.code_cache import CodeCache
from autograph.converters.converted import Converted
from autograph.converters.staging import pipeline
from autograph.loading import converting, load, original_code
from autograph.marks import run_mode, undecorated
from autograph.skipping import is_skipped
from autograph.source import find_definition, lambda_column, nested_codes

__all__ = ["StagingCode", "convert_for_staging", "generator_at", "is_skipped", "run_mode", "undecorated"]


class StagingCode:
    """A function's code, converted for staging.

    Attributes:
        codes: Every code object in it.
        originals: The original code of each function or lambda that the user nested in it.
    """

    def __init__(self, converted: Converted, original: CodeType, namespace: dict[str, Any]) -> None:
        self._converted = converted
        self._code, self.originals = load(converted, original)
        self.codes = frozenset([self._code, *(code for _, code in nested_codes(self._code))])
        # Native imports need these. The user's globals would keep the function, and so this entry, alive.
        names = {"__name__", "__package__", "__spec__"}
        self._globals = {name: namespace[name] for name in names & namespace.keys()} | {"__builtins__": builtins}

    @functools.cached_property
    def source(self) -> str:
        name = self._code.co_name
        with converting():
            return ast.unparse(self._converted.for_reading(name if name.isidentifier() else "lambda_"))

    def instantiate(self, ag__: object, scope__: object) -> FunctionType:
        """The converted function, without defaults."""
        values = {self._converted.runtime: ag__, self._converted.closure[0]: scope__}
        closure = tuple(CellType(values[name]) for name in self._code.co_freevars)
        return FunctionType(self._code, self._globals, closure=closure)


_cache: CodeCache[StagingCode] = CodeCache()


def generator_at(fn: FunctionType, line: int, column: int) -> CodeType | None:
    """The original code of the generator expression that starts there."""
    for parent, code in nested_codes(original_code(fn.__code__)):
        if code.co_name == "<genexpr>" and (code.co_firstlineno, lambda_column(parent, code)) == (line, column):
            return code
    return None


def convert_for_staging(fn: FunctionType) -> StagingCode:
    """Raises `ConversionError` if `fn` has no source. A function that is already converted stands for its original."""
    fn = undecorated(fn)
    code = original_code(fn.__code__)
    if cached := _cache.get(code):
        return cached
    with converting():
        converted = pipeline.convert(*find_definition(code, fn.__globals__), code.co_freevars)
        return _cache.get(code) or _cache.put(code, StagingCode(converted, code, fn.__globals__))
