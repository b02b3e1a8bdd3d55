"""Answers `isinstance`, `type` and `is True` for a staged value that stands for one of Python's own."""

from collections.abc import Callable, Collection
from typing import Any, TypeVar

from autograph.runtime.errors import StagingError
from autograph.runtime.own_frames import drop_own_frame
from autograph.runtime.state import user_location

_T = TypeVar("_T")


class StandIn:
    @property
    def python_types(self) -> Collection[type]:
        """Each class that the value would have in Python, on some path through the graph."""
        raise NotImplementedError

    def answer(self, question: Callable[[type], _T]) -> _T:
        """What `question` says of the value's class, which must be the same on every path."""
        answer, *others = set(map(question, self.python_types))
        if others:
            names = " or ".join(sorted(cls.__name__ for cls in self.python_types))
            raise StagingError(
                f"{user_location()}: whether this value is {names} depends on the data; "
                "give it one type on every path, as with `total = 0.0`"
            )
        return answer


def is_instance(callee: Any, resolve: Callable[[Any], Any], value: Any, classes: Any) -> Any:
    """A call of the name `isinstance`."""
    try:
        if callee is not isinstance:
            return resolve(callee)(value, classes)
        if issubclass(type(value), StandIn):
            return value.answer(lambda cls, classes=classes: issubclass(cls, classes))
        return isinstance(value, classes)
    except BaseException as error:
        drop_own_frame(error)
        raise


def type_of(callee: Any, resolve: Callable[[Any], Any], value: Any) -> Any:
    """A call of the name `type`."""
    try:
        if callee is not type:
            return resolve(callee)(value)
        return value.answer(lambda cls: cls) if issubclass(type(value), StandIn) else type(value)
    except BaseException as error:
        drop_own_frame(error)
        raise


def is_boolean(value: Any, constant: bool, wanted: bool) -> Any:
    """`value is constant` if `wanted`, and otherwise `value is not constant`."""
    if issubclass(type(value), StandIn) and value.answer(lambda cls: cls is bool):
        return value == (constant is wanted)
    return (value is constant) is wanted
