"""Loops over datasets and their iterators, distributed or not."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.branches import Branches
from autograph.runtime.frameworks.handler import FrameworkHandler
from autograph.runtime.frameworks.loops import stage_with_carried_test
from autograph.runtime.state import Block, State, user_location

ITERABLES = (tf.data.Dataset, tf.data.Iterator, tf.distribute.DistributedDataset, tf.distribute.DistributedIterator)


def stage_for(handler: FrameworkHandler, iterable: Any, body: Block, stopped: Block | None, state: State) -> None:
    """Fetches at the start of each trip, so that after a `break` an iterator has lost no item."""
    if stopped is not None and isinstance(iterable, tf.distribute.DistributedDataset):
        # TensorFlow can deadlock as it drops a distributed iterator that was made in the graph and is not used up.
        raise StagingError(
            f"{user_location()}: TensorFlow cannot leave a loop over a distributed dataset early; "
            "call `iter` on the dataset outside `tf.function`, and loop over that"
        )
    iterator = iterable if hasattr(iterable, "get_next_as_optional") else iter(iterable)
    fetched: Any = True

    def trip() -> None:
        nonlocal fetched
        item = iterator.get_next_as_optional()
        fetched = item.has_value()
        Branches(handler, lambda: body(item.get_value()), lambda: None, state).stage(fetched)

    def goes_on() -> Any:
        return fetched if stopped is None else handler.predicate(fetched) & ~handler.predicate(stopped())

    stage_with_carried_test(handler, goes_on(), goes_on, trip, stopped, state)


def call_builtin(
    handler: FrameworkHandler, builtin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Any:
    """Returns `NotImplemented` unless a dataset needs something that a tensor does not."""
    if builtin not in (enumerate, zip, len) or not any(isinstance(argument, ITERABLES) for argument in args):
        return NotImplemented
    first, *others = args
    if isinstance(first, tf.data.Dataset):
        if builtin is enumerate:
            return first.enumerate(*others, **kwargs)
        if builtin is zip and all(isinstance(other, tf.data.Dataset) for other in others) and not kwargs.get("strict"):
            return tf.data.Dataset.zip(tuple(args))
        if builtin is len:
            size = first.cardinality()
            handler.check_that(size >= 0, TypeError("the dataset's length is infinite or unknown"))
            return handler.as_number(size, int)
    # Python's own would fetch items for ever while TensorFlow traces.
    raise StagingError(
        f"{user_location()}: TensorFlow cannot stage this `{builtin.__name__}`; "
        "apply it to plain datasets only, or keep a counter in the loop"
    )
