"""Guards a result of `cond` or of a loop which, in Python, may be the very tensor that another variable holds."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.utils._pytree import tree_leaves

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.reachable import variable_holding
from autograph.runtime.state import user_location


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


def holder_of(sources: Sequence[Any]) -> str | None:
    if any(isinstance(source, torch.nn.Parameter) for source in sources):
        return "a parameter"
    wanted = set(map(id, sources))
    name = variable_holding(lambda value: any(id(base_of(tensor)) in wanted for tensor in _tensors_in(value)))
    return name and f"'{name}'"


def _tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.nn.Module):
        return list(value.buffers())
    try:
        return [leaf for leaf in tree_leaves(value) if torch.is_tensor(leaf)]
    except RecursionError:  # a container that holds itself
        return []


def unseen_change(location: Location, holder: str) -> StagingError:
    return StagingError(
        f"{location}: on some paths this tensor is also {holder}, which would not see it change in "
        "place; write `x = x + y` for `x += y`, or `clone()` it first"
    )


def _guarded(method: Callable[..., Any]) -> Callable[..., Any]:
    def guarded(self: Merged, *args: Any, **kwargs: Any) -> Any:
        if holder := holder_of(self.sources):
            raise unseen_change(user_location(), holder)
        return method(self, *args, **kwargs)

    return guarded


for _name in dir(torch.Tensor):
    _is_operator = _name == "__setitem__" or (_name.startswith("__i") and hasattr(int, f"__r{_name[3:]}"))
    if _is_operator or (_name.endswith("_") and not _name.startswith(("_", "requires_grad"))):
        setattr(Merged, _name, _guarded(getattr(FakeTensor, _name)))
