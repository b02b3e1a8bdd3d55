"""Classes with declared fields: named tuples, dataclasses and attrs classes."""

import collections
import dataclasses
import functools
import sys
from typing import Any

from autograph.runtime.tracing.values import is_named_tuple


def fields_of(cls: Any) -> tuple[str, ...] | None:
    if not isinstance(cls, type):
        return None
    if is_named_tuple(cls):
        return tuple(cls._fields)  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(cls):
        return tuple(field.name for field in dataclasses.fields(cls))
    declared = getattr(cls, "__attrs_attrs__", None)
    return None if declared is None else tuple(field.name for field in declared)


def has_json_form(cls: Any) -> bool:
    return fields_of(cls) is not None or (isinstance(cls, type) and hasattr(cls, "__trace_type__"))


def encode(cls: type) -> Any:
    if not has_json_form(cls):
        raise TypeError(f"{cls.__name__} has neither declared fields nor a __trace_type__")
    fields = fields_of(cls)
    return [cls.__module__, cls.__qualname__, is_named_tuple(cls), None if fields is None else list(fields)]


def imported(module: str, name: str) -> Any:
    """What has this qualified name, or `None`. It imports nothing."""
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found


def decode(data: Any) -> type:
    """The class itself if its module is already imported, and otherwise one with the same name and fields."""
    module, name, is_tuple, fields = data
    found: type = imported(module, name)
    fields = None if fields is None else tuple(fields)
    if has_json_form(found) and (fields_of(found), is_named_tuple(found)) == (fields, is_tuple):
        return found
    if fields is None:
        raise ValueError(f"the class {name} is unknown; import {module} first")
    return _look_alike(module, name, bool(is_tuple), fields)


@functools.cache
def _look_alike(module: str, name: str, is_tuple: bool, fields: tuple[str, ...]) -> type:
    # Both makers check that each field is an identifier before they generate code.
    make: Any = collections.namedtuple if is_tuple else dataclasses.make_dataclass
    cls: type = make(name.rpartition(".")[2], fields)
    cls.__module__, cls.__qualname__ = module, name
    cls._is_look_alike = True  # type: ignore[attr-defined]
    return cls


def stands_for(cls: type, other: type) -> bool:
    """Whether `cls` was made by `decode` for a class like `other`."""
    return "_is_look_alike" in vars(cls) and (cls.__name__, fields_of(cls)) == (other.__name__, fields_of(other))
