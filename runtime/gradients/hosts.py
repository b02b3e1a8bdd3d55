"""What a host call does with the numbers and arrays that it is given."""

import collections
import heapq
import operator
from types import FunctionType
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Const, Node
from autograph.runtime.graph.printer import describe
from autograph.runtime.numpy_ops.composing import numpys_answer
from autograph.runtime.python_ops import container_methods
from autograph.runtime.tracing import boxing, classes, host, values
from autograph.runtime.tracing.context import current


def own_object(number: Any) -> Any:
    """The number under an identity that nothing shares. As a host call, it also keeps passes from boxing it anew."""
    return -operator.neg(number)


_CONTAINERS = (list, tuple, dict, collections.deque, collections.OrderedDict, collections.defaultdict)
_MOVERS = (
    *(*_CONTAINERS, iter, next, reversed, setattr, object.__setattr__, own_object),
    *(operator.getitem, operator.setitem, operator.delitem, operator.mul),
    *(heapq.heappush, heapq.heappop, heapq.heappushpop, heapq.heapreplace),
    *(boxing.make_record, classes.blank_instance, values.assemble, container_methods._sort_by),
)
_JOINERS = (np.array, np.stack, np.concatenate, np.vstack, np.hstack, np.dstack, np.column_stack)
_READERS = (print, format, str, repr, str.join, len, bool, isinstance, numpys_answer)


def _function(node: Node) -> Any:
    return node.inputs[0].value if isinstance(node.inputs[0], Const) else None


def _is_among(node: Node, functions: tuple[Any, ...]) -> bool:
    return any(_function(node) is function for function in functions)


def only_moves(node: Node) -> bool:
    """Whether it puts the very same objects into containers or takes them out. Other calls have a `reason`."""
    is_method = getattr(_function(node), "__objclass__", None) in _CONTAINERS
    return node.attrs.get("reason") is None and (is_method or _is_among(node, _MOVERS))


def joins(node: Node) -> bool:
    """Whether each element of its result is a copy of one in its first argument, a sequence."""
    return node.attrs.get("reason") is None and _is_among(node, _JOINERS)


def gives_own_object(node: Node) -> bool:
    return _function(node) is own_object


def may_write(node: Node) -> bool:
    is_ours = getattr(_function(node), "__module__", None) in (f"{__package__}.ledger", f"{__package__}.stashes")
    return not (is_ours or only_moves(node) or joins(node) or _is_among(node, _READERS))


def _callee(node: Node) -> Any:
    """Behind any wrapper of ours. `None` if it is known only when the graph runs."""
    known = (value.value if isinstance(value, Const) else None for value in node.inputs)
    return next(each for each in known if each is not numpys_answer and each is not host._quietly)


def may_read_outside_state(node: Node) -> bool:
    tracer, function = current(), _callee(node)
    is_users = function is None or (isinstance(function, FunctionType) and not tracer.frontend.is_skipped(function))
    return is_users and tracer.lessons.volatile


def name_of(node: Node) -> str:
    function = _callee(node)
    return "this function" if function is None else f"`{describe(function)}`"
