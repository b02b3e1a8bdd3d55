"""Moves elements that lie a few apart, such as the coordinates of points, between memory and vectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from autograph.runtime.graph.ir import Value as GraphValue
from autograph.runtime.graph.types import DType
from autograph.runtime.native import ir
from autograph.runtime.native.elementwise import Element
from autograph.runtime.native.ir import Function, Value
from autograph.runtime.native.kernels import access


def shuffles(columns: int) -> int:
    """How many it takes to make one vector."""
    return 1 + shuffles(columns // 2) if columns % 2 == 0 else columns - 1


def _gathered(fn: Function, vectors: Sequence[Value], places: Sequence[int]) -> Value:
    """The elements at these places in the vectors laid end to end."""
    width, result = len(places), None
    for number in sorted({place // width for place in places}):
        lanes = [place % width + width if place // width == number else lane for lane, place in enumerate(places)]
        result = fn.shuffle(result or ir.poison(vectors[0].type), vectors[number], lanes)
    assert result is not None
    return result


def _split(fn: Function, vectors: list[Value]) -> list[Value]:
    count, width = len(vectors), ir.width_of(vectors[0].type)
    if count == 1:
        return vectors
    if count % 2 or count == 2:
        return [_gathered(fn, vectors, range(column, count * width, count)) for column in range(count)]
    evens, odds = zip(*(_split(fn, vectors[first : first + 2]) for first in range(0, count, 2)), strict=True)
    return [each for pair in zip(_split(fn, list(evens)), _split(fn, list(odds)), strict=True) for each in pair]


def _woven(fn: Function, columns: list[Value]) -> list[Value]:
    count, width = len(columns), ir.width_of(columns[0].type)
    if count == 1:
        return columns
    if count % 2 or count == 2:
        places = [column * width + row for row in range(width) for column in range(count)]
        return [_gathered(fn, columns, places[first : first + width]) for first in range(0, count * width, width)]
    pairs = zip(_woven(fn, columns[::2]), _woven(fn, columns[1::2]), strict=True)
    return [each for pair in pairs for each in _woven(fn, list(pair))]


class ShortRows:
    """One row for each lane. An array is loaded once for all its columns, and stored once it has them all."""

    def __init__(self, fn: Function, columns: int, width: int, mask: Value | None) -> None:
        self._fn, self._count, self._width, self._mask = fn, columns, width, mask
        self._loaded: dict[GraphValue, list[Element]] = {}
        self._unstored: defaultdict[GraphValue, list[Element]] = defaultdict(list)

    def _runs(self, array: GraphValue, first_row: Value) -> Iterator[tuple[Value, Value | None]]:
        fn, width = self._fn, self._width
        for first in range(0, self._count * width, width):
            rows = [place // self._count for place in range(first, first + width)]
            yield fn.offset(first_row, first * array.dtype.itemsize), self._mask and access.picked(fn, self._mask, rows)

    def load(self, array: GraphValue, first_row: Value, column: int) -> Element:
        if array not in self._loaded:
            fn, runs = self._fn, self._runs(array, first_row)
            vectors = [access.parts(access.load_run(fn, at, array.dtype, self._width, mask)) for at, mask in runs]
            parts = [_split(fn, list(part)) for part in zip(*vectors, strict=True)]
            self._loaded[array] = [access.joined(each) for each in zip(*parts, strict=True)]
        return self._loaded[array][column]

    def store(self, array: GraphValue, first_row: Value, element: Element) -> None:
        """The columns come in order."""
        (columns := self._unstored[array]).append(element)
        if len(columns) == self._count:
            parts = [_woven(self._fn, list(part)) for part in zip(*map(access.parts, columns), strict=True)]
            for (at, mask), *vector in zip(self._runs(array, first_row), *parts, strict=True):
                access.store_run(self._fn, access.joined(vector), at, array.dtype, mask)


def _spaced_runs(fn: Function, first: Value, dtype: DType, spacing: int, mask: Value) -> Iterator[tuple[Value, Value]]:
    """The vectors in which every so many elements lie, with masks that leave the others alone."""
    width = ir.width_of(mask.type)
    for start in range(0, spacing * (width - 1) + 1, width):
        lanes = [width if place % spacing else place // spacing for place in range(start, start + width)]
        yield fn.offset(first, start * dtype.itemsize), fn.shuffle(mask, ir.constant(mask.type, False), lanes)


def load_spaced(fn: Function, first: Value, dtype: DType, spacing: int, mask: Value) -> Element:
    width, runs = ir.width_of(mask.type), _spaced_runs(fn, first, dtype, spacing, mask)
    vectors = [access.parts(access.load_run(fn, at, dtype, width, chosen)) for at, chosen in runs]
    return access.joined(
        [_gathered(fn, part, range(0, spacing * width, spacing)) for part in zip(*vectors, strict=True)]
    )


def store_spaced(fn: Function, element: Element, first: Value, dtype: DType, spacing: int, mask: Value) -> None:
    width = ir.width_of(mask.type)
    for number, (at, chosen) in enumerate(_spaced_runs(fn, first, dtype, spacing, mask)):
        lanes = [(number * width + lane) // spacing for lane in range(width)]
        access.store_run(
            fn, access.joined([fn.shuffle(part, None, lanes) for part in access.parts(element)]), at, dtype, chosen
        )
