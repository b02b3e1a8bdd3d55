"""Moves elements between memory, where nothing is taken to be aligned, and registers."""

from collections.abc import Callable, Sequence

from autograph.runtime.graph.types import DType
from autograph.runtime.native import ir
from autograph.runtime.native.arrays import Array, constants
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import Function, Value
from autograph.runtime.native.matmul.indices import IndexEmitter, as_value
from autograph.runtime.native.matmul.operands import Index

_WIDEST_SPAN = 128  # numbers loaded at once to pick some of them


def parts(element: Element) -> list[Value]:
    return list(element) if isinstance(element, tuple) else [element]


def joined(values: Sequence[Value]) -> Element:
    return values[0] if len(values) == 1 else (values[0], values[1])


def each_part(change: Callable[[Value], Value], element: Element) -> Element:
    return joined([change(part) for part in parts(element)])


def part_count(dtype: DType) -> int:
    return 2 if dtype.kind == "c" else 1


def lanes_in(element: Element) -> int:
    return ir.width_of(parts(element)[0].type)


def widened(fn: Function, element: Element, width: int) -> Element:
    return element if lanes_in(element) == width else each_part(lambda part: fn.splat(part, width), element)


def picked(fn: Function, vector: Value, lanes: Sequence[int]) -> Value:
    if ir.width_of(vector.type) == 1:
        return fn.splat(vector, len(lanes))
    if len(lanes) == 1:
        return fn.extract(vector, lanes[0])
    return vector if list(lanes) == list(range(ir.width_of(vector.type))) else fn.shuffle(vector, None, lanes)


def _from_memory(fn: Function, raw: Value, dtype: DType, starts: Sequence[int]) -> Element:
    """The elements that begin at these lanes of a vector that was loaded."""
    values = [picked(fn, raw, [start + part for start in starts]) for part in range(part_count(dtype))]
    return fn.icmp("ne", values[0], 0) if dtype.kind == "b" else joined(values)


def _to_memory(fn: Function, element: Element, dtype: DType) -> Value:
    width = lanes_in(element)
    if isinstance(element, tuple):
        return fn.shuffle(*element, [lane + part * width for lane in range(width) for part in range(2)])
    return fn.convert("zext", element, ir.memory_type(dtype, width))


def load(fn: Function, pointer: Value, dtype: DType) -> Element:
    type = ir.memory_type(dtype)
    first = fn.load(type, pointer, align=1)
    if dtype.kind == "c":
        return first, fn.load(type, fn.offset(pointer, 1, type), align=1)
    return fn.icmp("ne", first, 0) if dtype.kind == "b" else first


def store(fn: Function, element: Element, pointer: Value, dtype: DType) -> None:
    type = ir.memory_type(dtype)
    for position, part in enumerate(parts(element)):
        fn.store(fn.convert("zext", part, type), fn.offset(pointer, 1, type) if position else pointer, align=1)


def _mask_in_memory(fn: Function, mask: Value, dtype: DType) -> Value:
    return picked(fn, mask, [lane for lane in range(ir.width_of(mask.type)) for _ in range(part_count(dtype))])


def load_run(fn: Function, pointer: Value, dtype: DType, width: int, mask: Value | None) -> Element:
    """`width` adjacent elements. Those outside the mask are not touched, and read as zero."""
    count = part_count(dtype)
    type = ir.memory_type(dtype, width * count)
    if mask is None:
        raw = fn.load(type, pointer, align=1)
    else:
        arguments = [pointer, _mask_in_memory(fn, mask, dtype), ir.constant(type, 0)]
        raw = fn.call(f"llvm.masked.load.{ir.mangled(type)}.p0", type, arguments)
    return _from_memory(fn, raw, dtype, range(0, width * count, count))


def store_run(fn: Function, element: Element, pointer: Value, dtype: DType, mask: Value | None) -> None:
    raw = _to_memory(fn, element, dtype)
    if mask is None:
        fn.store(raw, pointer, align=1)
    else:
        arguments = [raw, pointer, _mask_in_memory(fn, mask, dtype)]
        fn.call(f"llvm.masked.store.{ir.mangled(raw.type)}.p0", ir.VOID, arguments)


