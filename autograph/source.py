"""Finds the syntax tree of a running function, and makes sure that it is the code that runs."""

import __future__

import ast
import bisect
import dis
import functools
import inspect
import linecache
import operator
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from autograph.runtime.errors import ConversionError

_FUTURE_FLAGS = functools.reduce(
    operator.or_,
    (getattr(__future__, name).compiler_flag for name in __future__.all_feature_names if name != "nested_scopes"),
)

# Newer interpreters keep what is typed at their prompt apart, by code object.
_typed_lines: Callable[[CodeType], list[str]] = getattr(linecache, "_getlines_from_code", lambda code: [])

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Definition(NamedTuple):
    node: FunctionNode
    class_name: str  # of the innermost class around it, or ""


def future_flags(code: CodeType) -> int:
    return int(code.co_flags & _FUTURE_FLAGS)


def nested_codes(code: CodeType) -> Iterator[tuple[CodeType, CodeType]]:
    """Every code object inside `code`, after the one that holds it."""
    pending = [code]
    while pending:
        parent = pending.pop()
        for child in parent.co_consts:
            if type(child) is CodeType:
                yield parent, child
                pending.append(child)


def lambda_column(parent: CodeType, code: CodeType) -> int | None:
    """Where a lambda starts on its line, which only the instruction that loads its code records."""
    for instruction in dis.get_instructions(parent):
        if instruction.argval is code and instruction.positions:
            return instruction.positions.col_offset
    return None


def find_definition(code: CodeType, namespace: dict[str, Any]) -> Definition:
    """The definition of a function with this code and these globals. The tree is shared: do not change it."""
    filename = code.co_filename
    if filename.startswith("<frozen "):
        filename = namespace.get("__file__", filename)
    text = ""
    for refresh in (False, True):  # linecache may hold the text from before a reload
        if refresh:
            linecache.checkcache(filename)
        text = "".join(linecache.getlines(filename, namespace) or _typed_lines(code))
        if text and (definition := _match(code, text, namespace)):
            return definition
    if not text or filename == "<string>":  # 3.13 keeps a `-c` command under the name that `exec` uses too
        raise ConversionError(
            f"{code.co_qualname} has no source: its file, {code.co_filename}, cannot be read. That is so for code made "
            "by `exec` or typed at the prompt before Python 3.13. Define it in a file or a notebook cell, or mark it "
            "with @do_not_convert."
        )
    raise ConversionError(
        f"{filename}:{code.co_firstlineno}: the source there is not that of the running {code.co_qualname}. "
        "If the file has changed since it was imported, reload the module or restart Python."
    )


def _match(code: CodeType, text: str, namespace: dict[str, Any]) -> Definition | None:
    try:
        file = _parsed_file(text, future_flags(code))
    except (SyntaxError, ValueError):
        return None
    flags = code.co_flags & ~inspect.CO_ITERABLE_COROUTINE  # which `types.coroutine` adds
    for compiled in file.compilations(code, namespace):
        for parent, candidate in compiled.get(code.co_firstlineno, ()):
            running = code.replace(co_flags=flags, co_name=candidate.co_name)
            if running == candidate or _without_nan(running) == _without_nan(candidate):
                return file.definition(parent, candidate)
    return None


def _without_nan(constant: Any) -> Any:
    """The compiler can fold an expression to a NaN, which would make code unequal to a copy of itself."""
    if type(constant) is CodeType:
        return constant.replace(co_consts=_without_nan(constant.co_consts))
    if type(constant) in (tuple, frozenset):
        return type(constant)(map(_without_nan, constant))
    return constant if constant == constant else repr(constant)


_CodesByLine = dict[int, list[tuple[CodeType, CodeType]]]


class _File:
    def __init__(self, text: str, flags: int) -> None:
        self._text = text
        self._flags = flags | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self._tree = ast.parse(text)
        self._as_module = self._compile(text)
        self._as_test_module: _CodesByLine | None = None

    def _compile(self, source: str | ast.Module) -> _CodesByLine:
        codes: _CodesByLine = {}
        for parent, code in nested_codes(compile(source, "<source>", "exec", self._flags, dont_inherit=True)):
            codes.setdefault(code.co_firstlineno, []).append((parent, code))
        return codes

    def compilations(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[_CodesByLine]:
        """The file's functions, compiled in each way in which `code` may have been."""
        yield self._as_module
        if "@pytest_ar" in namespace:
            if self._as_test_module is None:
                tree = ast.parse(self._text)
                config = getattr(namespace.get("__loader__"), "config", None)
                namespace["@pytest_ar"].rewrite_asserts(tree, self._text.encode(), code.co_filename, config)
                self._as_test_module = self._compile(tree)
            yield self._as_test_module
        # IPython compiles a cell statement by statement, and the imports in sight change how calls compile.
        yield self._compile(ast.Module(self._statements_at(code.co_firstlineno), []))

    def _statements_at(self, line: int) -> list[ast.stmt]:
        """Those at the top level."""
        body = self._tree.body
        first = bisect.bisect_left(body, line, key=operator.attrgetter("end_lineno"))
        return body[first : bisect.bisect_right(body, line, key=_first_line)]

    def definition(self, parent: CodeType, code: CodeType) -> Definition | None:
        line = code.co_firstlineno
        found = []
        pending: list[tuple[ast.AST, str]] = [(node, "") for node in self._statements_at(line)]
        while pending:
            node, class_name = pending.pop()
            name = getattr(node, "name", "<lambda>")
            if isinstance(node, FunctionNode) and name == code.co_name and _first_line(node) == line:
                found.append(Definition(node, class_name))
            for child in ast.iter_child_nodes(node):
                if _covers(child, line):
                    is_member = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
                    pending.append((child, name if is_member else class_name))
        if len(found) > 1:
            column = lambda_column(parent, code)
            found = [definition for definition in found if definition.node.col_offset == column]
        return found[0] if found else None


_parsed_file = functools.lru_cache(maxsize=16)(_File)


def _first_line(node: Any) -> int:
    decorators = getattr(node, "decorator_list", None)
    return int((decorators[0] if decorators else node).lineno)


def _covers(node: Any, line: int) -> bool:
    return not hasattr(node, "lineno") or (line <= node.end_lineno and _first_line(node) <= line)
