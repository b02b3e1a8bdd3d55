"""The two kinds of function: the entry that Python calls, and the graphs that `call` nodes reach."""

from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.ir import Graph, Node
from autograph.runtime.graph.types import ScalarType
from autograph.runtime.native.ir import I1, I32, I64, NULL, PTR, VOID, Value, constant
from autograph.runtime.native.lowering.control import RESULT_BYTES, Control, Target
from autograph.runtime.native.lowering.frame import Analyses, Frame, free_context, new_context
from autograph.runtime.native.lowering.passing import flattened, rebuilt, register_types, take_references
from autograph.runtime.native.lowering.polls import FIRST_FUEL
from autograph.runtime.native.lowering.unit import Site, Unit
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.support import calls
from autograph.runtime.native.support.cpython import field, is_null, set_field

_ENTRY = "entry"
_UNCHECKED_STACK_BYTES = 4 << 10  # no more than many a C function takes
_STACK_MARGIN = 12 << 10  # for spilled registers, and for calls to CPython and libc
_CALL_CYCLES = 20


def _run(frame: Frame, graph: Graph, on_return: Callable[[Node], None], depth: Value | None) -> None:
    control = Control(frame, depth)
    control.rules["return"] = on_return
    control.block(graph.body)


class _WayOut:
    """Joins the returns and the error path. Only those that still hold something pass the release of the slots."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._release, self._leave = Target(frame.fn.fresh("release"), 0), Target(frame.fn.fresh("leave"), 0)

    def give_back(self, node: Node, outcome: list[Value]) -> None:
        frame, left = self._frame, set(self._frame.slots.held)
        take_references(frame, [value for value in node.inputs if not isinstance(value.type, ScalarType)], left)
        (self._release if left or frame.slots.has_lasting else self._leave).go(frame, outcome)

    def close(self, failure: list[Value]) -> list[Value]:
        frame = self._frame
        if site := frame.land(frame.landing):
            frame.raise_at(site)
            self._release.go(frame, failure)
        if outcome := self._release.arrive(frame):
            frame.slots.release_all()
            self._leave.go(frame, outcome)
        return self._leave.arrive(frame) or failure


def emit_entry(unit: Unit, graph: Graph, otherwise: Callable[..., Any]) -> None:
    """A `METH_FASTCALL | METH_KEYWORDS` function."""
    fn = unit.module.function(_ENTRY, PTR, [PTR, PTR, I64, PTR])
    _, arguments, count, keywords = fn.parameters
    frame = Frame(unit, fn, Analyses(graph, unit, is_entry=True), new_context(fn))
    forward, way_out = fn.fresh("forward"), _WayOut(frame)
    with fn.if_(fn.not_(fn.and_(fn.icmp("eq", count, len(graph.body.params)), is_null(fn, keywords))), likely=False):
        fn.jump(forward)
    frame.arguments = graph.body.params
    frame.values.update({param: field(fn, arguments, 8 * position) for position, param in enumerate(graph.body.params)})
    fn.store(as_value(FIRST_FUEL), frame.fuel)
    depth = None
    if unit.callees:
        depth = fn.convert("sext", fn.call("Py_GetRecursionLimit", I32, []), I64)
        set_field(fn, frame.context, calls.STACK_LIMIT, fn.offset(frame.context, -calls.STACK_TAKEN_ON_TRUST))

    def on_return(node: Node) -> None:
        result = frame.register(node.inputs[0]) if node.inputs else NULL
        way_out.give_back(node, [result, constant(I1, not node.inputs)])

    _run(frame, graph, on_return, depth)
    result, has_missed = way_out.close([NULL, constant(I1, False)])
    frame.take_gil()
    free_context(fn, frame.context)
    with fn.if_(fn.not_(has_missed), likely=True):
        fn.ret(result)
    fn.start(forward)
    fn.ret(fn.call("PyObject_Vectorcall", PTR, [unit.object(otherwise), arguments, count, keywords]))
    frame.finish()


def checked_entry(unit: Unit) -> str:
    """The name of the function for Python to call. If the frames are large, it first looks for room on the stack."""
    module, entry = unit.module, unit.module.functions[_ENTRY]
    others = sorted(each.stack_bytes for each in module.functions.values() if each is not entry)
    needed = entry.stack_bytes + sum(others[-2:])
    if needed <= _UNCHECKED_STACK_BYTES:
        return _ENTRY
    needed = (needed + _STACK_MARGIN) * (2 if unit.callees else 1)  # a recursion may use up half of a stack
    fn = module.function("checked_entry", PTR, [PTR, PTR, I64, PTR])
    with fn.if_(fn.icmp("ult", fn.call(calls.STACK_ROOM, I64, []), needed), likely=False):
        message = f"this function needs {needed >> 10} KiB of stack, which the thread lacks; see `threading.stack_size`"
        fn.call("PyErr_SetString", VOID, [unit.object(RecursionError), module.string(message)])
        fn.ret(NULL)
    fn.ret(fn.call(entry, PTR, fn.parameters))
    return fn.name


def declare_callee(unit: Unit, graph: Graph) -> None:
    """It takes the context, the depth left, where to put its results, and its borrowed arguments."""
    parameters = [type for param in graph.body.params for type in register_types(param.type)]
    name = f"callee.{len(unit.callees)}"
    unit.callees[graph] = unit.module.function(name, I1, [PTR, I64, PTR, *parameters], internal=True)


def emit_callee(unit: Unit, original: Graph, graph: Graph) -> None:
    """`graph` is the optimised copy of `original`."""
    fn = unit.callees[original]
    context, depth, results, *rest = fn.parameters
    frame = Frame(unit, fn, Analyses(graph, unit, is_entry=False), context)
    registers, way_out = iter(rest), _WayOut(frame)
    frame.values.update({param: rebuilt(frame, registers, param.type) for param in graph.body.params})
    fn.store(field(fn, context, calls.FUEL, I64), frame.fuel)
    too_deep = Site(None, RecursionError, "maximum recursion depth exceeded")
    frame.fail_unless(fn.icmp("sgt", depth, 0), too_deep)
    with fn.if_(fn.icmp("ult", results, field(fn, context, calls.STACK_LIMIT)), likely=False):
        frame.fail_unless(fn.call(calls.HAS_STACK, I1, [context, results]), too_deep)
    frame.burn(_CALL_CYCLES + frame.analyses.cycles, graph.body.nodes[0])

    def on_return(node: Node) -> None:
        pairs = zip(node.inputs, original.result_types, strict=True)
        for position, register in enumerate(r for value, type in pairs for r in flattened(frame, value, type)):
            set_field(fn, results, RESULT_BYTES * position, register)
        way_out.give_back(node, [constant(I1, True)])

    for param in graph.body.params:
        if unit.may_reshape and param.is_array:
            frame.retain(frame.array(param).owner, is_object=False)
            frame.slots.hold(param, frame.array(param).owner, is_object=False)
    _run(frame, graph, on_return, fn.sub(depth, 1))
    (succeeded,) = way_out.close([constant(I1, False)])
    set_field(fn, context, calls.FUEL, fn.load(I64, frame.fuel))
    fn.ret(succeeded)
    frame.finish()