def store_packed(fn: Function, element: Element, pointer: Value, dtype: DType, mask: Value) -> Value:
    """Stores the lanes in the mask side by side, and gives their number."""

    def packed(part: Value) -> Value:
        # In a register, as packing straight into memory is slow on some CPUs. LLVM's generic form aborts on some types.
        part = fn.convert("zext", part, ir.memory_type(dtype, width))
        lanes = [min(lane, width) for lane in range(max(width, 128 // ir.bits_of(part.type)))]
        whole, chosen = (fn.shuffle(vector, ir.constant(vector.type, 0), lanes) for vector in (part, mask))
        return picked(fn, fn.intrinsic("x86.avx512.mask.compress", whole, 0, chosen), range(width))

    width = lanes_in(element)
    count = fn.convert("zext", fn.intrinsic("ctpop", fn.convert("bitcast", mask, f"i{width}")), ir.I64)
    first = fn.icmp(
        "slt", ir.constant_vector(ir.I32, range(width)), fn.splat(fn.convert("trunc", count, ir.I32), width)
    )
    store_run(fn, each_part(packed, element), pointer, dtype, first)
    return count


def load_each(fn: Function, pointers: Sequence[Value], dtype: DType) -> Element:
    """One lane from each address, which is quicker than a gather instruction on most CPUs."""
    vectors = [ir.poison(ir.register_type(dtype, len(pointers)))] * part_count(dtype)
    for lane, pointer in enumerate(pointers):
        loaded = parts(load(fn, pointer, dtype))
        vectors = [fn.insert(vector, part, lane) for vector, part in zip(vectors, loaded, strict=True)]
    return joined(vectors)


def store_each(fn: Function, element: Element, pointers: Sequence[Value], dtype: DType) -> None:
    for lane, pointer in enumerate(pointers):
        store(fn, joined([fn.extract(part, lane) for part in parts(element)]), pointer, dtype)


def _lanes_at(array: Array, offsets: Sequence[Index]) -> list[int] | None:
    """Byte offsets from the first element, as whole numbers of lanes from `array.data`."""
    known, size = constants(offsets), array.dtype.itemsize // part_count(array.dtype)
    if known is None or any((array.offset + offset) % size for offset in known):
        return None
    return [(array.offset + offset) // size for offset in known]


def load_lanes(e: IndexEmitter, array: Array, offsets: Sequence[Index]) -> Element:
    """The elements at these byte offsets from the first; a scalar if they are all one."""
    fn, dtype, distinct = e.fn, array.dtype, list(dict.fromkeys(offsets))
    lanes = _lanes_at(array, offsets)
    if lanes and len(distinct) > 1:
        if array.register:
            return _from_memory(fn, fn.load(ir.memory_type(dtype, array.register), array.data), dtype, lanes)
        first, span = min(lanes), max(lanes) - min(lanes) + part_count(dtype)
        if len(distinct) > 3 and span <= min(4 * len(distinct) * part_count(dtype), _WIDEST_SPAN):
            raw = fn.load(ir.memory_type(dtype, span), fn.offset(array.data, first, ir.memory_type(dtype)), align=1)
            return _from_memory(fn, raw, dtype, [lane - first for lane in lanes])
    loaded = load_each(fn, [e.at(array.data, (offset, 1), (array.offset, 1)) for offset in distinct], dtype)
    if len(distinct) == 1:
        return loaded
    return each_part(lambda part: picked(fn, part, [distinct.index(offset) for offset in offsets]), loaded)


def store_lanes(e: IndexEmitter, element: Element, array: Array, offsets: dict[int, Index]) -> None:
    """Stores the lanes of `element` that are keys of `offsets`."""
    fn, dtype, count = e.fn, array.dtype, part_count(array.dtype)
    places = _lanes_at(array, list(offsets.values()))
    if places is None or len(offsets) == 1:
        for lane, offset in offsets.items():
            one = joined([fn.extract(part, lane) for part in parts(element)])
            store(fn, one, e.at(array.data, (offset, 1), (array.offset, 1)), dtype)
        return
    raw = _to_memory(fn, element, dtype)
    source = {
        place + part: lane * count + part for lane, place in zip(offsets, places, strict=True) for part in range(count)
    }
    if array.register:
        whole = range(array.register)
        new, old = (
            picked(fn, raw, [source.get(place, 0) for place in whole]),
            fn.load(ir.memory_type(dtype, len(whole)), array.data),
        )
        fn.store(
            fn.shuffle(new, old, [place if place in source else place + len(whole) for place in whole]), array.data
        )
        return
    for first in (place for place in source if place - 1 not in source):
        run = [source[first]]
        while first + len(run) in source:
            run.append(source[first + len(run)])
        fn.store(picked(fn, raw, run), fn.offset(array.data, first, ir.memory_type(dtype)), align=1)


def clear(fn: Function, memory: Value, size: int) -> None:
    fn.call("llvm.memset.p0.i64", ir.VOID, [memory, ir.constant(ir.I8, 0), as_value(size), ir.constant(ir.I1, False)])


def copy_bytes(fn: Function, target: Value, source: Value, size: Index) -> None:
    fn.call("llvm.memcpy.p0.p0.i64", ir.VOID, [target, source, as_value(size), ir.constant(ir.I1, False)])
