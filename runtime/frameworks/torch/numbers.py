"""A staged Python number: a tensor of rank 0, so that a module can return it, with Python's operators."""

from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor

from autograph.runtime.frameworks.numbers import StagedNumber
from autograph.runtime.frameworks.torch.merged import Merged


class Number(StagedNumber, Merged):
    """As a plain tensor, `count += 0.5` would fail, and `old = count; count += 1` would change both.

    Python prefers the reflected operators of a subclass, so this one must derive from every class that it may meet.
    """


def as_number(tensor: Any) -> Any:
    """The tracer knows a tensor by its identity, so the only way to a subclass is to change an instance's class."""
    number = torch.clone(tensor)
    if isinstance(number, FakeTensor):
        number.__class__ = Number
    return number
