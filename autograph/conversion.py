"""The public functions of source conversion."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import FunctionType, MethodType
from typing import Any, TypeVar, overload

from autograph.callee_search import Instance, find_callees, known_arguments
from autograph.callees import resolver_for
from autograph.entities import map_functions, map_members, subclass_with, whole_bases
from autograph.listing import Listing, SourceMap
from autograph.loading import is_converted
from autograph.marks import mark, run_mode, undecorated
from autograph.plain_source import plain_code
from autograph.runtime.calls import py_func
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.run_mode import RunMode
from autograph.runtime.state import UNBOUND
from autograph.skipping import module_of

T = TypeVar("T")

_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


def is_disabled() -> bool:
    """Whether `AUTOGRAPH_DISABLE=1` asks for everything to run undecorated."""
    return os.environ.get("AUTOGRAPH_DISABLE", "").strip().lower() in ("1", "true", "yes", "on")


@dataclasses.dataclass(frozen=True)
class _Options:
    recursive: bool
    verbose: bool = False
    arg_values: Mapping[str, Any] | None = None
    arg_types: Mapping[str, type] | None = None

    def __post_init__(self) -> None:
        for name in ("arg_values", "arg_types"):
            if (given := getattr(self, name)) and not isinstance(given, Mapping):
                raise TypeError(f"{name} is a dict with the parameters' names for keys, not {given!r}")

    def callees(self, function: FunctionType, owner: Any) -> list[FunctionType]:
        if not self.recursive:
            return []
        return find_callees(function, known_arguments(function, owner, self.arg_values, self.arg_types))

    def listing(self, functions: Sequence[FunctionType], owner: Any) -> Listing:
        callees = [callee for function in functions for callee in self.callees(function, owner)]
        return Listing(list(dict.fromkeys([*functions, *callees])), self.recursive)

    def source_map(self, functions: Sequence[FunctionType], owner: Any) -> SourceMap:
        return SourceMap(functools.partial(self.listing, functions, owner))

    def convert_now(self, function: FunctionType, owner: Any = UNBOUND) -> FunctionType:
        original = undecorated(function)
        if run_mode(function) or is_converted(original.__code__) or module_of(original).startswith("autograph."):
            return function
        resolver = resolver_for(self.recursive, self.verbose, original)
        converted = resolver.convert(original)
        if self.arg_values or self.arg_types:
            for callee in self.callees(original, owner):
                resolver.resolve(callee)
        for name in functools.WRAPPER_ASSIGNMENTS:
            setattr(converted, name, getattr(function, name))
        vars(converted).update(vars(function), ag_source_map=self.source_map([original], owner))
        mark(converted, original)
        return converted

    def convert_when_called(self, function: FunctionType) -> Any:
        # A wrapper would not be a generator or coroutine function to those who ask.
        if function.__code__.co_flags & _RESUMABLE or run_mode(function):
            return self.convert_now(function)
        converted = functools.cache(functools.partial(self.convert_now, function))

        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                return converted()(*args, **kwargs)
            except BaseException as error:
                drop_own_frame(error)
                raise

        vars(wrapper)["ag_source_map"] = self.source_map([undecorated(function)], UNBOUND)
        mark(wrapper, function)
        return wrapper


@overload
def convert(
    recursive: bool = ..., verbose: bool = ..., arg_types: Mapping[str, type] | None = ...
) -> Callable[[T], T]: ...
@overload
def convert(recursive: T) -> T: ...
def convert(recursive: Any = True, verbose: bool = False, arg_types: Mapping[str, type] | None = None) -> Any:
    """Decorates a function, so that it is converted when it is first called. The parentheses are optional.

    On a class, it decorates each method that the class defines.

    Args:
        recursive: Whether to convert the functions that it calls as well.
        verbose: Whether to log the generated code to the `autograph` logger.
        arg_types: The classes of some parameters, whose methods are then converted along with the function.
    """
    if not isinstance(recursive, int):
        return convert(verbose=verbose, arg_types=arg_types)(recursive)
    options = _Options(bool(recursive), verbose, arg_types=arg_types)

    def convert_method(function: FunctionType) -> Any:
        plain_code(undecorated(function))  # a method without source is left as it is
        return options.convert_when_called(function)

    def decorate(entity: Any) -> Any:
        if is_disabled():
            return entity
        if not isinstance(entity, type):
            return map_functions(entity, options.convert_when_called)
        for name, member in map_members(entity, convert_method, [entity]).items():
            setattr(entity, name, member)
            if isinstance(member, functools.cached_property):
                member.__set_name__(entity, name)
        return entity

    return decorate


def to_graph(
    entity: Any,
    recursive: bool = True,
    verbose: bool = False,
    arg_values: Mapping[str, Any] | None = None,
    arg_types: Mapping[str, type] | None = None,
    partial_types: Iterable[type] | None = None,
) -> Any:
    """Converts a function, method, property, partial, callable object or class at once.

    Args:
        entity: What to convert. A class gives a subclass with converted methods.
        recursive: Whether to convert the functions that it calls as well, each on first use.
        verbose: Whether to log the generated code to the `autograph` logger.
        arg_values: Values of some parameters, through which callees are found and converted ahead of time.
        arg_types: Classes of some parameters, used in the same way.
        partial_types: Base classes whose methods are converted only as converted code calls them.

    Raises:
        ConversionError: The source cannot be found, or is not that of the running code.
    """
    if is_disabled():
        return entity
    options = _Options(recursive, verbose, arg_values, arg_types)
    owner = _owner(entity)
    transform = functools.partial(options.convert_now, owner=owner)
    if not isinstance(entity, type):
        return map_functions(entity, transform)
    partial_types = list(partial_types or ())
    members = map_members(entity, transform, whole_bases(entity, partial_types))
    converted: Any = subclass_with(entity, members)
    type.__setattr__(converted, "ag_source_map", options.source_map(_functions_in(entity, partial_types), owner))
    return converted


def to_code(
    entity: Any,
    recursive: bool = True,
    arg_values: Mapping[str, Any] | None = None,
    arg_types: Mapping[str, type] | None = None,
    partial_types: Iterable[type] | None = None,
    indentation: str = "    ",
) -> str:
    """The generated code, as a module that runs under `exec` in the function's globals.

    With `recursive`, it also holds the callees that can be found without running anything. `indentation` is one
    level of it; the other arguments are those of `to_graph`.
    """
    if not (isinstance(indentation, str) and indentation) or indentation.strip(" \t"):
        raise ValueError(f"indentation must be spaces or tabs, not {indentation!r}")
    options = _Options(recursive, False, arg_values, arg_types)
    entity = getattr(entity, "python_function", entity)  # of a staged function
    return options.listing(_functions_in(entity, list(partial_types or ())), _owner(entity)).indented(indentation)


def _owner(entity: Any) -> Any:
    """What the first parameter of the functions in `entity` is known to be."""
    if isinstance(entity, type):
        return Instance(entity)
    called = map_functions(entity, lambda function: function)
    return called.__self__ if type(called) is MethodType else UNBOUND


def _functions_in(entity: Any, partial_types: Sequence[type]) -> list[FunctionType]:
    functions = []

    def note(function: FunctionType) -> FunctionType:
        original = undecorated(function)
        if not is_converted(original.__code__):
            plain_code(original)  # raises if there is no source
        functions.append(original)
        return function

    if isinstance(entity, type):
        map_members(
            entity, lambda method: method if run_mode(method) else note(method), whole_bases(entity, partial_types)
        )
    else:
        map_functions(entity, note)
    return functions


@overload
def do_not_convert(run_as: RunMode = ..., return_dtypes: Any = ...) -> Callable[[T], T]: ...
@overload
def do_not_convert(run_as: T) -> T: ...
def do_not_convert(run_as: Any = RunMode.GRAPH, return_dtypes: Any = None) -> Any:
    """Decorates a function, so that converted and staged code call it as it is. The parentheses are optional.

    Args:
        run_as: `RunMode.GRAPH` calls it on whatever it is given. `RunMode.PY_FUNC` calls it on real values, each
            time that the graph runs.
        return_dtypes: For `PY_FUNC`: the dtype or `ArraySpec` of the result, or a sequence of them for several.
            With `None`, the function is run for its effects.
    """
    if callable(run_as) or isinstance(run_as, classmethod | property):
        return do_not_convert(return_dtypes=return_dtypes)(run_as)
    if not isinstance(run_as, RunMode):
        raise TypeError(f"run_as must be RunMode.GRAPH or RunMode.PY_FUNC, not {run_as!r}")
    if return_dtypes is not None and run_as is not RunMode.PY_FUNC:
        raise ValueError("return_dtypes describes the result of a RunMode.PY_FUNC call; pass run_as=RunMode.PY_FUNC")

    def wrap(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            try:
                if run_as is RunMode.PY_FUNC:
                    return py_func(function, args, kwargs, return_dtypes)
                return function(*args, **kwargs)
            except BaseException as error:
                drop_own_frame(error)
                raise

        mark(wrapper, function, (run_as, return_dtypes))
        return wrapper

    def decorate(entity: Any) -> Any:
        if isinstance(entity, type):
            raise TypeError("do_not_convert decorates functions; put it on the methods, or use skip_modules")
        is_descriptor = isinstance(entity, staticmethod | classmethod | property)
        if not (is_descriptor or callable(entity)):
            raise TypeError(f"do_not_convert decorates functions, not {entity!r}")
        if is_disabled():
            return entity
        return map_functions(entity, wrap) if is_descriptor else wrap(entity)

    return decorate


def converted_call(f: Callable[..., T], args: Iterable[Any], kwargs: Mapping[str, Any] | None = None) -> T:
    """Calls `f` as converted code would: converted, unless it is from a skipped library or has no source."""
    callee: Callable[..., T] = f if is_disabled() else resolver_for(recursive=True).resolve(f)
    try:
        return callee(*args, **kwargs or {})
    except BaseException as error:
        drop_own_frame(error)
        raise
