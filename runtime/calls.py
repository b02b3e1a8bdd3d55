"""The calls that a handler may take over: builtins, and functions that run as `RunMode.PY_FUNC`."""

import dataclasses
import itertools
import re
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from types import FrameType, GeneratorType
from typing import Any

from autograph.runtime.dispatch import (
    OVERLOADED_BUILTINS,
    PLAIN_TYPES,
    MaybeBound,
    block_handler,
    handler_among,
    handler_of,
    has_handlers,
)
from autograph.runtime.errors import StagingError
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import UNBOUND, user_location

_REDUCERS = (all, any, max, min, sorted, sum)
_DICT_VALUES: type[Iterable[Any]] = type({}.values())
_FLAT_TYPES = PLAIN_TYPES - {list, tuple, dict}
# What the frameworks' values look like in text that is formatted while they trace.
_TRACED_TEXT = re.compile(r"""Tracer[<(]|Traced<|FakeTensor\(|Tensor\("|<tf\.Tensor '|<staged (bool|int|float)>""")


def _overload(builtin: Callable[..., Any]) -> Callable[..., Any]:
    is_reducer, is_print = builtin in _REDUCERS, builtin is print
    tests_items = is_reducer and builtin not in (sorted, sum)
    never_staged = PLAIN_TYPES - {list, tuple} if is_reducer else PLAIN_TYPES

    def overloaded(*args: Any, **kwargs: Any) -> Any:
        try:
            for arg in args:
                if type(arg) not in never_staged:
                    break
            else:
                if not (kwargs or is_print):
                    return builtin(*args)
            if tests_items and len(args) == 1 and type(args[0]) is GeneratorType and has_handlers():
                return _reduce_generator(builtin, args[0], kwargs)
            if tests_items and len(args) == 1 and type(args[0]) is _DICT_VALUES and has_handlers():
                args = (list(args[0]),)
            if is_print and has_handlers():
                _refuse_traced_text(args)
            operands: Iterable[Any] = args
            if is_reducer and args and type(args[0]) in (list, tuple):
                operands = (*args[0], *args[1:])
            elif is_print and has_handlers() and not _FLAT_TYPES.issuperset(map(type, args)):
                operands = tuple(leaves(args))
            if kwargs:
                operands = (*operands, *kwargs.values())
            handler = None if PLAIN_TYPES.issuperset(map(type, operands)) else handler_among(operands)
            if is_print and handler is None:
                handler = block_handler.get()
            return builtin(*args, **kwargs) if handler is None else handler.call_builtin(builtin, args, kwargs)
        except BaseException as error:
            drop_own_frame(error)
            raise

    return overloaded


def _reduce_generator(builtin: Callable[..., Any], items: Generator[Any, Any, Any], kwargs: dict[str, Any]) -> Any:
    """Python's own `any`, `all`, `min` or `max` takes the items up to the first staged one."""
    staged: list[Any] = []

    def is_plain(item: Any) -> bool:
        if type(item) not in PLAIN_TYPES and (handler := handler_of(item)) is not None:
            staged.extend((handler, item))
        return not staged

    plain = itertools.takewhile(is_plain, items)
    if builtin in (any, all):
        result = builtin(plain, **kwargs)
        return staged[0].call_builtin(builtin, [staged[0].remaining_items(staged[1], items)], {}) if staged else result
    best = builtin(plain, **kwargs | {"default": UNBOUND})
    if not staged:
        return builtin((), **kwargs) if best is UNBOUND else best
    return staged[0].call_builtin(builtin, [[*([] if best is UNBOUND else [best]), staged[1], *items]], kwargs)


def _refuse_traced_text(args: Sequence[Any]) -> None:
    for text in args:
        if type(text) is str and _TRACED_TEXT.search(text) and _is_tracing():
            raise StagingError(
                f"{user_location()}: {text!r} was formatted while tracing, so it shows no value; "
                "format it in the call of `print`, or pass the values as arguments"
            )


def _is_tracing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_locals is not frame.f_globals:
        if any(map(handler_of, list(frame.f_locals.values()))):
            return True
        frame = frame.f_back
    return False


OVERLOADS = {builtin: _overload(builtin) for builtin in OVERLOADED_BUILTINS}


def py_func(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], return_dtypes: Any) -> Any:
    """Calls `function` now or, if an argument or the block around the call is staged, when the graph runs."""
    try:
        handler = handler_among(leaves([*args, *kwargs.values()])) or block_handler.get()
        return function(*args, **kwargs) if handler is None else handler.py_func(function, args, kwargs, return_dtypes)
    except BaseException as error:
        drop_own_frame(error)
        raise


def formatted(compute: Callable[..., Any], *operands: Any) -> Any:
    """`compute(*operands)`, on its way to a `print`. It is text if the first operand is: `a % b` may be a number."""
    try:
        if _FLAT_TYPES.issuperset(map(type, operands)) or not has_handlers() or not isinstance(operands[0], str):
            return compute(*operands)
        handler = handler_among(leaves(operands))
        return compute(*operands) if handler is None else handler.format_text(compute, operands)
    except BaseException as error:
        drop_own_frame(error)
        raise


def leaves(value: Any) -> Iterator[Any]:
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if dataclasses.is_dataclass(type(value)) and not isinstance(value, MaybeBound) and handler_of(value) is None:
            if id(value) not in seen:
                seen.add(id(value))
                pending += getattr(value, "__dict__", {}).values()
        elif not issubclass(type(value), list | tuple | dict):
            yield value
        elif id(value) not in seen:
            seen.add(id(value))
            # The methods of a subclass are the user's code, which Python would not run here.
            base: Any = dict if isinstance(value, dict) else list if isinstance(value, list) else tuple
            pending += dict.values(value) if base is dict else base.__iter__(value)
