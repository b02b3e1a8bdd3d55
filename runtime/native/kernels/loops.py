"""A kernel as loops, shared among threads if it may be large."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.native.arrays import product
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import Function, Value
from autograph.runtime.native.kernels.access import store
from autograph.runtime.native.kernels.nests import Axis, Nest
from autograph.runtime.native.kernels.operands import Operands
from autograph.runtime.native.kernels.reductions import Reducer, State
from autograph.runtime.native.kernels.sweeps import Sweep, is_search
from autograph.runtime.native.matmul.indices import IndexEmitter
from autograph.runtime.native.matmul.operands import Index, next_power_of_two
from autograph.runtime.native.threads import emit_parallel, thread_count
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.kernels import Kernel

_CHUNK_CYCLES = 4000  # well above what it costs to hand a chunk to another core
_PACED_CHUNK_CYCLES = 1500  # where a trial shows whether sharing pays
_CHUNKS_PER_THREAD = 4
_MOST_PARTIALS = 64  # whatever the number of threads, so that a sum does not depend on it
_SCALE = 64  # cycles for each point are a fraction


class Caller(NamedTuple):
    """What a kernel must know to use other threads."""

    announce: Callable[[Index, int], None]
    """Is first called with the cycles, and their bound."""
    is_paced: bool


def emit_loops(
    fn: Function, kernel: Kernel, operands: Operands, costs: Costs, caller: Caller | None
) -> dict[GraphValue, Element]:
    e = IndexEmitter(fn)
    nest = Nest(e, kernel, operands, costs)
    rate = math.ceil(_SCALE * nest.cycles / (2 if nest.is_scattered or kernel.is_ordered else nest.lanes))
    cycles = e.div(e.mul(product(e, operands.sizes), rate), _SCALE)
    most_cycles = cycles if isinstance(cycles, int) else kernel.most_points * rate // _SCALE
    if caller:
        caller.announce(cycles, most_cycles)
    chunk_cycles = _PACED_CHUNK_CYCLES if caller and caller.is_paced else _CHUNK_CYCLES
    is_serial = not caller or kernel.is_ordered or (not nest.kept and (nest.has_many_results or is_search(kernel)))
    if is_serial or most_cycles < 2 * chunk_cycles or (nest.kept and thread_count() == 1):
        states = Sweep(e, nest, {}).run()
    else:
        states = _shared(e, nest, costs, e.div(cycles, chunk_cycles))
    results = {}
    for reduction, state in zip(kernel.reductions, states, strict=False):
        result = Reducer(fn, reduction).result(state)
        if not reduction.target.is_array:
            results[reduction.target] = result
        elif not nest.has_many_results:
            store(fn, result, operands.arrays[reduction.target].address(e), reduction.target.dtype)
    return results


def _divided_axis(nest: Nest) -> tuple[Axis, int]:
    """The axis to cut into chunks, and the multiple at which to cut it."""
    axes = nest.kept or nest.reduced
    grains = {axis: nest.width if axis is nest.vector else nest.rows_together(axis) for axis in axes}
    axis = max(axes, key=lambda axis: min(axis.typical_size // grains[axis], 16))
    return axis, grains[axis]


def _shared(e: IndexEmitter, nest: Nest, costs: Costs, worth: Index) -> list[State]:
    fn, kernel = e.fn, nest.kernel
    axis, grain = _divided_axis(nest)
    most = _CHUNKS_PER_THREAD * thread_count() if nest.kept else _MOST_PARTIALS
    pieces = e.ceil_div(axis.size, grain)
    if isinstance(worth, int):
        worth = next_power_of_two(worth + 1) // 2  # so that the threads get equal shares
    count = e.max(e.min(e.min(worth, pieces), most), 1)
    if count == 1:
        return Sweep(e, nest, {}).run()
    reducers = [] if nest.kept else [Reducer(fn, reduction) for reduction in kernel.reductions]
    types = [value.type for reducer in reducers for value in reducer.initial(1)]
    partials = fn.alloca("i64", most * len(types)) if types else None

    def cell(e: IndexEmitter, table: Any, chunk: Index, position: int) -> Value:
        return e.at(table, (chunk, 8 * len(types)), (position, 8))

    def task(fn: Function, chunk: Value, captured: list[Any]) -> None:
        e, (count, pieces, table, *rest) = IndexEmitter(fn), captured
        inner = Nest(e, kernel, nest.operands.rebuilt(iter(rest)), costs)
        axis, _ = _divided_axis(inner)
        start, stop = (e.mul(e.div(e.mul(edge, pieces), count), grain) for edge in (chunk, e.add(chunk, 1)))
        states = Sweep(e, inner, {axis: (start, e.min(stop, axis.size))}).run()
        for position, value in enumerate(value for state in states for value in state if table):
            fn.store(value, cell(e, table, chunk, position))

    emit_parallel(fn, count, [count, pieces, partials, *nest.operands.flattened()], task)

    def grouped(values: list[Value]) -> list[State]:
        remaining = iter(values)
        return [[next(remaining) for _ in reducer.initial(1)] for reducer in reducers]

    def take_in(chunk: Index, totals: list[Value]) -> list[Value]:
        found = [fn.load(type, cell(e, partials, chunk, position)) for position, type in enumerate(types)]
        pairs = zip(reducers, grouped(totals), grouped(found), strict=True)
        return [value for reducer, total, more in pairs for value in reducer.combine(total, more)]

    initial = [value for reducer in reducers for value in reducer.initial(1)]
    return grouped(e.fold(0, count, 1, initial, take_in)) if reducers else []
