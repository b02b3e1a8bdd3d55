"""What a framework supplies: its types, its `cond` and its loop, and a few operations."""

import abc
import contextlib
import operator
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from autograph.runtime.dispatch import Handler
from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.array_type import ArrayType, Shape
from autograph.runtime.frameworks.bounds import Interval
from autograph.runtime.frameworks.callbacks import ResultType
from autograph.runtime.frameworks.containers import Parts, python_parts
from autograph.runtime.frameworks.messages import Message, StagedText
from autograph.runtime.frameworks.places import StagedList
from autograph.runtime.frameworks.sequences import StagedSequence
from autograph.runtime.state import UNBOUND, user_location

Arrays = list[Any]


class Framework(Handler, abc.ABC):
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

    # Its types.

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

    def _unsupported(self, what: str) -> StagingError:
        return StagingError(f"{user_location()}: {self.name} cannot stage {what}")

    def _without_callbacks(self) -> StagingError:
        return StagingError(
            f"{user_location()}: {self.name} cannot call Python while its graph runs; make the call outside the graph"
        )
