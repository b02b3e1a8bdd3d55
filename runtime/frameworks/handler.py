"""Gives Python's statements and builtins their meaning, on what a framework supplies."""

import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks import limits, numbers, sequences
from autograph.runtime.frameworks.array_type import NUMBER_KINDS, ArrayType
from autograph.runtime.frameworks.bounds import ANY, Bounds, Interval
from autograph.runtime.frameworks.branches import Branches
from autograph.runtime.frameworks.builtins import STAGED_BUILTINS
from autograph.runtime.frameworks.callbacks import stage_py_func
from autograph.runtime.frameworks.for_loops import ForLoop
from autograph.runtime.frameworks.framework import Arrays
from autograph.runtime.frameworks.generators import refuse_if_skippable, remaining_items
from autograph.runtime.frameworks.layout import Merger, Mismatch, pack, slots_of, unpack
from autograph.runtime.frameworks.loops import stage_while
from autograph.runtime.frameworks.messages import Message, StagedText, split_staged, text_refusal
from autograph.runtime.frameworks.numbers import StagedNumber
from autograph.runtime.frameworks.places import StagedList
from autograph.runtime.frameworks.reachable import location_behind_framework
from autograph.runtime.frameworks.sequences import StagedSequence
from autograph.runtime.frameworks.type_rules import TypeRules
from autograph.runtime.state import Block, State, user_location


