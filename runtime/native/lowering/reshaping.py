"""Notices a host call that changes an array's shape, dtype or memory in place, which compiled code holds in registers.

Where a unit has such calls, every array that Python can see is in a slot, and the slots are compared around each call.
"""

from collections.abc import Callable

from autograph.runtime.errors import StagingError
from autograph.runtime.graph.hosts import RESHAPED, may_call_back
from autograph.runtime.graph.ir import Node
from autograph.runtime.native import ir
from autograph.runtime.native.lowering.frame import Frame
from autograph.runtime.native.lowering.unit import Site


def watched(frame: Frame, node: Node, call: Callable[[], ir.Value], discard: Callable[[ir.Value], None]) -> ir.Value:
    """Gives the result of `call`, unless that changed a layout: then the code fails, after `discard(result)`."""
    if not (frame.unit.may_reshape and frame.slots.top and (node.op == "call" or may_call_back(node))):
        return call()
    frame.slots.reseal()
    result = call()
    with frame.fn.if_(frame.slots.reseal(), likely=True) as is_intact:
        is_intact.otherwise()
        discard(result)
        frame.fail(_refusal(node))
    return result


def _refusal(node: Node) -> Site:
    message = f"{node.location}: {RESHAPED}"
    return Site(node.location, StagingError, message.replace("{", "{{").replace("}", "}}"))
