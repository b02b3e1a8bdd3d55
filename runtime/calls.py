"""The calls that a handler may take over: builtins, and functions that run as `RunMode.PY_FUNC`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from autograph.runtime.dispatch import OVERLOADED_BUILTINS, PLAIN_TYPES, block_handler, handler_among
from autograph.runtime.own_frames import drop_own_frame

_REDUCERS = (all, any, max, min, sorted, sum)


def _overload(builtin: Callable[..., Any]) -> Callable[..., Any]:
    is_reducer, is_print = builtin in _REDUCERS, builtin is print
    never_staged = PLAIN_TYPES - {list, tuple} if is_reducer else PLAIN_TYPES

    def overloaded(*args: Any, **kwargs: Any) -> Any:
        try:
            for arg in args:
                if type(arg) not in never_staged:
                    break
            else:
                if not (kwargs or is_print):
                    return builtin(*args)
            operands: Iterable[Any] = args
            if is_reducer and args and type(args[0]) in (list, tuple):
                operands = (*args[0], *args[1:])
            if kwargs:
                operands = (*operands, *kwargs.values())
            handler = None if PLAIN_TYPES.issuperset(map(type, operands)) else handler_among(operands)
            if is_print and handler is None:
                handler = block_handler.get()
            return builtin(*args, **kwargs) if handler is None else handler.call_builtin(builtin, args, kwargs)
        except BaseException as error:
            drop_own_frame(error)
            raise

    return overloaded


OVERLOADS = {builtin: _overload(builtin) for builtin in OVERLOADED_BUILTINS}


def py_func(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], return_dtypes: Any) -> Any:
    """Calls `function` now or, if an argument or the block around the call is staged, when the graph runs."""
    try:
        handler = handler_among(_leaves([*args, *kwargs.values()])) or block_handler.get()
        return function(*args, **kwargs) if handler is None else handler.py_func(function, args, kwargs, return_dtypes)
    except BaseException as error:
        drop_own_frame(error)
        raise


def _leaves(value: Any) -> Iterator[Any]:
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if not isinstance(value, list | tuple | dict):
            yield value
        elif id(value) not in seen:
            seen.add(id(value))
            pending += value.values() if isinstance(value, dict) else value
