"""One staged statement: what it reads and assigns, and how its blocks are traced."""

import dis
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from autograph.runtime.dispatch import block_handler
from autograph.runtime.errors import Location, StagingError
from autograph.runtime.frameworks.divergence import Divergence
from autograph.runtime.frameworks.growing_lists import GrowingLists
from autograph.runtime.frameworks.layout import Merger, Mismatch, Values
from autograph.runtime.frameworks.messages import Message
from autograph.runtime.frameworks.places import Place, StagedListContents, Variable
from autograph.runtime.frameworks.reachable import FRAMEWORK_PACKAGES, Reachable, package_of
from autograph.runtime.frameworks.unbound import PartlyBound
from autograph.runtime.state import RETURN_VALUE, UNBOUND, Block, State, is_ours

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_MOST_ATTEMPTS = 50
_T = TypeVar("_T")

_innermost: ContextVar["Statement | None"] = ContextVar("innermost_statement", default=None)


class Retry(Exception):
    """Abandons the framework's trace of a statement, which has just learnt what it must carry."""


class OutsideWriteError(StagingError):
    """A block changed something that cannot hold a staged value."""


class Key(NamedTuple):
    """Names one of the values that a statement carries, in the same way each time that the statement runs."""

    label: str
    position: int
    is_bound_flag: bool = False

    @property
    def bound_flag(self) -> "Key":
        """The key of the flag that tells whether this variable has a value."""
        return self._replace(is_bound_flag=True)


RESULT = Key("the result", -1)
"""The key of what a block returns."""


