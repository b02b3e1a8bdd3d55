"""Which host calls may run the user's code."""

import numpy as np

from autograph.runtime.graph.ir import Const, Node, Value

_TRUSTED_PACKAGES = frozenset({"numpy", "scipy", "math", "builtins", "time"})

RESHAPED = (
    "this call changed the shape, dtype or memory of an array that the function still uses; "
    "have it return a new array, from `np.resize`, `reshape` or `view`"
)


def may_call_back(node: Node) -> bool:
    """A host call without a reason is the tracer's bookkeeping."""
    return node.op == "host" and bool(node.attrs.get("reason")) and not all(map(_is_trusted, node.inputs))


def _is_trusted(operand: Value) -> bool:
    if not isinstance(operand, Const):
        return operand.node is not None and operand.node.op == "box"
    if not callable(operand.value) or isinstance(operand.value, np.ufunc | np.dtype):
        return True
    return str(getattr(operand.value, "__module__", "")).partition(".")[0] in _TRUSTED_PACKAGES
