"""The trace in progress on this thread, and the signals that unwind it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NoReturn, Protocol

from autograph.runtime import errors
from autograph.runtime.errors import Location, StagingError
from autograph.runtime.run_mode import RunMode

if TYPE_CHECKING:
    from autograph.runtime.graph.ir import Graph, Node, Value
    from autograph.runtime.tracing.guards import Guards
    from autograph.runtime.tracing.heap import Heap, Place
    from autograph.runtime.tracing.joins import Join
    from autograph.runtime.tracing.kinds import Kind
    from autograph.runtime.tracing.recording import RecordingBuilder

Site = Hashable
"""A place in the program that keeps its identity when the function is traced again."""

_RUNTIME_FOLDER = os.path.dirname(errors.__file__) + os.sep


class Diverged(BaseException):
    """The current block has ended in a jump or a raise, so the code after this point is not traced."""


class Retrace(BaseException):
    """`Lessons` has learnt something that changes how the code after the serial `since` is staged."""

    def __init__(self, since: int = 0) -> None:
        self.since = since


class NotNative(Exception):
    """An implementation declines its arguments, before any effect; the call goes to the host."""


class NeedsConversion(NotNative):
    """It would take `convert(operand)`, which is a choice: the caller may try again in a branch for each option."""

    def __init__(self, operand: Any, convert: Any) -> None:
        super().__init__("on a Python object")
        self.operand, self.convert = operand, convert


class Frontend(Protocol):
    """What the tracer needs to know of source code."""

    def convert(self, function: FunctionType) -> Any: ...
    def generator_at(self, function: FunctionType, line: int, column: int) -> CodeType | None: ...
    def undecorated(self, function: Any) -> Any: ...
    def run_mode(self, function: Any) -> tuple[RunMode, Any] | None: ...
    def is_skipped(self, function: Any) -> bool: ...


@dataclass
class Lessons:
    """What earlier attempts at one trace found out."""

    dynamic: set[Site] = field(default_factory=set)  # containers that must be real objects when the graph runs
    contents: dict[tuple[Site, str], Kind] = field(default_factory=dict)  # what those hold
    empty_displays: dict[CodeType, set[Site]] = field(default_factory=dict)  # of each function
    escaped: set[Site] = field(default_factory=set)  # those that unknown code may fill
    exhausted: set[Site] = field(default_factory=set)  # generators that a library function reads to the end
    unrolled: set[Site] = field(default_factory=set)
    recursive: set[Hashable] = field(default_factory=set)
    pinned: set[Site] = field(default_factory=set)  # outside values that vary, yet are needed as constants
    shared_names: set[str] = field(default_factory=set)  # of the variables that a callback assigns
    set_on_unknown: set[str] = field(default_factory=set)  # attributes, of objects that may be any from outside
    volatile: bool = False  # whether a host call may change outside state
    tells_views_apart: bool = False  # whether equal views may become objects
    held_names: dict[CodeType, set[str]] = field(default_factory=dict)  # of the variables that get a real generator
    cleans_up: bool = False  # whether closing a real generator may run the user's code
    holding: set[Site] = field(default_factory=set)  # the real containers that then get one
    checks_each_definition: bool = False  # at its use, and not after each callback
    changes_exceptions: bool = False  # so that a constant cannot stand for one
    positions: dict[int, tuple[CodeType, list[Any]]] = field(default_factory=dict)
    loop_kinds: dict[Hashable, dict[str, Kind]] = field(default_factory=dict)


@dataclass(frozen=True)
class Targets:
    """Where each jump goes from the statement being traced."""

    break_: Join | None = None
    continue_: Join | None = None
    return_: Join | None = None
    raise_: Join | None = None
    leaves_generator: bool = False  # whether an exception would, before any handler gets it
    stop_: Join | None = None  # where a `StopIteration` then goes, if the generator stands for `map` or the like
    sees_memory_error: bool = False  # whether a handler around here would act on one
    keepers: tuple[Value, ...] = ()  # of the functions that an exception would leave, before any handler gets it
    handling: Any = None  # the exception of the enclosing `except`
    cleanups: int = 0  # enclosing `finally` and `with` blocks
    quiet: bool = False  # inside `np.errstate`
    in_comprehension: bool = False


@dataclass
class Tracer:
    frontend: Frontend
    syntax: ModuleType  # what converted code calls, which depends on every other module here
    lessons: Lessons
    graph: Graph
    builder: RecordingBuilder
    heap: Heap
    guards: Guards
    targets: Targets = field(default_factory=Targets)
    arrivals: list[Join] = field(default_factory=list)  # so that a loop's trial can take back its jumps
    calls: list[Any] = field(default_factory=list)
    outlined: dict[Hashable, Any] = field(default_factory=dict)
    contents_read: list[tuple[tuple[Site, str], Kind | None]] = field(default_factory=list)
    unrollable: dict[Value, tuple[Site, Node]] = field(default_factory=dict)  # by the loop's index
    interceptor: Callable[..., Any] | None = None  # gets each call, and a function that makes it
    first_made: dict[Site, int] = field(default_factory=dict)  # the serial of each site's first container
    is_scouting: bool = False  # whether a lesson restarts only the code that it bears on
    has_resumed: bool = False  # whether one did
    copies: int = 0  # of the user's loop bodies and functions
    carried: dict[Site, dict[Place | str, Kind]] = field(default_factory=dict)  # by the loops in the outermost one
    outermost_loop_began: int = 0
    loop_began: int = 0
    assigned_in_loops: tuple[Place, ...] = ()
    copied_variables: set[Place] = field(default_factory=set)  # by the closures that were rebuilt for the host
    lent_variables: dict[Place, Any] = field(default_factory=dict)  # likewise, with the value that was copied
    definitions_used: dict[tuple[Any, str], int] = field(default_factory=dict)  # the serial of each one's last use
    taken_as_inherited: set[str] = field(default_factory=set)  # attributes that a host call must not add to an instance
    real_generators: set[Value] = field(default_factory=set)  # and the objects that are known to hold one
    keepers: dict[tuple[int, str], Value] = field(default_factory=dict)  # by when a call began, and its variable
    owners: dict[Place, Any] = field(default_factory=dict)  # the call that each captured variable belongs to
    just_caught: Any = None  # the exception that `except ... as` is about to bind
    being_filled: list[Any] = field(default_factory=list)  # the containers of displays and comprehensions
    runs_unconverted: bool = False
    meets_registered_type: bool = False
    leaks_outside_object: bool = False
    changes_unknown_object: bool = False

    def take_back_arrivals(self, kept: int) -> None:
        """Forgets the jumps made by code that is being discarded."""
        while len(self.arrivals) > kept:
            self.arrivals.pop().edges.pop()


_active = threading.local()


def is_tracing() -> bool:
    return getattr(_active, "tracer", None) is not None


def current() -> Tracer:
    tracer: Tracer | None = getattr(_active, "tracer", None)
    if tracer is None:
        raise StagingError("a staged value was used after its function was traced; return it instead of storing it")
    return tracer


def builder() -> RecordingBuilder:
    return current().builder


@contextlib.contextmanager
def activated(tracer: Tracer) -> Iterator[None]:
    outer, _active.tracer = getattr(_active, "tracer", None), tracer
    try:
        yield
    finally:
        _active.tracer = outer


def with_targets(action: Callable[[], Any], base: Targets | None = None, /, **changes: Any) -> Any:
    tracer = current()
    outer, tracer.targets = tracer.targets, replace(base or tracer.targets, **changes)
    try:
        return action()
    finally:
        tracer.targets = outer


def is_ours(file: str) -> bool:
    return file.startswith(_RUNTIME_FOLDER)


def _is_converted(frame: FrameType) -> bool:
    return "ag__" in frame.f_code.co_freevars


def _converted_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if _is_converted(frame):
            yield frame
        frame = frame.f_back


def frame_location(frame: FrameType, line: int) -> Location | None:
    """`None` unless the frame runs the user's code."""
    code = frame.f_code
    is_users = _is_converted(frame) and not is_ours(code.co_filename)
    return Location(code.co_filename, line, code.co_name) if is_users else None


