"""A staged method, bound to an instance."""

from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar

from autograph.runtime.calling.concrete import ConcreteFunction

P = ParamSpec("P")
R = TypeVar("R", covariant=True)


class BoundFunction(Generic[P, R]):
    # It passes for a bound method, with the tracer and with `inspect`, and adds `get_concrete_function`.
    __doc__ = property(lambda self: self.__func__.__doc__)

    __slots__ = ("__call__", "__func__", "__self__", "__weakref__")
    __call__: Callable[P, R]

    def __init__(self, function: Any, instance: object) -> None:
        self.__func__ = function
        self.__self__ = instance
        self.__call__ = MethodType(function, instance)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return MethodType

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__func__, name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MethodType) and self.__func__ is other.__func__ and self.__self__ is other.__self__

    def __hash__(self) -> int:
        return hash(self.__call__)

    def __repr__(self) -> str:
        return repr(self.__call__)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return getattr, (self.__self__, self.__func__.__name__)

    def get_concrete_function(self, /, *args: Any, **kwargs: Any) -> ConcreteFunction:
        """What it reads of the instance is among its captures."""
        concrete: ConcreteFunction = self.__func__.concrete_method(self.__self__, args, kwargs)
        return concrete
