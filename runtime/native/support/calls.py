"""The state of one call from Python: the GIL, signals, the pending exception and the room left on the stack."""

import sys

from autograph.runtime.native.ir import I1, I8, I32, I64, NULL, PTR, VOID, Function, Module, Value, constant
from autograph.runtime.native.support.cpython import TYPE, decref, field, incref, is_null, is_set, set_field

# The fields of a context, which starts as zeros
THREAD = 0  # set while the GIL is released
FUEL = 8  # the cycles left before a poll, while a callee runs
STACK_LIMIT = 16
HAS_SPARES = 24
SPARES = 32  # the lists of `blocks.py`
CONTEXT_BYTES = 128

TAKE_GIL = "autograph_take_gil"
DROP_GIL = "autograph_drop_gil"
POLL = "autograph_poll"
RAISE = "autograph_raise"
CATCH = "autograph_catch"
LOOKUP = "autograph_lookup"
ATTRIBUTE = "autograph_attribute"
PLAIN_FIELD = "autograph_plain_field"
READ_VARIABLE = "autograph_read_variable"
IS_INT64 = "autograph_is_int64"
HAS_STACK = "autograph_has_stack"
STACK_ROOM = "autograph_stack_room"

STACK_TAKEN_ON_TRUST = 8 << 10  # finding a thread's stack is slow, so a shallow recursion does not ask
_STACK_RESERVE = 256 << 10  # for the deepest frame, and what it calls
_STACK_IF_UNKNOWN = 512 << 10


def define(module: Module) -> None:
    _take_gil(module.function(TAKE_GIL, VOID, [PTR]))
    _drop_gil(module.function(DROP_GIL, VOID, [PTR]))
    _poll(module.function(POLL, I1, [PTR]))
    _catch(module.function(CATCH, PTR, []))
    _raise(module.function(RAISE, VOID, [PTR, PTR, I64, PTR]))
    _or_missing(module.function(LOOKUP, PTR, [PTR, PTR, PTR]), "PyDict_GetItemWithError", is_new=False)
    _or_missing(module.function(ATTRIBUTE, PTR, [PTR, PTR, PTR]), "PyObject_GetAttr", is_new=True)
    _plain_field(module.function(PLAIN_FIELD, PTR, [PTR, PTR, PTR, PTR, I64]))
    _read_variable(module.function(READ_VARIABLE, PTR, [PTR, PTR]))
    _is_int64(module.function(IS_INT64, I1, [PTR]))
    _has_stack(module.function(HAS_STACK, I1, [PTR, PTR]))
    _stack_room(module.function(STACK_ROOM, I64, []))


def _take_gil(fn: Function) -> None:
    (context,) = fn.parameters
    thread = field(fn, context, THREAD)
    with fn.if_(is_set(fn, thread)):
        fn.call("PyEval_RestoreThread", VOID, [thread])
        set_field(fn, context, THREAD, NULL)
    fn.ret()


def _drop_gil(fn: Function) -> None:
    (context,) = fn.parameters
    with fn.if_(is_null(fn, field(fn, context, THREAD))):
        set_field(fn, context, THREAD, fn.call("PyEval_SaveThread", PTR, []))
    fn.ret()


def _poll(fn: Function) -> None:
    """Runs signal handlers, and says whether none raised. The loop has proved long, so it goes on without the GIL."""
    fn.call(TAKE_GIL, VOID, fn.parameters)
    status = fn.call("PyErr_CheckSignals", I32, [])
    with fn.if_(fn.icmp("eq", status, 0)):
        fn.call(DROP_GIL, VOID, fn.parameters)
        fn.ret(True)
    fn.ret(False)


def _catch(fn: Function) -> None:
    """Takes the pending exception, if any."""
    kind, error, traceback = slots = [fn.alloca(PTR) for _ in range(3)]
    fn.call("PyErr_Fetch", VOID, slots)
    fn.call("PyErr_NormalizeException", VOID, slots)
    kind, error, traceback = (fn.load(PTR, slot) for slot in (kind, error, traceback))
    with fn.if_(is_set(fn, traceback)):
        fn.call("PyException_SetTraceback", I32, [error, traceback])
    decref(fn, kind)
    decref(fn, traceback)
    fn.ret(error)


