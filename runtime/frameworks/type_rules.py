"""The types and bounds of values, and how types join where paths meet, for any framework."""

import dataclasses
import math
from typing import Any

import numpy as np

from autograph.runtime.dispatch import handler_of
from autograph.runtime.frameworks.array_type import NUMBER_KINDS, ArrayType, promoted
from autograph.runtime.frameworks.bounds import Bounds, Interval
from autograph.runtime.frameworks.framework import Framework
from autograph.runtime.frameworks.layout import Mismatch
from autograph.runtime.frameworks.numbers import StagedNumber


class TypeRules(Framework):
    def is_traced(self, value: Any) -> bool:
        return handler_of(value) is self

    def number_type(self, kind: type) -> ArrayType:
        return ArrayType(self.dtype_for(kind), (), kind, weak=True)

    def type_of(self, value: Any) -> ArrayType | None:
        """The type of anything that can become one array."""
        if type(value) in NUMBER_KINDS:
            return self.number_type(type(value))
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            dtype = self.dtype_for(value.dtype)
            return ArrayType(dtype, value.shape, self.kind_of(dtype))
        found = self.array_type(value)
        if found and isinstance(value, StagedNumber) and value.narrower_kinds:
            return dataclasses.replace(found, narrower_kinds=value.narrower_kinds)
        return found

    def join_types(self, first: ArrayType, second: ArrayType, in_loop: bool) -> ArrayType:
        if (winner := promoted(first, second)) is None:
            raise Mismatch(str(first), str(second), "cast one to the other's dtype")
        try:
            shape = self.join_shapes(first, second, in_loop)
        except ValueError:
            raise Mismatch(str(first), str(second), "give it one shape, with zeros or padding") from None
        is_weak_array = winner.weak and (first.is_weak_array or second.is_weak_array)
        varying = first.varying | second.varying
        joined = dataclasses.replace(winner, shape=shape, varying=varying, is_weak_array=is_weak_array)
        kinds = first.python_types | second.python_types if joined.is_number else frozenset()
        return dataclasses.replace(joined, narrower_kinds=kinds - {joined.kind})

    def fits(self, value: Any, target: ArrayType) -> bool:
        found = self.type_of(value)
        if found is None or (type(value) is int and not self.can_hold(target, value)):
            return False
        try:
            return found == target or self.join_types(target, found, in_loop=False) == target
        except Mismatch:
            return False

    def can_hold(self, target: ArrayType, number: int) -> bool:
        return target.kind is not int or number in self.integer_range(target.dtype)

    def bounds_of(self, value: Any) -> Bounds:
        """Finite for any integer."""
        if type(value) in (bool, int, float) and (type(value) is not float or math.isfinite(value)):
            return Bounds(Interval(math.floor(value), math.ceil(value)))
        known = value.bounds if isinstance(value, StagedNumber) else Bounds()
        found = self.type_of(value)
        if found and found.kind in (bool, int):
            return known.within(self.integer_range(found.dtype) if found.kind is int else Interval(0, 1))
        return known
