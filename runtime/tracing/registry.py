"""The staged implementations of compiled and library functions.

A `primitive` runs while tracing, on staged values, and emits nodes. A `composite` is ordinary Python and NumPy
that is converted and traced like the user's own code. Either may raise `NotNative` before it has had any effect,
or not accept the call's arguments; then the real function is called on the host.
"""

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

from autograph.runtime.tracing.context import NotNative

F = TypeVar("F", bound=Callable[..., Any])


class Implementation(NamedTuple):
    function: Callable[..., Any]
    is_composite: bool


_implementations: dict[int, tuple[Any, Implementation]] = {}  # by address: not every callable can be hashed
_classes: dict[type, Implementation] = {}


def _register(targets: tuple[Any, ...], implementation: Implementation) -> None:
    for target in targets:
        _implementations[id(target)] = target, implementation


def primitive(*targets: Any) -> Callable[[F], F]:
    """Implements functions, or methods as they are found on their class. Composites can also call it by name."""

    def register(function: F) -> F:
        _register((function, *targets), Implementation(function, is_composite=False))
        return function

    return register


def composite(*targets: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        _register(targets, Implementation(function, is_composite=True))
        return function

    return register


def for_instances_of(cls: type) -> Callable[[F], F]:
    """A primitive for calling any instance of a class, which it gets as its first argument."""

    def register(function: F) -> F:
        _classes[cls] = Implementation(function, is_composite=False)
        return function

    return register


def for_generated_method(example: Any) -> Callable[[F], F]:
    """A primitive for a method that is made anew for each class, from the same code as `example`."""
    return primitive(example.__code__)


def implementation_of(function: Any) -> Implementation | None:
    entry = _implementations.get(id(function))
    if entry is None and isinstance(function, FunctionType):
        entry = _implementations.get(id(function.__code__))
    return entry and entry[1]


def implementation_for_instances(function: Any) -> Implementation | None:
    return _classes.get(type(function))


def is_implemented(function: Any) -> bool:
    return id(function) in _implementations


@primitive()
def decline(why: str) -> None:
    """For a composite, before it has changed anything: the call goes to the host."""
    raise NotNative(why)
