"""Arrays as the emitter holds them. Whatever is known at compile time is a Python int, so views cost nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from autograph.runtime.graph.types import DType
from autograph.runtime.native.ir import NULL, Value
from autograph.runtime.native.matmul.indices import IndexEmitter
from autograph.runtime.native.matmul.operands import Index


@dataclass(frozen=True, slots=True)
class Array:
    dtype: DType
    data: Value
    sizes: tuple[Index, ...]
    strides: tuple[Index, ...]
    offset: int = 0
    """Bytes from `data` to the first element. Kept apart so that neighbouring views share one pointer."""
    dense: int = 0
    """How many of the last axes are laid out as in a C-contiguous array."""
    owner: Value = NULL
    """The header of its block; null on the stack."""
    flags: Index = 0
    register: int = 0
    """If not 0, `data` is a stack slot for one vector of so many numbers, which is best read and written whole."""
    panel: int = 0
    """As in `matmul.Matrix`."""

    def address(self, e: IndexEmitter, index: Sequence[Index] = ()) -> Value:
        """Of an element; by default, the first."""
        return e.at(self.data, *zip(index, self.strides, strict=False), (self.offset, 1))


def dense_strides(e: IndexEmitter, sizes: Sequence[Index], itemsize: int) -> tuple[Index, ...]:
    strides: list[Index] = [itemsize]
    for size in reversed(sizes[1:]):
        strides.insert(0, e.mul(strides[0], size))
    return tuple(strides[: len(sizes)])


def product(e: IndexEmitter, factors: Sequence[Index]) -> Index:
    result: Index = 1
    for factor in factors:
        result = e.mul(result, factor)
    return result


def constants(indices: Sequence[Index]) -> list[int] | None:
    """The same numbers, if all are known."""
    known = [index for index in indices if isinstance(index, int)]
    return known if len(known) == len(indices) else None
