"""Holds Ctrl-C back while the interpreter is between the nodes at which a graph expects it.

Python may run a signal's handler at any instruction. A graph knows the variables for the user's `except` and
`finally` only at a `poll`, a `host` or a `call`, so an interrupt raised anywhere else would pass them by.
"""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType


class Gate(threading.local):
    is_open = True
    held: Callable[[], object] | None = None

    def open(self) -> None:
        self.is_open = True
        self.let_through()

    def let_through(self) -> None:
        held, self.held = self.held, None
        if held:
            held()


GATE = Gate()


@contextlib.contextmanager
def gated() -> Iterator[None]:
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def hold(number: int, frame: FrameType | None) -> None:
        GATE.held = lambda: handler(number, frame)
        if GATE.is_open:
            GATE.let_through()

    try:
        GATE.is_open = False
        signal.signal(signal.SIGINT, hold)
        yield
    finally:
        if signal.getsignal(signal.SIGINT) is hold:  # a host call may have set another
            signal.signal(signal.SIGINT, handler)
        GATE.open()
