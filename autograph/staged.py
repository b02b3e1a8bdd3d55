"""`ag.function`: a callable that traces on first use and runs compiled code from then on."""

from __future__ import annotations

import functools
import json
import reprlib
from collections.abc import Callable, Mapping, Sequence
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, Protocol, Self, TypeVar, overload

from autograph import pickling, staging_source
from autograph.conversion import is_disabled
from autograph.entities import map_functions
from autograph.runtime import numpy_ops, python_ops  # noqa: F401  (they register their implementations)
from autograph.runtime.calling import parameters
from autograph.runtime.calling.cache import MOST_TRACES, Cache, check_backend, fits
from autograph.runtime.calling.concrete import ConcreteFunction
from autograph.runtime.calling.methods import BoundFunction
from autograph.runtime.calling.signatures import Signature
from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.types import OBJECT, ArrayType
from autograph.runtime.locks import TRACING
from autograph.runtime.trace_types.instances import InstanceType
from autograph.runtime.tracebacks import start_at_users_frame
from autograph.runtime.tracing import outside, unconverted
from autograph.runtime.tracing.context import is_tracing
from autograph.runtime.tracing.guards import History, Path
from autograph.runtime.tracing.trace import Trace, trace_call

P = ParamSpec("P")
Q = ParamSpec("Q")
R = TypeVar("R")
K = TypeVar("K")
V = TypeVar("V")

_LONGEST_HISTORY = 100_000


class _Frontend:
    convert = staticmethod(staging_source.convert_for_staging)
    generator_at = staticmethod(staging_source.generator_at)
    run_mode = staticmethod(staging_source.run_mode)
    is_skipped = staticmethod(staging_source.is_skipped)

    def undecorated(self, function: Any) -> Any:
        return function.python_function if type(function) is Function else staging_source.undecorated(function)


def _remembered(recent: dict[K, V], key: K, make: Callable[[], V]) -> V:
    with TRACING.lock:
        if key not in recent:
            recent[key] = make()
            if len(recent) > MOST_TRACES:
                del recent[next(iter(recent))]
        return recent[key]


