"""The memory of arrays: a header, then 64-byte aligned data.

A block belongs to one call, so its count of references needs neither atomics nor the GIL. A dead block waits in that
call's lists for the next array of its size. A few large ones outlast the call, as fresh pages are slow to touch.
"""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager

from autograph.runtime.graph.types import MAX_SIZE
from autograph.runtime.native.ir import I1, I32, I64, NULL, PTR, VOID, Function, Module, Value, constant
from autograph.runtime.native.support.calls import CONTEXT_BYTES, HAS_SPARES, SPARES, TAKE_GIL
from autograph.runtime.native.support.cpython import decref, field, is_null, is_set, set_field

# The fields of a header
COUNT = 0
OBJECT = 8  # the ndarray that the whole array is known as, if it was boxed or unboxed
KEEPER = 16  # the ndarray that has taken over the block, header and all
CAPACITY = 24
_NEXT = 32
_ALLOCATION = 40
SEAL = 48  # of `reshaping.py`
IS_BLANK = 56  # whether a block that was just allocated is sure to hold zeros
HEADER_BYTES = 64
PINNED = 1 << 60  # the count of a header that is not to be freed

CREATE = "autograph_create_block"
DESTROY = "autograph_destroy_block"
ALLOCATE = "autograph_allocate"
HAS_ROOM = "autograph_has_room"
RELEASE = "autograph_release"
RELEASE_SLOTS = "autograph_release_slots"
FREE_SPARES = "autograph_free_spares"

_SMALLEST_BITS = 6
_LARGE = (CONTEXT_BYTES - SPARES) // 8 - 1  # the last list; each before it holds one power of two
LARGE_BYTES = 1 << (_SMALLEST_BITS + _LARGE - 1)
_SPARE_BYTES = 48 << 20
_HUGE_PAGE_BYTES = 4 << 20
_PAGE = 4096
_BYTES_ALWAYS_FOUND = 1 << 20


def define(module: Module) -> None:
    _create(module.function(CREATE, PTR, [I64, I1]))
    _destroy(module.function(DESTROY, VOID, [PTR]))
    trim = module.helper("trim", PTR, [PTR, I64], _trim)
    insist = module.helper("insist", PTR, [PTR, I64, I1], lambda fn: _insist(fn, trim))
    large = module.function("allocate_large", PTR, [PTR, I64, I1], internal=True, attributes="noinline")
    _allocate_large(large, trim, insist)
    _has_room(module.function(HAS_ROOM, I1, [PTR, I64]), insist)
    _allocate(module.function(ALLOCATE, PTR, [PTR, I64, I1]), large)
    _release(module.function(RELEASE, VOID, [PTR, PTR]))
    _release_slots(module.function(RELEASE_SLOTS, VOID, [PTR, PTR, I64]))
    _free_spares(module.function(FREE_SPARES, VOID, [PTR]), trim)


def _spares(fn: Function, context: Value, size_class: Value | int) -> Value:
    return fn.offset(fn.offset(context, SPARES), size_class, PTR)


def _bits(fn: Function, size: Value) -> Value:
    """Of the least power of two that is no less than `size`, nor than the smallest block."""
    below = fn.sub(fn.intrinsic("umax", size, 1 << _SMALLEST_BITS), 1)
    return fn.sub(64, fn.call("llvm.ctlz.i64", I64, [below, constant(I1, False)]))


def _exchange_lasting(fn: Function, blocks: Value) -> Value:
    return fn.assign(PTR, f"atomicrmw xchg {fn.module.variable('lasting', PTR)}, {blocks} acq_rel")


@contextmanager
def _each_block(fn: Function, link: Value) -> Iterator[tuple[Value, Value, Value]]:
    """Gives (the block, the link to it, where to put the link to visit next) for the list that `link` holds."""
    cursor, top, done = fn.alloca(PTR), fn.fresh("walk"), fn.fresh("walked")
    fn.store(link, cursor)
    fn.start(top)
    link = fn.load(PTR, cursor)
    block = fn.load(PTR, link)
    with fn.if_(is_null(fn, block)):
        fn.jump(done)
    fn.store(fn.offset(block, _NEXT), cursor)
    yield block, link, cursor
    fn.jump(top)
    fn.start(done)


