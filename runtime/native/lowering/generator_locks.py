"""Keeps a native draw apart from NumPy's own fills, which hold the generator's lock and release the GIL.

Such a fill takes and frees the lock with the GIL held. So while we have the GIL and the lock is free, no fill is under
way and none can begin: a draw need only look at the lock.
"""

import ctypes
import functools
import struct
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Node
from autograph.runtime.native.ir import I1, I64, NULL, PTR, Function, Value, constant
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.unit import Site
from autograph.runtime.native.support.cpython import decref, field, is_null


def _words(anything: Any) -> list[int]:
    content = ctypes.string_at(id(anything), type(anything).__basicsize__ // 8 * 8)
    return [word for (word,) in struct.iter_unpack("P", content)]


@functools.cache
def _offsets(cls: type) -> tuple[int, int | None]:
    """Of the lock in a generator, and of a word in that which is zero only while it is free. Both are private."""
    bits = np.random.PCG64(0)
    lock = bits.lock
    with lock:
        held = _words(lock)
    changed = [8 * n for n, word in enumerate(_words(lock)) if held[n] and not word]
    return 8 * _words(cls(bits)).index(id(lock)), changed[0] if changed else None


def wait_until_free(frame: Frame, generator: Value, cls: type, node: Node) -> None:
    fn, (lock_offset, state_offset) = frame.fn, _offsets(cls)
    lock = field(fn, generator, lock_offset)
    is_held = constant(I1, True) if state_offset is None else fn.icmp("ne", field(fn, lock, state_offset, I64), 0)
    with fn.if_(is_held, likely=False):
        wait = fn.module.helper("wait_for_lock", I1, [PTR], _wait, "noinline")
        frame.fail_unless(fn.call(wait, I1, [lock]), Site(node.location))


def _wait(fn: Function) -> None:
    """No Python code runs between these calls and the draw, so the GIL stays with us."""
    for method in ("acquire", "release"):
        result = fn.call_variadic("PyObject_CallMethod", PTR, [fn.parameters[0], fn.module.string(method), NULL], [])
        with fn.if_(is_null(fn, result)):
            fn.ret(False)
        decref(fn, result)
    fn.ret(True)
