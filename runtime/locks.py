"""A lock that survives `fork`."""

import os
import threading


class ForkSafeLock:
    """Re-entrant, and free in a forked child, which lacks the thread that may have held it. For module level."""

    def __init__(self) -> None:
        self._renew()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._renew)

    def _renew(self) -> None:
        self.lock = threading.RLock()
