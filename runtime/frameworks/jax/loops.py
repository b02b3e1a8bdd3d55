"""A `while_loop` that has reverse mode whenever its trips are bounded."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import lax

from autograph.runtime.frameworks.jax import lanes
from autograph.runtime.frameworks.jax.traced import Traced
from autograph.runtime.frameworks.jax.trip_bound import trip_bound

Arrays = list[Any]


def while_loop(
    test: Callable[[Arrays], Any], step: Callable[[Arrays], Arrays], initial: Arrays, bound: int | None
) -> Arrays:
    goes_on = Traced(lambda *arrays: [test(list(arrays))], *initial)

    def trip(*arrays: Any) -> Arrays:
        with lanes.only_where(lambda: goes_on(*arrays)[0]):
            return step(list(arrays))

    advance = Traced(trip, *initial)
    if bound is None:
        bound = trip_bound(goes_on.jaxpr, advance.jaxpr, initial)
    if bound is not None:
        return _bounded_loop(goes_on, advance, initial, bound)
    reached = lanes.is_reached()

    def is_running(arrays: Arrays) -> Any:
        return goes_on(*arrays)[0] if reached is True else goes_on(*arrays)[0] & reached

    return list(lax.while_loop(is_running, lambda arrays: advance(*arrays), initial))


def _bounded_loop(goes_on: Traced, advance: Traced, initial: Arrays, bound: int) -> Arrays:
    """Stops early. Only its derivative makes all `bound` trips, as a `scan` whose later trips do nothing."""

    @jax.custom_jvp
    def stopping_early(tested: Arrays, captured: Arrays, arrays: Arrays) -> Arrays:
        return list(
            lax.while_loop(
                lambda state: goes_on.call_with(tested, *state)[0],
                lambda state: advance.call_with(captured, *state),
                arrays,
            )
        )

    def making_all_trips(tested: Arrays, captured: Arrays, arrays: Arrays) -> Arrays:
        def trip(state: Arrays, _: None) -> tuple[Arrays, None]:
            is_running = goes_on.call_with(tested, *state)[0]
            return lax.cond(
                is_running, functools.partial(advance.call_with, captured), lambda *same: [*same], *state
            ), None

        return list(lax.scan(trip, arrays, length=bound)[0])

    stopping_early.defjvp(lambda primals, tangents: jax.jvp(making_all_trips, primals, tangents))
    return list(stopping_early(goes_on.captured, advance.captured, initial))
