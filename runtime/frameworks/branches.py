"""Stages a choice between two blocks: an `if`, a conditional expression, `and` or `or`."""

from typing import TYPE_CHECKING, Any

from autograph.runtime.frameworks.layout import Slots, Values, expected_layout, pack, slots_of, unpack
from autograph.runtime.frameworks.statement import RESULT, Retry, Statement
from autograph.runtime.state import UNBOUND, Block, State

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class Branches:
    """The first branch must give its arrays before the second is seen, so it guesses which are needed.

    The guess is nearly always right, and each block is then traced once. If not, the trace starts again.
    """

    def __init__(self, handler: "FrameworkHandler", body: Block, orelse: Block, state: State) -> None:
        self._handler = handler
        self._statement = Statement(handler, state, is_loop=False)
        self._blocks = {True: body, False: orelse}
        self._site = (getattr(body, "__code__", None), *(block.__code__ for block in state.blocks))
        self._outcomes: dict[bool, Values] = {}
        self._layouts: Values = {}
        self._slots = self._statement.guesses.get(self._site)

    def stage(self, test: Any) -> Any:
        """Assigns the variables, and returns what the chosen block returns."""
        predicate = self._handler.predicate(test)
        self._statement.divergence.grows_with(predicate)

        def emit() -> list[Any]:
            self._outcomes.clear()
            return self._handler.cond(predicate, lambda: self._trace(True), lambda: self._trace(False))

        arrays = self._statement.stage(emit)
        values = unpack(self._handler, self._layouts, self._slots or {}, arrays, predicate)
        self._statement.assign(values)
        return None if values[RESULT] is UNBOUND else values[RESULT]

    def _trace(self, branch: bool) -> list[Any]:
        values = self._outcomes[branch] = self._statement.run(self._blocks[branch], self._statement.initial)
        if self._slots is None:
            self._slots = self._guess_slots(values)
        if len(self._outcomes) == len(self._blocks):
            self._layouts = self._statement.join(self._outcomes[True], self._outcomes[False])
            if (slots := slots_of(self._layouts)) != self._slots:
                self._slots = slots
                self._statement.guesses[self._site] = slots
                raise Retry
        return pack(self._handler, self._slots, values)

    def _guess_slots(self, values: Values) -> Slots:
        varying = {key: value for key, value in values.items() if type(value) is not bool}
        return slots_of({key: expected_layout(self._handler, value) for key, value in varying.items()})
