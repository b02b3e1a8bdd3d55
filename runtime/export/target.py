"""The few operations on immutable tensors that a target provides. All the others are composed from them."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from autograph.runtime.graph.types import BOOL, INT, ArrayType, DType

Size: TypeAlias = "int | Tensor"
Operand: TypeAlias = "Tensor | complex"
Branch: TypeAlias = Callable[[], list["Tensor"]]


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    def apply(self: Tensor, other: Operand) -> Tensor:
        return self.target.apply(name, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of the target. A scalar has rank 0; `number` is its value, if that is a constant."""

    target: Target
    handle: Any
    dtype: DType
    shape: tuple[int | None, ...]
    number: Any = None

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __and__, __or__, __xor__ = _operator("bitwise_and"), _operator("bitwise_or"), _operator("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("less", True), _operator("less_equal", True)
    equals = _operator("equal")

    def __neg__(self) -> Tensor:
        return self.map("negative")

    def __invert__(self) -> Tensor:
        return self.map("invert")

    def __abs__(self) -> Tensor:
        return self.map("absolute")

    def map(self, name: str, *others: Operand) -> Tensor:
        return self.target.apply(name, self, *others)

    def astype(self, dtype: Any) -> Tensor:
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self
        if dtype.kind == "b":
            return ~self.equals(0)
        if self.dtype.kind == "c" and dtype.kind != "c":
            return self.map("real").astype(dtype)
        return self.target.cast(self, dtype)

    def choose(self, if_true: Operand, if_false: Operand) -> Tensor:
        return self.target.where(self, *self.target.tensors([if_true, if_false]))

    @property
    def type(self) -> ArrayType:
        return ArrayType(self.dtype, self.shape)

    @property
    def dims(self) -> list[Size]:
        return [self.target.size(self, axis) if size is None else size for axis, size in enumerate(self.shape)]

    def reshape(self, dims: Sequence[Size]) -> Tensor:
        return self if self._has(dims) else self.target.reshape(self, dims)

    def broadcast(self, dims: Sequence[Size]) -> Tensor:
        return self if self._has(dims) else self.target.broadcast(self, dims)

    def transpose(self, order: Sequence[int]) -> Tensor:
        return self if list(order) == sorted(order) else self.target.transpose(self, order)

    def _has(self, dims: Sequence[Size]) -> bool:
        return None not in self.shape and self.shape == static_shape(dims)


def static_shape(dims: Sequence[Size]) -> tuple[int | None, ...]:
    return tuple(size if isinstance(size, int) else None for size in dims)


def product(dims: Sequence[Size]) -> Size:
    total: Size = 1
    for size in dims:
        total = size if total == 1 else total * size
    return total


class Target(abc.ABC):
    """The operands of an elementwise operation have one dtype, and shapes that broadcast."""

    name: str
    has_dynamic_sizes: bool
    stops_at_failure: bool
    """Whether `checkpoint` ends the run. If not, the run goes on with indices clamped, and reports the failure."""

    def tensors(self, operands: Sequence[Operand]) -> list[Tensor]:
        """Python numbers take the dtype of the tensors beside them."""
        dtype = next((each.dtype for each in operands if isinstance(each, Tensor)), None)
        return [each if isinstance(each, Tensor) else self.constant(np.asarray(each, dtype)) for each in operands]

    def integer(self, size: Size) -> Tensor:
        return size if isinstance(size, Tensor) else self.constant(np.asarray(size, INT.dtype))

    def zeros(self, dtype: DType, dims: Sequence[Size]) -> Tensor:
        return self.constant(np.zeros((), dtype)).broadcast(dims)

    def repeat(self, count: Size, step: Callable[[Tensor, Tensor], Tensor], initial: Tensor) -> Tensor:
        """Applies `step(index, value)` for each index below `count`."""
        return self.loop(
            lambda state: state[0] < count,
            lambda state: [state[0] + 1, step(*state)],
            [self.integer(0), initial],
            [ArrayType(INT.dtype, ()), initial.type],
        )[1]

    def any(self, mask: Tensor) -> Tensor:
        assert mask.dtype == BOOL.dtype
        return self.reduce("logical_or", mask, range(len(mask.shape))) if mask.shape else mask

    def checkpoint(self, failed: Tensor, description: str) -> Tensor:
        """Ends the run unless the int64 `failed` is 0, and gives 0. For a target that `stops_at_failure`."""
        raise NotImplementedError

    def nonzero(self, mask: Tensor) -> Tensor:
        """The positions at which a vector is true. For a target that `has_dynamic_sizes`."""
        raise NotImplementedError

    @abc.abstractmethod
    def constant(self, array: np.ndarray[Any, Any]) -> Tensor: ...

    @abc.abstractmethod
    def apply(self, name: str, *operands: Operand) -> Tensor:
        """Any elementwise operation, with NumPy's meaning. `elementwise.composed` supplies most of them."""

    @abc.abstractmethod
    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        """Neither to bool, nor from complex to real."""

    @abc.abstractmethod
    def where(self, test: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def size(self, x: Tensor, axis: int) -> Tensor: ...

    @abc.abstractmethod
    def iota(self, count: Size) -> Tensor: ...

    @abc.abstractmethod
    def reshape(self, x: Tensor, dims: Sequence[Size]) -> Tensor: ...

    @abc.abstractmethod
    def broadcast(self, x: Tensor, dims: Sequence[Size]) -> Tensor: ...

    @abc.abstractmethod
    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor: ...

    @abc.abstractmethod
    def flip(self, x: Tensor, axis: int) -> Tensor: ...

    @abc.abstractmethod
    def slice(self, x: Tensor, starts: Sequence[Size], sizes: Sequence[Size], steps: Sequence[int]) -> Tensor:
        """The steps are positive."""

    def with_block(self, x: Tensor, starts: Sequence[Size], block: Tensor) -> Tensor | None:
        """`x` with a block of adjacent elements replaced, if the target has a better way than `put`."""
        return None

    @abc.abstractmethod
    def take(self, x: Tensor, index: Tensor) -> Tensor:
        """`x[index]`."""

    @abc.abstractmethod
    def put(self, x: Tensor, index: Tensor, rows: Tensor, add: bool = False) -> Tensor:
        """`x` with `rows` put or added at a vector of indices. Of rows put at one index, any may win."""

    @abc.abstractmethod
    def reduce(self, name: str, x: Tensor, axes: Sequence[int]) -> Tensor: ...

    @abc.abstractmethod
    def matmul(self, left: Tensor, right: Tensor) -> Tensor: ...

    @abc.abstractmethod
    def branch(self, test: Tensor, if_true: Branch, if_false: Branch, types: Sequence[ArrayType]) -> list[Tensor]: ...

    @abc.abstractmethod
    def loop(
        self,
        test: Callable[[list[Tensor]], Tensor],
        body: Callable[[list[Tensor]], list[Tensor]],
        initial: list[Tensor],
        types: Sequence[ArrayType],
    ) -> list[Tensor]: ...
