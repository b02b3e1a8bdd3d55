"""Takes Python's containers apart, one level at a time, and puts them together again."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple


class Parts(NamedTuple):
    """
    Attributes:
        kind: Equal for containers that can stand for each other, provided that their keys are the same.
        rebuild: Makes such a container from other children.
        notation: Formats a key as the user would write it.
    """

    kind: Any
    children: dict[Any, Any]
    rebuild: Callable[[dict[Any, Any]], Any]
    notation: str = "[{!r}]"


def python_parts(value: Any) -> Parts | None:
    cls = type(value)
    if cls in (tuple, list):
        return Parts(cls, dict(enumerate(value)), lambda children: cls(children.values()))
    if cls is dict:
        return Parts(cls, dict(value), dict)
    if isinstance(value, tuple) and hasattr(cls, "_fields"):
        return Parts(cls, cls._asdict(value), lambda children: cls._make(children.values()), ".{}")
    if dataclasses.is_dataclass(cls):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(cls)}
        return Parts(cls, getattr(value, "__dict__", {}) | fields, lambda children: _replaced(value, children), ".{}")
    return None


def pytree_parts(value: Any, flatten: Callable[..., Any]) -> Parts | None:
    """The parts of a class that is registered with a framework, whose `tree_flatten` is `flatten`."""
    children, structure = flatten(value, is_leaf=lambda child: child is not value)
    if value is None or (len(children) == 1 and children[0] is value):
        return None
    return Parts(structure, dict(enumerate(children)), lambda new: structure.unflatten(list(new.values())), "<{}>")


def _replaced(instance: Any, attributes: dict[str, Any]) -> Any:
    """Unlike `dataclasses.replace`, this does not run `__post_init__` a second time."""
    result = copy.copy(instance)
    for name, value in attributes.items():
        object.__setattr__(result, name, value)
    return result
