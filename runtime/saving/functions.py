"""`ag.save` and `ag.load`."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from autograph.runtime.calling import freezing
from autograph.runtime.calling.cache import check_backend
from autograph.runtime.calling.concrete import ConcreteFunction
from autograph.runtime.calling.signatures import Signature
from autograph.runtime.calling.writes import written_inputs
from autograph.runtime.errors import LoadError, StagingError
from autograph.runtime.graph.ir import Graph
from autograph.runtime.graph.rewrite import specialised
from autograph.runtime.graph.types import OBJECT, PYTHON_TYPE_OF, ScalarType, common_type
from autograph.runtime.saving import container, validation
from autograph.runtime.saving.allowed import NAME_OF
from autograph.runtime.saving.constants import ConstantReader, ConstantWriter, Unsavable
from autograph.runtime.saving.graphs import GraphReader, GraphWriter, refusal
from autograph.runtime.trace_types.base import TraceType
from autograph.runtime.tracing import guards
from autograph.runtime.tracing.trace import Trace


def save(function: ConcreteFunction, path: str | os.PathLike[str]) -> None:
    """Writes the graph, its signature and its captures as they are now to one file, atomically.

    Raises:
        StagingError: If it uses something that a file cannot hold, such as a call to SciPy.
    """
    if not isinstance(function, ConcreteFunction):
        raise TypeError(f"save() takes the result of get_concrete_function(...), not {function!r}")
    container.write(Path(path), to_bytes(function))


def load(path: str | os.PathLike[str], backend: str = "native", max_bytes: int = 2**34) -> ConcreteFunction:
    """Reads and checks a saved function. Nothing in the file runs, or is compiled, until the result is called.

    Raises:
        LoadError: If the file is truncated, damaged, longer than `max_bytes`, or of a newer format.
    """
    check_backend(backend)
    with _as_load_error(os.fspath(path)):
        return _from_tensors(container.read(Path(path), max_bytes), backend)


@functools.lru_cache(maxsize=8)
def unpickled(data: bytes, backend: str) -> ConcreteFunction:
    return _from_tensors(safetensors.numpy.load(data), backend)


@contextlib.contextmanager
def _as_load_error(name: str) -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    except Exception as error:
        cause = error if isinstance(error, LoadError) else f"it is not valid ({type(error).__name__}: {error})"
        raise LoadError(f"{name} cannot be loaded: {cause}") from error


def to_bytes(function: ConcreteFunction) -> bytes:
    live, objects = function.current()
    trace, signature, constants = freezing.detached(live), function.signature, ConstantWriter()
    parameters = [_parameter(signature, position, constants) for position in range(len(signature.names))]
    _check_captures(trace, objects, constants)
    graphs = [*trace.graph.with_callees(), trace.guards, trace.result]
    _check_containers(trace)
    encoded = list(map(GraphWriter(graphs, constants).encode, graphs))
    for node in (node for graph in graphs for node in graph.body.walk()):
        if cause := validation.forbidden_use(node):
            raise refusal(node.location or function.__name__, cause)
    inputs = [[each.path.text, each.path.argument, each.python] for each in trace.inputs]
    program = {"parameters": parameters, "inputs": inputs, "graphs": encoded}
    return container.pack(program | ({"orders": constants.orders} if constants.orders else {}), constants.arrays)


def _parameter(signature: Signature, position: int, constants: ConstantWriter) -> Any:
    name = signature.names[position]
    try:
        parameter = {"name": name, "type": signature.types[position].to_json()}
    except TypeError as error:
        advice = "pass arrays and numbers, alone or in containers, or save a method of the object"
        raise StagingError(f"the argument {name} cannot be saved, as {error}; {advice}") from None
    with contextlib.suppress(KeyError, Unsavable):  # then it must be passed
        parameter["default"] = constants.encode(signature.defaults[name])
    return parameter


def _check_containers(trace: Trace) -> None:
    """A container that the graph takes whole has a guard on its members, which is a function made for the trace."""
    paths = {each.source: each.path for each in trace.inputs}
    for node in trace.guards.body.walk():
        if node.op == "host" and node.inputs[-1] in paths and id(getattr(node.inputs[0], "value", None)) not in NAME_OF:
            raise refusal(trace.graph.name, f"takes {paths[node.inputs[-1]]} as a long or growing container")


def _check_captures(trace: Trace, objects: Sequence[Any], constants: ConstantWriter) -> None:
    captures = range(len(trace.graph.inputs), len(objects))
    for position in captures:
        try:
            constants.encode(objects[position])
        except Unsavable as what:
            param = trace.graph.body.params[position]
            line = next((node.location for node in trace.graph.body.walk() if param in node.inputs), None)
            raise refusal(line or trace.graph.name, f"uses or changes {param.name!r}, that is {what}") from None
    arrays = [position for position in captures if isinstance(objects[position], np.ndarray)]
    for first, other in itertools.product(set(written_inputs(trace.graph, escapes=())) & set(arrays), arrays):
        if objects[first] is not objects[other] and np.shares_memory(objects[first], objects[other]):
            paths = f"{trace.inputs[first].path} and {trace.inputs[other].path}"
            raise refusal(trace.graph.name, f"writes to memory that {paths} share")


def _from_tensors(tensors: container.Tensors, backend: str) -> ConcreteFunction:
    program = container.unpack(tensors)
    parameters, constants = program["parameters"], ConstantReader(tensors, program.get("orders", {}))
    signature = Signature(
        tuple(str(each["name"]) for each in parameters),
        tuple(TraceType.from_json(each["type"]) for each in parameters),
        defaults={each["name"]: constants.decode(each["default"]) for each in parameters if "default" in each},
    )
    graphs = GraphReader(constants).decode(program["graphs"])
    graph, *_, reader, result = graphs
    for each in (graph, reader, result):
        validation.validate(each)
    for each in dict.fromkeys(callee for root in (graph, reader, result) for callee in root.with_callees()):
        _work_out_sizes(each)
    described = zip(program["inputs"], reader.outputs, graph.body.params, strict=True)
    inputs = [
        guards.Input(guards.Path(str(text), argument), source, param.type, bool(python))
        for (text, argument, python), source, param in described
    ]
    trace = Trace(reader, inputs, graph, result)
    _check_joints(trace, len(parameters))
    return ConcreteFunction(graph.name, signature, backend, None, trace)


def _work_out_sizes(graph: Graph) -> None:
    """From the operations, rather than take the file's word for them."""
    copy = specialised(graph)
    validation.validate(copy)
    graph.body, graph.variables = copy.body, copy.variables


def _check_joints(trace: Trace, argument_count: int) -> None:
    """That each of the three graphs takes what the one before it gives."""
    objects = [*trace.guards.body.params, *trace.guards.outputs, *trace.result.outputs]
    returns = any(node.op == "return" for node in trace.graph.body.walk())
    pairs = zip(trace.graph.result_types, trace.result.body.params, strict=True) if returns else ()
    holds = (
        len(trace.guards.body.params) == argument_count
        and len(trace.result.outputs) == 1
        and all(value.type == OBJECT for value in objects)
        and all(common_type(given, param.type) == param.type for given, param in pairs)
        and all(each.path.argument in (None, *range(argument_count)) for each in trace.inputs)
        and all(isinstance(e.type, ScalarType) and e.type.dtype in PYTHON_TYPE_OF for e in trace.inputs if e.python)
    )
    if not holds:
        raise ValueError("its graphs do not fit each other")
