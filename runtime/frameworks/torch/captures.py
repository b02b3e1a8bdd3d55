"""Turns the tensors that a block closes over into operands, as PyTorch's control-flow operators require.

`torch.cond` does this with Dynamo, which refuses a write to a `nonlocal`. Here a block runs once, untraced, to find
what it reads and changes, and once more with an argument standing in for each of those tensors.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.statement import setting
from autograph.runtime.frameworks.torch.merged import base_of
from autograph.runtime.frameworks.torch.rewrites import Rewrites
from autograph.runtime.state import user_location

is_searching: ContextVar[bool] = ContextVar("is_searching", default=False)
"""Whether a block is running only to find its captures, so that the statements within need not be traced."""

_EFFECTS = (torch._assert_async, torch.ops.higher_order.print)
_METADATA = frozenset({"dtype", "device", "ndim", "layout", "requires_grad", "is_leaf"})


class Captures:
    """The outer tensors and symbolic sizes that the blocks of one statement use, in the order of their operands."""

    def __init__(self) -> None:
        self._location = user_location()
        self.values: list[Any] = []
        self.changed: list[int] = []
        """The positions of the tensors that a block changes in place."""
        self.has_effects = False
        self._stand_ins: list[tuple[Any, Any]] = []

    @property
    def changing(self) -> list[Any]:
        return [self.values[position] for position in self.changed]

    def search(self, block: Callable[..., list[Any]], *arguments: Any) -> list[Any]:
        with disable_proxy_modes_tracing(), _forgetting_new_symbols(), setting(is_searching, True):
            copies = [torch.clone(argument) for argument in arguments]
            mode = _Substitution(self._location, copies, None)
            results = mode.run(block, copies)
        self.has_effects |= mode.has_effects
        self._stand_ins += mode.used
        for size in mode.sizes:
            self._position_of(size)
        for original, stand_in in mode.used:
            position = self._position_of(original)
            if _version(stand_in) and position not in self.changed:
                self.changed.append(position)
        self._refuse_shared_memory()
        return results

    def run(self, block: Callable[..., list[Any]], operands: Sequence[Any], *arguments: Any) -> list[Any]:
        """Traces `block`. Returns its results, followed by the new value of each tensor that it may change."""
        # An operator's blocks may not change their inputs.
        stand_ins = [value.clone() if index in self.changed else value for index, value in enumerate(operands)]
        mode = _Substitution(self._location, arguments, list(zip(self.values, stand_ins, strict=True)))
        return [*mode.run(block, arguments), *(stand_ins[position] for position in self.changed)]

    def sources_of(self, *results: Any) -> list[Any]:
        """The outer tensors that some results of `search` are, or are views of."""
        return [original for original, stand_in in self._stand_ins if any(base_of(r) is stand_in for r in results)]

    def pretend(self, predicate: Any, results: Sequence[Any]) -> list[Any]:
        """Stands for the operator while an enclosing block is searched, which only needs to see what is used."""
        torch.clone(predicate)
        self.write_back([torch.clone(tensor) for tensor in self.changing])
        return [torch.clone(result) for result in results]

    def operands(self) -> list[Any]:
        """A backward pass needs the values from before `write_back`, so a tensor that changes is passed as a copy."""
        return [value.clone() if index in self.changed else value for index, value in enumerate(self.values)]

    def write_back(self, new_values: Sequence[Any]) -> None:
        for position, new_value in zip(self.changed, new_values, strict=True):
            tensor = self.values[position]
            if tensor.is_leaf and tensor.requires_grad:
                tensor = tensor.detach()  # the block can only have changed it under `no_grad`
            tensor.copy_(new_value)

    def _position_of(self, value: Any) -> int:
        identities = [_identity(other) for other in self.values]
        if _identity(value) not in identities:
            self.values.append(value)
            return len(identities)
        return identities.index(_identity(value))

    def _refuse_shared_memory(self) -> None:
        bases = [id(base_of(value)) for value in self.values if torch.is_tensor(value)]
        for tensor in self.changing:
            if bases.count(id(base_of(tensor))) > 1:
                raise StagingError(
                    f"{self._location}: this statement changes a tensor in place and also uses another view of "
                    "it; take the view inside the statement"
                )


def _forgetting_new_symbols() -> AbstractContextManager[object]:
    """Export insists that each symbol which `.item()` makes ends up in the graph, and a search adds nothing to it."""
    mode = detect_fake_mode()
    return mode.shape_env.ignore_fresh_unbacked_symbols() if mode and mode.shape_env else nullcontext()


@contextmanager
def _without_buffer_hooks() -> Iterator[None]:
    """`self.count += 1` also assigns the buffer to itself, and export's hook for that fails inside a block."""
    hooks = torch.nn.modules.module._global_buffer_registration_hooks
    suspended = dict(hooks)
    hooks.clear()
    try:
        yield
    finally:
        hooks.update(suspended)


def _identity(value: Any) -> Any:
    return str(value) if isinstance(value, torch.SymInt) else id(value)


def _version(value: Any) -> int:
    return int(value._version) if torch.is_tensor(value) else 0


class _Substitution(TorchFunctionMode):
    """Gives each operation the stand-in of an outer tensor. The user's variables go on holding the original."""

    def __init__(self, location: Location, arguments: Sequence[Any], known: list[tuple[Any, Any]] | None) -> None:
        """`known` pairs each outer tensor with its stand-in. Without it, a copy is made of each as it is met."""
        super().__init__()
        self.used = known or []
        self.has_effects = False
        self.sizes: list[Any] = []
        self._is_search = known is None
        self._stand_ins = {id(original): stand_in for original, stand_in in self.used}
        self._inner = {id(argument): argument for argument in arguments}
        self._rewrites = Rewrites(location)

    def run(self, block: Callable[..., list[Any]], arguments: Sequence[Any]) -> list[Any]:
        with _without_buffer_hooks(), self:
            results = block(*arguments)
        self._rewrites.finish()
        return [self._substitute(result) for result in results]

    def _substitute(self, value: Any) -> Any:
        if id(value) in self._inner:
            return value
        if id(value) not in self._stand_ins and self._is_search:
            self._stand_ins[id(value)] = stand_in = value.clone()
            self.used.append((value, stand_in))
        return self._stand_ins.get(id(value), value)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if getattr(getattr(func, "__self__", None), "__name__", None) in _METADATA:
            return func(*args, **(kwargs or {}))
        self.has_effects |= func in _EFFECTS
        self.sizes += [
            leaf
            for leaf in tree_leaves((args, kwargs))
            if isinstance(leaf, torch.SymInt) and not free_unbacked_symbols(leaf)
        ]
        args, kwargs = tree_map_only(torch.Tensor, self._substitute, (args, kwargs or {}))
        result = self._rewrites.call(func, args, kwargs)
        for original, stand_in in self.used:
            if result is stand_in:
                return original  # as from `x += 1`
        self._inner.update((id(leaf), leaf) for leaf in tree_leaves(result) if torch.is_tensor(leaf))
        return result
