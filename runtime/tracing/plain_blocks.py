"""Stages the blocks of code that is not in the staging form, of which the tracer sees only the variables."""

from __future__ import annotations

import dis
import functools
import inspect
import sys
import traceback
from collections.abc import Callable
from types import CellType, CodeType
from typing import Any, TypeVar, cast

import numpy as np

from autograph.runtime.errors import StagingError
from autograph.runtime.locks import NO_FORK
from autograph.runtime.state import NO_VARIABLES, State, Unbound, is_ours
from autograph.runtime.tracing import calls, constants, exceptions, unconverted
from autograph.runtime.tracing.context import current, refuse
from autograph.runtime.tracing.heap import Variables, cell_value
from autograph.runtime.tracing.values import UNBOUND, Array, Choice, Staged, as_number, parts

F = TypeVar("F", bound=Callable[..., Any])
_DEEPEST_BLOCKS = 100
_ADVICE = "remove `do_not_convert`, so that the whole function is staged"


def also_for_plain_code(method: F) -> F:
    """Lets a handler's method take plain code's blocks and `State`, as well as those of the staging form."""

    @functools.wraps(method)
    def adapted(handler: Any, first: Any, *rest: Any) -> Any:
        if not current().runs_unconverted:
            return method(handler, first, *rest)
        statement = _Statement(next((each for each in rest if isinstance(each, State)), State(NO_VARIABLES)))
        operands = [statement.variables if isinstance(each, State) else statement.block(each) for each in rest]
        if rest:
            _check_callers()
        return unconverted.traced(lambda: statement.checked(method(handler, first, *operands)))

    return cast(F, adapted)


class _Statement:
    def __init__(self, state: State) -> None:
        self._state = state
        self._shared = {name: current().heap.variable(name, cell) for name, cell in state.cells.items()}
        assigned = tuple(self._shared[name] for name in state.names)
        self.variables = Variables(assigned, frozenset(each for each in assigned if each.name not in state.live))
        self._adopt_arrays()

    def block(self, code: Callable[..., Any] | None) -> Callable[..., Any] | None:
        return code and functools.partial(self._run, code)

    def _run(self, code: Callable[..., Any], *args: Any) -> Any:
        with NO_FORK:
            from autograph.runtime.frameworks.reachable import Reachable  # few traces need it

        self.checked(None)
        current().heap.touch(self._shared.values())  # reading one that may be unbound narrows it
        places = Reachable(self._state.blocks, frozenset(), _stored_attribute, _is_staged).places
        own = {id(self._state.cells[name]) for name in self._state.names}
        watched = [place for key, place in places.items() if key not in own and not _may_be_unbound(place.saved)]
        try:
            with unconverted.running(is_unconverted=True):
                result = code(*args)
        except Exception as error:
            if isinstance(error, StagingError) or not _comes_from_raise(error):
                raise
            exceptions.fail(calls.call(type(error), constants.adopt(error.args)))
        finally:
            changed = [place for place in watched if place.has_changed()]
            for place in changed:
                place.write(place.saved)
            if changed:
                refuse(f"unconverted code changes {changed[0].label!r} under a test on data", _ADVICE)
        self._adopt_arrays()
        return constants.adopt(result)

    def _adopt_arrays(self) -> None:
        """A copy in the graph can stand for a real array that only its variable refers to."""
        for name in self._state.live:
            if _is_array(cell := self._state.cells[name]):
                if sys.getrefcount(cell.cell_contents) > 2 or cell.cell_contents.base is not None:
                    refuse(f"{name!r} changes under a test on data, and shares its array", f"copy it, or {_ADVICE}")
                current().heap.write(self._shared[name], constants.adopt(cell.cell_contents))

    def checked(self, result: Any) -> Any:
        """Plain code would take `x is None`, or `x` in a string, for the answer on every path."""
        named = {repr(name): self._shared[name].read() for name in self._state.live} | {"this expression": result}
        for name, value in named.items():
            if not _is_usable(value):
                refuse(f"{name} is not a number or an array on every path of unconverted code", _ADVICE)
        return result


def _is_array(cell: CellType) -> bool:
    return type(cell_value(cell)) is np.ndarray


def _is_staged(value: Any) -> bool:
    return isinstance(value, Staged)


def _stored_attribute(owner: Any, name: str) -> Any:
    return inspect.getattr_static(owner, name, Unbound.UNBOUND)


def _may_be_unbound(value: Any) -> bool:
    return isinstance(value, Choice) and any(option is UNBOUND for option in value.options)


def _is_usable(value: Any, is_option: bool = False) -> bool:
    if isinstance(value, Choice):
        options = [option for option in value.options if option is not UNBOUND]
        is_numeric = all(isinstance(option, Array) or as_number(option) is not None for option in options)
        return is_numeric or (len(options) == 1 and _is_usable(options[0], is_option=True))
    if (members := parts(value)) is not None:
        return all(_is_usable(member, is_option) for member in members)
    return not is_option or isinstance(value, Staged | str | None) or as_number(value) is not None


def _comes_from_raise(error: Exception) -> bool:
    """Any other exception may be a sign that the code cannot work on staged values."""
    step = error.__traceback__
    while step and step.tb_next:
        step = step.tb_next
    return step is not None and dis.opname[step.tb_frame.f_code.co_code[step.tb_lasti]] == "RAISE_VARARGS"


def _check_callers() -> None:
    """Python's own `try` and `with` would miss what the graph raises, and its recursion on data would never end."""
    depth = 0
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code is unconverted.call.__code__:
            return
        if (depth := depth + (frame.f_code is _Statement._run.__code__)) >= _DEEPEST_BLOCKS:
            refuse(f"tests on data nest over {depth} deep in unconverted code, which may be recursive", _ADVICE)
        if not is_ours(frame) and _has_handlers(frame.f_code):
            refuse(f"{frame.f_code.co_name!r} has both a test on data and a `try` or `with`, unconverted", _ADVICE)


@functools.lru_cache(maxsize=256)
def _has_handlers(code: CodeType) -> bool:
    return any(step.opname == "PUSH_EXC_INFO" for step in dis.get_instructions(code))