class Function(Generic[P, R]):
    """A staged function.

    Attributes:
        python_function: The undecorated function.
        trace_count: How many times it has been traced.
    """

    # `__call__` is a slot, so that a call goes straight to compiled code.
    __slots__ = ("__call__", "__dict__", "__weakref__")

    def __init__(
        self, python_function: Callable[P, R], backend: str, input_signature: Sequence[Any] | None = None
    ) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self.backend = backend
        self.input_signature = input_signature
        self.trace_count = 0
        self._name = parameters.name_of(python_function)
        self._history: History = {}
        self._by_keywords: dict[tuple[str, ...], Cache] = {}
        self._concrete: dict[tuple[Signature, str], ConcreteFunction] = {}
        self._by_receiver: dict[type, ConcreteFunction] = {}
        self._declared: ConcreteFunction | None = None
        self._by_position = Cache(self._name, backend, self._tracer_for(()), self._miss, self)
        if input_signature is None:
            return
        if parameters.lacks_self(python_function, input_signature):
            parameters.declared_signature(MethodType(python_function, self), input_signature)  # to fail early
            self.__call__ = self._call_declared_method  # type: ignore[assignment]
        else:
            signature = parameters.declared_signature(python_function, input_signature)
            self.__call__ = self._declared = self._new_concrete(python_function, signature)  # type: ignore[method-assign]

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(
        self: Function[Concatenate[Any, Q], R], instance: object, owner: type | None = None
    ) -> BoundFunction[Q, R]: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else BoundFunction(self, instance)

    def __repr__(self) -> str:
        return f"<staged {self.python_function!r}>"

    if TYPE_CHECKING:  # it would accept any attribute if it saw `__getattr__`

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    else:

        def __getattr__(self, name: str) -> Any:
            if name == "__annotations__":  # from Python 3.14 they are computed on demand, so `wraps` leaves them
                return self.python_function.__annotations__
            is_concrete = name in ("graph", "explain", "prune", "freeze", "signature", "captured_values")
            advice = f"; it has a graph for each type of arguments, so use get_concrete_function(...).{name}"
            raise AttributeError(
                f"a staged function has no attribute {name!r}{advice * is_concrete}", name=name, obj=self
            )

    def __reduce__(self) -> tuple[Any, ...]:
        return pickling.reduce(self)

    @functools.cached_property
    def _for_pickle(self) -> Callable[..., Any]:
        return pickling.findable_copy(self.python_function, "_for_pickle")

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """The function for arguments of exactly these types. A spec stands for any value that fits it.

        With an `input_signature`, it needs no arguments.
        """
        if self._declared is None:
            concrete = self._concrete_for(*parameters.signature_for_call(self.python_function, args, kwargs))
        else:
            concrete = self._declared
            concrete.signature.check(self._name, args, kwargs)
        concrete.current()  # traces now, so that an error comes from here
        return concrete

    def concrete_method(self, instance: object, args: Sequence[Any], kwargs: Mapping[str, Any]) -> ConcreteFunction:
        method = MethodType(self.python_function, instance)
        if self.input_signature is None:
            signature = parameters.signature_for_call(method, args, kwargs)[0]
        else:
            signature = parameters.declared_signature(method, self.input_signature)
            signature.check(self._name, args, kwargs)
        concrete = self._new_concrete(method, signature)
        concrete.current()
        return concrete

    def _concrete_for(self, signature: Signature, values: Sequence[Any]) -> ConcreteFunction:
        def make() -> ConcreteFunction:
            traces = self._cache_for(signature.keywords).traces
            known = next((trace for trace in traces if _is_exact(trace) and fits(trace, values)), None)
            return self._new_concrete(self.python_function, signature, known)

        try:
            # Equal dict types may differ in their order, which shows in the graph and in their JSON.
            key = signature, json.dumps([type.to_json() for type in signature.types])
        except TypeError:  # it holds a live object, which must not be kept
            return make()
        return _remembered(self._concrete, key, make)

    def _new_concrete(
        self,
        function: Callable[..., Any],
        signature: Signature,
        trace: Trace | None = None,
        keeps_examples: bool = True,
    ) -> ConcreteFunction:
        history: History = {}  # its own, so that what other calls passed does not loosen its types

        def make_trace(arguments: Sequence[Any]) -> Trace:
            made = self._trace(function, signature.keywords, history, arguments)
            if function is self.python_function and self.input_signature is None:
                self._cache_for(signature.keywords).add(made)
            return made

        concrete = ConcreteFunction(self._name, signature, self.backend, make_trace, trace, keeps_examples)
        if function is self.python_function and self.input_signature is not None:
            concrete.call_while_tracing = self._inline
        return concrete

    def _call_declared_method(self, receiver: object, /, *args: Any, **kwargs: Any) -> Any:
        def make() -> ConcreteFunction:
            specs = [InstanceType(receiver), *(self.input_signature or ())]
            signature = parameters.declared_signature(self.python_function, specs)
            return self._new_concrete(self.python_function, signature, keeps_examples=False)

        if is_tracing():
            return self._inline((receiver, *args), kwargs)
        concrete = self._by_receiver.get(type(receiver)) or _remembered(self._by_receiver, type(receiver), make)
        return concrete(receiver, *args, **kwargs)

    def _cache_for(self, keywords: tuple[str, ...]) -> Cache:
        if not keywords:
            return self._by_position
        last_link = functools.partial(self._serve, keywords)
        make = functools.partial(Cache, self._name, self.backend, self._tracer_for(keywords), last_link)
        return _remembered(self._by_keywords, keywords, make)

    def _miss(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if not kwargs:
                return self._serve((), *args)
            keywords = (*kwargs,)
            cache = self._by_keywords.get(keywords) or self._cache_for(keywords)
            return cache.head(*args, *kwargs.values())
        except Exception as error:
            start_at_users_frame(error)
            raise

    def _serve(self, keywords: tuple[str, ...], *args: Any) -> Any:
        if not is_tracing():
            return self._cache_for(keywords).serve(*args)
        count = len(args) - len(keywords)
        return self._inline(args[:count], dict(zip(keywords, args[count:], strict=True)))

    def _inline(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Unconverted code has called it during another function's trace."""
        with unconverted.running(is_unconverted=False):
            staged = outside.read(self, boxed(self), Path(self._name, root=id(self)))
        return unconverted.route("call", staged, args, kwargs)

    def _tracer_for(self, keywords: Sequence[str]) -> Callable[[Sequence[Any]], Trace]:
        return functools.partial(self._trace, self.python_function, keywords, self._history)

    def _trace(
        self, function: Callable[..., Any], keywords: Sequence[str], history: History, arguments: Sequence[Any]
    ) -> Trace:
        with TRACING.lock:
            if len(history) > _LONGEST_HISTORY:
                history.clear()
            trace = trace_call(function, arguments, keywords, _Frontend(), history)
            self.trace_count += 1
            return trace


def _is_exact(trace: Trace) -> bool:
    """Whether it has generalised nothing about its arguments."""
    return not any(
        each.python or each.type == OBJECT or (isinstance(each.type, ArrayType) and None in each.type.shape)
        for each in trace.inputs
        if each.path.argument is not None
    )


class _Decorator(Protocol):
    def __call__(self, fn: Callable[P, R], /) -> Function[P, R]: ...


@overload
def function(
    fn: Callable[P, R], backend: str = "native", input_signature: Sequence[Any] | None = None
) -> Function[P, R]: ...
@overload
def function(fn: None = None, backend: str = "native", input_signature: Sequence[Any] | None = None) -> _Decorator: ...
def function(
    fn: Callable[..., Any] | None = None, backend: str = "native", input_signature: Sequence[Any] | None = None
) -> Any:
    """Stages a function: it gives the same answers, from one compiled graph that holds all its paths.

    Args:
        fn: Left out when this is used as a decorator with options.
        backend: What runs the graph.
        input_signature: One spec for each parameter. It fixes one trace, to which arguments are converted.
    """
    check_backend(backend)
    if not isinstance(input_signature, list | tuple | None):
        raise TypeError(f"input_signature is a list with one spec for each parameter, not {input_signature!r}")
    decorate = functools.partial(function, backend=backend, input_signature=input_signature)
    if fn is None:
        return decorate
    if isinstance(fn, staticmethod | classmethod | property):
        return map_functions(fn, decorate)
    if isinstance(fn, type):
        raise TypeError(f"function() cannot stage the class {fn.__name__}; put @ag.function on its methods")
    if not callable(fn):
        advice = f"write backend={fn!r}" if isinstance(fn, str) else "pass the function itself, without calling it"
        raise TypeError(f"function() takes a callable, not {reprlib.repr(fn)}; {advice}")
    return fn if is_disabled() else Function(fn, backend, input_signature)
