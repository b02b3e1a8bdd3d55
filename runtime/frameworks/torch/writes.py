"""Watches a trace for changes in place that a merged tensor and its sources would share in Python.

A write may come through any view, `out=` or `inplace=True`, so it is caught where all of them become a node.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.utils._pytree import tree_leaves

from autograph.runtime.frameworks.reachable import location_behind_framework
from autograph.runtime.frameworks.torch.merged import Merged, base_of, holder_of, unseen_change


def watched(tensor: Any) -> Any:
    """Refuses, for the rest of the current trace, a change to `tensor` or to a source that the other would miss."""
    if isinstance(tensor, Merged) and (mode := get_proxy_mode()):
        if not isinstance(mode.tracer.create_node, _Watcher):
            vars(mode.tracer)["create_node"] = _Watcher(mode.tracer.create_node)
        mode.tracer.create_node.add(tensor)
    return tensor


def _memory_of(tensor: Any) -> int:
    """Inside a block, this finds the stand-in of an outer tensor, which is what the block would write to."""
    return int(tensor.untyped_storage()._cdata)


class _Watcher:
    def __init__(self, create_node: Any) -> None:
        self._create_node = create_node
        self._others: dict[int, list[Any]] = {}  # by memory, the tensors that may share it in Python

    def add(self, tensor: Merged) -> None:
        sources = {_memory_of(source): source for source in tensor.sources}
        siblings = [other for memory in sources for other in self._others.get(memory, ())]
        for memory, other in (sources | {_memory_of(sibling): sibling for sibling in siblings}).items():
            if memory != _memory_of(tensor):
                self._others.setdefault(memory, []).append(base_of(tensor))
                self._others.setdefault(_memory_of(tensor), []).append(other)

    def __call__(
        self, kind: str, target: Any, args: Sequence[Any], kwargs: Mapping[str, Any], *rest: Any, **options: Any
    ) -> Any:
        for written in _written_by(target, args, kwargs):
            with torch._C.DisableTorchFunction():
                others = self._others.get(_memory_of(written))
            if others and (holder := holder_of(others)):
                raise unseen_change(location_behind_framework(), holder)
        return self._create_node(kind, target, args, kwargs, *rest, **options)


def _written_by(target: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    if not isinstance(target, torch._ops.OpOverload):
        return []
    written = [
        args[position] if position < len(args) else kwargs.get(parameter.name)
        for position, parameter in enumerate(target._schema.arguments)
        if parameter.alias_info and parameter.alias_info.is_write
    ]
    values = [node.meta.get("val") for node in tree_leaves(written) if isinstance(node, torch.fx.Node)]
    return [value for value in values if torch.is_tensor(value)]
