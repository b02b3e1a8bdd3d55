"""Source-to-source transpiler from Python to graphs."""

import importlib
from typing import TYPE_CHECKING, Any

from autograph.conversion import convert, converted_call, do_not_convert, to_code, to_graph
from autograph.runtime.dispatch import Handler, register
from autograph.runtime.errors import ConversionError, LoadError, StagingError
from autograph.runtime.run_mode import RunMode
from autograph.runtime.state import UNBOUND, State
from autograph.runtime.statements import for_stmt, if_stmt, while_stmt
from autograph.skipping import skip_modules

if TYPE_CHECKING:
    from autograph.exporting import to_onnx
    from autograph.gradients import grad, register_gradient, value_and_grad
    from autograph.runtime.array_spec import ArraySpec, ScalarSpec
    from autograph.runtime.calling.concrete import ConcreteFunction
    from autograph.runtime.saving.functions import load, save
    from autograph.runtime.trace_types.base import TraceType
    from autograph.runtime.trace_types.inference import trace_type
    from autograph.runtime.trace_types.structures import RecordType
    from autograph.staged import function

# These need NumPy and the tracer, which conversion alone should not pay for.
_LOADED_ON_USE = {
    "ArraySpec": "runtime.array_spec",
    "ScalarSpec": "runtime.array_spec",
    "ConcreteFunction": "runtime.calling.concrete",
    "TraceType": "runtime.trace_types.base",
    "RecordType": "runtime.trace_types.structures",
    "load": "runtime.saving.functions",
    "save": "runtime.saving.functions",
    "trace_type": "runtime.trace_types.inference",
    "function": "staged",
    "grad": "gradients",
    "value_and_grad": "gradients",
    "register_gradient": "gradients",
    "to_onnx": "exporting",
}


if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> Any:
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'autograph' has no attribute {name!r}")
        return getattr(importlib.import_module(f"autograph.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LOADED_ON_USE})


__all__ = [
    "UNBOUND",
    "ArraySpec",
    "ConcreteFunction",
    "ConversionError",
    "Handler",
    "LoadError",
    "RecordType",
    "RunMode",
    "ScalarSpec",
    "StagingError",
    "State",
    "TraceType",
    "convert",
    "converted_call",
    "do_not_convert",
    "for_stmt",
    "function",
    "grad",
    "if_stmt",
    "load",
    "register",
    "register_gradient",
    "save",
    "skip_modules",
    "to_code",
    "to_graph",
    "to_onnx",
    "trace_type",
    "value_and_grad",
    "while_stmt",
]
