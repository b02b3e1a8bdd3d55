"""The `native` back end: optimises a graph, emits it, and wraps the machine code as a builtin function."""

import ctypes
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

from autograph.runtime.graph.hosts import may_call_back
from autograph.runtime.graph.ir import Graph
from autograph.runtime.graph.rewrite import specialised
from autograph.runtime.native import engine
from autograph.runtime.native.lowering.functions import checked_entry, declare_callee, emit_callee, emit_entry
from autograph.runtime.native.lowering.unit import Unit
from autograph.runtime.native.lowering.views import box_views_once
from autograph.runtime.native.support import SUPPORT
from autograph.runtime.native.support.cpython import METH_FASTCALL_KEYWORDS
from autograph.runtime.passes.pipeline import optimise

_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def compile_entry(graph: Graph, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """As `interpreter.compile_entry`. It changes `graph`, though not the graphs that it calls."""
    _keep_support_for_ever()
    unit = lower(graph, otherwise)
    entry = checked_entry(unit)
    code = engine.load(unit.module)
    name = graph.name.encode()
    address_of_name = ctypes.cast(ctypes.c_char_p(name), ctypes.c_void_p).value
    definition = struct.pack("PPiP", address_of_name, code.address(entry), METH_FASTCALL_KEYWORDS, 0)
    builtin: Callable[..., Any] = _new_builtin(definition, (definition, name, code, *unit.kept_alive), None)
    return builtin


def lower(graph: Graph, otherwise: Callable[..., Any]) -> Unit:
    _, *callees = graphs = graph.with_callees()
    unit = Unit(may_reshape=any(may_call_back(node) for each in graphs for node in each.body.walk()))
    for callee in callees:
        declare_callee(unit, callee)
    copies = {callee: specialised(callee) for callee in callees}
    box_views_once(graph, copies)
    for callee, copy in copies.items():
        optimise(copy, unit.costs)
        emit_callee(unit, callee, copy)
    optimise(graph, unit.costs)
    emit_entry(unit, graph, otherwise)
    return unit


@cache
def _keep_support_for_ever() -> None:
    """NumPy frees our arrays through that library, even while the interpreter shuts down."""
    ctypes.PYFUNCTYPE(None, ctypes.py_object)(("Py_IncRef", ctypes.pythonapi))(engine.load_library(SUPPORT))
