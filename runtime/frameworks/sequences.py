"""What a staged `for` iterates over: an array's rows, a range, and `enumerate`, `zip` or `reversed` of those."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.bounds import Interval
from autograph.runtime.frameworks.matching import Matchable
from autograph.runtime.frameworks.numbers import apply
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class StagedSequence(Matchable):
    """Each handler has a subclass, through which dispatch finds it.

    Attributes:
        length: An `int`, or a staged one, which may be negative for an empty range.
        arrays: Those that the items are made from. Naming them lets a `scan` hand over their rows.
        item: Makes an item from its position and the row of each array there.
        builtin: The one that made it, if the user's code holds it.
    """

    builtin: Any = object

    def __init__(
        self,
        handler: "FrameworkHandler",
        length: Any,
        item: Callable[[Any, Sequence[Any]], Any],
        arrays: Sequence[Any] = (),
    ) -> None:
        self.handler, self.length, self.item, self.arrays = handler, length, item, arrays

    @property
    def python_types(self) -> tuple[type]:
        return (self.builtin,)

    def at(self, position: Any) -> Any:
        return self.item(position, [self.handler.row(array, position) for array in self.arrays])

    def __iter__(self) -> Iterator[Any]:
        if type(self.length) is not int:
            raise StagingError(
                f"{user_location()}: the number of items depends on the data, so only a `for` statement can go "
                "through them; write a loop"
            )
        return map(self.at, range(self.length))


def rows_of(handler: "FrameworkHandler", array: Any) -> StagedSequence:
    return handler.sequence_type(handler, handler.length(array), lambda _, rows: rows[0], [array])


def range_of(handler: "FrameworkHandler", *arguments: Any) -> StagedSequence:
    for argument in arguments:
        found = handler.type_of(argument)
        if found is None or found.kind not in (bool, int) or found.shape not in ((), None):
            raise TypeError(f"range() takes integers, not {found or type(argument).__name__}")
    range(*(1 for _ in arguments))  # checks their number
    numbers = [handler.as_number(value, int) if handler.is_traced(value) else int(value) for value in arguments]
    start, stop, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    handler.check_that(step != 0, ValueError("range() arg 3 must not be zero"))
    first, last = handler.bounds_of(start).values, handler.bounds_of(stop).values
    rises = type(step) is int and step > 0
    values = Interval(first.least, max(first.least, last.most - 1)) if rises else first | last
    # Leaving out the steps that change nothing gives the graph that one would write by hand.
    from_zero, by_one = type(start) is int and start == 0, type(step) is int and step == 1

    def item(position: Any, _: Sequence[Any]) -> Any:
        offset = position if by_one else apply(handler, "mul", position, step, known=values - first)
        return offset if from_zero else apply(handler, "add", offset, start, known=values)

    if type(step) is not int:
        return handler.sequence_type(handler, -((start - stop) // handler.select(step == 0, 1, step)), item)
    span = stop if from_zero and by_one else _excess(handler, *((stop, start) if rises else (start, stop)))
    return handler.sequence_type(handler, span if abs(step) == 1 else (span - 1) // abs(step) + 1, item)


def _excess(handler: "FrameworkHandler", high: Any, low: Any) -> Any:
    """`max(high - low, 0)`, without a difference that is so far below zero that it would overflow."""
    highs, lows = handler.bounds_of(high).values, handler.bounds_of(low).values
    higher = high if highs.least >= lows.most else handler.select(high < low, low, high)
    return apply(handler, "sub", higher, low, known=Interval(0, max(0, highs.most - lows.least)))


def enumerated(items: StagedSequence, start: Any = 0) -> StagedSequence:
    def item(position: Any, rows: Sequence[Any]) -> Any:
        return position if type(start) is int and start == 0 else position + start, items.item(position, rows)

    return type(items)(items.handler, items.length, item, items.arrays)


def reversed_items(items: StagedSequence) -> StagedSequence:
    arrays = [items.handler.reverse(array) for array in items.arrays]

    def item(position: Any, rows: Sequence[Any]) -> Any:
        most = items.handler.bounds_of(items.length).values.most
        return items.item(apply(items.handler, "sub", items.length, position + 1, known=Interval(0, most - 1)), rows)

    return type(items)(items.handler, items.length, item, arrays)


def zipped(*sequences: StagedSequence, strict: bool = False) -> StagedSequence:
    handler, lengths = sequences[0].handler, [sequence.length for sequence in sequences]
    for length in lengths[1:] if strict else ():
        handler.check_that(length == lengths[0], ValueError("zip() arguments have different lengths"))

    def item(position: Any, rows: Sequence[Any]) -> Any:
        remaining = iter(rows)
        return tuple(part.item(position, [next(remaining) for _ in part.arrays]) for part in sequences)

    shortest = functools.reduce(lambda a, b: handler.select(b < a, b, a), lengths)
    return handler.sequence_type(handler, shortest, item, [array for part in sequences for array in part.arrays])
