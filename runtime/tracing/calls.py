"""Decides what a call becomes: traced code, a staged implementation, a constant, or a host call."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from autograph.runtime.errors import ConversionError
from autograph.runtime.graph.ir import next_serial
from autograph.runtime.tracing import (
    attributes,
    classes,
    constants,
    control,
    cursors,
    effort,
    functions,
    host_rules,
    lifetimes,
    outside_records,
    recursion,
    registry,
    unconverted,
)
from autograph.runtime.tracing.context import NeedsConversion, NotNative, current, is_ours, refuse, with_targets
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import UNBOUND, Boxed, Choice, Number, Staged, class_of

DEEPEST_CALLS = 200


class Frame(NamedTuple):
    function: functions.Function
    values: Sequence[Any]
    key: Hashable  # equal for calls that differ only in their data
    began: int

    @property
    def scope(self) -> Any:
        """Where the running code finds outer names."""
        return self.function.scope if isinstance(self.function, functions.Closure) else self.function


def call(function: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Any:
    kwargs = kwargs or {}
    if interceptor := current().interceptor:
        return interceptor(function, args, kwargs, lambda: _dispatch(function, args, kwargs))
    return _dispatch(function, args, kwargs)


def _dispatch(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if isinstance(function, Choice):
        return control.each_option(function, lambda option: call(option, args, kwargs))
    if isinstance(function, types.MethodType):
        return call(function.__func__, (function.__self__, *args), kwargs)
    if isinstance(function, functions.OutsideFunction):
        return _call_outside_function(function, args, kwargs)
    if isinstance(function, functions.Function):
        return enter(function, functions.bound_or_fail(function, args, kwargs))
    if isinstance(function, Staged):
        return _call_object(function, args, kwargs)
    if isinstance(function, types.FunctionType) and is_ours(function.__code__.co_filename):
        if not registry.is_implemented(function):
            return call(functions.Composite(function), args, kwargs)
    if isinstance(function, type) and classes.is_traceable(function):
        return classes.construct(function, args, kwargs)
    if any(function is maker for maker in (zip, enumerate, reversed)):
        choices = [each for each in args if isinstance(each, Choice)]
        if choices and all(map(cursors.is_choice_of_like_sequences, choices)):
            return call_implementation(function, args, kwargs)  # an iterator for each option could not be merged
    return _call_compiled(function, *args, **kwargs)


def _call_outside_function(function: functions.OutsideFunction, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    frontend = current().frontend
    if marked := frontend.run_mode(function.real):
        return unconverted.call(function, *marked, args, kwargs)
    try:
        frontend.convert(function.real)
    except ConversionError:
        if not current().calls:
            raise
        return host_rules.call_unknown(function, args, kwargs, f"{function.path} has no source")
    return enter(function, functions.bound_or_fail(function, args, kwargs))


def _call_object(function: Staged, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if isinstance(function, Record) and function.cls is functools.partial:
        target, leading, keywords = (function.get(name) for name in ("func", "args", "keywords"))
        keywords = outside_records.as_record(keywords)
        return call(target, (*leading, *args), {**{key: keywords.get(key) for key in keywords.keys()}, **kwargs})
    method = classes.special_method(function, "__call__")
    if method is not None:
        return call(method, args, kwargs)
    if isinstance(function, Boxed):
        return host_rules.call_unknown(function, args, kwargs, "the function is known only when the graph runs")
    classes.type_error("{} object is not callable", function)


@control.on_options
def _call_compiled(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (result := constants.try_call(function, args, kwargs)) is not UNBOUND:
        return result
    declined = "has no native form"
    if implementation := registry.implementation_of(function):
        operands = args
    elif implementation := registry.implementation_for_instances(function):
        operands = (function, *args)
    if implementation and host_rules.meets_foreign_array(function, (*args, *kwargs.values())):
        declined = "is not native on a Python object"
    elif implementation:
        try:
            return _run(implementation, operands, kwargs)
        except NotNative as reason:
            if implementation.function is function:
                raise  # a helper of a composite, so it is the composite that declines
            if isinstance(reason, NeedsConversion) and any(arg is reason.operand for arg in args):
                operand, converted = reason.operand, call(reason.convert, [reason.operand])
                return _call_compiled(function, *(converted if arg is operand else arg for arg in args), **kwargs)
            declined = f"is not native {reason}"
    if getattr(function, "__objclass__", None) is np.ndarray and args and isinstance(args[0], Number):
        function = getattr(np.generic, function.__name__, function)  # a scalar borrows only the staged methods
    return host_rules.call(function, args, kwargs, declined)


def call_implementation(target: Any, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None) -> Any:
    """Like `call`, but raises `NotNative` in place of a host call."""
    implementation = registry.implementation_of(target)
    assert implementation is not None
    return _run(implementation, args, kwargs or {})


def _run(implementation: registry.Implementation, args: Any, kwargs: Mapping[str, Any]) -> Any:
    tracer, function = current(), implementation.function
    if implementation.is_composite:
        assert isinstance(function, types.FunctionType)
        staged = functions.Composite(function)
        values = functions.bind(staged, args, kwargs)
        if isinstance(values, str):
            raise NotNative("with these arguments")
        arrivals = len(tracer.arrivals)
        try:
            return enter(staged, values)
        except NotNative:
            tracer.take_back_arrivals(arrivals)
            raise
    try:
        signature(function).bind(*args, **kwargs)
    except TypeError:
        raise NotNative("with these arguments") from None
    return function(*args, **kwargs)


signature = functools.cache(inspect.signature)


def enter(function: functions.Function, values: Sequence[Any]) -> Any:
    """Traces a function's body in place, unless it is recursive."""
    key = recursion.key_of(function, values)
    if recursion.is_recursive(key, values):
        return recursion.call(key, lambda arguments: inline(function, arguments, key), values)
    return inline(function, values, key)


def inline(function: functions.Function, values: Sequence[Any], key: Hashable) -> Any:
    entry = functions.positional_entry(function)
    return effort.resuming(lambda: in_frame(Frame(function, values, key, next_serial()), lambda: entry(*values)))


def in_frame(frame: Frame, body: Callable[[], Any]) -> Any:
    calls = current().calls
    if len(calls) >= DEEPEST_CALLS:
        refuse(f"calls nest more than {DEEPEST_CALLS} deep", "pass arrays or numbers to the recursion, not objects")

    def run(done: Any) -> Any:
        return with_targets(body, return_=done, break_=None, continue_=None, in_comprehension=False)

    calls.append(frame)
    try:
        effort.count_copy()
        return lifetimes.holding_variables(lambda: control.scope(run))
    finally:
        calls.pop()


def call_method(receiver: Any, name: str, *args: Any, **kwargs: Any) -> Any:
    return call(attributes.get_attr(receiver, name), args, kwargs)


def is_callable(value: Any) -> bool:
    cls = class_of(value)
    return cls is not None and any("__call__" in vars(base) for base in cls.__mro__)
