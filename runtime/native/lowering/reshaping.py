"""Notices a host call that changes an array's shape, dtype or memory in place, which compiled code holds in registers.

Where a unit has such calls, every array that Python can see is in a slot, and the slots are compared around each call.
"""

from collections.abc import Callable

import numpy as np

from autograph.runtime.errors import StagingError
from autograph.runtime.graph.ir import Const, Node, Value
from autograph.runtime.native import ir
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.unit import Site

_TRUSTED_PACKAGES = frozenset({"numpy", "scipy", "math", "builtins", "time"})


def may_reshape(node: Node) -> bool:
    """A host call without a reason is the tracer's bookkeeping."""
    return node.op == "host" and bool(node.attrs.get("reason")) and not all(map(_is_trusted, node.inputs))


def _is_trusted(operand: Value) -> bool:
    if not isinstance(operand, Const):
        return operand.node is not None and operand.node.op == "box"
    if not callable(operand.value) or isinstance(operand.value, np.ufunc | np.dtype):
        return True
    return str(getattr(operand.value, "__module__", "")).partition(".")[0] in _TRUSTED_PACKAGES


def watched(frame: Frame, node: Node, call: Callable[[], ir.Value], discard: Callable[[ir.Value], None]) -> ir.Value:
    """Gives the result of `call`, unless that changed a layout: then the code fails, after `discard(result)`."""
    if not (frame.unit.may_reshape and frame.slots.top and (node.op == "call" or may_reshape(node))):
        return call()
    frame.slots.reseal()
    result = call()
    with frame.fn.if_(frame.slots.reseal(), likely=True) as is_intact:
        is_intact.otherwise()
        discard(result)
        frame.fail(_refusal(node))
    return result


def _refusal(node: Node) -> Site:
    message = (
        f"{node.location}: this call changed the shape, dtype or memory of an array that the function still uses; "
        "have it return a new array, from `np.resize`, `reshape` or `view`"
    )
    return Site(node.location, StagingError, message.replace("{", "{{").replace("}", "}}"))
