"""Builds entry graphs by hand, and runs them on both back ends."""

import copy
import itertools

import numpy as np

from autograph.runtime import interpreter
from autograph.runtime.graph.builder import Builder
from autograph.runtime.graph.checker import check_graph
from autograph.runtime.graph.ir import Graph, Value
from autograph.runtime.graph.ops import dense_axes
from autograph.runtime.graph.rewrite import finish
from autograph.runtime.graph.types import OBJECT, ArrayType, ScalarType
from autograph.runtime.native import backend
from autograph.runtime.native.lowering.unit import Unit
from autograph.runtime.passes.pipeline import optimise


def entry_graph(body, arguments, fixed_sizes=True):
    """`body(builder, *values)` gives a list of results. Arrays and NumPy scalars reach it unboxed."""
    graph = Graph("example")
    graph.body.params = [Value(OBJECT) for _ in arguments]
    b, values = Builder(graph.body), []
    for region, (param, argument) in enumerate(zip(graph.body.params, arguments, strict=True)):
        if isinstance(argument, np.ndarray):
            to = ArrayType(argument.dtype, argument.shape if fixed_sizes else (None,) * argument.ndim)
            values.append(b.emit("unbox", param, to=to, dense=dense_axes(argument), region=region))
        else:
            is_scalar = isinstance(argument, np.generic)
            values.append(b.emit("unbox", param, to=ScalarType(argument.dtype)) if is_scalar else param)
    results = body(b, *values)
    if not b.is_closed:
        boxes = [value if value.type == OBJECT else b.emit("box", value) for value in results]
        finish(graph, b, [b.emit("tuple", *boxes)])
    check_graph(graph)
    return graph


def missed(*args, **kwargs):
    return "missed", args, kwargs


def compiled(body, *arguments, fixed_sizes=True):
    return backend.compile_entry(entry_graph(body, arguments, fixed_sizes), missed)


def optimised(body, *arguments, fixed_sizes=True):
    graph = entry_graph(body, arguments, fixed_sizes)
    optimise(graph, Unit().costs)
    return graph


def _outcome(function, arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return type(error), str(error)


def _same_layout(argument):
    if not isinstance(argument, np.ndarray):
        return copy.deepcopy(argument)
    if argument.base is None:
        return argument.copy("K")
    memory = argument.base.copy("K")
    offset = argument.ctypes.data - argument.base.ctypes.data
    return np.ndarray(argument.shape, argument.dtype, memory.ravel("K"), offset, argument.strides)


def _assert_same(actual, expected, rtol):
    assert type(actual) is type(expected)
    if isinstance(expected, np.ndarray | np.generic) and rtol and expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=rtol, strict=True)
    elif isinstance(expected, np.ndarray | np.generic):
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected


def _assert_same_aliases(actual, expected):
    """A view that is boxed twice may become two objects."""
    arrays = [pair for pair in zip(actual, expected, strict=True) if isinstance(pair[1], np.ndarray) and pair[1].size]
    for (one, its), (other, others) in itertools.combinations(arrays, 2):
        assert np.shares_memory(one, other) == np.shares_memory(its, others)
        assert (one is other) == (its is others) or (its is others and its.base is not None)


def assert_agree(body, *arguments, fixed_sizes=True, rtol=0):
    """In results, errors, changes to the arguments, and which of all those share memory."""
    graph = entry_graph(body, arguments, fixed_sizes)
    theirs, ours = ([_same_layout(argument) for argument in arguments] for _ in range(2))
    expected = [*_outcome(interpreter.compile_entry(graph, missed), theirs), *theirs]
    actual = [*_outcome(backend.compile_entry(graph, missed), ours), *ours]
    for got, wanted in zip(actual, expected, strict=True):
        _assert_same(got, wanted, rtol)
    _assert_same_aliases(actual, expected)
    return actual[: len(actual) - len(arguments)]


def counted(b, start, stop, initial, trip, step=1):
    """A `for` node. `trip(index, *carried)` gives the next carried values."""
    loop = b.new_node("for", start, stop, *initial, step=step)
    body = b.new_block(loop, [value.type for value in loop.inputs[1:]])
    with b.inside(body):
        b.emit("poll")
        b.terminate("repeat", *(trip(*body.params) or ()), target=loop)
    b.place(loop)
    return [loop.add_output(param.type) for param in body.params[1:]]


def guarded(b, attempt, recover):
    """A `try` node. Both sides give its outputs."""
    node = b.new_node("try")
    for side, params in ((attempt, []), (recover, [OBJECT])):
        with b.inside(block := b.new_block(node, params)):
            results = side(*block.params)
            b.terminate("exit", *results, target=node)
    b.place(node)
    return [node.add_output(value.type) for value in results]


def sliced(b, array, *spans):
    """Each span is (start, size) or (start, size, step), or an index that drops its axis."""
    offsets = [span[0] if isinstance(span, tuple) else span for span in spans]
    axes = [((axis,), span[1], (*span, 1)[2]) for axis, span in enumerate(spans) if isinstance(span, tuple)]
    return b.view(array, offsets, axes)
