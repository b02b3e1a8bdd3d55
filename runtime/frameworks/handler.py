"""What the frameworks' handlers share. Each supplies its types, its `cond` and its loop, and gets Python's meaning."""

import abc
import contextlib
import dataclasses
import math
import operator
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from autograph.runtime.dispatch import Handler, handler_of
from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks import limits, numbers, sequences
from autograph.runtime.frameworks.array_type import NUMBER_KINDS, ArrayType, Shape, promoted
from autograph.runtime.frameworks.bounds import ANY, Bounds, Interval
from autograph.runtime.frameworks.branches import Branches
from autograph.runtime.frameworks.builtins import STAGED_BUILTINS
from autograph.runtime.frameworks.callbacks import ResultType, stage_py_func
from autograph.runtime.frameworks.containers import Parts, python_parts
from autograph.runtime.frameworks.for_loops import ForLoop
from autograph.runtime.frameworks.generators import refuse_if_skippable, remaining_items
from autograph.runtime.frameworks.layout import Merger, Mismatch, pack, slots_of, unpack
from autograph.runtime.frameworks.loops import stage_while
from autograph.runtime.frameworks.messages import Message, StagedText, split_staged, text_refusal
from autograph.runtime.frameworks.numbers import StagedNumber
from autograph.runtime.frameworks.places import StagedList
from autograph.runtime.frameworks.reachable import location_behind_framework
from autograph.runtime.frameworks.sequences import StagedSequence
from autograph.runtime.state import UNBOUND, Block, State, user_location

Arrays = list[Any]


