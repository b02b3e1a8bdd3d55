"""Passes arrays between native code and NumPy, through NumPy's C API."""

import ctypes
import importlib
import struct
from functools import cache

import numpy as np

from autograph.runtime.native.ir import I1, I8, I32, I64, NULL, PTR, VOID, Function, Module, Value, constant
from autograph.runtime.native.support.blocks import CAPACITY, COUNT, CREATE, DESTROY, HEADER_BYTES, KEEPER, OBJECT
from autograph.runtime.native.support.cpython import PAYLOAD, TYPE, decref, field, incref, is_null, is_set, set_field

# The fields of an ndarray
DATA, RANK, SIZES, STRIDES, DESCR, FLAGS, _MEM_HANDLER = (PAYLOAD + 8 * word for word in (0, 1, 2, 3, 5, 6, 9))
_OWNDATA, WRITEABLE = 0x4, 0x400

# The flags of a native array
IS_VIEW, IS_READ_ONLY = 1, 2

MATCHES = "autograph_array_matches"
BOX = "autograph_box_array"
RESTRIDE = "autograph_restride"

_API_ENTRIES = {"PyArray_Type": 2, "PyArray_NewFromDescr": 94, "PyArray_EquivTypes": 182, "PyArray_SetBaseObject": 282}
_HANDLER_HEAD = struct.pack("127sB", b"autograph", 1)  # the name and version of a PyDataMem_Handler


@cache
def _api() -> dict[str, int]:
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    table = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    entries = ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))
    return {name: entries[position] for name, position in _API_ENTRIES.items()}


def define(module: Module) -> None:
    for name, address in (_api() | {"bytes_descr": id(np.dtype(np.uint8))}).items():
        module.bind(name, address)
    _matches(module.function(MATCHES, I1, [PTR, PTR, I64, PTR, I64, I64]))
    _box(module.function(BOX, PTR, [PTR, PTR, I64, PTR, I64, PTR, PTR]))
    _restride(module.function(RESTRIDE, I1, [I64, PTR, PTR, I64, PTR, PTR]))


def item(fn: Function, numbers: Value, position: Value | int) -> Value:
    return fn.load(I64, fn.offset(numbers, position, I64))


def _matches(fn: Function) -> None:
    """As `ops.matches`. An expected size of -1 allows any."""
    boxed, descr, rank, expected, dense, itemsize = fn.parameters

    def refuse_if(test: Value) -> None:
        with fn.if_(test, likely=False):
            fn.ret(False)

    refuse_if(fn.icmp("ne", field(fn, boxed, TYPE), fn.module.external("PyArray_Type")))
    refuse_if(fn.icmp("ne", fn.convert("sext", field(fn, boxed, RANK, I32), I64), rank))
    actual = field(fn, boxed, DESCR)
    with fn.if_(fn.icmp("ne", actual, descr), likely=False):
        refuse_if(fn.icmp("eq", fn.call("PyArray_EquivTypes", I8, [actual, descr]), 0))
    sizes, strides, first_dense = field(fn, boxed, SIZES), field(fn, boxed, STRIDES), fn.sub(rank, dense)
    with fn.loop(fn.sub(rank, 1), -1, -1, [itemsize, constant(I1, True)]) as loop:
        stride, is_dense = loop.carried
        size, wanted = item(fn, sizes, loop.index), item(fn, expected, loop.index)
        refuse_if(fn.and_(fn.icmp("ne", size, wanted), fn.icmp("sge", wanted, 0)))
        is_free = fn.or_(fn.icmp("eq", size, 1), fn.icmp("slt", loop.index, first_dense))
        is_in_step = fn.or_(is_free, fn.icmp("eq", item(fn, strides, loop.index), stride))
        loop.carried = [fn.mul(stride, size), fn.and_(is_dense, is_in_step)]
    fn.ret(fn.or_(loop.carried[1], fn.icmp("eq", loop.carried[0], 0)))


def _new_array(
    fn: Function, descr: Value, rank: Value, sizes: Value, strides: Value, data: Value, flags: Value
) -> Value:
    """Returns from `fn` if that fails."""
    arguments = [fn.module.external("PyArray_Type"), incref(fn, descr), rank, sizes, strides, data, flags, NULL]
    array = fn.call("PyArray_NewFromDescr", PTR, arguments)
    with fn.if_(is_null(fn, array), likely=False):
        fn.ret(NULL)
    return array


def _box(fn: Function) -> None:
    block, data, flags, descr, rank, sizes, strides = fn.parameters
    is_whole, known = fn.icmp("eq", fn.and_(flags, IS_VIEW), 0), field(fn, block, OBJECT)
    with fn.if_(fn.and_(is_whole, is_set(fn, known))):
        fn.ret(incref(fn, known))
    writeable = constant(I32, WRITEABLE)
    base = fn.select(is_set(fn, known), known, field(fn, block, KEEPER))
    with fn.if_(fn.and_(fn.not_(is_whole), is_null(fn, base)), [base]) as lacks_base:
        layout = [constant(I32, 1), fn.offset(block, CAPACITY), NULL, fn.offset(block, HEADER_BYTES), writeable]
        lacks_base.carried = [_hand_over(fn, block, _new_array(fn, fn.module.external("bytes_descr"), *layout))]
    (base,) = lacks_base.carried
    access = fn.select(fn.icmp("eq", fn.and_(flags, IS_READ_ONLY), 0), writeable, 0)
    array = _new_array(fn, descr, fn.convert("trunc", rank, I32), sizes, strides, data, access)
    with fn.if_(is_null(fn, base)) as is_first:
        incref(fn, _hand_over(fn, block, array))
        is_first.otherwise()
        with fn.if_(fn.icmp("ne", fn.call("PyArray_SetBaseObject", I32, [array, incref(fn, base)]), 0), likely=False):
            decref(fn, array)
            fn.ret(NULL)
    with fn.if_(is_whole):
        set_field(fn, block, OBJECT, incref(fn, array))
    fn.ret(array)


