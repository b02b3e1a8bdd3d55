"""The compiled entry: its calling contract, objects, errors, memory, recursion and signals."""

import gc
import operator
import os
import signal
import sys
import threading
import traceback
import types
import weakref

import numpy as np
import pytest

from autograph.runtime.errors import Location
from autograph.runtime.graph.builder import Builder, boxed, scalar
from autograph.runtime.graph.ir import Const, Graph, Value
from autograph.runtime.graph.ops import OPS, Missing
from autograph.runtime.graph.types import FLOAT, INT, OBJECT, ArrayType, ScalarType
from autograph.runtime.native.backend import compile_entry
from tests.native.entries import assert_agree, compiled, counted, guarded, sliced

SCALARS = [np.dtype(code).type(1) for code in "?bBhHiIlLfdFD"]


def test_entry_is_a_builtin_that_forwards_what_it_cannot_take():
    def body(b, x):
        b.branch(b.emit("is", x, boxed(None)), lambda: b.terminate("return"))
        return [x]

    graph = Graph("example")
    graph.body.params = [Value(OBJECT)]
    b = Builder(graph.body)
    b.terminate("return", b.emit("tuple", *body(b, *graph.body.params)))
    entry = compile_entry(graph, lambda *args, **kwargs: (args, kwargs))
    gc.collect()
    assert isinstance(entry, types.BuiltinFunctionType)
    assert entry(3) == (3,)
    assert entry(None) == ((None,), {})
    assert entry(1, 2) == ((1, 2), {})
    assert entry(1, x=2) == ((1,), {"x": 2})


def test_scalars_are_boxed_and_unboxed():
    def body(b, *values):
        return [b.emit("box", value, python=python) for value in values for python in (False, True)]

    assert_agree(body, *SCALARS, np.int8(-3), np.uint64(2**64 - 1), np.complex64(1 - 2j), np.False_)
    python = [True, -(2**63), 2.5, 1 - 2j]
    kinds = [ScalarType(np.dtype(type(value))) for value in python]
    assert_agree(
        lambda b, *xs: [b.emit("unbox", x, to=to, python=True) for x, to in zip(xs, kinds, strict=True)], *python
    )


def test_matches_agrees_with_its_definition():
    grid = np.zeros((3, 4))
    objects = [grid, grid.T, grid[:, ::2], grid[:, :1], grid[:0], grid[::2], grid.view(np.ma.MaskedArray), grid[0]]
    objects += [grid.astype(">f8"), np.zeros((3, 4), np.longlong), 1, 2**63, True, 1.0, np.float64(1), None]
    questions = [{"to": to, "python": python} for to in (INT, FLOAT) for python in (False, True)]
    questions += [
        {"to": ArrayType(dtype, shape), "dense": dense}
        for dtype in (FLOAT.dtype, INT.dtype)
        for shape in ((3, 4), (None, None), (3, None))
        for dense in range(3)
    ]
    entry = compiled(lambda b, x: [b.emit("matches", x, **question) for question in questions], None)
    for each in objects:
        assert entry(each) == tuple(OPS["matches"].run(each, **question) for question in questions)


def test_containers_and_host_calls():
    def body(b, items, pair, table):
        first = b.emit("item", items, 0)
        b.host(list.clear, items)
        found = [b.emit("lookup", table, boxed(key)) for key in ("a", "b")]
        named = [b.emit("attribute", first, boxed(name)) for name in ("count", "absent")]
        made = b.host(dict, b.emit("list", pair), first, keywords=("x",))
        fetched = b.host(operator.getitem, table, boxed("a"))
        return [first, *found, named[1], made, fetched, b.emit("length", pair), b.emit("type", b.emit("item", pair, 1))]

    assert assert_agree(body, [[1.5]], ("k", 2), {"a": 7})[:4] == [[1.5], 7, Missing, Missing]