def _raise(fn: Function) -> None:
    """Leaves pending what `describe(site, address of the details, pending exception or None)` returns."""
    context, describe, site, details = fn.parameters
    fn.call(TAKE_GIL, VOID, [context])
    pending = fn.call(CATCH, PTR, [])
    given = fn.select(is_set(fn, pending), pending, fn.module.external("_Py_NoneStruct"))
    arguments = [site, fn.convert("ptrtoint", details, I64), given]
    error = fn.call_variadic("PyObject_CallFunction", PTR, [describe, fn.module.string("LLO")], arguments)
    decref(fn, pending)
    with fn.if_(is_set(fn, error)):
        kind = field(fn, error, TYPE)
        with fn.if_(is_null(fn, pending)) as is_new:
            fn.call("PyErr_SetObject", VOID, [kind, error])  # this one sets `__context__`
            decref(fn, error)
            is_new.otherwise()
            fn.call("PyErr_Restore", VOID, [incref(fn, kind), error, fn.call("PyException_GetTraceback", PTR, [error])])
    fn.ret()


def _or_missing(fn: Function, getter: str, is_new: bool) -> None:
    owner, key, missing = fn.parameters
    found = fn.call(getter, PTR, [owner, key])
    with fn.if_(is_null(fn, found), likely=False):
        fn.call("PyErr_Clear", VOID, [])
        fn.ret(incref(fn, missing) if is_new else missing)
    fn.ret(found)


def _plain_field(fn: Function) -> None:
    """As `ATTRIBUTE`, and much quicker if the owner has the class whose field lies at the given offset."""
    owner, name, missing, cls, offset = fn.parameters
    with fn.if_(fn.icmp("eq", field(fn, owner, TYPE), cls), likely=True):
        found = fn.load(PTR, fn.offset(owner, offset))
        with fn.if_(is_set(fn, found)):
            fn.ret(incref(fn, found))
    fn.ret(fn.call(ATTRIBUTE, PTR, [owner, name, missing]))


def _read_variable(fn: Function) -> None:
    """Of a context variable. Its `get` method is called only to raise the error if it has no value."""
    (variable, get), found = fn.parameters, fn.alloca(PTR)
    fn.call("PyContextVar_Get", I32, [variable, NULL, found])
    value = fn.load(PTR, found)
    with fn.if_(is_set(fn, value), likely=True):
        fn.ret(value)
    fn.ret(fn.call("PyObject_CallNoArgs", PTR, [get]))


def _is_int64(fn: Function) -> None:
    (boxed,) = fn.parameters
    with fn.if_(fn.icmp("ne", field(fn, boxed, TYPE), fn.module.external("PyLong_Type"))):
        fn.ret(False)
    overflow = fn.alloca(I32)
    fn.call("PyLong_AsLongLongAndOverflow", I64, [boxed, overflow])
    fn.ret(fn.icmp("eq", fn.load(I32, overflow), 0))


def _has_stack(fn: Function) -> None:
    """Sets the context's true limit, and says whether a frame at the given address is within it."""
    context, frame = fn.parameters
    bottom, size = _find_stack(fn, context)
    limit = fn.offset(bottom, fn.intrinsic("umin", fn.binary("lshr", size, 1), _STACK_RESERVE))
    set_field(fn, context, STACK_LIMIT, limit)
    fn.ret(fn.icmp("ugt", frame, limit))


def _stack_room(fn: Function) -> None:
    """Unsigned, and huge on a stack that is not the thread's own. It needs the GIL."""
    key, here = fn.module.variable("stack_key", f"[2 x {I64}]"), fn.alloca(I8)
    fn.call("PyThread_tss_create", I32, [key])
    known = fn.call("PyThread_tss_get", PTR, [key])
    with fn.if_(is_null(fn, known), [known], likely=False) as found:
        found.carried = [_find_stack(fn, here)[0]]
        fn.call("PyThread_tss_set", I32, [key, *found.carried])
    fn.ret(fn.sub(*(fn.convert("ptrtoint", each, I64) for each in (here, *found.carried))))


def _find_stack(fn: Function, context: Value) -> tuple[Value, Value]:
    """The lowest address of this thread's stack, and its size."""
    guess = [fn.offset(context, -_STACK_IF_UNKNOWN), constant(I64, _STACK_IF_UNKNOWN)]
    system: str = sys.platform
    if system == "darwin":
        thread = [fn.call("pthread_self", PTR, [])]
        size = fn.call("pthread_get_stacksize_np", I64, thread)
        return fn.offset(fn.call("pthread_get_stackaddr_np", PTR, thread), fn.sub(0, size)), size
    if system == "linux":
        attributes, bottom, size = fn.alloca(I8, 128, align=16), fn.alloca(PTR), fn.alloca(I64)
        status = fn.call("pthread_getattr_np", I32, [fn.call("pthread_self", PTR, []), attributes])
        with fn.if_(fn.icmp("eq", status, 0), guess) as found:
            fn.call("pthread_attr_getstack", I32, [attributes, bottom, size])
            fn.call("pthread_attr_destroy", I32, [attributes])
            found.carried = [fn.load(PTR, bottom), fn.load(I64, size)]
        guess = found.carried
    return guess[0], guess[1]