class FrameworkHandler(TypeRules):
    # Values.

    def scalar(self, value: Any) -> Any:
        """An array of one element as an array of rank 0."""
        if isinstance(value, StagedText):
            raise StagingError(text_refusal())
        found = self.type_of(value)
        if found is None or found.kind is None or any(size not in (1, None) for size in found.shape or ()):
            raise StagingError(
                f"{user_location()}: one number is needed here, not {found or type(value).__name__}; "
                "reduce it with `any` or `all`, or choose element by element with `where`"
            )
        array = self.convert(value, found)
        return array if found.shape == () else self.reshape_to_scalar(array)

    def predicate(self, value: Any) -> Any:
        """`bool(value)` as a boolean array of rank 0."""
        if isinstance(value, StagedSequence | StagedList):
            value = self.call_builtin(len, [value], {})
        if type(value) in NUMBER_KINDS:
            return self.convert(bool(value), ArrayType(self.dtype_for(bool), (), bool))
        array = self.scalar(value)
        return array if self.kind_of(array.dtype) is bool else array != 0

    def as_number(self, value: Any, kind: type, known: Interval = ANY) -> Any:
        """The staged `kind(value)`, for a scalar. The caller may know bounds that its type does not tell."""
        return numbers.bounded(numbers.as_kind(self, value, kind), known)

    def number(self, array: Any, kind: type, bounds: Bounds, python_types: frozenset[type] = frozenset()) -> Any:
        """The Python number that a scalar of the right dtype holds. On some paths it may have other `python_types`."""
        number = self.wrap(array, self.number_type(kind))
        if isinstance(number, StagedNumber):
            number.bounds, number.narrower_kinds = bounds, python_types - {kind}
        return number

    def select(self, test: Any, first: Any, second: Any) -> Any:
        """`first if test else second`, for values that have both been computed."""
        if not self.is_traced(test):
            return first if test else second
        try:
            layouts = {0: Merger(self, (), in_loop=False).join(first, second)}
        except Mismatch as mismatch:
            raise StagingError(
                f"{user_location()}: the result is {mismatch.first} or {mismatch.second}, depending on the data, "
                f"which {self.name} cannot stage; {mismatch.advice}"
            ) from None
        predicate, slots = self.predicate(test), slots_of(layouts)
        pairs = zip(pack(self, slots, {0: first}), pack(self, slots, {0: second}), strict=True)
        return unpack(self, layouts, slots, [self.where(predicate, *pair) for pair in pairs], predicate)[0]

    def sequence_of(self, iterable: Any) -> StagedSequence | None:
        if isinstance(iterable, StagedSequence):
            return iterable
        if type(iterable) is range:
            return sequences.range_of(self, iterable.start, iterable.stop, iterable.step)
        if (found := self.array_type(iterable)) is None:
            return None
        if found.shape == ():
            raise TypeError(f"{found} is a scalar, which has no items")
        return sequences.rows_of(self, iterable)

    def check_that(self, test: Any, error: Exception) -> None:
        """Raises `error` now if `test` is known to be false, or makes the graph check it."""
        if self.is_traced(test):
            self.check(test, Message.of_error(user_location(), error))
        elif not test:
            raise error

    def require(self, test: Any, error: Exception) -> None:
        """Makes the graph fail where `test` is false, even if it always is: this code may be on a path not taken."""
        if test is not True:
            self.fail_unless(test, Message.of_error(location_behind_framework(), error))

    def print(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        refuse_if_skippable("a `print`")
        self.print_when_run(*split_staged(self, tuple(args)), kwargs)

    def print_when_run(self, arrays: Arrays, fill: Callable[[Sequence[Any]], Any], kwargs: Mapping[str, Any]) -> None:
        """`fill` makes the arguments from the real values of `arrays`."""
        self.call_for_effect(lambda real: print(*fill(real), **kwargs), arrays)

    # The protocol.

    def if_stmt(self, test: Any, body: Block, orelse: Block, state: State) -> None:
        self.if_exp(test, body, orelse, state)

    def if_exp(self, test: Any, body: Block, orelse: Block, state: State) -> Any:
        with self.failing_for_good():
            return Branches(self, body, orelse, state).stage(test)

    def while_stmt(self, first: Any, test: Block, body: Block, state: State) -> None:
        with self.failing_for_good():
            self.predicate(first)  # refuses a test that is not a scalar while the user's line is on the stack
            stage_while(self, first, test, body, state)

    def for_stmt(self, iterable: Any, body: Block, stopped: Block | None, state: State) -> None:
        with self.failing_for_good():
            ForLoop(self, body, stopped, state).stage(iterable)

    def and_(self, left: Any, right: Block, state: State) -> Any:
        operands = [left]

        def noted_right() -> Any:
            operands[1:] = [right()]
            return operands[1]

        return limits.note_conjunction(super().and_(left, noted_right, state), *operands)

    def truth(self, value: Any) -> Any:
        if not self.is_traced(value):
            return bool(value)
        return limits.note_conjunction(self.as_number(self.predicate(value), bool), value)

    def not_(self, value: Any) -> Any:
        return self.as_number(~self.predicate(value), bool)

    def assert_stmt(self, test: Any, message: Block | None) -> None:
        refuse_if_skippable("an `assert`")
        self.check(test, Message.of_assert(self, user_location(), message))

    def call_builtin(self, builtin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        staged = STAGED_BUILTINS.get(builtin.__name__)
        result = NotImplemented if staged is None else staged(self, *args, **kwargs)
        if isinstance(result, StagedSequence):
            result.builtin = builtin
        return builtin(*args, **kwargs) if result is NotImplemented else result

    def remaining_items(self, first: Any, generator: Generator[Any, Any, Any]) -> list[Any]:
        return [first, *remaining_items(self, generator)]

    def items_of(self, iterable: Any) -> Iterable[Any]:
        return self.sequence_of(iterable) or iterable

    def format_text(self, compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
        return self.text_type(self, compute, operands)

    def py_func(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], return_dtypes: Any
    ) -> Any:
        refuse_if_skippable("a `RunMode.PY_FUNC` call")
        return stage_py_func(self, function, args, kwargs, return_dtypes)

    def refuse_if_aliased(self, name: str, may_be_aliased: bool) -> None:
        """For immutable arrays, where `x[i] = v` can only give `x` a new value."""
        if may_be_aliased:
            raise StagingError(
                f"{user_location()}: '{name}' may also be held by the caller or by another variable, which would not "
                f"see this write, because {self.name}'s arrays are immutable; write to a copy of your own"
            )

    @contextlib.contextmanager
    def failing_for_good(self) -> Iterator[None]:
        """An error from tracing a block says nothing about the data, so an `except` must not turn it into a result."""
        try:
            yield
        except Exception as error:
            caught = StagingError(f"this statement was not staged, and the function went on without it ({error!r})")
            with contextlib.suppress(Exception):
                self.fail_always(Message.of_error(user_location(), caught))
            raise
