"""`ag.grad`, `ag.value_and_grad` and `ag.register_gradient`."""

import functools
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any

from autograph import marks
from autograph.runtime.calling.concrete import ConcreteFunction
from autograph.runtime.gradients import registered, staging
from autograph.runtime.tracing.registry import primitive
from autograph.staged import Function, function


def grad(fn: Callable[..., Any], argnums: int | Sequence[int] = 0, backend: str | None = None) -> Callable[..., Any]:
    """Makes a staged function that calls `fn` and returns the gradient of its result, a real scalar.

    Args:
        fn: A plain or a staged function. Its effects happen once for each call.
        argnums: The position of the argument to differentiate by; with a tuple, the gradients come as a tuple.
            The argument is a number, an array, or nested tuples, lists, dicts and dataclasses of them.
        backend: By default that of `fn` if it is staged, else "native".
    """
    return _staged_gradient(fn, argnums, backend, with_value=False)


def value_and_grad(
    fn: Callable[..., Any], argnums: int | Sequence[int] = 0, backend: str | None = None
) -> Callable[..., tuple[Any, Any]]:
    """Like `grad`, but the function returns the pair of `fn`'s result and its gradient."""
    return _staged_gradient(fn, argnums, backend, with_value=True)


def register_gradient(fn: Callable[..., Any], vjp: Callable[..., Any]) -> None:
    """Gives calls of `fn` a gradient of your own, in place of that of its body.

    Args:
        fn: Any function, including one that runs on the host.
        vjp: `vjp(cotangent, result, *args)` gives a tuple with one cotangent for each argument, or `None` where it
            is zero. It is staged like any other function.
    """
    if not (callable(fn) and callable(vjp)):
        raise TypeError(f"register_gradient() takes two callables, not {fn!r} and {vjp!r}")
    registered.register(marks.undecorated(fn.python_function if isinstance(fn, Function) else fn), vjp)


def _staged_gradient(fn: Callable[..., Any], argnums: Any, backend: str | None, with_value: bool) -> Function[..., Any]:
    if not callable(fn):
        raise TypeError(f"a gradient is of a callable, not of {fn!r}")
    if isinstance(fn, ConcreteFunction) and not registered.has_rule(fn):
        raise TypeError(f"a gradient is of a plain or staged function, not of {fn!r}; pass the one that it came from")
    positions = staging.positions_of(argnums)
    task = fn, positions if isinstance(argnums, tuple | list) else positions[0], with_value
    gradient = functools.partial(staging.evaluate, task)
    gradient.__name__ = f"{'value_and_' * with_value}grad_of_{getattr(fn, '__name__', 'function')}"  # type: ignore[attr-defined]
    backend = backend or (fn.backend if isinstance(fn, Function) else "native")
    function(backend=backend)  # checks the name
    return Function(gradient, backend)  # even with staging disabled, as a gradient has no undecorated form


def _while_tracing(with_value: bool, fn: Any, argnums: Any = 0, backend: Any = None) -> Any:
    return MethodType(staging.evaluate, (fn, argnums, with_value))


primitive(grad)(functools.partial(_while_tracing, False))
primitive(value_and_grad)(functools.partial(_while_tracing, True))
