"""The protocol through which a library gives its own values their own control flow."""

import dataclasses
import importlib
import itertools
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, cast

from autograph.runtime.errors import StagingError
from autograph.runtime.state import Block, State, user_location


class Handler:
    """What converted code does with one library's staged values. Override what the library can express.

    Blocks take no state: they read and assign the user's variables, which a handler gets and sets through `State`.
    """

    def is_staged(self, value: Any) -> bool:
        """Whether `value`, an instance of the registered type, needs this handler rather than plain Python."""
        return True

    def if_stmt(self, test: Any, body: Block, orelse: Block, state: State) -> None:
        raise self._unsupported("an `if` statement")

    def while_stmt(self, first: Any, test: Block, body: Block, state: State) -> None:
        """Does `go = first`, then `while go: body(); go = test()`. A `break` or `return` is part of `test`."""
        raise self._unsupported("a `while` loop")

    def for_stmt(self, iterable: Any, body: Block, stopped: Block | None, state: State) -> None:
        """Calls `body(item)` for each item, for as long as `stopped()`, the loop's `break` flag, is false.

        When the flag of a plain loop becomes staged, `iterable` is what remains: a `range` or an iterator.
        """
        raise self._unsupported("a `for` loop")

    def if_exp(self, test: Any, body: Block, orelse: Block, state: State) -> Any:
        raise self._unsupported("a conditional expression")

    def and_(self, left: Any, right: Block, state: State) -> Any:
        return self.if_exp(left, right, lambda: left, state)

    def or_(self, left: Any, right: Block, state: State) -> Any:
        return self.if_exp(left, lambda: left, right, state)

    def not_(self, value: Any) -> Any:
        raise self._unsupported("`not`")

    def truth(self, value: Any) -> Any:
        """The staged `bool(value)`."""
        return self.not_(self.not_(value))

    def assert_stmt(self, test: Any, message: Block | None) -> None:
        raise self._unsupported("an `assert` statement")

    def call_builtin(self, builtin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """Calls one of `OVERLOADED_BUILTINS` with a staged argument."""
        return builtin(*args, **kwargs)

    def remaining_items(self, first: Any, generator: Generator[Any, Any, Any]) -> Iterable[Any]:
        """What `call_builtin` receives for `any` or `all`, once `generator` has given the staged item `first`."""
        return itertools.chain([first], generator)

    def items_of(self, iterable: Any) -> Iterable[Any]:
        """What Python is to iterate over in a comprehension, an unpacking, `list`, `tuple`, `map` or `filter`."""
        return cast(Iterable[Any], iterable)

    def format_text(self, compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
        """Gives what stands for the text `compute(*operands)`, of which some operand is staged."""
        return compute(*operands)

    def py_func(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], return_dtypes: Any
    ) -> Any:
        """Arranges for `function` to be called on real values each time that the graph runs."""
        raise self._unsupported("a `RunMode.PY_FUNC` call")

    def set_item(self, target: Any, key: Any, value: Any, name: str, may_be_aliased: bool) -> Any:
        """Does `name[key] = value` for the local variable that holds `target`, and returns its new value."""
        target[key] = value
        return target

    def _unsupported(self, what: str) -> StagingError:
        return StagingError(f"{user_location()}: {type(self).__name__} cannot stage {what}")


class MaybeBound:
    """What a handler may leave in a variable that only some paths through the graph have assigned."""

    def read(self, is_surely_bound: bool) -> Any:
        """Gives the value when converted code reads the variable. Jumps may prove that this read finds one."""
        raise NotImplementedError


OVERLOADED_BUILTINS: tuple[Callable[..., Any], ...] = (
    *(abs, all, any, bool, enumerate, float, int, len, max, min),
    *(print, range, reversed, round, sorted, sum, zip),
)

PLAIN_TYPES = frozenset({bool, int, float, complex, str, bytes, type(None), list, tuple, dict, set, range})
"""Types that never have a handler, so that statements can skip the lookup."""

block_handler: ContextVar[Handler | None] = ContextVar("block_handler", default=None)
"""The handler that is tracing the current block. It stages a `print` or a `PY_FUNC` call that has no staged operand."""

_handlers: dict[type, Handler] = {}
_unloaded = {"jax", "tensorflow", "torch"}
_imported = sys.modules.keys()


def register(value_type: type, handler: Handler) -> None:
    """Makes `handler` run the control flow that depends on instances of `value_type` and of its subclasses."""
    if not isinstance(value_type, type) or value_type in PLAIN_TYPES or value_type is object:
        raise TypeError(f"register() takes a class other than Python's own value types, not {value_type!r}")
    if not isinstance(handler, Handler):
        raise TypeError(f"register() takes an instance of a Handler subclass, not {handler!r}")
    _handlers[value_type] = handler


def is_registered(cls: type) -> bool:
    return any(base in _handlers for base in cls.__mro__)


def has_handlers() -> bool:
    """False while no value can be staged."""
    return bool(_handlers) or not _imported.isdisjoint(_unloaded)


def _registered_base(value: object) -> type | None:
    if not _imported.isdisjoint(_unloaded):
        _load_framework_of(type(value))
    if _handlers:
        for base in type(value).__mro__:
            if base in _handlers:
                return base if _handlers[base].is_staged(value) else None
    return None


def _load_framework_of(cls: type) -> None:
    """Registers a framework's types when one is first met. A registration that the user has made stands."""
    for package in _unloaded.intersection([str(base.__module__).partition(".")[0] for base in cls.__mro__]):
        handler = importlib.import_module(f"autograph.runtime.frameworks.{package}.handler").HANDLER
        for value_type in handler.value_types:
            _handlers.setdefault(value_type, handler)
        _unloaded.discard(package)


def handler_of(value: object) -> Handler | None:
    """The handler of a staged value; None for a plain one."""
    base = _registered_base(value)
    return None if base is None else _handlers[base]


def handler_among(values: Iterable[object]) -> Handler | None:
    """The handler with the most specific registration among several operands; None if all are plain."""
    bases = {base for value in values if (base := _registered_base(value)) is not None}
    if not bases:
        return None
    specific = [base for base in bases if not any(other is not base and issubclass(other, base) for other in bases)]
    handler = _handlers[specific[0]]
    if any(_handlers[base] is not handler for base in specific):
        names = " and ".join(sorted(base.__qualname__ for base in specific))
        raise StagingError(
            f"{user_location()}: the operands are {names}, which have different handlers; convert them to one type"
        )
    return handler


def leaves(value: Any) -> Iterator[Any]:
    """What the lists, tuples, dicts and dataclasses in `value` hold, at any depth."""
    pending, seen = [value], set()
    while pending:
        value = pending.pop()
        if dataclasses.is_dataclass(type(value)) and not isinstance(value, MaybeBound) and handler_of(value) is None:
            if id(value) not in seen:
                seen.add(id(value))
                pending += getattr(value, "__dict__", {}).values()
        elif not issubclass(type(value), list | tuple | dict):
            yield value
        elif id(value) not in seen:
            seen.add(id(value))
            # The methods of a subclass are the user's code, which Python would not run here.
            base: Any = dict if isinstance(value, dict) else list if isinstance(value, list) else tuple
            pending += dict.values(value) if base is dict else base.__iter__(value)
