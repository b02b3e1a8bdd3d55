"""One module in the making, with the Python objects that its code refers to."""

import ctypes
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autograph.runtime.errors import Location
from autograph.runtime.graph.ir import Graph
from autograph.runtime.graph.types import DType
from autograph.runtime.native import elementwise
from autograph.runtime.native.ir import Function, Module, Value
from autograph.runtime.native.support import SUPPORT
from autograph.runtime.native.target import host
from autograph.runtime.passes.costs import Costs
from autograph.runtime.tracebacks import add_location

DETAIL_BYTES = 16  # room for any scalar


@dataclass(frozen=True)
class Site:
    """A place where the code may fail. Without an `error`, it raises the exception that Python has pending."""

    location: Location | None
    error: type[BaseException] | None = None
    message: str = ""
    details: tuple[DType, ...] = ()


class Sites(list[Site]):
    def __call__(self, number: int, details: int, pending: BaseException | None) -> BaseException:
        """Native code calls this for the exception to raise."""
        site = self[number]
        if site.error:
            raw = (ctypes.string_at(details + DETAIL_BYTES * n, dtype.itemsize) for n, dtype in enumerate(site.details))
            values = (np.frombuffer(content, dtype)[0] for content, dtype in zip(raw, site.details, strict=True))
            pending = site.error(site.message.format(*values))
        assert pending is not None
        return add_location(pending, site.location)


@dataclass
class Unit:
    module: Module = field(default_factory=Module)
    costs: Costs = field(default_factory=lambda: Costs(elementwise.cost, host().vector_bytes))
    sites: Sites = field(default_factory=Sites)
    callees: dict[Graph, Function] = field(default_factory=dict)
    may_reshape: bool = False
    """Whether any of its host calls may change an array's layout; see `reshaping.py`."""
    kept_alive: list[Any] = field(default_factory=list)
    _symbols: dict[int, Value] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.module.require(SUPPORT)

    def address(self, address: int, owner: object) -> Value:
        """The linker fills it in, so that the IR holds no address and can key a cache."""
        self.kept_alive.append(owner)
        if address not in self._symbols:
            name = f"constant.{len(self._symbols)}"
            self.module.bind(name, address)
            self._symbols[address] = self.module.external(name)
        return self._symbols[address]

    def object(self, anything: Any) -> Value:
        return self._symbols.get(id(anything)) or self.address(id(anything), anything)

    def site(self, site: Site) -> int:
        self.sites.append(site)
        return len(self.sites) - 1
