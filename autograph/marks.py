"""Records on the result of `convert`, `to_graph` or `do_not_convert` what it was made from."""

from collections.abc import Callable
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

from autograph.runtime.run_mode import RunMode


class _Mark(NamedTuple):
    owner: CodeType  # `functools.wraps` copies the mark to other functions, for which it does not hold
    original: Callable[..., Any]
    run_as: tuple[RunMode, Any] | None


def mark(function: Any, original: Callable[..., Any], run_as: tuple[RunMode, Any] | None = None) -> None:
    function.ag_mark = _Mark(function.__code__, original, run_as)


def _mark_of(fn: object) -> _Mark | None:
    if type(fn) is MethodType:
        fn = fn.__func__
    if type(fn) is FunctionType:
        found: _Mark | None = vars(fn).get("ag_mark")
        if found and found.owner is fn.__code__:
            return found
    return None


def run_mode(fn: object) -> tuple[RunMode, Any] | None:
    """The `run_as` and `return_dtypes` of a function marked with `do_not_convert`."""
    while found := _mark_of(fn):
        if found.run_as:
            return found.run_as
        fn = found.original
    return None


def undecorated(fn: Any) -> Any:
    """What `convert`, `to_graph` or `do_not_convert` was given; anything else is returned as it is."""
    while found := _mark_of(fn):
        fn = MethodType(found.original, fn.__self__) if type(fn) is MethodType else found.original
    return fn
