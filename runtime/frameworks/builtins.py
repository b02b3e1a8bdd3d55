"""Python's builtins on staged values. Each returns `NotImplemented` where the builtin itself does the right thing."""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks import sequences
from autograph.runtime.frameworks.bounds import Interval
from autograph.runtime.frameworks.numbers import StagedNumber, bounded
from autograph.runtime.frameworks.rounding import staged_round
from autograph.runtime.iterables import items_of
from autograph.runtime.state import UNBOUND, user_location
from autograph.runtime.statements import for_stmt

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


def _fold(step: Callable[[Any, Any], Any], items: Iterable[Any], result: Any) -> Any:
    """`functools.reduce` as a converted loop, so that the items may be staged and so may their number."""

    def body(item: Any) -> None:
        nonlocal result
        result = step(result, item)

    for_stmt(items, body, None, (("result",), ("result",), ()))
    return result


def _sum(handler: "FrameworkHandler", items: Any, /, start: Any = 0) -> Any:
    return _fold(operator.add, items, start)


def _any(handler: "FrameworkHandler", items: Any, /) -> Any:
    return _fold(lambda found, item: found | handler.truth(item), items, False)


def _all(handler: "FrameworkHandler", items: Any, /) -> Any:
    return _fold(lambda found, item: found & handler.truth(item), items, True)


def _is_less(handler: "FrameworkHandler", first: Any, second: Any) -> Any:
    """Python's own comparison of tuples would ask for the truth of a staged `==`."""
    if not any(isinstance(first, kind) and isinstance(second, kind) for kind in (tuple, list)):
        return first < second
    if not first or not second:
        return len(first) < len(second)
    is_less = _is_less(handler, first[0], second[0])
    is_equal = _is_equal(handler, first[0], second[0])
    if is_equal is False:
        return is_less
    return handler.select(is_equal, _is_less(handler, first[1:], second[1:]), is_less)


def _is_equal(handler: "FrameworkHandler", first: Any, second: Any) -> Any:
    if not isinstance(first, tuple | list):
        return handler.truth(first == second)
    return len(first) == len(second) and _all(
        handler, [_is_equal(handler, *pair) for pair in zip(first, second, strict=True)]
    )


def _extreme(
    is_max: bool,
    handler: "FrameworkHandler",
    *args: Any,
    key: Any = None,
    default: Any = UNBOUND,
) -> Any:
    """As in Python, the first of equals wins, and a NaN is never better."""
    score = key or (lambda item: item)

    def better(best: Any, item: Any) -> Any:
        scores = score(item), score(best)
        chosen = handler.select(_is_less(handler, *(reversed(scores) if is_max else scores)), item, best)
        if key is None and isinstance(chosen, StagedNumber) and chosen.python_types == {int}:
            first, second, pick = handler.bounds_of(item).values, handler.bounds_of(best).values, max if is_max else min
            return bounded(chosen, Interval(pick(first.least, second.least), pick(first.most, second.most)))
        return chosen

    items = args[0] if len(args) == 1 else args
    sequence = handler.sequence_of(items)
    if sequence is None or (type(sequence.length) is int and sequence.length <= 0):
        if items := list(sequence or items):
            return functools.reduce(better, items)
        return max(()) if default is UNBOUND else default
    if default is not UNBOUND and type(sequence.length) is not int:
        raise StagingError(f"{user_location()}: `default` needs a known length; test the length with an `if`")
    handler.check_that(sequence.length > 0, ValueError("the sequence is empty"))
    return _fold(better, sequence, sequence.at(0))


def _number(kind: type, handler: "FrameworkHandler", value: Any, /) -> Any:
    return handler.as_number(handler.scalar(value), kind)


def _len(handler: "FrameworkHandler", value: Any, /) -> Any:
    items = handler.sequence_of(value)
    return NotImplemented if items is None else handler.select(items.length < 0, 0, items.length)


def _enumerate(handler: "FrameworkHandler", iterable: Any, start: Any = 0) -> Any:
    if (items := handler.sequence_of(iterable)) is None:
        return ((start + position, item) for position, item in enumerate(iterable))
    return sequences.enumerated(items, start)


def _reversed(handler: "FrameworkHandler", sequence: Any, /) -> Any:
    items = handler.sequence_of(sequence)
    return NotImplemented if items is None else sequences.reversed_items(items)


def _zip(handler: "FrameworkHandler", *iterables: Any, strict: bool = False) -> Any:
    parts = [items for iterable in iterables if (items := handler.sequence_of(iterable))]
    if len(parts) == len(iterables):
        return sequences.zipped(*parts, strict=strict)
    return zip(*map(items_of, iterables), strict=strict)


def _sorted(handler: "FrameworkHandler", items: Any, /, *, key: Any = None, reverse: bool = False) -> Any:
    """An insertion sort that compares every pair, since no comparison can decide which to make next."""
    entries = [(item if key is None else key(item), item) for item in handler.sequence_of(items) or items]
    for end in range(1, len(entries)):
        for position in range(end, 0, -1):
            left, right = entries[position - 1 : position + 1]
            swap = _is_less(handler, left[0], right[0]) if reverse else _is_less(handler, right[0], left[0])
            entries[position - 1 : position + 1] = handler.select(swap, (right, left), (left, right))
    return [item for _, item in entries]


# By name, because `torch.export` replaces `max` and `min` while it runs, which may be when this module is imported.
STAGED_BUILTINS: dict[str, Callable[..., Any]] = {
    "all": _all,
    "any": _any,
    "bool": lambda handler, value: handler.truth(value),
    "enumerate": _enumerate,
    "float": functools.partial(_number, float),
    "int": functools.partial(_number, int),
    "len": _len,
    "max": functools.partial(_extreme, True),
    "min": functools.partial(_extreme, False),
    "print": lambda handler, *args, **kwargs: handler.print(args, kwargs),
    "range": sequences.range_of,
    "reversed": _reversed,
    "round": staged_round,
    "sorted": _sorted,
    "sum": _sum,
    "zip": _zip,
}
