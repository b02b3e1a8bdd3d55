"""Tells whether the code being traced is really reached.

Under `vmap`, both branches of a `cond` run for every lane, and so does a loop's body for lanes that have finished.
Their results are dropped, but their prints, their failures and their endless loops would not be.
"""

import functools
import operator
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from autograph.runtime.frameworks.statement import setting

_conditions: ContextVar[tuple[Callable[[], Any], ...]] = ContextVar("conditions", default=())


def only_where(condition: Callable[[], Any]) -> AbstractContextManager[None]:
    """`condition` is called only if something inside asks, so most graphs do not change."""
    return setting(_conditions, (*_conditions.get(), condition))


def is_reached() -> Any:
    """A staged boolean, or `True` outside all staged control flow."""
    conditions = [test for condition in _conditions.get() if (test := condition()) is not True]
    return functools.reduce(operator.and_, conditions) if conditions else True
