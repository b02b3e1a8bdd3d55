"""Finds the types of a loop's state, as a fixed point, and stages `while`."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from autograph.runtime.frameworks import limits
from autograph.runtime.frameworks.array_type import ArrayType
from autograph.runtime.frameworks.bounds import Bounds
from autograph.runtime.frameworks.induction import MOST_TRIPS, Induction
from autograph.runtime.frameworks.layout import Path, Slots, Values, expected_layout, leaves_for, pack, slots_of, unpack
from autograph.runtime.frameworks.places import Variable
from autograph.runtime.frameworks.statement import RESULT, Key, Retry, Statement
from autograph.runtime.state import EXIT_FLAGS, UNBOUND, Block, State, cells_of

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_GOES_ON = Key("the loop's test", -2)


class HasEffects(Exception):
    """A loop's test does more than compute a value, so it cannot be evaluated an extra time."""


class Loop:
    """A trip that gives a wider type than it was given abandons the trace, which starts again with that type.

    `counters` are values of our own that are carried beside the user's. `trips` is the most that the loop can make.
    """

    def __init__(
        self,
        handler: "FrameworkHandler",
        state: State,
        stopped: Block | None,
        counters: Values,
        trips: int = MOST_TRIPS,
    ) -> None:
        self.handler = handler
        self.statement = Statement(handler, state, is_loop=True)
        site = (Loop, *(block.__code__ for block in state.blocks))
        self.induction = Induction(self.statement.guesses.setdefault(site, {}), trips)
        self._counters = counters
        self._layouts: Values = {}
        self._slots: Slots = {}
        self._entered: Values = {}
        self._last_trip: Values = {}
        flags = [name for name in (cells_of(stopped) if stopped else ()) if name.startswith(EXIT_FLAGS)]
        self._running = {key: False for key in self.statement.carried if key.label in flags}

    def stage(self, emit: Callable[[list[Any], list[ArrayType]], list[Any]], runs_once: bool = False) -> None:
        """`emit` builds the framework's loop from the initial arrays and their types, and returns the final arrays."""

        def attempt() -> list[Any]:
            initial = self.statement.initial | self._counters
            for key, value in initial.items():
                if key not in self._layouts or self._entered[key] is not value:
                    self._layouts[key] = self._first_guess(key, value)
            self._entered = initial
            self._slots = slots_of(self._layouts)
            self.induction.start_from(self._integer_bounds(initial))
            return emit(pack(self.handler, self._slots, initial), list(self._slots.values()))

        final = self.statement.stage(attempt)
        values = self._unpack(final, self.induction.afterwards())
        if runs_once:
            values |= {key: True for key, value in self._last_trip.items() if key.is_bound_flag and value is True}
        self.statement.assign(values)

    def stage_while(
        self,
        test: Callable[[Values], Any],
        step: Callable[[Values], Values],
        bound: int | None = None,
        runs_once: bool = False,
    ) -> None:
        def arrays_test(arrays: list[Any]) -> Any:
            predicate = self.handler.predicate(test(self._unpack(arrays, self.induction.in_test())))
            if self.statement.divergence.grows_with(predicate):
                raise Retry
            return predicate

        def arrays_step(arrays: list[Any]) -> list[Any]:
            return self.pack(step(self.unpack(arrays)))

        def most_trips() -> int | None:
            return self.induction.most_trips() if bound is None else bound

        self.stage(functools.partial(self.handler.loop, arrays_test, arrays_step, bound=most_trips), runs_once)

    def trip(self, block: Block, values: Values) -> Values:
        """Traces the loop's body. Its exit flags are false, or it would not be running."""
        return self.statement.run(block, values | self._running)

    def unpack(self, arrays: list[Any]) -> Values:
        """The values at the start of a trip."""
        return self._unpack(arrays, self.induction.in_body())

    def pack(self, values: Values) -> list[Any]:
        """The arrays for the next trip."""
        self._last_trip = values
        layouts = self.statement.join(self._layouts, values)
        if any(layouts[key] is not layout for key, layout in self._layouts.items()):
            self._layouts = layouts
            raise Retry
        if not self.induction.holds_for(self._integer_bounds(values)):
            raise Retry
        return pack(self.handler, self._slots, values)

    def _unpack(self, arrays: list[Any], bounds: dict[Path, Bounds]) -> Values:
        return unpack(self.handler, self._layouts, self._slots, arrays, bounds=bounds)

    def _integer_bounds(self, values: Values) -> dict[Path, Bounds]:
        slots = {path: found for path, found in self._slots.items() if found.is_number and found.kind is int}
        leaves = leaves_for(self.handler, slots, values)
        return {path: self.handler.bounds_of(leaves.get(path, 0)) for path in slots}

    def _first_guess(self, key: Key, value: Any) -> Any:
        if key not in self._counters:
            if not isinstance(self.statement.carried.get(key), Variable):
                return value
            if self.handler.has_mutable_arrays and (found := self.handler.array_type(value)) and not found.weak:
                return value  # `x += 1` may change the array and leave the variable as it is
        return expected_layout(self.handler, value)


def stage_while(handler: "FrameworkHandler", first: Any, test: Block, body: Block, state: State) -> None:
    stopped = state.blocks[2] if len(state.blocks) > 2 else None
    if handler.can_repeat_tests:
        try:
            return _stage_with_own_test(Loop(handler, state, stopped, {}), test, body)
        except HasEffects:
            pass
    stage_with_carried_test(handler, first, test, body, stopped, state)


def _stage_with_own_test(loop: Loop, test: Block, body: Block) -> None:
    """The loop that one would write by hand. It evaluates the first test again."""

    def pure_test(values: Values) -> Any:
        with limits.learning():
            after = loop.statement.run(test, values)
            loop.induction.limits = limits.implied_by(after[RESULT])
        if any(layout is not values[key] for key, layout in loop.statement.join(values, after).items()):
            raise HasEffects
        return loop.handler.predicate(_truth_of_result(loop, after))

    loop.stage_while(
        lambda values: loop.handler.without_effects(lambda: pure_test(values)), functools.partial(loop.trip, body)
    )


def stage_with_carried_test(
    handler: "FrameworkHandler", first: Any, test: Block, body: Block, stopped: Block | None, state: State
) -> None:
    """Evaluates `test` exactly once after each trip, and carries its result to the next."""
    loop = Loop(handler, state, stopped, {_GOES_ON: handler.truth(first)})

    def body_then_test() -> Any:
        body()
        return test()

    def step(values: Values) -> Values:
        after = loop.trip(body_then_test, values)
        return after | {_GOES_ON: _truth_of_result(loop, after)}

    loop.stage_while(lambda values: values[_GOES_ON], step)


def _truth_of_result(loop: Loop, values: Values) -> Any:
    """A block that always raises has no result."""
    return values[RESULT] is not UNBOUND and loop.handler.truth(values[RESULT])