def _create(fn: Function) -> None:
    capacity, is_blank = fn.parameters
    with fn.if_(fn.icmp("ugt", capacity, MAX_SIZE)):
        fn.ret(NULL)
    size = fn.add(capacity, 2 * HEADER_BYTES)
    with fn.if_(is_blank) as branch:
        branch.carried = [fn.call("calloc", PTR, [size, constant(I64, 1)])]
        branch.otherwise()
        branch.carried = [fn.call("malloc", PTR, [size])]
    (allocation,) = branch.carried
    with fn.if_(is_null(fn, allocation)):
        fn.ret(NULL)
    misalignment = fn.sub(0, fn.convert("ptrtoint", allocation, I64))
    if (advice := getattr(mmap, "MADV_HUGEPAGE", None)) is not None:
        with fn.if_(fn.icmp("uge", capacity, _HUGE_PAGE_BYTES)):
            page = fn.offset(allocation, fn.and_(misalignment, _PAGE - 1))
            fn.call("madvise", I32, [page, fn.sub(capacity, _PAGE), constant(I32, advice)])
    block = fn.offset(allocation, fn.and_(misalignment, HEADER_BYTES - 1))
    for offset, value in ((COUNT, 1), (OBJECT, NULL), (KEEPER, NULL), (CAPACITY, capacity), (_ALLOCATION, allocation)):
        set_field(fn, block, offset, value)
    set_field(fn, block, IS_BLANK, is_blank)
    fn.ret(block)


def _destroy(fn: Function) -> None:
    fn.call("free", VOID, [field(fn, fn.parameters[0], _ALLOCATION)])
    fn.ret()


def _trim(fn: Function) -> None:
    """What is left of a list after destroying the blocks that do not fit in so many bytes."""
    first, room = fn.alloca(PTR), fn.alloca(I64)
    for slot, value in zip((first, room), fn.parameters, strict=True):
        fn.store(value, slot)
    with _each_block(fn, first) as (block, link, cursor):
        left = fn.sub(fn.load(I64, room), field(fn, block, CAPACITY, I64))
        with fn.if_(fn.icmp("sge", left, 0)) as fits:
            fn.store(left, room)
            fits.otherwise()
            fn.store(field(fn, block, _NEXT), link)
            fn.store(link, cursor)
            fn.call(DESTROY, VOID, [block])
    fn.ret(fn.load(PTR, first))


def _insist(fn: Function, trim: Function) -> None:
    """Creates a block, giving up the large spares if there is no room for both."""
    context, *request = fn.parameters
    block = fn.call(CREATE, PTR, request)
    with fn.if_(is_set(fn, block), likely=True):
        fn.ret(block)
    spares = _spares(fn, context, _LARGE)
    for blocks in (fn.load(PTR, spares), _exchange_lasting(fn, NULL)):
        fn.call(trim, PTR, [blocks, constant(I64, 0)])
    fn.store(NULL, spares)
    fn.ret(fn.call(CREATE, PTR, request))


def _has_room(fn: Function, insist: Function) -> None:
    context, size = fn.parameters
    with fn.if_(fn.icmp("ult", size, _BYTES_ALWAYS_FOUND), likely=True):
        fn.ret(True)
    block = fn.call(insist, PTR, [context, _large_capacity(fn, size), constant(I1, False)])
    with fn.if_(is_null(fn, block)):
        fn.ret(False)
    fn.call(DESTROY, VOID, [block])
    fn.ret(True)


def _large_capacity(fn: Function, size: Value) -> Value:
    """Rounded up by a sixteenth at most, so that an array that shrinks or grows slowly finds a block."""
    size = fn.intrinsic("umin", size, 2 * MAX_SIZE)
    grain = fn.binary("shl", 1, fn.sub(_bits(fn, size), 5))
    return fn.and_(fn.add(size, fn.sub(grain, 1)), fn.sub(0, grain))


def _take(fn: Function, block: Value, link: Value) -> None:
    fn.store(field(fn, block, _NEXT), link)
    set_field(fn, block, COUNT, 1)
    fn.ret(block)


