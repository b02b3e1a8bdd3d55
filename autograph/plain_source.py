"""Converts a function into the form that runs as Python, and that frameworks stage."""

import ast
from types import CellType, CodeType, FunctionType
from typing import Any

from autograph.code_cache import CodeCache
from autograph.converters.converted import Converted
from autograph.converters.plain import pipeline
from autograph.loading import converting, load
from autograph.source import find_definition


class PlainCode:
    """The converted code of every function that has one original code object."""

    def __init__(self, converted: Converted, original: CodeType) -> None:
        self.code, _ = load(converted, original)
        variables = [*original.co_freevars, converted.runtime]
        self._cell_positions = [variables.index(name) for name in self.code.co_freevars]

    def instantiate(self, function: FunctionType, runtime: CellType) -> FunctionType:
        """A function that shares the globals, the cells and the defaults of `function`. `runtime` holds `ag__`."""
        if function.__closure__:
            closure = tuple(map((*function.__closure__, runtime).__getitem__, self._cell_positions))
        else:
            closure = (runtime,) if self._cell_positions else ()
        converted = FunctionType(self.code, function.__globals__, function.__name__, function.__defaults__, closure)
        converted.__kwdefaults__ = function.__kwdefaults__
        converted.__qualname__ = function.__qualname__
        return converted


_cache: CodeCache[PlainCode] = CodeCache()


def convert_source(code: CodeType, namespace: dict[str, Any]) -> tuple[Converted, ast.arguments]:
    """The converted syntax, and the parameters as they were written. Call it while `converting`."""
    node, class_name = find_definition(code, namespace)
    return pipeline.convert(node, class_name, code.co_freevars), node.args


def plain_code(function: FunctionType) -> PlainCode:
    """Raises `ConversionError` if the function has no source."""
    code = function.__code__
    if cached := _cache.get(code):
        return cached
    with converting():
        return _cache.get(code) or _cache.put(code, PlainCode(convert_source(code, function.__globals__)[0], code))