def test_attributes_of_functions_and_cells():
    def function(a=1, *, b=2):
        return a + b

    names = ["__code__", "__globals__", "__defaults__", "__kwdefaults__", "cell_contents"]
    entry = compiled(lambda b, owner: [b.emit("attribute", owner, boxed(name)) for name in names], None)
    for owner in (function, lambda: 0, types.MethodType(function, 0), types.CellType(3), types.CellType(), 5):
        assert all(map(operator.is_, entry(owner), (getattr(owner, name, Missing) for name in names[:4])))
        assert entry(owner)[4] is OPS["attribute"].run(owner, names[4])


def test_a_result_owns_its_memory_as_any_array_does():
    def body(b, x):
        doubled = b.map("add", x, x)
        return [doubled, doubled, sliced(b, doubled, (1, 2)), x, b.view(x, [0], [((0,), 4, 1)], readonly=True)]

    x = np.arange(4.0)
    whole, again, part, same, read_only = compiled(body, x)(x)
    assert whole is again and part.base is whole and whole.base is None and whole.flags.owndata
    assert same is x and read_only.base is x and not read_only.flags.writeable
    del again, part
    whole.resize(1000, refcheck=False)
    assert list(whole[:5]) == [0, 2, 4, 6, 0]


def test_a_view_keeps_an_unnamed_array_alive():
    entry = compiled(lambda b, x: [sliced(b, b.map("negative", x), (2, 3, -1))], np.arange(100.0))
    views = [entry(np.arange(100.0) + n)[0] for n in range(3)]
    assert [list(view) for view in views] == [[-2 - n, -1 - n, -n] for n in range(3)]


def test_constant_arrays_and_unaligned_arguments():
    table = np.arange(40.0)[::-2]
    table.flags.writeable = False
    constant = Const(ArrayType(table.dtype, table.shape), table)
    x = np.zeros(161, np.uint8)[1:].view(np.float64)
    total, same = compiled(lambda b, x: [b.map("add", x, constant), constant], x)(x)
    assert list(total) == list(table) and same is table


def test_overlaps():
    memory = np.arange(10.0)
    entry = compiled(lambda b, x, y: [b.emit("overlaps", x, y)], memory[::2], memory[::2], fixed_sizes=False)
    views = [memory[:4], memory[4:], memory[3::-1], memory[:3:-2], memory[5:5], np.ones(3)]
    for x in views:
        assert [entry(x, y)[0] for y in views] == [np.may_share_memory(x, y) for y in views]


def test_a_failed_check_names_the_line_and_keeps_earlier_writes():
    def body(b, x, i):
        b.emit("assign", x, scalar(1, x.dtype))
        b.location = Location("user.py", 12, "fit")
        b.check(b.less(i, 3), IndexError, "{} of {}", i, scalar(2.5, FLOAT.dtype))
        b.emit("assign", x, scalar(2, x.dtype))
        return []

    x = np.zeros(300)
    with pytest.raises(IndexError, match=r"7 of 2\.5") as caught:
        compiled(body, x, np.int64(0))(x, np.int64(7))
    assert traceback.extract_tb(caught.tb)[-1][:3] == ("user.py", 12, "fit")
    assert (x == 1).all()


def test_nothing_leaks_on_any_path():
    class Thing:
        pass

    def body(b, x, things, fail):
        def trip(index, array, held):
            thing = b.host(Thing)
            b.host(list.append, things, b.host(weakref.ref, thing))
            result = b.map("negative", b.emit("unbox", b.emit("box", array), to=array.type))
            b.host(list.append, things, b.host(weakref.ref, b.emit("box", result)))

            def divide():
                return [b.host(operator.truediv, b.emit("list", thing), held)]

            (kept,) = guarded(b, divide, lambda error: [thing])
            b.check(b.less(index, fail), ValueError, "late")
            return [result, kept]

        counted(b, 0, 5, [x, things], trip)
        return []

    x, things = np.ones(50), []
    entry = compiled(body, x, things, np.int64(0))
    counts = sys.getrefcount(x), sys.getrefcount(things)
    entry(x, things, np.int64(9))
    with pytest.raises(ValueError, match="late"):
        entry(x, things, np.int64(2))
    assert len(things) == 16 and all(thing() is None for thing in things)
    assert (sys.getrefcount(x), sys.getrefcount(things)) == counts


