"""The calls that a handler may take over: builtins, and functions that run as `RunMode.PY_FUNC`."""

import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import GeneratorType
from typing import Any

from autograph.runtime.dispatch import (
    OVERLOADED_BUILTINS,
    PLAIN_TYPES,
    Handler,
    block_handler,
    handler_among,
    handler_of,
    has_handlers,
    leaves,
)
from autograph.runtime.own_frames import drop_own_frame, drop_own_frames
from autograph.runtime.text import FLAT_TYPES, refuse_traced_text

_REDUCERS = (all, any, max, min, sorted, sum)
_DICT_VALUES: type[Iterable[Any]] = type({}.values())
_LAZY_TYPES = (GeneratorType, map, filter, zip, enumerate)


def _overload(builtin: Callable[..., Any]) -> Callable[..., Any]:
    is_reducer, is_print = builtin in _REDUCERS, builtin is print
    tests_items, compares_items = builtin in (all, any), builtin in (max, min, sorted)
    never_staged = PLAIN_TYPES - {list, tuple} if is_reducer else PLAIN_TYPES

    def overloaded(*args: Any, **kwargs: Any) -> Any:
        try:
            for arg in args:
                if type(arg) not in never_staged:
                    break
            else:
                if not (kwargs or is_print):
                    return builtin(*args)
            if not has_handlers():
                return builtin(*args, **kwargs)
            operands: Sequence[Any] = args
            if is_print:
                for arg in args:
                    refuse_traced_text(arg)
                operands = tuple(leaves(args))
            elif is_reducer and args and type(args[0]) in (list, tuple, _DICT_VALUES):
                operands = (*args[0], *args[1:])
            if kwargs:
                operands = (*operands, *kwargs.values())
            is_flat = FLAT_TYPES.issuperset(map(type, operands))
            handler = None if is_flat else handler_among(operands)
            if is_print and handler is None:
                handler = block_handler.get()
            if handler is not None:
                return handler.call_builtin(builtin, args, kwargs)
            if tests_items and len(args) == 1 and not kwargs and type(args[0]) in _LAZY_TYPES:
                return _any_or_all(builtin, args[0])
            if compares_items and not is_flat:
                if len(args) == 1:
                    return _by_score(builtin, args[0], kwargs)
                if args and builtin is not sorted and "default" not in kwargs:
                    return _by_score(builtin, args, kwargs)
            return builtin(*args, **kwargs)
        except BaseException as error:
            args = operands = arg = ()  # the error may keep this frame, and a generator is to close now
            drop_own_frames(error)
            raise

    return overloaded


def _any_or_all(builtin: Callable[..., Any], items: Any) -> Any:
    """Python's own takes the items up to the first staged one."""
    staged: list[Any] = []

    def is_plain(item: Any) -> bool:
        if type(item) not in PLAIN_TYPES and (handler := handler_of(item)) is not None:
            staged.extend((handler, item))
        return not staged

    result = builtin(itertools.takewhile(is_plain, items))
    return staged[0].call_builtin(builtin, [staged[0].remaining_items(staged[1], items)], {}) if staged else result


def with_key(key: Any, resolve: Callable[[Any], Any]) -> Any:
    """The `key` of `min`, `max` or `sorted`, converted if it may be given a staged value."""
    return resolve(key) if has_handlers() else key


def _by_score(builtin: Callable[..., Any], items: Iterable[Any], kwargs: dict[str, Any]) -> Any:
    """`min`, `max` or `sorted`, where only the items themselves, or their keys, can tell whether any is staged."""
    key, score = kwargs.get("key"), operator.itemgetter(0)
    scored = ((item if key is None else key(item), item) for item in items)
    kwargs = kwargs | {"key": score}
    staged: list[Any] = []

    def is_plain(pair: tuple[Any, Any]) -> bool:
        if (handler := _handler_of_score(pair[0])) is not None:
            staged.extend((handler, pair))
        return not staged

    if builtin is sorted:
        pairs = list(scored)
        if all(map(is_plain, pairs)):
            return [item for _, item in builtin(pairs, **kwargs)]
        return [item for _, item in staged[0].call_builtin(builtin, [pairs], kwargs)]
    best = builtin(itertools.takewhile(is_plain, scored), **kwargs | {"default": None})
    if staged:
        best = staged[0].call_builtin(builtin, [[*([best] if best else []), staged[1], *scored]], kwargs)
    return best[1] if best else builtin((), **kwargs)


def _handler_of_score(score: Any) -> Handler | None:
    if type(score) in FLAT_TYPES or (type(score) is tuple and FLAT_TYPES.issuperset(map(type, score))):
        return None
    return handler_among(leaves(score)) if issubclass(type(score), tuple | list) else handler_of(score)


OVERLOADS = {builtin: _overload(builtin) for builtin in OVERLOADED_BUILTINS}


def py_func(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], return_dtypes: Any) -> Any:
    """Calls `function` now or, if an argument or the block around the call is staged, when the graph runs."""
    try:
        handler = handler_among(leaves([*args, *kwargs.values()])) or block_handler.get()
        return function(*args, **kwargs) if handler is None else handler.py_func(function, args, kwargs, return_dtypes)
    except BaseException as error:
        drop_own_frame(error)
        raise
