"""What surrounds a call: NumPy's error state, and a trace in progress.

NumPy keeps its error state in a context variable, as an object that is replaced on each change. Tracing replaces
it too. So an entry that finds the object which was last accepted has nothing more to ask.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy._core.umath import _extobj_contextvar

from autograph.runtime.errors import StagingError
from autograph.runtime.graph.builder import Builder, boxed
from autograph.runtime.graph.ir import Value
from autograph.runtime.tracing.context import is_tracing

_error_state = _extobj_contextvar.get
_accepted: list[object] = [None]


def may_run(name: str) -> bool:
    """False during a trace, which must take in the call instead."""
    if _error_state() is _accepted[0]:
        return True
    if is_tracing():
        return False
    for condition, mode in np.geterr().items():
        if mode in ("raise", "call"):
            raise StagingError(
                f"{name} was called under np.errstate({condition}={mode!r}), but a graph does not report "
                'floating-point errors; call it under np.errstate(all="ignore") and test its result with np.isfinite'
            )
    _accepted[0] = _error_state()
    return True


def emit_may_run(b: Builder, name: str) -> Value:
    is_accepted = b.emit("is", b.host(_error_state), b.emit("item", boxed(_accepted), 0))
    return b.branch(is_accepted, lambda: [True], lambda: [b.emit("is", b.host(may_run, boxed(name)), boxed(True))])[0]


def checking(run: Callable[..., Any], name: str, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """For a back end whose entries are Python functions, which set an error state of their own."""

    @functools.wraps(run)
    def checked(*args: Any, **kwargs: Any) -> Any:
        return (run if may_run(name) else otherwise)(*args, **kwargs)

    return checked
