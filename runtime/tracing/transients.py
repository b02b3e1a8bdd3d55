"""Values that exist only while tracing, so that they cannot leave the path on which they were made."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from autograph.runtime.graph.ir import Value, next_serial
from autograph.runtime.tracing.context import current, make_dynamic, refuse, site
from autograph.runtime.tracing.heap import Place
from autograph.runtime.tracing.values import Staged

if TYPE_CHECKING:
    from autograph.runtime.tracing.boxing import Use


class Transient(Staged):
    __slots__ = ("born", "site")

    def __init__(self) -> None:
        self.born = next_serial()
        self.site = site()

    @property
    def identity(self) -> Hashable:
        """Equal for two that can stand for each other."""
        return id(self)

    @property
    def held(self) -> Sequence[Any]:
        """What the real object would keep alive."""
        return ()

    def is_made_of_older(self, since: int) -> bool:
        return False

    def cannot_be_kept(self) -> NoReturn:
        refuse(f"{self!r} is made on one path and used after it", "make it before the branch or the loop")

    def boxed(self, use: Use) -> Value:
        self.cannot_be_kept()


class OneShot(Transient):
    """An iterator that is never made if one loop consumes it. Otherwise the next attempt makes a real one."""

    __slots__ = ("_consumed", "sources")

    def __init__(self, sources: tuple[Any, ...] = ()) -> None:
        super().__init__()
        self.sources = sources
        self._consumed = Place("", False)
        current().first_made.setdefault(self.site, self.born)

    @property
    def held(self) -> Sequence[Any]:
        return self.sources

    @property
    def must_be_real(self) -> bool:
        return self.site in current().lessons.dynamic

    def consume(self) -> None:
        if self._consumed.read() is not False or self.born < current().loop_began:
            self.cannot_be_kept()
        current().heap.write(self._consumed, True)

    def cannot_be_kept(self) -> NoReturn:
        make_dynamic(self.site)
