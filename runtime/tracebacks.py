"""Shows the user's line in the tracebacks, warnings and log records that come from a graph."""

import functools
import os
from collections.abc import Callable, Generator
from types import FunctionType, GeneratorType, TracebackType
from typing import Any

from autograph.runtime.errors import Location

_PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


def _never_started() -> Generator[None, None, None]:
    yield


@functools.lru_cache(maxsize=4096)
def _suspended_at(location: Location) -> "GeneratorType[Any, Any, Any]":
    """A generator has a frame before any of its code has run."""
    code = _never_started.__code__.replace(
        co_filename=location.file, co_name=location.function, co_firstlineno=location.line
    )
    generator: GeneratorType[Any, Any, Any] = FunctionType(code, {})()
    return generator


def add_location(error: BaseException, location: Location | None) -> BaseException:
    frame = location and _suspended_at(location).gi_frame
    if location and frame:
        error.__traceback__ = TracebackType(error.__traceback__, frame, -1, location.line)
    return error


def start_at_users_frame(error: BaseException) -> None:
    """Drops the frames that led to the user's line. If there is no such line the fault may be ours, so they stay."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        entry = entry.tb_next
    error.__traceback__ = entry or error.__traceback__


@functools.lru_cache(maxsize=4096)
def caller_at(location: Location) -> Callable[..., Any]:
    """A function that calls its first argument from a frame at the user's line."""
    template: FunctionType = lambda function, /, *args, **kwargs: function(*args, **kwargs)  # type: ignore[assignment]  # noqa: E731
    code = template.__code__.replace(
        co_filename=location.file, co_name=f"staged {location.function}", co_firstlineno=location.line
    )
    return FunctionType(code, {})
