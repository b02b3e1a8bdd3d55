"""`ag.to_onnx`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from autograph.runtime.calling.concrete import ConcreteFunction

if TYPE_CHECKING:
    import onnx


def to_onnx(concrete_function: ConcreteFunction) -> onnx.ModelProto:
    """An ONNX model of a concrete function, with what it captures, as that is now, for initialisers.

    Its inputs are the numbers and arrays in the arguments. Its outputs are those in the result, and then the final
    elements of each argument or capture that the function may change. A complex tensor has a last axis of size 2.

    Raises:
        StagingError: ONNX cannot express a line of the function.
    """
    if not isinstance(concrete_function, ConcreteFunction):
        raise TypeError(
            f"to_onnx() takes the result of ag.function(...).get_concrete_function(...), not {concrete_function!r}"
        )
    from autograph.runtime.export.onnx_model import make_model  # the `onnx` extra

    trace = concrete_function.trace
    return make_model(trace.graph, trace.result, concrete_function.captured_values())
