"""Raises `RecursionError` before tracing or compiling would overrun a small thread's stack."""

import contextlib
import ctypes
import sys
import threading

TO_START = 100 << 10  # for imports, conversion and LLVM
TO_NEST = 48 << 10

_AMPLE = 4 << 20
_CONTEXT_WORDS = 1024  # more than any `ucontext_t`
_REGISTER_WORDS = 64  # where one has the general registers


def _bounds() -> range | None:
    """The addresses of this thread's stack, where the system tells them."""
    system: str = sys.platform
    if system not in ("linux", "darwin"):
        return None
    libc, bottom, size = ctypes.CDLL(None), ctypes.c_size_t(), ctypes.c_size_t()
    thread = ctypes.c_void_p(threading.get_ident())
    if system == "darwin":
        libc.pthread_get_stackaddr_np.restype = libc.pthread_get_stacksize_np.restype = ctypes.c_size_t
        top = libc.pthread_get_stackaddr_np(thread)
        return range(top - libc.pthread_get_stacksize_np(thread), top)
    attributes = (ctypes.c_size_t * 32)()
    if libc.pthread_getattr_np(thread, attributes):
        return None
    libc.pthread_attr_getstack(attributes, ctypes.byref(bottom), ctypes.byref(size))
    libc.pthread_attr_destroy(attributes)
    return range(bottom.value, bottom.value + size.value)


class _Stack(threading.local):
    def __init__(self) -> None:
        self.addresses: range | None = None

    def room(self) -> int:
        """The lowest register that points into the stack says how much is used. Without `getcontext`, none is."""
        if self.addresses is None:
            self.addresses = _bounds() or range(_AMPLE)
        if len(self.addresses) >= _AMPLE:
            return _AMPLE
        context = (ctypes.c_size_t * _CONTEXT_WORDS)()
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).getcontext(context)
        inside = filter(self.addresses.__contains__, context[:_REGISTER_WORDS])
        return min(inside, default=self.addresses.stop) - self.addresses.start


_stack = _Stack()


class StackTooSmall(RecursionError):
    pass


def require(size: int) -> None:
    if _stack.room() < size:
        advice = "make the first call on the main thread, or raise `threading.stack_size`"
        raise StackTooSmall(f"this thread's stack is too small to trace and compile the function; {advice}")