def _allocate(fn: Function, large: Function) -> None:
    """The last parameter asks for zeros, which are given only where they cost nothing: in a large, fresh block."""
    context, size, _ = fn.parameters
    bits = _bits(fn, size)
    size_class = fn.sub(bits, _SMALLEST_BITS)
    with fn.if_(fn.icmp("uge", size_class, _LARGE), likely=False):
        fn.ret(fn.call(large, PTR, fn.parameters))
    link = _spares(fn, context, size_class)
    block = fn.load(PTR, link)
    with fn.if_(is_set(fn, block), likely=True):
        _take(fn, block, link)
    fn.ret(fn.call(CREATE, PTR, [fn.binary("shl", 1, bits), constant(I1, False)]))


def _allocate_large(fn: Function, trim: Function, insist: Function) -> None:
    context, size, wants_zeros = fn.parameters
    capacity, spares = _large_capacity(fn, size), _spares(fn, context, _LARGE)
    with fn.if_(is_null(fn, fn.load(PTR, spares))):
        fn.store(_exchange_lasting(fn, NULL), spares)
        set_field(fn, context, HAS_SPARES, 1)
    with _each_block(fn, spares) as (block, link, _), fn.if_(fn.icmp("eq", field(fn, block, CAPACITY, I64), capacity)):
        set_field(fn, block, IS_BLANK, constant(I1, False))
        _take(fn, block, link)
    fn.store(fn.call(trim, PTR, [fn.load(PTR, spares), constant(I64, _SPARE_BYTES)]), spares)
    fn.ret(fn.call(insist, PTR, [context, capacity, wants_zeros]))


def _release(fn: Function) -> None:
    context, block = fn.parameters
    with fn.if_(is_null(fn, block), likely=False):
        fn.ret()
    count = fn.sub(field(fn, block, COUNT, I64), 1)
    set_field(fn, block, COUNT, count)
    with fn.if_(fn.icmp("ne", count, 0)):
        fn.ret()
    boxed, keeper = field(fn, block, OBJECT), field(fn, block, KEEPER)
    with fn.if_(is_null(fn, keeper)):
        size_class = fn.sub(_bits(fn, field(fn, block, CAPACITY, I64)), _SMALLEST_BITS)
        link = _spares(fn, context, fn.intrinsic("umin", size_class, _LARGE))
        set_field(fn, block, _NEXT, fn.load(PTR, link))
        set_field(fn, block, OBJECT, NULL)
        fn.store(block, link)
        set_field(fn, context, HAS_SPARES, 1)
    with fn.if_(fn.or_(is_set(fn, boxed), is_set(fn, keeper))):
        fn.call(TAKE_GIL, VOID, [context])
        decref(fn, boxed)
        decref(fn, keeper)
    fn.ret()


def _release_slots(fn: Function) -> None:
    """Empties slots, each of which is null, a block, or the address of an object plus one."""
    context, slots, count = fn.parameters
    with fn.loop(0, count) as loop:
        slot = fn.offset(slots, loop.index, PTR)
        held = fn.load(PTR, slot)
        with fn.if_(is_set(fn, held)):
            fn.store(NULL, slot)
            with fn.if_(fn.convert("ptrtoint", held, "i1")) as is_object:
                fn.call(TAKE_GIL, VOID, [context])
                decref(fn, fn.offset(held, -1), inline=True)
                is_object.otherwise()
                fn.call(RELEASE, VOID, [context, held])
    fn.ret()


def _free_spares(fn: Function, trim: Function) -> None:
    (context,) = fn.parameters
    with fn.loop(0, _LARGE + 1) as loop:
        blocks = fn.load(PTR, _spares(fn, context, loop.index))
        with fn.if_(is_set(fn, blocks)):
            with fn.if_(fn.icmp("eq", loop.index, _LARGE), [blocks]) as is_large:
                is_large.carried = [_exchange_lasting(fn, fn.call(trim, PTR, [blocks, constant(I64, _SPARE_BYTES)]))]
            fn.call(trim, PTR, [is_large.carried[0], constant(I64, 0)])
    fn.ret()
