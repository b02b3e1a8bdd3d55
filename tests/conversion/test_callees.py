import concurrent.futures
import dataclasses
import functools
import gc
import logging
import sys
import weakref

import numpy as np
import pytest
from probes import is_running_converted, run_python

import autograph as ag


def helper(x=0):
    return is_running_converted()


class Model:
    def __init__(self):
        self.built_converted = is_running_converted()

    def __call__(self):
        return is_running_converted()

    def step(self, x):
        return self.activate(x) if x else helper()

    def activate(self, x):
        return max(x, 0)


def call(function):
    return function()


def train(model, x):
    return model.step(x)


@pytest.mark.parametrize("callee", [helper, functools.partial(helper, 1), Model(), Model().__call__])
def test_callees_follow_the_option(callee):
    assert ag.to_graph(call)(callee)
    assert not ag.to_graph(call, recursive=False)(callee)
    assert ag.converted_call(callee, ())


def test_constructors():
    class Odd:
        def __new__(cls, value):
            return super().__new__(cls) if value else None

        def __init__(self, value):
            return value - 1 or None

    assert ag.converted_call(Model, ()).built_converted
    assert ag.converted_call(Odd, (0,)) is None
    assert type(ag.converted_call(Odd, (), {"value": 1})) is Odd
    with pytest.raises(TypeError, match="should return None"):
        ag.converted_call(Odd, (2,))


def test_callees_without_source_and_libraries_are_called_as_they_are():
    point = dataclasses.make_dataclass("Point", ["x"])
    assert ag.converted_call(point, (1,)).x == 1
    assert ag.converted_call(np.isclose, (1.0, 1.0))


def test_skip_modules_applies_to_submodules_and_to_earlier_callees(module_from):
    module = module_from("from probes import *\ndef f():\n    return is_running_converted()\n", "vendored.part")
    assert ag.converted_call(module.f, ())
    ag.skip_modules("vendored")
    assert not ag.converted_call(module.f, ())


@pytest.mark.parametrize("run_as", ag.RunMode)
def test_do_not_convert(run_as):
    marked = ag.do_not_convert(run_as)(helper)
    assert not ag.to_graph(call)(marked)
    assert not ag.to_graph(marked)(x=1)
    assert ag.to_graph(call)(helper)


def test_do_not_convert_checks_its_arguments():
    with pytest.raises(TypeError, match="RunMode"):
        ag.do_not_convert("py_func")
    with pytest.raises(ValueError, match="PY_FUNC"):
        ag.do_not_convert(return_dtypes=np.float64)


def test_changed_defaults_and_code_are_seen():
    def callee(x=1):
        return x

    assert ag.converted_call(callee, ()) == 1
    callee.__defaults__ = (2,)
    assert ag.converted_call(callee, ()) == 2
    callee.__code__ = (lambda x: -x).__code__
    assert ag.converted_call(callee, ()) == -2


def test_cache_keeps_nothing_alive(module_from):
    module = module_from("def f(n):\n    return n and f(n - 1)\n")
    assert ag.converted_call(module.f, (2,)) == ag.to_graph(module.f)(2) == 0
    references = [weakref.ref(module.f), weakref.ref(module.f.__code__)]
    del module
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_threads_convert_at_once(module_from):
    module = module_from("".join(f"def f{i}(n):\n    return n and f{(i + 1) % 20}(n - 1) + {i}\n" for i in range(20)))
    limit = sys.getrecursionlimit()
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda n: ag.converted_call(module.f0, (n,)), range(40)))
    assert results == [module.f0(n) for n in range(40)]
    assert sys.getrecursionlimit() == limit


def test_verbose_logs_the_code_of_callees_too(module_from, caplog):
    module = module_from("def inner():\n    return not 1\ndef outer():\n    return inner()\n")
    caplog.set_level(logging.INFO, "autograph")
    ag.to_graph(module.outer)()
    assert not caplog.text
    ag.to_graph(module.outer, verbose=True)()
    assert "ag__.resolve(inner)()" in caplog.text
    assert "ag__.not_(1)" in caplog.text


@pytest.mark.parametrize("hint", [{"arg_values": {"model": Model()}}, {"arg_types": {"model": Model}}])
def test_arguments_lead_to_callees(hint):
    assert "def step" not in ag.to_code(train)
    assert "def step" not in ag.to_code(train, recursive=False, **hint)
    code = ag.to_code(train, **hint)
    assert all(f"def {name}(" in code for name in ("train", "step", "activate", "helper"))


def test_arguments_lead_to_conversion_ahead_of_time(module_from, caplog):
    module = module_from("class Net:\n    def step(self, x):\n        return x or 1\n")
    ag.to_graph(train, verbose=True, arg_types={"model": module.Net})
    assert "converted Net.step" in caplog.text


def test_import_loads_no_heavy_library():
    heavy = ["llvmlite", "scipy", "jax", "torch", "tensorflow"]
    script = f"import sys, autograph; print([name for name in {heavy} if name in sys.modules])"
    assert run_python("-c", script) == "[]\n"
