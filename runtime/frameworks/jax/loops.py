"""JAX's loops. A `while_loop` has reverse mode whenever its trips are bounded."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
from jax import lax

from autograph.runtime.frameworks.jax import failures, lanes
from autograph.runtime.frameworks.jax.failures import NONE, FailingBlock
from autograph.runtime.frameworks.jax.traced import Traced

Arrays = list[Any]


def scan(
    step: Callable[[Arrays, Sequence[Any]], tuple[Arrays, Arrays]], initial: Arrays, arrays: Arrays, length: int
) -> tuple[Arrays, Arrays]:
    count = len(initial)

    def flat_step(*inputs: Any) -> Arrays:
        state, outputs = step(list(inputs[:count]), inputs[count:])
        return [*state, *outputs]

    rows = [lax.index_in_dim(array, 0, keepdims=False) for array in arrays]
    block = FailingBlock(flat_step, *initial, *rows, texts=failures.current_texts())

    def trip(state: Arrays, rows: Arrays) -> tuple[Arrays, Arrays]:
        results, code = block(*state[:count], *rows)
        return [*results[:count], *(failures.first_of(earlier, code) for earlier in state[count:])], results[count:]

    final, stacked = lax.scan(trip, [*initial, *_first_code(block)], arrays, length=length)
    final, code = block.split(final)
    failures.report(code, block.texts)
    return final, stacked


def while_loop(
    test: Callable[[Arrays], Any],
    step: Callable[[Arrays], Arrays],
    initial: Arrays,
    most_trips: Callable[[], int | None],
) -> Arrays:
    texts = failures.current_texts()
    goes_on = FailingBlock(lambda *arrays: [test(list(arrays))], *initial, texts=texts)

    def trip(*arrays: Any) -> Arrays:
        with lanes.only_where(lambda: goes_on.traced(*arrays)[0]):
            return step(list(arrays))

    advance = FailingBlock(trip, *initial, texts=texts)
    bound = most_trips()
    reached, count = lanes.is_reached() if bound is None else True, len(initial)

    def is_running(*state: Any) -> Arrays:
        """A loop stops at a failure, because it might never end on a wrong number."""
        (running,), code = goes_on(*state[:count])
        for noted in state[count:] if code is NONE else (*state[count:], code):
            running &= noted == NONE
        return [running if reached is True else running & reached]

    state = [*initial, *_first_code(advance)]
    blocks = Traced(is_running, *state), Traced(lambda *state: advance.traced(*state[:count]), *state)
    final, code = advance.split(_run(*blocks, state, bound))
    if goes_on.may_fail:
        code = failures.first_of(code, goes_on.traced(*final)[-1])
    failures.report(code, texts)
    return final


def _first_code(block: FailingBlock) -> Arrays:
    return [failures.varying_like(NONE, block)] if block.may_fail else []


def _run(goes_on: Traced, advance: Traced, initial: Arrays, bound: int | None) -> Arrays:
    """Stops early. Only its derivative makes all `bound` trips, as a `scan` whose later trips do nothing."""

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
            return lax.cond(is_running, lambda *x: advance.call_with(captured, *x), lambda *x: [*x], *state), None

        return list(lax.scan(trip, arrays, length=bound)[0])

    if bound is None:
        return stopping_early(goes_on.captured, advance.captured, initial)
    differentiable = jax.custom_jvp(stopping_early)
    differentiable.defjvp(lambda primals, tangents: jax.jvp(making_all_trips, primals, tangents))
    return list(differentiable(goes_on.captured, advance.captured, initial))
