"""What a kernel's values are in the function being emitted, and the arithmetic of its terms."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import DType
from autograph.runtime.native import elementwise
from autograph.runtime.native.arrays import Array
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import NULL, Function
from autograph.runtime.native.kernels.access import joined, lanes_in, parts
from autograph.runtime.native.matmul.operands import Index
from autograph.runtime.passes.kernels import Term, walk


@dataclass(frozen=True)
class Operands:
    sizes: tuple[Index, ...]
    arrays: dict[Value, Array]
    scalars: dict[Value, Element]

    def flattened(self) -> list[Any]:
        """All that a task function needs, for `emit_parallel`. It does not own the arrays."""
        items: list[Any] = list(self.sizes)
        for array in self.arrays.values():
            items += (array.data, array.flags, *array.sizes, *array.strides)
        return items + [part for element in self.scalars.values() for part in parts(element)]

    def rebuilt(self, items: Iterator[Any]) -> "Operands":
        def like(old: Sequence[object]) -> tuple[Any, ...]:
            return tuple(next(items) for _ in old)

        sizes = like(self.sizes)
        arrays = {
            value: replace(
                array,
                data=next(items),
                flags=next(items),
                sizes=like(array.sizes),
                strides=like(array.strides),
                owner=NULL,
            )
            for value, array in self.arrays.items()
        }
        return Operands(sizes, arrays, {value: joined(like(parts(old))) for value, old in self.scalars.items()})


def apply(
    fn: Function, name: str, operands: Sequence[Element], given: DType, result: DType, as_scalars: bool = False
) -> Element:
    """One elementwise function, as wide as its widest operand. `given` is the dtype of its last."""
    width = max(map(lanes_in, operands))
    if name == "cast":
        return elementwise.cast(fn, operands[0], given, result, width)
    return elementwise.emit(fn, name, operands, given, width, as_scalars)


class Evaluator(ABC):
    """Computes each term once, at some points. A term that is the same at them all stays a scalar."""

    def __init__(self, fn: Function, operands: Operands, known: dict[Term, Element]) -> None:
        self.fn = fn
        self.operands = operands
        self.known = dict(known)

    def __call__(self, root: Term) -> Element:
        known = self.known
        for term in walk([root], is_leaf=known.__contains__):
            if term in known:
                continue
            if term.op == "map":
                inputs = [known[operand] for operand in term.operands]
                known[term] = apply(self.fn, term.name, inputs, term.operands[-1].dtype, term.dtype)
            else:
                known[term] = self.operands.scalars[term.source] if term.op == "scalar" else self.leaf(term)
        return known[root]

    @abstractmethod
    def leaf(self, term: Term) -> Element:
        """A term that depends on the point: `read`, `index`, `step` or `rank`."""
