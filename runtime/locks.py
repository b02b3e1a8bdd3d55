"""The locks of the whole process, and what becomes of them in a forked child."""

import contextlib
import gc
import logging  # noqa: F401  # a fork must wait for NO_FORK before it takes this module's lock, so this loads first
import os
import sys
import threading
from collections.abc import Iterator

_EXTRA_FRAMES = 20_000  # each level of the user's nesting takes a dozen of ours


class _Tracing:
    """Functions are converted, traced and cached under its `lock`.

    A trace runs the user's code, so a fork cannot wait for it. The child lacks that thread, and starts afresh.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.settings: list[tuple[int, int, bool]] = []
        """For each open `compiling` block: its thread, the recursion limit, and whether the collector was on."""

    def restore_settings(self) -> None:
        _, limit, was_collecting = self.settings.pop()
        sys.setrecursionlimit(limit)
        if was_collecting:
            gc.enable()

    def renew(self) -> None:
        self.lock = threading.RLock()
        while self.settings and self.settings[-1][0] != threading.get_ident():
            self.restore_settings()


TRACING = _Tracing()

NO_FORK = threading.RLock()
"""A fork waits for it. It is for work that a child could not take up halfway: an import, or any use of LLVM."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=NO_FORK.acquire, after_in_parent=NO_FORK.release, after_in_child=NO_FORK.release)
    os.register_at_fork(after_in_child=TRACING.renew)


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Raises the recursion limit and pauses the cycle collector; under the lock, as both are the whole process's.

    Trees and graphs are many small objects that all stay alive, so collecting meanwhile takes quadratic time.
    """
    with TRACING.lock:
        TRACING.settings.append((threading.get_ident(), sys.getrecursionlimit(), gc.isenabled()))
        try:
            gc.disable()
            sys.setrecursionlimit(sys.getrecursionlimit() + _EXTRA_FRAMES)
            yield
        finally:
            TRACING.restore_settings()
