"""A function's definition, with structured branches and loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from autograph.runtime.native.ir.instructions import Instructions
from autograph.runtime.native.ir.types import (
    I64,
)
from autograph.runtime.native.ir.values import (
    Value,
    listed,
    typed,
)

if TYPE_CHECKING:
    from autograph.runtime.native.ir.module import Module


class Function(Instructions):
    """A definition in the making."""

    def __init__(
        self, module: Module, name: str, result: str, parameters: Sequence[str], internal: bool, attributes: str
    ) -> None:
        super().__init__(module, name, result)
        self.name = name
        self.parameters = [Value(_without_attributes(text), f"%a{i}") for i, text in enumerate(parameters)]
        signature = listed(f"{text} %a{i}" for i, text in enumerate(parameters))
        linkage = "internal " if internal else ""
        self._header = f"define {linkage}{result} @{name}({signature}) nounwind {attributes} {{\nentry:"

    def __str__(self) -> str:
        lines = [
            line if isinstance(line, str) else f"{line.text} = phi {line.type} {listed(line.incoming)}"
            for line in self._lines
        ]
        return "\n".join([self._header, *self._allocas, *lines, "}"])

    def merge(self, label: str, edges: Sequence[tuple[Sequence[Value], str]]) -> list[Value]:
        """Begin the block `label`, and join the values that arrive along each of its edges (values, block)."""
        self.start(label)
        blocks = [block for _, block in edges]
        return [
            column[0]
            if all(value is column[0] for value in column)
            else self.phi(column[0].type, zip(column, blocks, strict=True))
            for column in zip(*(values for values, _ in edges), strict=True)
        ]

    @contextmanager
    def if_(self, condition: Value, carried: Sequence[Value] = (), likely: bool | None = None) -> Iterator[Branch]:
        """Emit the `with` block under `condition`. Either arm may end in a terminator of its own.

        with fn.if_(negative, [x]) as branch:
            branch.carried = [fn.sub(0, x)]
            branch.otherwise()  # optional; `carried` is `[x]` again
        (magnitude,) = branch.carried
        """
        branch = Branch(self, condition, carried, likely)
        yield branch
        branch.close()

    @contextmanager
    def loop(
        self, start: Value | int, stop: Value | int, step: Value | int = 1, carried: Sequence[Value] = ()
    ) -> Iterator[Loop]:
        """Emit the `with` block for each `index` in `range(start, stop, step)`, which may be empty.

        A step that is not constant must be positive, and `stop + step` must not overflow.

        with fn.loop(0, n, carried=[zero]) as loop:
            loop.carried = [fn.add(loop.carried[0], loop.index)]
        (total,) = loop.carried
        """
        type = next((bound.type for bound in (start, stop, step) if isinstance(bound, Value)), I64)
        start, stop, step = (typed(bound, type) for bound in (start, stop, step))
        before = "sgt" if (step.constant or 0) < 0 else "slt"
        body, done, entry = self.fresh("loop"), self.fresh("done"), self.here()
        self.branch(self.icmp(before, start, stop), body, done)
        self.start(body)
        index, *phis = (self.phi(value.type, [(value, entry)]) for value in (start, *carried))
        loop = Loop(index, list(phis))
        yield loop
        following, latch = self.binary("add nsw", index, step), self.here()
        for phi, value in zip((index, *phis), (following, *loop.carried), strict=True):
            phi.add(value, latch)
        self.branch(self.icmp(before, following, stop), body, done)
        loop.carried = self.merge(done, [(carried, entry), (loop.carried, latch)])


@dataclass
class Loop:
    """`carried` holds the values at the top of a trip; set it to those for the next. Afterwards it holds the last."""

    index: Value
    carried: list[Value]


class Branch:
    """An open `if`. Set `carried` to the values that an arm gives; afterwards it holds those of the arm taken."""

    def __init__(self, fn: Function, condition: Value, carried: Sequence[Value], likely: bool | None) -> None:
        self.carried = list(carried)
        self._fn = fn
        self._initial = tuple(carried)
        self._edges: list[tuple[Sequence[Value], str]] = []
        then, self._else, self._join = fn.fresh("then"), fn.fresh("else"), fn.fresh("join")
        self._in_else = False
        fn.branch(condition, then, self._else, likely)
        fn.start(then)

    def otherwise(self) -> None:
        self._leave_arm()
        self._fn.start(self._else)
        self.carried = list(self._initial)
        self._in_else = True

    def close(self) -> None:
        if not self._in_else:
            self.otherwise()
        self._leave_arm()
        if self._edges:
            self.carried = self._fn.merge(self._join, self._edges)

    def _leave_arm(self) -> None:
        if self._fn.block is not None:
            self._edges.append((self.carried, self._fn.block))
            self._fn.jump(self._join)


def _without_attributes(parameter: str) -> str:
    closer = {"<": ">", "{": "}", "[": "]"}.get(parameter[0])
    return parameter[: parameter.rindex(closer) + 1] if closer else parameter.partition(" ")[0]