class FrameworkHandler(Handler, abc.ABC):
    name: ClassVar[str]
    array_classes: ClassVar[tuple[type, ...]]
    outside_state_advice: ClassVar[str] = ""
    wider_integer_advice: ClassVar[str] = "use a float, or one of its own arrays if it should wrap"
    has_scan: ClassVar[bool] = False
    has_growing_lists: ClassVar[bool] = False
    has_mutable_arrays: ClassVar[bool] = False
    can_repeat_tests: ClassVar[bool] = True

    def __init__(self) -> None:
        self.sequence_type: type[StagedSequence] = type("StagedSequence", (StagedSequence,), {})
        self.text_type: type[StagedText] = type("StagedText", (StagedText,), {})
        self.value_types = (*self.array_classes, self.sequence_type, self.text_type)

    # What a framework supplies: its types.

    @abc.abstractmethod
    def array_type(self, value: Any) -> ArrayType | None:
        """The type of one of the framework's own arrays or staged numbers; None for anything else."""

    @abc.abstractmethod
    def dtype_for(self, source: type | np.dtype[Any]) -> Any:
        """The dtype that holds one of `NUMBER_KINDS`, or that stands for a NumPy dtype."""

    @abc.abstractmethod
    def kind_of(self, dtype: Any) -> type | None: ...

    @abc.abstractmethod
    def integer_range(self, dtype: Any) -> Interval: ...

    @abc.abstractmethod
    def join_shapes(self, first: ArrayType, second: ArrayType, in_loop: bool) -> Shape:
        """The shape of a value that has either type. Raises `ValueError` if the framework has none."""

    @abc.abstractmethod
    def convert(self, value: Any, target: ArrayType) -> Any:
        """`value` as an array of the framework's own."""

    @abc.abstractmethod
    def placeholder(self, target: ArrayType) -> Any:
        """An array whose contents do not matter."""

    @abc.abstractmethod
    def wrap(self, array: Any, source: ArrayType) -> Any:
        """What the user's code is given for an array: the inverse of `convert`."""

    @abc.abstractmethod
    def promote(self, number: Any, other: ArrayType) -> Any:
        """The array that stands for a `StagedNumber` beside one of type `other`."""

    # Its operations.

    @abc.abstractmethod
    def cond(self, predicate: Any, body: Callable[[], Arrays], orelse: Callable[[], Arrays]) -> Arrays:
        """Traces `body` and then `orelse`, which give arrays of the same types."""

    @abc.abstractmethod
    def loop(
        self,
        test: Callable[[Arrays], Any],
        step: Callable[[Arrays], Arrays],
        initial: Arrays,
        types: list[ArrayType],
        bound: Callable[[], int | None],
    ) -> Arrays:
        """`while test(arrays): arrays = step(arrays)`, which makes at most `bound()` trips.

        The bound may become known only once `test` and `step` have been traced.
        """

    @abc.abstractmethod
    def check(self, test: Any, message: Message) -> None:
        """Makes the graph fail, in the framework's way, where `test` is false."""

    @abc.abstractmethod
    def where(self, predicate: Any, first: Any, second: Any) -> Any: ...

    @abc.abstractmethod
    def reshape_to_scalar(self, array: Any) -> Any: ...

    @abc.abstractmethod
    def round(self, array: Any) -> Any:
        """Rounds halves to even."""

    @abc.abstractmethod
    def length(self, array: Any) -> Any:
        """The size of the first axis: an `int`, or a staged one."""

    @abc.abstractmethod
    def row(self, array: Any, position: Any) -> Any: ...

    @abc.abstractmethod
    def reverse(self, array: Any) -> Any: ...

    # What only some have.

    def scan(
        self,
        step: Callable[[Arrays, Sequence[Any]], tuple[Arrays, Arrays]],
        initial: Arrays,
        arrays: Arrays,
        length: int,
    ) -> tuple[Arrays, list[Sequence[Any]]]:
        """With `has_scan`. Returns the final state and, for each further output of `step`, its value on each trip."""
        raise self._unsupported("a `scan`")

    def without_effects(self, compute: Callable[[], Any]) -> Any:
        """With `can_repeat_tests`. Returns `compute()`, or raises `HasEffects` if what it stages has any."""
        raise self._unsupported("a test that is evaluated twice")

    def growing_list(self, items: list[Any], item_type: ArrayType) -> StagedList:
        """With `has_growing_lists`. A list that starts with `items`, and whose length may depend on the data."""
        raise self._unsupported("a list that grows")

    def item_type(self, items: list[Any] | StagedList) -> ArrayType | None:
        """With `has_growing_lists`. The type that such a list would need to hold `items`, if there is one."""
        return None

    def call_for_effect(self, function: Callable[[Sequence[Any]], object], arrays: Arrays) -> None:
        """Calls `function` with the real values of `arrays`, each time that the graph gets here."""
        raise self._without_callbacks()

    def call_for_results(
        self, function: Callable[[Sequence[Any]], Arrays], arrays: Arrays, types: list[ResultType]
    ) -> Arrays:
        """Like `call_for_effect`, for a function that returns NumPy arrays."""
        raise self._without_callbacks()

    def real_value(self, array: Any, kind: type | None) -> Any:
        """What the user's code is given for an array in a callback. `kind` is set if it stands for a Python number."""
        return array if kind is None else kind(array)

    def operate(self, name: str, *arrays: Any) -> Any:
        """The operator of that name, on arrays of one dtype."""
        return getattr(operator, f"__{name}__")(*arrays)

    def beside_array(self, name: str, operands: Sequence[Any], types: Sequence[ArrayType]) -> Any:
        """The operator of that name, on a `StagedNumber` and an array."""
        own = next(found for found in types if not found.is_number)
        promoted = [self.promote(x, own) if found.is_number else x for x, found in zip(operands, types, strict=True)]
        return getattr(operator, f"__{name}__")(*promoted)

    def fail_unless(self, test: Any, message: Message) -> None:
        """A `check` of arithmetic, which may be in a hot loop, and whose message reads no arrays."""
        self.check(test, message)

    def fail_always(self, message: Message) -> None:
        """Makes the graph fail if it gets here, and raises nothing now."""
        self.check(False, message)

    def parts_of(self, value: Any) -> Parts | None:
        return python_parts(value)

    def attribute_of(self, owner: Any, name: str) -> Any:
        """The attribute that `owner` itself stores, found without running any of the user's code."""
        slot = getattr(type(owner), name, None) if hasattr(type(owner), "__slots__") else None
        with contextlib.suppress(AttributeError):
            if type(slot).__name__ == "member_descriptor":
                return object.__getattribute__(owner, name)
            stored = vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")
            return stored.get(name, UNBOUND)
        return UNBOUND

    def is_opaque(self, value: Any) -> bool:
        """Whether the framework itself looks after any change to `value`."""
        return isinstance(value, self.value_types)

    # Types.

    def is_traced(self, value: Any) -> bool:
        return handler_of(value) is self

    def number_type(self, kind: type) -> ArrayType:
        return ArrayType(self.dtype_for(kind), (), kind, weak=True)

    def type_of(self, value: Any) -> ArrayType | None:
        """The type of anything that can become one array."""
        if type(value) in NUMBER_KINDS:
            return self.number_type(type(value))
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biufc":
            dtype = self.dtype_for(value.dtype)
            return ArrayType(dtype, value.shape, self.kind_of(dtype))
        found = self.array_type(value)
        if found and isinstance(value, StagedNumber) and value.narrower_kinds:
            return dataclasses.replace(found, narrower_kinds=value.narrower_kinds)
        return found

    def join_types(self, first: ArrayType, second: ArrayType, in_loop: bool) -> ArrayType:
        if (winner := promoted(first, second)) is None:
            raise Mismatch(str(first), str(second), "cast one to the other's dtype")
        try:
            shape = self.join_shapes(first, second, in_loop)
        except ValueError:
            raise Mismatch(str(first), str(second), "give it one shape, with zeros or padding") from None
        is_weak_array = winner.weak and (first.is_weak_array or second.is_weak_array)
        varying = first.varying | second.varying
        joined = dataclasses.replace(winner, shape=shape, varying=varying, is_weak_array=is_weak_array)
        kinds = first.python_types | second.python_types if joined.is_number else frozenset()
        return dataclasses.replace(joined, narrower_kinds=kinds - {joined.kind})

    def fits(self, value: Any, target: ArrayType) -> bool:
        found = self.type_of(value)
        if found is None or (type(value) is int and not self.can_hold(target, value)):
            return False
        try:
            return found == target or self.join_types(target, found, in_loop=False) == target
        except Mismatch:
            return False

    def can_hold(self, target: ArrayType, number: int) -> bool:
        return target.kind is not int or number in self.integer_range(target.dtype)

    def bounds_of(self, value: Any) -> Bounds:
        """Finite for any integer."""
        if type(value) in (bool, int, float) and (type(value) is not float or math.isfinite(value)):
            return Bounds(Interval(math.floor(value), math.ceil(value)))
        known = value.bounds if isinstance(value, StagedNumber) else Bounds()
        found = self.type_of(value)
        if found and found.kind in (bool, int):
            return known.within(self.integer_range(found.dtype) if found.kind is int else Interval(0, 1))
        return known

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

    def _unsupported(self, what: str) -> StagingError:
        return StagingError(f"{user_location()}: {self.name} cannot stage {what}")

    def _without_callbacks(self) -> StagingError:
        return StagingError(
            f"{user_location()}: {self.name} cannot call Python while its graph runs; make the call outside the graph"
        )
