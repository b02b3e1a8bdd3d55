"""Reads and pure updates of the elements that a view, a list of indices or a mask selects."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from autograph.runtime.export.target import Size, Tensor, product

Change: TypeAlias = Callable[[Tensor], Tensor]


def _flattened(x: Tensor, indices: Sequence[Size]) -> tuple[Tensor, Tensor]:
    """`x` with its indexed axes merged into one, and the index along it."""
    dims, position = x.dims, indices[0]
    for size, index in zip(dims[1:], indices[1:], strict=False):
        position = position * size + index
    merged = x if len(indices) == 1 else x.reshape([product(dims[: len(indices)]), *dims[len(indices) :]])
    return merged, x.target.integer(position)


def gather(x: Tensor, indices: Sequence[Size]) -> Tensor:
    merged, position = _flattened(x, indices)
    if 0 in x.shape:  # nothing is selected, or a check has failed
        return x.target.zeros(x.dtype, position.dims + merged.dims[1:])
    return x.target.take(merged, position)


def scatter(x: Tensor, indices: Sequence[Size], source: Tensor, combine: str | None, is_unique: bool = False) -> Tensor:
    target = x.target
    merged, position = _flattened(x, indices)
    if 0 in x.shape or 0 in position.shape:
        return x
    count, row = product(position.dims), merged.dims[1:]
    rows = source.broadcast(position.dims + row).reshape([count, *row])
    position = position.reshape([count])
    if combine == "add" and x.dtype.kind != "b":
        return target.put(merged, position, rows, add=True).reshape(x.dims)
    if combine is None and (is_unique or not source.shape):
        return target.put(merged, position, rows).reshape(x.dims)

    def write_one(index: Tensor, result: Tensor) -> Tensor:  # in order, which no target's scatter promises
        place, new = (target.take(each, index.reshape([1])) for each in (position, rows))
        return target.put(result, place, target.take(result, place).map(combine, new) if combine else new)

    return target.repeat(count, write_one, merged).reshape(x.dims)


def compress(x: Tensor, mask: Tensor) -> Tensor:
    count = product(x.dims)
    return x.target.take(x.reshape([count]), x.target.nonzero(mask.reshape([count])))


def place(x: Tensor, source: Tensor, mask: Tensor) -> Tensor:
    if not source.shape:
        return mask.choose(source, x)
    count = product(x.dims)
    positions = x.target.nonzero(mask.reshape([count]))
    return x.target.put(x.reshape([count]), positions, source).reshape(x.dims)


class _Block(NamedTuple):
    """A view as a slice of the array, some of whose axes are then flipped, dropped and reordered."""

    starts: list[Size]
    sizes: list[Size]
    steps: list[int]
    flipped: list[int]
    sources: dict[int, int]  # the axis of the array, for each axis of the view that moves


@dataclass(frozen=True)
class View:
    """The operands of a `view` node."""

    offsets: Sequence[Size]
    sizes: Sequence[Size] = ()
    steps: Sequence[Size] = ()
    axes: Sequence[tuple[int, ...]] = ()

    def read(self, x: Tensor) -> Tensor:
        target, block = x.target, self._block()
        if self._is_void(x):
            return target.zeros(x.dtype, self.sizes)
        if block is None:
            return gather(x, self._indices(x))
        part = target.slice(x, block.starts, block.sizes, block.steps)
        for axis in block.flipped:
            part = target.flip(part, axis)
        kept = sorted(block.sources.values())
        if len(kept) < len(block.sizes):
            part = part.reshape([block.sizes[axis] for axis in kept])
        part = part.transpose([kept.index(axis) for axis in block.sources.values()])
        if len(kept) == len(self.sizes):
            return part
        part = part.reshape([size if k in block.sources else 1 for k, size in enumerate(self.sizes)])
        return part.broadcast(self.sizes)

    def write(self, x: Tensor, new: Tensor) -> Tensor:
        target, block = x.target, self._block()
        if self._is_void(x):
            return x
        if block is None or any(size != 1 for k, size in enumerate(self.sizes) if k not in block.sources):
            return scatter(x, self._indices(x), new, None, is_unique=True)
        moving = list(block.sources.values())
        new = new.reshape([self.sizes[k] for k in block.sources])
        new = new.transpose([moving.index(axis) for axis in sorted(moving)]).reshape(block.sizes)
        for axis in block.flipped:
            new = target.flip(new, axis)
        if set(block.steps) <= {1} and (result := target.with_block(x, block.starts, new)):
            return result
        # Only the axes up to the last one that is cut need an index.
        rank = max((axis + 1 for axis, size in enumerate(x.shape) if block.sizes[axis] != size), default=0)
        if not rank:
            return new
        grid = View(block.starts[:rank], block.sizes[:rank], block.steps[:rank], [(axis,) for axis in range(rank)])
        return scatter(x, grid._indices(x), new, None, is_unique=True)

    def _is_void(self, x: Tensor) -> bool:
        return 0 in self.sizes or 0 in x.shape

    def _block(self) -> _Block | None:
        """`None` for a diagonal, a sliding window, or a step that is not a constant."""
        rank = len(self.offsets)
        block = _Block(list(self.offsets), [1] * rank, [1] * rank, [], {})
        for k, (moved, size, step) in enumerate(zip(self.axes, self.sizes, self.steps, strict=True)):
            if not moved or step == 0 or size == 1:
                continue
            axis = moved[0]
            if len(moved) > 1 or not isinstance(step, int) or axis in block.sources.values():
                return None
            block.sources[k], block.sizes[axis], block.steps[axis] = axis, size, abs(step)
            if step < 0:
                block.starts[axis] = block.starts[axis] + (size - 1) * step
                block.flipped.append(axis)
        return block

    def _indices(self, x: Tensor) -> list[Size]:
        """For each axis of the array, the index of each element of the view."""
        indices = list(self.offsets)
        for k, (moved, size, step) in enumerate(zip(self.axes, self.sizes, self.steps, strict=True)):
            if size != 1:
                moves = (x.target.iota(size) * step).reshape([size, *[1] * (len(self.sizes) - k - 1)])
                for axis in moved:
                    indices[axis] = moves + indices[axis]
        indices[-1] = x.target.integer(indices[-1]).broadcast(self.sizes)
        return indices


@dataclass(frozen=True)
class Reshape:
    dims: Sequence[Size]

    def read(self, x: Tensor) -> Tensor:
        return x.reshape(self.dims)

    def write(self, x: Tensor, new: Tensor) -> Tensor:
        return new.reshape(x.dims)


@dataclass(frozen=True)
class Part:
    imag: bool

    def read(self, x: Tensor) -> Tensor:
        return x.map("imag" if self.imag else "real")

    def write(self, x: Tensor, new: Tensor) -> Tensor:
        return x.map("real").map("complex", new) if self.imag else new.map("complex", x.map("imag"))


Step: TypeAlias = View | Reshape | Part


def updated(x: Tensor, path: Sequence[Step], change: Change) -> Tensor:
    """`x`, after a change to the elements that a chain of views of it selects."""
    if not path:
        return change(x)
    return path[0].write(x, updated(path[0].read(x), path[1:], change))
