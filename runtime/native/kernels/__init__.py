"""Emits the kernels of `passes/kernels.py`: as straight-line code if they are small, else as vector loops."""

from autograph.runtime.graph.ir import Value
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import Function
from autograph.runtime.native.kernels.loops import Caller, emit_loops
from autograph.runtime.native.kernels.operands import Operands
from autograph.runtime.native.kernels.unrolled import emit_unrolled, is_unrolled
from autograph.runtime.passes.costs import Costs
from autograph.runtime.passes.kernels import Kernel

__all__ = ["Caller", "Operands", "emit_kernel"]


def emit_kernel(
    fn: Function, kernel: Kernel, operands: Operands, costs: Costs, caller: Caller | None
) -> dict[Value, Element]:
    """Gives the results of the scalar reductions. Without a `caller`, it stays on its own thread."""
    if is_unrolled(kernel, operands, costs):
        return emit_unrolled(fn, kernel, operands)
    return emit_loops(fn, kernel, operands, costs, caller)
