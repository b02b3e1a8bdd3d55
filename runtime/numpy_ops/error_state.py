"""A graph neither issues nor traps floating-point errors, so it can honour only settings that hide or warn."""

from typing import Any

import numpy as np

from autograph.runtime.tracing import exceptions
from autograph.runtime.tracing.context import NotNative, refuse
from autograph.runtime.tracing.registry import primitive
from autograph.runtime.tracing.values import is_constant

_ERRORS = ("all", "divide", "over", "under", "invalid")


def _refuse_traps(settings: dict[str, Any]) -> None:
    for error, action in settings.items():
        if error not in _ERRORS or not is_constant(action) or action not in (None, "ignore", "warn"):
            refuse(
                f"NumPy's error state is set to {error}={action!r}, and a graph does not trap floating-point errors",
                "test the results with `np.isfinite`, or move the block to a function marked with `RunMode.PY_FUNC`",
            )


@primitive(np.errstate)
def errstate(**settings: Any) -> Any:
    _refuse_traps(settings)
    return exceptions.Quiet


@primitive(np.seterr)
def seterr(*actions: Any, **settings: Any) -> Any:
    _refuse_traps(dict(zip(_ERRORS, actions, strict=False)) | settings)
    raise NotNative("because it changes NumPy's own state")
