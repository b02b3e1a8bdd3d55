"""Other spellings for the operations that PyTorch can trace at the top of a module, but not inside a block."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.utils._pytree import tree_leaves

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.array_type import NUMBER_KINDS


class Rewrites:
    """Those of one run of a block."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._copies: dict[int, tuple[Any, int]] = {}

    def call(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        name = getattr(func, "__name__", None)
        if name == "__getitem__" and _first_staged_index(*args):
            item = _get_item(*args)
            self._copies[id(item)] = item, item._version
            return item
        if name == "__setitem__":
            self._copies.pop(id(args[2]), None)  # `x[i] += 1` stores its copy again
            return _set_item(*args)
        if func in (torch.tensor, torch.as_tensor) and args and _is_literal(args[0]):
            with disable_proxy_modes_tracing():
                like = func(*args, **kwargs)
            return _literal(args[0], like.dtype, like.device)
        return func(*args, **kwargs)

    def finish(self) -> None:
        if any(item._version != version for item, version in self._copies.values()):
            raise StagingError(
                f"{self._location}: `x[i]` with a staged `i` is a copy here, so changing it in place would not "
                "change `x`; write `x[i, j] = value` or `x[i] = row`"
            )


def _is_staged_index(index: Any) -> bool:
    return bool(torch.is_tensor(index) and index.ndim == 0 and index.dtype != torch.bool)


def _first_staged_index(tensor: Any, key: Any) -> tuple[int, Any, tuple[Any, ...]] | None:
    """The axis that it indexes, the index as a vector of one element, and the key with 0 in its place."""
    indices = key if type(key) is tuple else (key,)
    widths = [0 if x is None or x is ... else x.ndim if getattr(x, "dtype", None) == torch.bool else 1 for x in indices]
    for position, index in enumerate(indices):
        if _is_staged_index(index):
            after_ellipsis = any(other is ... for other in indices[:position])
            axis = tensor.ndim - sum(widths[position:]) if after_ellipsis else sum(widths[:position])
            index = torch.unsqueeze(index, 0).long()
            index = torch.where(index < 0, index + tensor.shape[axis], index)
            return axis, index, (*indices[:position], 0, *indices[position + 1 :])
    return None


def _get_item(tensor: Any, key: Any) -> Any:
    """PyTorch would turn the index into a symbol, which `while_loop` cannot trace."""
    while found := _first_staged_index(tensor, key):
        axis, index, key = found
        tensor = tensor.index_select(axis, index)
    return tensor[key]


def _set_item(tensor: Any, key: Any, value: Any) -> None:
    if type(value) in NUMBER_KINDS:
        value = tensor.new_full((), value)
    if found := _first_staged_index(tensor, key):
        axis, index, key = found
        part = tensor.index_select(axis, index)
        _set_item(part, key, value)
        tensor.copy_(tensor.index_copy(axis, index, part))
    else:
        tensor[key] = value


def _is_literal(data: Any) -> bool:
    leaves = tree_leaves(data)
    return bool(leaves) and all(type(leaf) in NUMBER_KINDS for leaf in leaves)


def _literal(data: Any, dtype: Any, device: Any) -> Any:
    """A constant tensor in a block exports, but then fails in `run_decompositions`."""
    if type(data) in NUMBER_KINDS:
        return torch.full((), data, dtype=dtype, device=device)
    return torch.stack([_literal(item, dtype, device) for item in data])
