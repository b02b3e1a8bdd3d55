"""Compiles a converted function under the user's own file name, line numbers and function names."""

import contextlib
import inspect
import warnings
import weakref
from collections.abc import Iterator
from types import CodeType

from autograph.code_cache import CodeCache
from autograph.converters.converted import Converted
from autograph.converters.python_tree import is_lambda_marker, lambda_marker
from autograph.runtime.errors import ConversionError
from autograph.runtime.locks import compiling
from autograph.source import future_flags, lambda_column, nested_codes

_originals: CodeCache[weakref.ref[CodeType]] = CodeCache()


@contextlib.contextmanager
def converting() -> Iterator[None]:
    """Lets one thread at a time parse, rewrite and compile.

    The walks recurse as deep as the syntax nests, wherever on the user's stack they start. Python has
    already warned about the source once.
    """
    with compiling(), warnings.catch_warnings():
        warnings.simplefilter("ignore", SyntaxWarning)
        warnings.filterwarnings("ignore", "invalid .*escape sequence", DeprecationWarning)
        yield


def is_converted(code: CodeType) -> bool:
    return _originals.get(code) is not None


def original_code(code: CodeType) -> CodeType:
    """The code that `code` was converted from, if it was and that still exists."""
    reference = _originals.get(code)
    return (reference and reference()) or code


def load(converted: Converted, original: CodeType) -> tuple[CodeType, dict[CodeType, CodeType]]:
    """The code of the converted function, and the original of each function that the user nested in it."""
    try:
        module = compile(converted.for_compiling(), original.co_filename, "exec", future_flags(original), True)
    except (SyntaxError, RecursionError) as error:  # conversion nests deeper, and Python limits that
        raise ConversionError(
            f"{original.co_filename}:{original.co_firstlineno}: Python cannot compile the converted "
            f"{original.co_qualname} ({error}). Split it up, or mark it with @do_not_convert."
        ) from error
    code = _only_code(_only_code(module))
    labeller = _Labeller(converted, original)
    code = labeller.label(code, original.co_name, original.co_qualname, [])
    code = code.replace(co_flags=code.co_flags | original.co_flags & inspect.CO_ITERABLE_COROUTINE)
    for new, old in [(code, original), *labeller.originals]:
        _originals.put(new, weakref.ref(old))
    return code, dict(labeller.originals)


def _only_code(parent: CodeType) -> CodeType:
    return next(value for value in parent.co_consts if type(value) is CodeType)


class _Labeller:
    """Names each block after the function that it is part of, and takes the blocks out of qualified names."""

    def __init__(self, converted: Converted, original: CodeType) -> None:
        self.originals: list[tuple[CodeType, CodeType]] = []
        self._converted = converted
        self._by_key: dict[object, CodeType] = {}
        for parent, code in nested_codes(original):
            if code.co_name == "<lambda>":
                self._by_key[lambda_marker(code.co_firstlineno, lambda_column(parent, code) or 0)] = code
            else:
                self._by_key[code.co_name, code.co_firstlineno] = code

    def label(self, code: CodeType, name: str, qualname: str, renamed: list[tuple[str, str]]) -> CodeType:
        """`renamed` holds the old and new qualified names of the functions around `code`, innermost first."""
        renamed = [(code.co_qualname, qualname), *renamed]
        constants = list(code.co_consts)
        for position, value in enumerate(constants):
            if type(value) is CodeType:
                constants[position] = self._nested(value, name, qualname, renamed)
            elif type(value) is str and value == code.co_qualname and not code.co_flags & inspect.CO_OPTIMIZED:
                constants[position] = qualname  # a class body stores its `__qualname__`
        return code.replace(co_name=name, co_qualname=qualname, co_consts=tuple(constants))

    def _nested(self, code: CodeType, outer_name: str, outer_qualname: str, renamed: list[tuple[str, str]]) -> CodeType:
        marker = next(filter(is_lambda_marker, code.co_names), None)
        if not marker and (code.co_name == "<lambda>" or code.co_name in self._converted.block_names):
            return self.label(code, outer_name, outer_qualname, renamed)
        name = "<lambda>" if marker else self._converted.function_names.get(code.co_name, code.co_name)
        original = self._by_key.get(marker or (name, code.co_firstlineno))
        qualname = code.co_qualname.removesuffix(code.co_name) + name
        for old, new in renamed:
            if qualname.startswith(f"{old}."):
                qualname = new + qualname.removeprefix(old)
                break
        labelled = self.label(code, name, qualname, renamed)
        if original and not name.endswith(("comp>", "<genexpr>")):
            self.originals.append((labelled, original))
        return labelled
