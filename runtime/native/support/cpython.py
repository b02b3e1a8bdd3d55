"""The structures of CPython that native code reads, and its reference counts."""

import sys
import sysconfig
import types

from autograph.runtime.native.ir import I32, I64, NULL, PTR, VOID, Function, Value, constant

PAYLOAD = object.__basicsize__  # where a number keeps its value
TYPE = PAYLOAD - 8
LIST_ITEMS = PAYLOAD + 8
TUPLE_ITEMS = tuple.__basicsize__
TYPE_FLAGS = PAYLOAD + 152
LIST_SUBCLASS = 1 << 25
METH_FASTCALL_KEYWORDS = 0x82

# The attributes that guards read most, each a plain field of one class
PLAIN_FIELDS: dict[str, tuple[type, int]] = {
    "__globals__": (types.FunctionType, PAYLOAD),
    "__code__": (types.FunctionType, PAYLOAD + 32),
    "__defaults__": (types.FunctionType, PAYLOAD + 40),
    "__kwdefaults__": (types.FunctionType, PAYLOAD + 48),
    "cell_contents": (types.CellType, PAYLOAD),
}

_COUNTS_ARE_PLAIN = not any(map(sysconfig.get_config_var, ("Py_GIL_DISABLED", "Py_DEBUG")))
_HAS_IMMORTALS = sys.version_info >= (3, 12)


def field(fn: Function, pointer: Value, offset: int, type: str = PTR) -> Value:
    return fn.load(type, fn.offset(pointer, offset) if offset else pointer)


def set_field(fn: Function, pointer: Value, offset: int, value: Value | int) -> None:
    fn.store(
        value if isinstance(value, Value) else constant(I64, int(value)),
        fn.offset(pointer, offset) if offset else pointer,
    )


def is_null(fn: Function, pointer: Value) -> Value:
    return fn.icmp("eq", pointer, NULL)


def is_set(fn: Function, pointer: Value) -> Value:
    return fn.icmp("ne", pointer, NULL)


def _is_mortal(fn: Function, count: Value) -> Value:
    return fn.icmp("sge", fn.convert("trunc", count, I32), 0)


def incref(fn: Function, boxed: Value) -> Value:
    if _COUNTS_ARE_PLAIN:
        count = fn.load(I64, boxed)
        fn.store(fn.add(count, fn.convert("zext", _is_mortal(fn, count), I64) if _HAS_IMMORTALS else 1), boxed)
    else:
        fn.call("Py_IncRef", VOID, [boxed])
    return boxed


def decref(fn: Function, boxed: Value, inline: bool = False) -> None:
    """Unless it is `inline`, which is quicker to run and slower to compile, the pointer may be null."""
    if not (inline and _COUNTS_ARE_PLAIN):
        fn.call("Py_DecRef", VOID, [boxed])
        return
    count = fn.load(I64, boxed)
    lower = fn.sub(count, fn.convert("zext", _is_mortal(fn, count), I64) if _HAS_IMMORTALS else 1)
    fn.store(lower, boxed)
    with fn.if_(fn.icmp("eq", lower, 0)):
        fn.call("_Py_Dealloc", VOID, [boxed])