def _hand_over(fn: Function, block: Value, array: Value) -> Value:
    """Makes `array` own the block as any array owns its data, and gives the block our reference to `array`."""
    handler = fn.call(fn.module.helper("memory_handler", PTR, [], _memory_handler), PTR, [])
    with fn.if_(is_null(fn, handler), likely=False):
        decref(fn, array)
        fn.ret(NULL)
    set_field(fn, array, _MEM_HANDLER, incref(fn, handler))
    set_field(fn, array, FLAGS, fn.or_(field(fn, array, FLAGS, I32), _OWNDATA))
    set_field(fn, block, KEEPER, array)
    return array


def _memory_handler(fn: Function) -> None:
    """The capsule through which NumPy frees and resizes our blocks, made on first use."""
    module = fn.module
    capsule = module.variable("handler_capsule", PTR)
    with fn.if_(is_null(fn, fn.load(PTR, capsule)), likely=False):
        functions = [
            module.helper("handler_malloc", PTR, [PTR, I64], _handler_malloc),
            module.helper("handler_calloc", PTR, [PTR, I64, I64], _handler_calloc),
            module.helper("handler_realloc", PTR, [PTR, PTR, I64], _handler_realloc),
            module.helper("handler_free", VOID, [PTR, PTR, I64], _handler_free),
        ]
        head = f"[{len(_HANDLER_HEAD)} x i8]"
        content = ", ".join(
            [f'{head} c"\\' + _HANDLER_HEAD.hex("\\") + '"', "ptr null", *(str(f.address) for f in functions)]
        )
        handler = module.variable("handler", f"{{{head}, ptr, ptr, ptr, ptr, ptr}}", f"{{{content}}}")
        fn.store(fn.call("PyCapsule_New", PTR, [handler, module.string("mem_handler"), NULL]), capsule)
    fn.ret(fn.load(PTR, capsule))


def _data_of_new_block(fn: Function, size: Value, is_blank: bool = False) -> Value:
    block = fn.call(CREATE, PTR, [size, constant(I1, is_blank)])
    with fn.if_(is_null(fn, block)):
        fn.ret(NULL)
    set_field(fn, block, COUNT, 0)
    return fn.offset(block, HEADER_BYTES)


def _handler_malloc(fn: Function) -> None:
    fn.ret(_data_of_new_block(fn, fn.parameters[1]))


def _handler_calloc(fn: Function) -> None:
    fn.ret(_data_of_new_block(fn, fn.mul(*fn.parameters[1:]), is_blank=True))


def _disown(fn: Function, block: Value) -> None:
    """Its keeper has let it go. If that was by a `resize` while a call still uses the block, the call takes it back."""
    with fn.if_(fn.icmp("eq", field(fn, block, COUNT, I64), 0), likely=True) as is_unused:
        fn.call(DESTROY, VOID, [block])
        is_unused.otherwise()
        keeper = field(fn, block, KEEPER)
        set_field(fn, block, KEEPER, NULL)
        with fn.if_(is_set(fn, field(fn, block, OBJECT))) as is_known:
            decref(fn, keeper)
            is_known.otherwise()
            set_field(fn, block, OBJECT, keeper)


def _handler_realloc(fn: Function) -> None:
    _, old, size = fn.parameters
    data, block = _data_of_new_block(fn, size), fn.offset(old, -HEADER_BYTES)
    with fn.if_(is_set(fn, old)):
        fn.call("memcpy", PTR, [data, old, fn.intrinsic("umin", size, field(fn, block, CAPACITY, I64))])
        _disown(fn, block)
    fn.ret(data)


def _handler_free(fn: Function) -> None:
    data = fn.parameters[1]
    with fn.if_(is_set(fn, data)):
        _disown(fn, fn.offset(data, -HEADER_BYTES))
    fn.ret()


def _restride(fn: Function) -> None:
    """Finds the strides of a reshaped view of an array that is not empty, and says whether there are any.

    From the last axis, old axes are joined into runs of one stride, and each new axis is cut from the current run.
    """
    old_rank, old_sizes, old_strides, rank, sizes, strides = fn.parameters
    unused, length, step = (fn.alloca(I64) for _ in range(3))
    for slot, value in ((unused, old_rank), (length, constant(I64, 1)), (step, constant(I64, 0))):
        fn.store(value, slot)
    with fn.loop(fn.sub(rank, 1), -1, -1) as loop:
        size, retry = item(fn, sizes, loop.index), fn.start(fn.fresh("retry"))
        run, stride = fn.load(I64, length), fn.load(I64, step)
        with fn.if_(fn.icmp("ne", fn.binary("urem", run, size), 0)):
            axis = fn.sub(fn.load(I64, unused), 1)
            old_size, old_stride = item(fn, old_sizes, axis), item(fn, old_strides, axis)
            starts_run = fn.icmp("eq", run, 1)
            continues = fn.or_(fn.icmp("eq", old_size, 1), fn.icmp("eq", old_stride, fn.mul(stride, run)))
            with fn.if_(fn.not_(fn.or_(starts_run, continues))):
                fn.ret(False)
            fn.store(axis, unused)
            fn.store(fn.mul(run, old_size), length)
            fn.store(fn.select(starts_run, old_stride, stride), step)
            fn.jump(retry)
        fn.store(stride, fn.offset(strides, loop.index, I64))
        fn.store(fn.mul(stride, size), step)
        fn.store(fn.binary("udiv", run, size), length)
    fn.ret(True)
