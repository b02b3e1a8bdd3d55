"""Puts the user's line in the traceback of an exception that a graph raised."""

import functools
from collections.abc import Generator
from types import FunctionType, GeneratorType, TracebackType
from typing import Any

from autograph.runtime.errors import Location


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
