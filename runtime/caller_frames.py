"""Stands in for the functions that look at their caller's frame, which in converted code may be a block's."""

import functools
import itertools
import sys
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import UNBOUND, Block, cells_of, is_ours, read_cell


def with_class(callee: Any, class_and_instance: Block) -> Any:
    """The callee of a bare `super()`."""
    if callee is not super:
        return callee
    try:
        return functools.partial(super, *class_and_instance())
    except NameError as error:
        problem = "empty __class__ cell" if error.name == "__class__" else "arg[0] deleted"
    raise RuntimeError(f"super(): {problem}")


def with_locals(callee: Any, variables: Block, names: tuple[str, ...], snapshot: dict[str, Any]) -> Any:
    """The callee of what looks like `locals()`, `vars()`, `dir()`, `eval` or `exec`."""

    def current_locals() -> dict[str, Any]:
        # Before Python 3.13 a frame updates one dict, which also keeps what `exec` puts there.
        namespace = snapshot if sys.version_info < (3, 13) else {}
        cells = cells_of(variables)
        for name in names:
            if (value := read_cell(cells[name])) is UNBOUND:
                namespace.pop(name, None)
            else:
                namespace[name] = value
        return namespace

    def evaluate(source: Any, /, globals: Any = None, locals: Any = None, **options: Any) -> Any:
        if globals is None:
            globals, locals = variables.__globals__, current_locals() if locals is None else locals
        try:
            return callee(source, globals, locals, **options)
        except BaseException as error:
            drop_own_frame(error)
            raise

    if callee is eval or callee is exec:
        return evaluate
    if callee is locals or callee is vars:
        return current_locals
    return (lambda: sorted(current_locals())) if callee is dir else callee


def with_stacklevel(callee: Any) -> Any:
    """The callee of a call with a `stacklevel` argument."""
    if getattr(callee, "__module__", None) != "logging":
        return callee

    def log(*args: Any, stacklevel: int, **kwargs: Any) -> Any:
        return callee(*args, stacklevel=_real_depth(stacklevel - 1) + 1, **kwargs)

    return log


def _warn(message: Any, category: Any = None, stacklevel: int = 1, *args: Any, **kwargs: Any) -> None:
    try:
        _real_warn(message, category, _real_depth(stacklevel - 1) + 1, *args, **kwargs)
    except BaseException as error:
        drop_own_frame(error)
        raise


def _get_frame(depth: int = 0, /) -> FrameType:
    return sys._getframe(_real_depth(depth))


_real_warn = warnings.warn
REPLACEMENTS: dict[Callable[..., Any], Callable[..., Any]] = {warnings.warn: _warn, sys._getframe: _get_frame}


def frame_above(frame: Any) -> Any:
    """`frame.f_back`, as it would be were there no blocks."""
    if type(frame) is not FrameType:
        return frame.f_back
    return next((caller for _, caller in _callers(frame) if caller is not frame), None)


def _real_depth(depth: int) -> int:
    """How far from our caller the frame is that would be `depth` above the user's, were there no blocks."""
    distances = (distance for distance, _ in _callers(sys._getframe(1)))
    return next(itertools.islice(distances, max(depth, 0), None), sys.getrecursionlimit())


def _callers(frame: FrameType | None) -> Iterator[tuple[int, FrameType]]:
    """From `frame` outwards, the innermost frame of each call of a function that is not ours, and its distance."""
    previous, distance = None, 0
    while frame:
        if not is_ours(frame):
            if previous is None or not _is_block_of(previous, frame):
                yield distance, frame
            previous = frame
        frame, distance = frame.f_back, distance + 1


def _is_block_of(inner: FrameType, outer: FrameType) -> bool:
    code = inner.f_code
    return code.co_qualname == outer.f_code.co_qualname and any(value is code for value in outer.f_code.co_consts)