@pytest.mark.parametrize("size", [2**40, 2**55, 2**62])
def test_too_large_an_array_is_a_memory_error(size):
    for make in (
        lambda b, n: b.emit("empty", n, n, dtype=FLOAT.dtype),
        lambda b, n: b.emit("reduce", b.emit("iota", n), name="add", axes=(0,)),
        lambda b, n: b.emit("reduce", b.copy(b.view(b.emit("iota", 1), [0], [((), n, 0)])), name="add", axes=(0,)),
    ):
        with pytest.raises(MemoryError):
            compiled(lambda b, n, make=make: [make(b, n)], np.int64(0))(np.int64(size))


def call(b, graph, *arguments):
    node = b.new_node("call", *arguments, graph=graph)
    b.place(node)
    return [node.add_output(type) for type in graph.result_types]


def doubling():
    """(x, n) -> x * 2**n, by recursion"""
    graph = Graph("doubling")
    x, n = graph.body.params = [Value(ArrayType(FLOAT.dtype, (None,))), Value(INT)]
    graph.result_types = [x.type]
    b = Builder(graph.body)
    b.terminate(
        "return", *b.branch(b.equal(n, 0), lambda: [x], lambda: call(b, graph, b.map("add", x, x), b.subtract(n, 1)))
    )
    return graph


def test_recursion():
    for depth in (0, 5):
        assert_agree(lambda b, x, n: call(b, doubling(), x, n), np.arange(3.0), np.int64(depth))


def test_runaway_recursion_is_an_error_even_on_a_small_stack():
    entry = compiled(lambda b, x, n: call(b, doubling(), x, n), np.ones(3), np.int64(0))
    errors = []

    def run():
        try:
            entry(np.ones(3), np.int64(-1))
        except RecursionError as error:
            errors.append(error)

    run()
    limit, size = sys.getrecursionlimit(), threading.stack_size(256 << 10)
    sys.setrecursionlimit(10**8)
    try:
        thread = threading.Thread(target=run)
        thread.start()
        thread.join()
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(size)
    assert len(errors) == 2


def wander(b, trips, seed):
    def step(index, state):
        return [b.map("add", b.map("multiply", state, 3), index)]

    return counted(b, 0, trips, [seed], step)[0]


def serial_loop(b, trips):
    return [wander(b, trips, trips)]


def independent_long_trips(b, trips):
    return counted(b, 0, 10000, [trips], lambda i, most: [b.map("maximum", most, wander(b, trips, i))])


def independent_short_trips(b, trips):
    return counted(b, 0, trips, [trips], lambda i, most: [b.map("maximum", most, wander(b, 500, i))])


@pytest.mark.skipif(os.name != "posix", reason="needs kill")
@pytest.mark.parametrize("body", [serial_loop, independent_long_trips, independent_short_trips])
def test_an_endless_loop_lets_threads_run_and_answers_an_interrupt(body):
    entry = compiled(body, np.int64(0))
    before = entry(np.int64(10))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            entry(np.int64(2**62))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert entry(np.int64(10)) == before


@pytest.mark.parametrize("step", [1, -1, 3, -(2**62)])
def test_ranges_reach_the_ends_of_int64(step):
    def body(b, start, stop):
        return counted(b, start, stop, [0, 0], lambda i, count, last: [b.add(count, 1), i], step)

    entry, top = compiled(body, np.int64(0), np.int64(0)), 2**63 - 1
    for start, stop in [(top - 7, top), (-top + 7, -top - 1), (4, 4), (0, 9), (9, 0)]:
        trips = range(start, stop, step)
        assert entry(np.int64(start), np.int64(stop)) == (len(trips), trips[-1] if trips else 0)
