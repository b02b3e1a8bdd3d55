"""The IR builder and the engine, through code that they build and run."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_double, c_int64, c_void_p, py_object

import numpy as np
import pytest

from autograph.runtime.native import engine, ir
from autograph.runtime.native.ir import F64, I64, PTR


def adder(amount):
    module = ir.Module()
    fn = module.function("add", I64, [I64])
    fn.ret(fn.add(fn.parameters[0], amount))
    return engine.load(module).function("add", c_int64, c_int64)


@pytest.mark.parametrize("step", [1, 3, -2])
def test_loops_and_branches_carry_values(step):
    module = ir.Module()
    fn = module.function("f", I64, [I64, I64])
    with fn.loop(*fn.parameters, step, carried=[ir.constant(I64, 7)]) as loop:
        with fn.if_(fn.icmp("eq", loop.index, 40), likely=False):
            fn.ret(-1)
        with fn.if_(fn.icmp("eq", fn.and_(loop.index, 1), 0), loop.carried) as branch:
            branch.carried = [fn.add(branch.carried[0], loop.index)]
            branch.otherwise()
            branch.carried = [fn.sub(branch.carried[0], 1)]
        loop.carried = branch.carried
    fn.ret(loop.carried[0])
    f = engine.load(module).function("f", c_int64, c_int64, c_int64)
    for start, stop in [(0, 0), (0, 11), (11, -4), (40, 50), (40, 0)]:
        trips = range(start, stop, step)
        assert f(start, stop) == (-1 if 40 in trips else 7 + sum(-1 if i % 2 else i for i in trips))


def test_vectors_need_no_more_than_their_elements_alignment():
    module = ir.Module()
    fn = module.function("f", ir.VOID, ["ptr noalias", F64])
    pointer, scale = fn.parameters
    offsets = fn.load("<8 x double>", module.data(np.arange(8.0).tobytes()))
    reverse = fn.shuffle(fn.load("<8 x double>", pointer), None, range(7, -1, -1))
    fn.store(fn.add(fn.mul(reverse, fn.splat(scale, 8)), offsets), pointer)
    fn.ret()
    x = np.arange(10.0)
    f = engine.load(module).function("f", None, c_void_p, c_double)
    f(x[1:].ctypes.data, 2.0)
    assert x.tolist() == [0, *(2 * np.arange(8, 0, -1) + np.arange(8)), 9]


def test_multiply_and_add_are_rounded_separately():
    module = ir.Module()
    fn = module.function("f", F64, [F64, F64])
    x, y = fn.parameters
    fn.ret(fn.add(fn.mul(x, x), y))
    x = 1 + 2.0**-30
    assert engine.load(module).function("f", c_double, c_double, c_double)(x, -x * x) == 0


def test_links_to_cpython_and_to_bound_addresses():
    module = ir.Module()
    cell = c_int64(41)
    module.bind("cell", ctypes.addressof(cell))
    fn = module.function("f", PTR, [])
    items = [fn.load(I64, module.external("cell")), module.external("_Py_NoneStruct"), module.string('é"\\')]
    fn.ret(fn.call_variadic("Py_BuildValue", PTR, [module.string("LOs")], items))
    assert str(ctypes.addressof(cell)) not in str(module)
    assert engine.load(module).function("f", py_object, hold_gil=True)() == (41, None, 'é"\\')


def test_modules_share_one_copy_of_a_library():
    def build(module):
        fn = module.function("next_ticket", I64, [])
        counter = module.variable("counter", I64)
        ticket = fn.add(fn.load(I64, counter), 1)
        fn.store(ticket, counter)
        fn.ret(ticket)

    library = ir.Library("tickets", build)
    for expected in (1, 2, 3):
        module = ir.Module()
        module.require(library)
        fn = module.function("f", I64, [])
        fn.ret(fn.call("next_ticket", I64, []))
        assert engine.load(module).function("f", c_int64)() == expected
        gc.collect()


def test_threads_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda amount: adder(amount)(100), range(16))) == list(range(100, 116))


def test_invalid_ir_is_an_exception():
    with pytest.raises(RuntimeError, match="dominate"):
        engine.load("define i64 @f() {\n%a = add i64 %b, 1\n%b = add i64 1, 1\nret i64 %a\n}", ["f"])


def test_assembly_is_text():
    assert "answer" in engine.assembly("define i64 @answer() {\nret i64 42\n}")
