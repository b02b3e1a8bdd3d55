"""Decides what a call in converted code really calls."""

import functools
import logging
import threading
from collections.abc import Callable
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, Literal

from autograph import skipping
from autograph.code_cache import CodeCache
from autograph.entities import class_attribute
from autograph.listing import log_code
from autograph.loading import is_converted
from autograph.plain_source import PlainCode, plain_code
from autograph.runtime import caller_frames, calls
from autograph.runtime.errors import ConversionError
from autograph.runtime.operators import OPERATORS
from autograph.runtime.own_frames import drop_own_frame

_logger = logging.getLogger("autograph")
_HEAP_TYPE = 1 << 9  # the flag of a class that may have methods written in Python
_TYPE_CALL = vars(type)["__call__"]

_REPLACEMENTS = {id(callee): other for callee, other in (calls.OVERLOADS | caller_frames.REPLACEMENTS).items()}


class _Deciding(threading.local):
    active = False


_deciding = _Deciding()


class Resolver:
    """One setting of the options. `runtime` is the `ag__` of the code converted under it.

    `home` is a skipped module whose functions are converted after all, because the user asked for one of them.
    """

    def __init__(self, recursive: bool, verbose: bool, home: str | None) -> None:
        self._verbose = verbose
        self._home = home
        self._decisions: CodeCache[PlainCode | Literal[False]] = CodeCache()
        skipping.on_change.append(self._decisions.by_id.clear)
        self.runtime = ModuleType("ag__")  # the interpreter looks attributes up fastest on a module
        vars(self.runtime).update({operator.__name__: operator for operator in OPERATORS})
        vars(self.runtime)["resolve"] = self.resolve if recursive else _resolve_builtin
        self._runtime_cell = CellType(self.runtime)

    def convert(self, function: FunctionType) -> FunctionType:
        """Converts a function whatever its module, or raises `ConversionError`."""
        converted = plain_code(function).instantiate(function, self._runtime_cell)
        log_code(function, self._verbose)
        return converted

    def resolve(self, callee: Any) -> Any:
        """What to call in place of `callee`. Returning it, rather than calling it, keeps our frame off the stack."""
        kind = type(callee)
        if kind is BuiltinFunctionType:
            return _REPLACEMENTS.get(id(callee), callee)
        if kind is FunctionType:
            code = self._decisions.by_id.get(id(callee.__code__))
            if code is None:
                code = self._decide(callee)
            return code.instantiate(callee, self._runtime_cell) if code else callee
        if kind is MethodType:
            function = self.resolve(callee.__func__)
            return callee if function is callee.__func__ else MethodType(function, callee.__self__)
        if kind is functools.partial:
            if (builtin := _resolve_builtin(callee)) is not callee:
                return builtin
            function = self.resolve(callee.func)
            return callee if function is callee.func else functools.partial(function, *callee.args, **callee.keywords)
        if kind is type:
            return self._constructor(callee) if callee.__flags__ & _HEAP_TYPE else _resolve_builtin(callee)
        if kind.__flags__ & _HEAP_TYPE:
            call = class_attribute(kind, "__call__")
            if call is _TYPE_CALL:
                return self._constructor(callee)
            if self._converts(call):
                return MethodType(self.resolve(call), callee)
        return callee

    def _converts(self, function: object) -> bool:
        if type(function) is not FunctionType:
            return False
        code = self._decisions.get(function.__code__)
        return bool(self._decide(function) if code is None else code)

    def _decide(self, function: FunctionType) -> PlainCode | Literal[False]:
        if _deciding.active:  # conversion is calling converted code, such as an import hook
            return False
        decision: PlainCode | Literal[False] = False
        _deciding.active = True
        try:
            is_wanted = skipping.module_of(function) == self._home or not skipping.is_skipped(function)
            if is_wanted and not is_converted(function.__code__):
                decision = plain_code(function)
                log_code(function, self._verbose)
        except ConversionError as error:
            _logger.info("calling %s unconverted: %s", function.__qualname__, error)
        finally:
            _deciding.active = False
        return self._decisions.put(function.__code__, decision)

    def _constructor(self, cls: type) -> Callable[..., Any]:
        new = getattr(class_attribute(cls, "__new__"), "__func__", None)
        if self._converts(class_attribute(cls, "__init__")) or self._converts(new):
            return functools.partial(self._construct, cls)
        return cls

    def _construct(self, cls: type, /, *args: Any, **kwargs: Any) -> Any:
        """Does what `type.__call__` does."""
        try:
            instance = self.resolve(cls.__new__)(cls, *args, **kwargs)
            if cls in type(instance).__mro__:
                init = class_attribute(type(instance), "__init__")
                if hasattr(type(init), "__get__"):
                    init = init.__get__(instance, type(instance))
                if (result := self.resolve(init)(*args, **kwargs)) is not None:
                    raise TypeError(f"__init__() should return None, not {type(result).__name__!r}")
            return instance
        except BaseException as error:
            drop_own_frame(error)
            raise


def _resolve_builtin(callee: Any) -> Any:
    if type(callee) is functools.partial and getattr(callee.func, "__module__", "") == "torch._export.non_strict_utils":
        callee = callee.keywords.get("real_callable", callee)  # `torch.export` swaps `max` and `min` for these
    return _REPLACEMENTS.get(id(callee), callee)


_resolver = functools.cache(Resolver)


def resolver_for(recursive: bool, verbose: bool = False, function: FunctionType | None = None) -> Resolver:
    """The resolver for the calls that `function`, which the user asks to convert, makes."""
    home = skipping.module_of(function) if function and skipping.is_skipped(function) else None
    return _resolver(bool(recursive), bool(verbose), home)
