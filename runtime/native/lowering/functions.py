"""The two kinds of function: the entry that Python calls, and the graphs that `call` nodes reach."""

from collections.abc import Callable
from typing import Any

from autograph.runtime.graph.ir import Graph, Node
from autograph.runtime.graph.types import ScalarType
from autograph.runtime.native.ir import I1, I32, I64, NULL, PTR, Value, constant
from autograph.runtime.native.lowering.control import RESULT_BYTES, Control, Target
from autograph.runtime.native.lowering.frame import Analyses, Frame, free_context, new_context
from autograph.runtime.native.lowering.passing import flattened, rebuilt, register_types, take_references
from autograph.runtime.native.lowering.polls import FIRST_FUEL
from autograph.runtime.native.lowering.unit import Site, Unit
from autograph.runtime.native.matmul.indices import as_value
from autograph.runtime.native.support import calls
from autograph.runtime.native.support.cpython import field, is_null, set_field

ENTRY = "entry"
_CALL_CYCLES = 20


def _run(frame: Frame, graph: Graph, on_return: Callable[[Node], None], depth: Value | None) -> None:
    control = Control(frame, depth)
    control.rules["return"] = on_return
    control.block(graph.body)


def _leave(frame: Frame, way_out: Target, failure: list[Value]) -> list[Value]:
    """Joins the returns and the error path, and releases all that is still held."""
    fn = frame.fn
    if site := frame.land(frame.landing):
        frame.raise_at(site)
        way_out.edges.append((failure, fn.here()))
    outcome = fn.merge(way_out.label, way_out.edges) or failure
    frame.slots.release_all()
    return outcome


def _give_back(frame: Frame, node: Node, way_out: Target, outcome: list[Value]) -> None:
    owned = [value for value in node.inputs if not isinstance(value.type, ScalarType)]
    take_references(frame, owned, set(frame.slots.held) if owned else set())
    way_out.edges.append((outcome, frame.fn.here()))
    way_out.may_lack_gil |= frame.may_lack_gil
    frame.fn.jump(way_out.label)


def emit_entry(unit: Unit, graph: Graph, otherwise: Callable[..., Any]) -> None:
    """A `METH_FASTCALL | METH_KEYWORDS` function."""
    fn = unit.module.function(ENTRY, PTR, [PTR, PTR, I64, PTR])
    _, arguments, count, keywords = fn.parameters
    forward, way_out = fn.fresh("forward"), Target(fn.fresh("leave"), 0)
    frame = Frame(unit, fn, Analyses(graph, unit, is_entry=True), new_context(fn))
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
        _give_back(frame, node, way_out, [result, constant(I1, not node.inputs)])

    _run(frame, graph, on_return, depth)
    result, has_missed = _leave(frame, way_out, [NULL, constant(I1, False)])
    frame.may_lack_gil = way_out.may_lack_gil
    frame.take_gil()
    free_context(fn, frame.context)
    with fn.if_(fn.not_(has_missed), likely=True):
        fn.ret(result)
    fn.start(forward)
    fn.ret(fn.call("PyObject_Vectorcall", PTR, [unit.object(otherwise), arguments, count, keywords]))
    frame.finish()


def declare_callee(unit: Unit, graph: Graph) -> None:
    """It takes the context, the depth left, where to put its results, and its borrowed arguments."""
    parameters = [type for param in graph.body.params for type in register_types(param.type)]
    name = f"callee.{len(unit.callees)}"
    unit.callees[graph] = unit.module.function(name, I1, [PTR, I64, PTR, *parameters], internal=True)


def emit_callee(unit: Unit, original: Graph, graph: Graph) -> None:
    """`graph` is the optimised copy of `original`."""
    fn = unit.callees[original]
    context, depth, results, *rest = fn.parameters
    frame, way_out = Frame(unit, fn, Analyses(graph, unit, is_entry=False), context), Target(fn.fresh("leave"), 0)
    registers = iter(rest)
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
        _give_back(frame, node, way_out, [constant(I1, True)])

    _run(frame, graph, on_return, fn.sub(depth, 1))
    (succeeded,) = _leave(frame, way_out, [constant(I1, False)])
    set_field(fn, context, calls.FUEL, fn.load(I64, frame.fuel))
    fn.ret(succeeded)
    frame.finish()
