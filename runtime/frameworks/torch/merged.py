"""Guards a result of `cond` or of a loop which, in Python, may be the very tensor that another variable holds."""

import sys
from collections.abc import Callable, Iterable, Sequence
from types import FrameType
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.reachable import FRAMEWORK_PACKAGES, package_of
from autograph.runtime.state import is_ours, user_location


class Merged(FakeTensor):
    """The operator gave a copy, so a change in place would not reach the `sources`."""

    sources: Sequence[Any] = ()


def merged(tensor: Any, sources: Iterable[Any]) -> Any:
    found = [base_of(part) for source in sources for part in (source, *getattr(source, "sources", ()))]
    if found and type(tensor) is FakeTensor:
        tensor.__class__ = Merged
        vars(tensor)["sources"] = found
    return tensor


def base_of(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        return tensor if tensor._base is None else tensor._base


def _holder_of(sources: Sequence[Any]) -> str | None:
    if any(isinstance(source, torch.nn.Parameter) for source in sources):
        return "a parameter"
    frame: FrameType | None = sys._getframe()
    while frame:
        if not is_ours(frame) and package_of(frame.f_globals.get("__name__")) not in FRAMEWORK_PACKAGES:
            for name, value in frame.f_locals.items():
                if isinstance(value, torch.Tensor) and any(base_of(value) is source for source in sources):
                    return f"'{name}'"
        frame = frame.f_back
    return None


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: Merged, *args: Any, **kwargs: Any) -> Any:
        if holder := _holder_of(self.sources):
            raise StagingError(
                f"{user_location()}: on some paths this tensor is also {holder}, which would not see it change in "
                "place; write `x = x + y` for `x += y`, or `clone()` it first"
            )
        return method(self, *args, **kwargs)

    return guarded


for _name in dir(torch.Tensor):
    _is_operator = _name == "__setitem__" or (_name.startswith("__i") and hasattr(int, f"__r{_name[3:]}"))
    if _is_operator or (_name.endswith("_") and not _name.startswith(("_", "requires_grad"))):
        setattr(Merged, _name, _guarded(getattr(FakeTensor, _name)))
