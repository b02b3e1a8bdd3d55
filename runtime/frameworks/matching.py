"""Lets the class patterns of a `match` see what a staged value stands for, at no cost to plain values."""

import dis
import sys

from autograph.runtime.frameworks.reachable import FRAMEWORK_PACKAGES, package_of
from autograph.runtime.stand_ins import StandIn

_MATCH_CLASS = dis.opmap["MATCH_CLASS"]


class Matchable(StandIn):
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Python asks this when the real class does not match. A framework must go on seeing the real one."""
        frame = sys._getframe(1)
        if frame.f_back and frame.f_globals.get("__name__") == "abc":
            frame = frame.f_back
        is_pattern = frame.f_code.co_code[frame.f_lasti] == _MATCH_CLASS
        if is_pattern and package_of(frame.f_globals.get("__name__")) not in FRAMEWORK_PACKAGES:
            return self.answer(lambda cls: cls)
        return type(self)
