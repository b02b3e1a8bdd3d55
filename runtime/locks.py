"""The one lock under which functions are converted, traced and cached."""

import contextlib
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
def room_to_recurse() -> Iterator[None]:
    """Under the lock, as the recursion limit is the whole process's."""
    with TRACING.lock:
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + _EXTRA_FRAMES)
        try:
            yield
        finally:
            sys.setrecursionlimit(limit)