@contextmanager
def setting(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


class Statement:
    """
    Attributes:
        carried: The places whose values pass through the graph. It grows when a block is seen to change another.
        assigned: The places that may change without being carried, because nothing reads them afterwards.
        initial: The carried values before the statement.
        guesses: What each statement of a nest has learnt: a branch's slots, or how a loop's ints change. Without them,
            tracing an outer statement again would repeat each wrong guess inside it, and cost 2^depth.
    """

    def __init__(self, handler: "FrameworkHandler", state: State, is_loop: bool) -> None:
        self.handler = handler
        self.state = state
        self.location = _location_of(state)
        self._is_loop = is_loop
        outer = _innermost.get()
        self.guesses: dict[Any, dict[Any, Any]] = outer.guesses if outer else {}
        self._local_names: frozenset[str] = _names_on_stack().union(
            outer._local_names if outer else (), state.names if all(map(_is_ours, state.blocks)) else ()
        )
        self._lists: GrowingLists = GrowingLists(handler, state, self.location, outer._lists if outer else None)
        self.reachable = Reachable(state.blocks, self._local_names, handler.attribute_of, handler.is_opaque)
        self._merger = Merger(handler, self.reachable.references, is_loop)
        self.assigned: set[Place] = {self.variable(name) for name in state.names if name in self._local_names}
        self.divergence = Divergence(handler)
        self.carried: dict[Key, Place] = {}
        self.initial: Values = {}
        for name in state.names:
            if name in state.live and self.variable(name) in self.assigned:
                self.carry(self.variable(name))

    def variable(self, name: str) -> Variable:
        return self.reachable.variable(self.state.cells[name])

    def carry(self, place: Place) -> None:
        known = (key for key, other in self.carried.items() if other is place)
        key = next(known, Key(place.label, len(self.carried)))
        self.carried[key] = place
        self.initial |= _entries(key, place, place.saved)

    def stage(self, emit: Callable[[], list[Any]]) -> list[Any]:
        """Calls `emit`, which builds the framework's operation and returns its arrays, until it raises no `Retry`."""
        try:
            for _ in range(_MOST_ATTEMPTS):
                self._adopt_growing_lists()
                for place in self.divergence.spread(self.reachable.places.values()):
                    self._carry_again(place)
                with suppress(Retry):
                    return [self.divergence.varying(array) for array in emit()]
        finally:
            self.divergence.restore()
        # Each attempt widens a type or adds a place, so only a block that never traces alike gets here.
        raise StagingError(f"{self.location}: this statement gives other types each time that it is traced")

    def _adopt_growing_lists(self) -> None:
        for variable, staged_list in self._lists.take_over():
            variable.reset(staged_list)
            self._carry_again(variable)
            self.reachable.places[id(staged_list)] = contents = StagedListContents(variable.label, staged_list)
            self.carry(contents)

    def _carry_again(self, place: Place) -> None:
        if place in self.carried.values():
            self.carry(place)

    def run(self, block: Block, values: Values) -> Values:
        """Traces `block` from `values`. Returns the new values, and leaves every place as it was."""
        self.assign(values)
        try:
            with setting(_innermost, self), setting(block_handler, self.handler):
                result = block()
            self._check_writes()
            return self._current_values() | {RESULT: result}
        except Exception as error:
            if (location := _raise_statement_of(error)) is None or location.file != self.location.file:
                raise
            self.handler.check(False, Message.of_raise(self.handler, location, error))
            return dict.fromkeys([*values, RESULT], UNBOUND)
        finally:
            self._restore()

    def assign(self, values: Values) -> None:
        for key, place in self.carried.items():
            value, is_bound = values[key], values.get(key.bound_flag, True)
            if value is UNBOUND and not isinstance(place, Variable):
                continue
            if is_bound is False:
                value = UNBOUND
            elif is_bound is not True and is_bound is not UNBOUND and value is not UNBOUND:
                value = PartlyBound(self.handler, place.label, self.location, value, is_bound)
            place.write(value)

    def join(self, first: Values, second: Values) -> Values:
        layouts = {}
        for key, layout in first.items():
            try:
                layouts[key] = self._merger.join(layout, second[key])
            except Mismatch as mismatch:
                raise self._refusal(key, mismatch) from None
        return layouts

    def outside_write(self, label: str) -> OutsideWriteError:
        when = "once, not on each trip of this loop" if self._is_loop else "whichever way this test goes"
        return OutsideWriteError(
            f"{self.location}: '{label}' would change while {self.handler.name} traces, {when}; "
            f"keep the value in a local variable and return it{self.handler.outside_state_advice}"
        )

    def _current_values(self) -> Values:
        values: Values = {}
        for key, place in self.carried.items():
            values |= _entries(key, place, place.read())
        return values

    def _changed_places(self) -> list[Place]:
        return [place for place in self.reachable.places.values() if place.has_changed()]

    def _check_writes(self) -> None:
        if self._lists.have_grown(self.reachable):
            raise Retry
        expected = self.assigned.union(self.carried.values())
        found = [place for place in self._changed_places() if place not in expected]
        for place in found:
            if not place.local:
                raise self.outside_write(place.label)
        for place in found:
            self.carry(place)
        if found:
            raise Retry

    def _restore(self) -> None:
        for place in self._changed_places():
            if place.has_changed():  # two places may cover one attribute
                place.write(place.saved)

    def _refusal(self, key: Key, mismatch: Mismatch) -> StagingError:
        if key == RESULT or key.label.startswith(RETURN_VALUE):
            subject = (key.label if key == RESULT else "the returned value") + mismatch.part
        else:
            subject = f"'{key.label}{mismatch.part}'"
        paths = ("before the loop", "after a trip") if self._is_loop else ("if the test holds", "otherwise")
        return StagingError(
            f"{self.location}: {subject} is {mismatch.first} {paths[0]} and {mismatch.second} {paths[1]}, "
            f"which {self.handler.name} cannot stage; {mismatch.advice}"
        )


def _entries(key: Key, place: Place, value: Any) -> Values:
    if not isinstance(place, Variable) or place.label.startswith(RETURN_VALUE):
        return {key: value}
    if isinstance(value, PartlyBound):
        return {key: value.value, key.bound_flag: value.is_bound}
    return {key: value, key.bound_flag: value is not UNBOUND}


def _location_of(state: State) -> Location:
    """The rest of an `elif` chain is reached from a framework's frames, so the stack does not show its line."""
    codes = [block.__code__ for block in state.blocks]
    users = [code for block, code in zip(state.blocks, codes, strict=True) if not _is_ours(block)]
    if not users or any(code.co_filename == state.location.file for code in users):
        return state.location
    return Location(users[-1].co_filename, users[-1].co_firstlineno, users[-1].co_name)


def _is_ours(block: Block) -> bool:
    return package_of(block.__globals__.get("__name__")) == "autograph"


def _names_on_stack() -> frozenset[str]:
    """The shared variables of the calls that the framework's trace has made. Any others outlive the trace."""
    names: set[str] = set()
    frame: FrameType | None = sys._getframe()
    while frame and package_of(frame.f_globals.get("__name__")) not in FRAMEWORK_PACKAGES:
        if not is_ours(frame):
            names.update(frame.f_code.co_cellvars)
        frame = frame.f_back
    return frozenset(names)


def _raise_statement_of(error: Exception) -> Location | None:
    """The `raise` or `assert` that made the error, if one did. The user's are part of the program, and are staged."""
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if trace is None or isinstance(error, StagingError):
        return None
    code = trace.tb_frame.f_code
    if dis.opname[code.co_code[trace.tb_lasti]] == "RAISE_VARARGS" or type(error) is AssertionError:
        return Location(code.co_filename, trace.tb_lineno, code.co_name)
    return None
