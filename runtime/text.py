"""Formats text for converted code. If it shows a staged value, a handler decides what stands for it."""

import functools
import operator
import re
import sys
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, FrameType
from typing import Any

from autograph.runtime.dispatch import PLAIN_TYPES, block_handler, handler_among, handler_of, has_handlers, leaves
from autograph.runtime.errors import StagingError
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import user_location

FLAT_TYPES = PLAIN_TYPES - {list, tuple, dict}
_CONVERSIONS: dict[str, Callable[[Any], str]] = {"s": str, "r": repr, "a": ascii}
# What the frameworks' values look like in text that is formatted while they trace.
_TRACED_TEXT = re.compile(r"""Tracer[<(]|Traced<|FakeTensor\(|Tensor\("|<tf\.Tensor '|<staged (bool|int|float)>""")


class DeferredText:
    """What a handler may give for text that is known only when the graph runs."""

    def without_values(self) -> str:
        """The text as far as it is known while tracing."""
        raise NotImplementedError


def field(value: Any, conversion: str = "", spec: Any = "") -> Any:
    """`f"{value!conversion:spec}"`. Each is formatted on its own, because the next may change what it shows."""
    try:
        if (type(value) in FLAT_TYPES and type(spec) is str) or not has_handlers():
            return format(_CONVERSIONS[conversion](value) if conversion else value, spec)  # without a frame of ours
        return _formatted(_field, value, conversion, spec)
    except BaseException as error:
        drop_own_frame(error)
        raise


def _field(value: Any, conversion: str, spec: str) -> str:
    return format(_CONVERSIONS[conversion](value) if conversion else value, spec)


def joined(*pieces: Any) -> Any:
    """An f-string, from its constant pieces and its fields."""
    try:
        return "".join(pieces)
    except TypeError:
        return _formatted("".join, pieces)


def template(left: Any) -> Any:
    """The left operand of a `%`."""
    return _Template(left) if type(left) is str and has_handlers() else left


class _Template:
    def __init__(self, text: str) -> None:
        self._text = text

    def __mod__(self, values: Any) -> Any:
        try:
            return _formatted(operator.mod, self._text, values)
        except BaseException as error:
            drop_own_frame(error)
            raise


def remainder_in_place(left: Any, right: Any) -> Any:
    """What `left %= right` assigns."""
    try:
        if type(left) is str and has_handlers():
            return _formatted(operator.mod, left, right)
        left %= right
        return left
    except BaseException as error:
        drop_own_frame(error)
        raise


def formatting(callee: Any) -> Any:
    """What to call for a callee with the name of `str`, `repr`, `ascii` or `format`, or of a method of strings."""
    if not has_handlers():
        return callee
    if type(callee) is BuiltinMethodType and type(callee.__self__) is str:
        return functools.partial(_join if callee.__name__ == "join" else _formatted, callee)
    is_builtin = any(callee is builtin for builtin in (str, repr, ascii, format, str.format))
    return functools.partial(_formatted, callee) if is_builtin else callee


def _join(join: Callable[[Any], str], items: Any, /) -> Any:
    """`join` makes a list in any case, and a handler cannot look into an iterator."""
    try:
        return _formatted(join, list(items) if isinstance(items, Iterable) else items)
    except BaseException as error:
        drop_own_frame(error)
        raise


def _formatted(compute: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    try:
        operands = (*args, *kwargs.values())
        if FLAT_TYPES.issuperset(map(type, operands)):
            return compute(*args, **kwargs)
        if (handler := handler_among(leaves(operands))) is None:
            refuse_traced_text(text := compute(*args, **kwargs))
            return text
        count = len(args)
        return handler.format_text(
            lambda *real: compute(*real[:count], **dict(zip(kwargs, real[count:], strict=True))), operands
        )
    except BaseException as error:
        drop_own_frame(error)
        raise


def raised(error: Any) -> Any:
    """An exception that is raised while tracing, and not when the graph runs, cannot wait for values to show."""
    if issubclass(type(error), BaseException) and block_handler.get() is None:
        if any(issubclass(type(part), DeferredText) for part in error.args):
            error.args = tuple(part.without_values() if isinstance(part, DeferredText) else part for part in error.args)
    return error


def refuse_traced_text(text: Any) -> None:
    """Catches what code that is not converted has formatted."""
    if type(text) is str and _TRACED_TEXT.search(text) and _is_tracing():
        raise StagingError(
            f"{user_location()}: {text!r} was formatted while tracing, so it shows no value; "
            "put the staged value itself in an f-string, or pass it to `print`"
        )


def _is_tracing() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_locals is not frame.f_globals:
        if any(map(handler_of, list(frame.f_locals.values()))):
            return True
        frame = frame.f_back
    return False
