"""A staged Python number: a tracer, so that all of JAX takes it, with Python's operators."""

import functools
import types
from typing import Any, cast

from autograph.runtime.frameworks.numbers import StagedNumber


class Number(StagedNumber):
    """`tracer` is the weakly typed array of which this is a copy. That one keeps JAX's own operators."""

    tracer: Any


def number_from(tracer: Any) -> Number:
    cls, slots = _class_for(cast(type, type(tracer)))
    number: Number = object.__new__(cls)
    for slot in slots:
        if hasattr(tracer, slot.__name__):
            slot.__set__(number, slot.__get__(tracer))
    vars(number).update(getattr(tracer, "__dict__", {}), tracer=tracer)
    return number


@functools.cache
def _class_for(tracer_class: type) -> tuple[type[Number], list[Any]]:
    """Each transformation has its own class of tracer, and takes only that for one of its own."""
    members = [member for base in tracer_class.__mro__ for member in vars(base).values()]
    slots = [member for member in members if isinstance(member, types.MemberDescriptorType)]
    return type(tracer_class.__name__, (Number, tracer_class), {}), slots
