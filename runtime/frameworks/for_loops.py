"""Stages `for`: as a `scan`, as a counted loop, or trip by trip where no one body serves for all of them."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.array_type import ArrayType
from autograph.runtime.frameworks.bounds import Interval
from autograph.runtime.frameworks.branches import Branches
from autograph.runtime.frameworks.layout import Values, pack, slots_of, unpack
from autograph.runtime.frameworks.loops import Loop
from autograph.runtime.frameworks.numbers import bounded
from autograph.runtime.frameworks.places import StagedList
from autograph.runtime.frameworks.reachable import variable_holding
from autograph.runtime.frameworks.sequences import StagedSequence
from autograph.runtime.frameworks.statement import RESULT, Key, OutsideWriteError
from autograph.runtime.state import UNBOUND, Block, State, read_cell

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler

_POSITION = Key("the loop's counter", -2)
_MOST_GUARDED_TRIPS = 1000  # each is a `cond` of its own, and the iterator may be endless


class ForLoop:
    def __init__(self, handler: "FrameworkHandler", body: Block, stopped: Block | None, state: State) -> None:
        self._handler, self._body, self._stopped, self._state = handler, body, stopped, state

    def stage(self, iterable: Any) -> None:
        items = self._handler.sequence_of(iterable)
        if items is None:
            if name := variable_holding(lambda value: value is iterable):
                raise StagingError(
                    f"{self._state.location}: this loop ends on a staged test, so tracing it would use up the iterator "
                    f"'{name}'; loop over `list({name})` if nothing needs the rest"
                )
            self._unroll(iterable)
        elif type(items.length) is int:
            self._stage_known_length(items)
        else:
            self._stage_counted(items, 0)

    def _stage_known_length(self, items: StagedSequence) -> None:
        """Python's meaning can always be had by unrolling, so a body that fails as a loop gets that chance.

        One trip on its own is often enough, as when `total = 0` or `best = None` becomes an array. An error that has
        nothing to do with the loop comes back on that trip.
        """
        for start in range(min(2, items.length)):
            try:
                use_scan = self._handler.has_scan and self._stopped is None
                return self._stage_scan(items, start) if use_scan else self._stage_counted(items, start)
            except OutsideWriteError:
                raise
            except Exception:
                if start and self._stopped and items.length > _MOST_GUARDED_TRIPS:
                    raise
            self._unroll([items.at(start)])
        self._unroll(map(items.at, range(2, items.length)))

    def _unroll(self, items: Iterable[Any]) -> None:
        for count, item in enumerate(items):
            stop = self._stopped() if self._stopped else False
            if stop is True:
                return
            if stop is False:
                self._body(item)
            elif count < _MOST_GUARDED_TRIPS:
                Branches(self._handler, lambda: None, functools.partial(self._body, item), self._state).stage(stop)
            else:
                raise StagingError(
                    f"{self._state.location}: this loop ends on a staged test, and goes over more than "
                    f"{_MOST_GUARDED_TRIPS} Python items; loop over a `range` or an array, or write a `while`"
                )

    def _trip(self, loop: Loop, items: StagedSequence, values: Values, rows: Sequence[Any], block: Block) -> Values:
        most = self._handler.bounds_of(items.length).values.most
        position = bounded(values[_POSITION], Interval(0, max(0, most - 1)))
        after = loop.trip(functools.partial(block, items.item(position, rows)), values)
        return after | {_POSITION: position + 1}

    def _loop(self, items: StagedSequence, start: int) -> Loop:
        trips = self._handler.bounds_of(items.length).values.most - start
        return Loop(self._handler, self._state, self._stopped, {_POSITION: start}, trips)

    def _stage_counted(self, items: StagedSequence, start: int) -> None:
        handler, loop = self._handler, self._loop(items, start)

        def test(values: Values) -> Any:
            has_more = handler.predicate(values[_POSITION] < items.length)
            if self._stopped is None:
                return has_more
            return has_more & ~handler.predicate(loop.statement.run(self._stopped, values)[RESULT])

        def step(values: Values) -> Values:
            rows = [handler.row(array, values[_POSITION]) for array in items.arrays]
            return self._trip(loop, items, values, rows, self._body)

        bound = items.length - start if type(items.length) is int else None
        loop.stage_while(test, step, bound, runs_once=bound is not None and self._stopped is None)

    def _stage_scan(self, items: StagedSequence, start: int) -> None:
        """What each trip appends to a list is an output of the `scan`, and is added to the list afterwards."""
        lists = {
            name: value
            for name, cell in self._state.cells.items()
            if f"{name}.append()" in self._state.changed and name not in self._state.names
            if type(value := read_cell(cell)) in (list, _Appended)
        }
        self._state.set({name: _Appended() for name in lists})
        try:
            trips = self._scan(items, start, lists)
        finally:
            self._state.set(lists)
        for appended in trips:
            for name, new_items in appended.items():
                lists[name].extend(new_items)

    def _scan(self, items: StagedSequence, start: int, lists: dict[str, Any]) -> list[dict[str, Any]]:
        handler, loop = self._handler, self._loop(items, start)
        statement, recorders = loop.statement, self._state.get(lists)
        for name, recorder in recorders.items():
            if not statement.variable(name).local:
                raise statement.outside_write(name)
            if id(lists[name]) in statement.reachable.references:
                raise StagingError(f"{statement.location}: the loop can also reach '{name}' by another name")
            statement.assigned.add(statement.reachable.places[id(recorder)])
        layouts: Values = {}
        outputs: list[Sequence[Any]] = []

        def body(item: Any) -> dict[str, Any]:
            self._body(item)
            return {name: recorder.contents for name, recorder in recorders.items()}

        def step(arrays: list[Any], rows: Sequence[Any]) -> tuple[list[Any], list[Any]]:
            after = self._trip(loop, items, loop.unpack(arrays), rows, body)
            layouts.update(statement.join({RESULT: UNBOUND}, after))
            return loop.pack(after), pack(handler, slots_of(layouts), after)

        def emit(initial: list[Any], _: list[ArrayType]) -> list[Any]:
            arrays = [array[start : items.length] for array in items.arrays]
            final, outputs[:] = handler.scan(step, initial, arrays, items.length - start)
            return final

        loop.stage(emit, runs_once=True)
        if not lists or layouts[RESULT] is UNBOUND:
            return []
        trips = zip(*outputs, strict=True) if outputs else itertools.repeat((), items.length - start)
        return [unpack(handler, layouts, slots_of(layouts), list(arrays))[RESULT] for arrays in trips]


class _Appended(StagedList):
    """What one trip appends. A body that does anything else with its list fails here, and is unrolled."""

    contents: tuple[Any, ...] = ()

    def append(self, item: Any) -> None:
        self.contents += (item,)

    def extend(self, items: Iterable[Any]) -> None:
        self.contents += tuple(items)

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("a list that a `scan` appends to cannot be read inside it")

    __bool__ = __eq__ = __ne__ = __repr__ = _refuse
