"""The nodes of `passes/containers`, on the bytes of a `bytearray`."""

from autograph.runtime.graph.ir import Node
from autograph.runtime.native.ir import I32, I64, NULL, PTR, Value, constant
from autograph.runtime.native.kernels import access
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.unit import Site
from autograph.runtime.native.support.cpython import is_set


def _buffer(frame: Frame, node: Node) -> None:
    frame.take_gil()
    buffer = frame.fn.call("PyByteArray_FromStringAndSize", PTR, [NULL, constant(I64, 0)])
    frame.fail_unless(is_set(frame.fn, buffer), Site(node.location))
    frame.own(node.outputs[0], buffer)


def _resize(frame: Frame, node: Node) -> None:
    fn, (buffer, size) = frame.fn, map(frame.register, node.inputs)
    frame.burn(size, node)  # for the loops that fill it, which have no polls
    frame.take_gil()
    frame.fail_unless(fn.icmp("eq", fn.call("PyByteArray_Resize", I32, [buffer, size]), 0), Site(node.location))
    frame.values[node.outputs[0]] = fn.convert("ptrtoint", fn.call("PyByteArray_AsString", PTR, [buffer]), I64)


def _pointer(frame: Frame, node: Node) -> Value:
    return frame.fn.convert("inttoptr", frame.register(node.inputs[1]), PTR)


def _peek(frame: Frame, node: Node) -> None:
    frame.values[node.outputs[0]] = access.load(frame.fn, _pointer(frame, node), node.outputs[0].dtype)


def _poke(frame: Frame, node: Node) -> None:
    access.store(frame.fn, frame.element(node.inputs[2]), _pointer(frame, node), node.inputs[2].dtype)


RULES = {rule.__name__[1:]: rule for rule in (_buffer, _resize, _peek, _poke)}
