"""Makes an ONNX model of a trace."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper

from autograph.runtime.errors import StagingError
from autograph.runtime.export.buffers import Buffers
from autograph.runtime.export.layouts import Argument, strided_params
from autograph.runtime.export.lowering import lower
from autograph.runtime.export.onnx_nodes import declaration, names_used
from autograph.runtime.export.onnx_target import OnnxTarget
from autograph.runtime.export.preparation import prepared
from autograph.runtime.export.refusals import Inexpressible, refusing_at
from autograph.runtime.export.results import with_flat_results
from autograph.runtime.export.target import Tensor
from autograph.runtime.graph.ir import Const, Graph, Value
from autograph.runtime.graph.types import OBJECT, ArrayType

OPSET, IR_VERSION = 21, 10  # the defaults of the `onnx` package run ahead of what onnxruntime accepts


def _raise_certain_refusal(graph: Graph) -> None:
    """A model that refuses every call is of no use, and would not say why."""
    for node in graph.body.walk() if graph.body.nodes[-1].op == "unreachable" else ():
        if node.op == "check" and node.attrs["error"] is StagingError and isinstance(node.inputs[0], Const):
            raise StagingError(node.attrs["message"].format(*["?"] * len(node.inputs)))


def make_model(traced: Graph, result: Graph, captured: Sequence[Any]) -> onnx.ModelProto:
    """`result` makes the returned object of the outputs of `traced`; `captured` are the values of its captures."""
    target = OnnxTarget()
    flat = with_flat_results(traced, result, target.name)
    arguments = [Argument(param.type) for param in flat.inputs]
    for param, real in zip(flat.captures, captured, strict=True):
        arguments.append(Argument(param.type, real.strides if param.is_array and not real.flags.c_contiguous else None))
    graph = prepared(flat, arguments, target.name)
    _raise_certain_refusal(graph)
    buffers = Buffers(graph, strided_params(graph, arguments), target.name, identify_results=False)
    params = graph.body.params
    buffers.refuse_overlaps(dict(zip(graph.captures, captured, strict=True)))
    wanted = [param.name or "input" for param in params] + [f"output_{k}" for k in range(len(graph.outputs))]
    names = _distinct([*wanted, *(f"{param.name}_out" for param in buffers.changed)])
    tensors = {
        param: Tensor(target, name, param.dtype, param.shape)
        for param, name in zip(params, names, strict=False)
        if param.type != OBJECT
    }
    for param, real in zip(graph.captures, captured, strict=True):
        if param in tensors:
            target.nodes.initialiser(tensors[param].handle, np.asarray(real, param.dtype))

    def fill() -> list[tuple[str, onnx.ValueInfoProto]]:
        lowered = lower(graph, buffers, target, list(map(tensors.get, params)))
        outputs = [_after(lowered.error, tensor) for tensor in (*lowered.results, *lowered.changed.values())]
        if not outputs:
            with refusing_at(graph.body.nodes[-1].location, target.name):
                raise Inexpressible("a function with no result and no changed argument", "return a number or an array")
        declared = map(_declared, names[len(params) :], (*graph.outputs, *buffers.changed))
        return [(tensor.handle, output) for tensor, output in zip(outputs, declared, strict=True)]

    inputs = [_declared(tensors[param].handle, param) for param in graph.inputs if param in tensors]
    body = target.nodes.graph(graph.name, inputs, fill)
    used = set[str]().union(*map(names_used, body.node))
    body.initializer.extend(each for each in target.nodes.initialisers if each.name in used)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model(body, opset_imports=opsets, ir_version=IR_VERSION, producer_name="autograph")


def _declared(name: str, value: Value) -> onnx.ValueInfoProto:
    return declaration(name, ArrayType(value.dtype, value.shape))


def _after(error: Tensor, output: Tensor) -> Tensor:
    """The output, made to depend on every check so that no tool removes one as dead."""
    if error.number is not None:
        return output
    first, *others = output.dims or [1]
    same = output.target.reshape(output, [error + first, *others])
    return dataclasses.replace(same, shape=output.shape) if output.shape else same.reshape([])


def _distinct(names: Iterable[str]) -> list[str]:
    taken: dict[str, None] = {}
    for name in names:
        while name in taken:
            name += "_"
        taken[name] = None
    return list(taken)
