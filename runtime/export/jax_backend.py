"""The `jax` back end. The guards, the writing back of arguments and the making of results run on the host."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from autograph.runtime.calling.cache import MOST_ENTRIES, inputs_of
from autograph.runtime.export.buffers import Buffers
from autograph.runtime.export.failures import Failure
from autograph.runtime.export.jax_target import JaxTarget
from autograph.runtime.export.layouts import Argument, strided_params
from autograph.runtime.export.lowering import lower
from autograph.runtime.export.preparation import prepared
from autograph.runtime.graph.dead_code import remove_dead_code
from autograph.runtime.graph.ir import Const, Graph, Node, Undefined, Value
from autograph.runtime.graph.types import OBJECT, ArrayType, ScalarType, Type
from autograph.runtime.interpreter import run_graph
from autograph.runtime.passes.aliases import VIEWS
from autograph.runtime.tracing.guards import GuardMiss
from autograph.runtime.tracing.trace import Trace

# XLA's algebraic simplifier treats floats as real numbers: it makes `x + 1e16 - 1e16` `x`, and `x / 3` a product.
_CPU_OPTIONS = {"xla_disable_hlo_passes": "algsimp"}


def compile_trace(trace: Trace, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a callable of a trace. A call with keywords, or one that its guards reject, goes to `otherwise`."""
    sizing = _sizing_params(trace.graph)
    executable_for = functools.lru_cache(MOST_ENTRIES)(functools.partial(_Executable, trace.graph))

    def entry(*args: Any, **kwargs: Any) -> Any:
        try:
            objects = None if kwargs else inputs_of(trace, args)
        except GuardMiss:
            objects = None
        if objects is None:
            return otherwise(*args, **kwargs)
        pairs = zip(trace.graph.body.params, objects, strict=True)
        executable = executable_for(tuple(_argument(param.type, real, param in sizing) for param, real in pairs))
        return run_graph(trace.result, executable(objects))[0]

    return entry


def _argument(type: Type, real: Any, sets_a_size: bool) -> Argument:
    if not isinstance(type, ArrayType):
        return Argument(type, number=int(real) if sets_a_size else None)
    strides = None if real.flags.c_contiguous else real.strides
    return Argument(ArrayType(type.dtype, real.shape), strides, not real.flags.writeable)


def _sizing_params(graph: Graph) -> set[Value]:
    """The integer parameters that some size is computed from. XLA needs them as constants."""
    pending = [size for node in graph.body.walk() for output in node.outputs for size in output.dims or ()]
    reached = set()
    while pending:
        if (value := pending.pop()) not in reached:
            reached.add(value)
            if value.node and value.node.op == "map":
                pending += value.node.inputs
    scalars = (param for param in graph.body.params if isinstance(param.type, ScalarType))
    return {param for param in scalars if param in reached and param.dtype.kind in "iu"}


def _split_off_views(graph: Graph) -> Graph:
    """Makes the graph return what its results are views of, and gives the graph that takes those views.

    So a result shares memory as it does in NumPy, and `tokens[:count]` needs no size from XLA.
    """
    views, last = Graph("views"), graph.body.nodes[-1]

    def include(value: Value) -> None:
        if isinstance(value, Const | Undefined) or value in views.body.params or value.node in views.body.nodes:
            return
        if value.node and value.node.op in VIEWS:
            for operand in value.node.inputs:
                include(operand)
            views.body.nodes.append(value.node)
        else:
            views.body.params.append(value)

    for result in graph.outputs:
        include(result)
    views.body.nodes.append(Node("return", graph.outputs))
    if last.op == "return":
        last.inputs = list(views.body.params)
        remove_dead_code(graph)
    return views


class _Executable:
    """A graph, compiled for arguments of exact shapes and layouts."""

    def __init__(self, general: Graph, arguments: Sequence[Argument]) -> None:
        self._graph = graph = prepared(general, arguments, JaxTarget.name)
        self._views = _split_off_views(graph)
        self._buffers = Buffers(graph, strided_params(graph, arguments), JaxTarget.name, identify_results=True)
        self._failures: list[Failure] = []
        self._run = jax.jit(self._lowered, compiler_options=_CPU_OPTIONS if jax.default_backend() == "cpu" else None)

    def _lowered(self, zero: Any, *arrays: Any) -> Any:
        target = JaxTarget(zero)
        tensors = [None if array is None else target.wrap(array) for array in arrays]
        lowered = lower(self._graph, self._buffers, target, tensors)
        self._failures = lowered.failures
        outputs = (lowered.results, lowered.changed, lowered.identities, lowered.error, lowered.details)
        return jax.tree.map(lambda tensor: tensor.handle, outputs)

    def __call__(self, objects: Sequence[Any]) -> list[Any]:
        params = self._graph.body.params
        self._buffers.refuse_overlaps(dict(zip(params, objects, strict=True)))
        pairs = zip(params, objects, strict=True)
        arrays = [None if param.type == OBJECT else np.asarray(real, param.dtype) for param, real in pairs]
        with jax.enable_x64(True), jax.disable_jit(False):
            results, changed, identities, error, details = jax.device_get(self._run(np.float32(0), *arrays))
        # What JAX returns may be the memory of an argument, so all is copied before anything is written.
        results = list(map(_copy_as, self._graph.outputs, results))
        for position, elements in {position: np.array(array) for position, array in changed.items()}.items():
            if objects[position].flags.writeable:  # else the graph failed before it wrote
                objects[position][...] = elements
        if error:
            failure = self._failures[error - 1]
            failure.throw(list(map(_copy_as, failure.details, details[error - 1])))
        return run_graph(self._views, self._unified([*objects, *results], identities)[len(params) :])

    def _unified(self, reals: Sequence[Any], identities: Sequence[Any]) -> list[Any]:
        """The arguments and results, with one object for those that are one array."""
        first: dict[object, Any] = {}
        values = [*self._graph.body.params, *self._graph.outputs]
        unified = []
        for value, real, identity in zip(values, reals, identities, strict=True):
            key = self._buffers.origin(value) if identity is None else int(identity)
            unified.append(first.setdefault(key, real) if value.is_array else real)
        return unified


def _copy_as(value: Value, array: Any) -> Any:
    return np.array(array, order="C") if value.is_array else value.dtype.type(array)