def user_location() -> Location | None:
    for frame in _converted_frames():
        if not is_ours(frame.f_code.co_filename):
            return frame_location(frame, frame.f_lineno)
    return None


def site() -> tuple[Hashable, ...]:
    """By source position, as the interpreter's own offset for one call moves when it specialises the code."""
    positions, stack = current().lessons.positions, []
    for frame in _converted_frames():
        code = frame.f_code
        if id(code) not in positions:
            positions[id(code)] = code, list(code.co_positions())
        stack.append((id(code), positions[id(code)][1][frame.f_lasti // 2]))
    return tuple(stack)


def source_position(place: Any) -> tuple[int, int, int, int]:
    """Of the innermost call of a `site()`: its first and last line, and its first and last column."""
    position: tuple[int, int, int, int] = place[0][1]
    return position


def refusal_text(cause: str, advice: str) -> str:
    return f"{builder().locate()}: {cause}; {advice}"


def refuse(cause: str, advice: str) -> NoReturn:
    raise StagingError(refusal_text(cause, advice))


def make_dynamic(*sites: Site) -> NoReturn:
    lessons = current().lessons
    if lessons.dynamic.issuperset(sites):
        refuse("this object cannot be kept when the graph runs", "use a list, a dict or an array in its place")
    lessons.dynamic.update(sites)
    raise Retrace(min(current().first_made.get(each, 0) for each in sites))
