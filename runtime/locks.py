"""The one lock under which functions are converted, traced and cached."""

import contextlib
import gc
import os
import sys
import threading
from collections.abc import Iterator

_EXTRA_FRAMES = 20_000  # each level of the user's nesting takes a dozen of ours


class ForkSafeLock:
    """Re-entrant, and free in a forked child, which lacks the thread that may have held it."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.RLock()


TRACING = ForkSafeLock()


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Raises the recursion limit and pauses the cycle collector; under the lock, as both are the whole process's.

    Trees and graphs are many small objects that all stay alive, so collecting meanwhile takes quadratic time.
    """
    with TRACING.lock:
        limit, was_collecting = sys.getrecursionlimit(), gc.isenabled()
        gc.disable()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
            if was_collecting:
                gc.enable()
