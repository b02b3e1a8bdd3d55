"""The constants of a saved graph: plain data, arrays, allowed names, records and exceptions."""

import builtins
from collections.abc import Mapping
from typing import Any

import numpy as np

from autograph.runtime.graph.orders import Order, depths_of_real, is_plain, positions, shared_order
from autograph.runtime.graph.printer import describe
from autograph.runtime.saving.allowed import NAME_OF, NAMED
from autograph.runtime.saving.container import Tensors
from autograph.runtime.trace_types import plain_data, record_classes
from autograph.runtime.tracing.values import assemble, is_named_tuple


class Unsavable(Exception):
    """Its text names what a file cannot hold."""


def _is_plain_exception(cls: Any) -> bool:
    """Whether making an instance runs none of the user's code."""
    if not (isinstance(cls, type) and issubclass(cls, Exception) and type(cls) is type):
        return False
    own = [base for base in cls.__mro__ if base.__module__ != builtins.__name__]
    return not any(name in vars(base) for base in own for name in ("__init__", "__new__"))


class ConstantWriter:
    """Collects `arrays`, each once however often it is met, and the `orders` of those that are not in C order."""

    def __init__(self) -> None:
        self.arrays: Tensors = {}
        self.orders: dict[str, Order] = {}
        self._encoded: dict[int, tuple[Any, Any]] = {}

    def encode(self, value: Any) -> Any:
        if type(value) is dict and "__builtins__" in value:
            raise Unsavable("a global variable that changes")
        return plain_data.encode(value, self._other)

    def _other(self, value: Any) -> Any:
        if id(value) in NAME_OF:
            return ["named", NAME_OF[id(value)]]
        if type(value) is np.ndarray and value.dtype.kind not in "OVT":
            return self._array(value)
        if record_classes.has_json_form(value):
            return ["record class", record_classes.encode(value)]
        if is_named_tuple(type(value)):
            return ["named tuple", self.encode(type(value)), self.encode(tuple(value))]
        if _is_plain_exception(value):
            base = next(base for base in value.__mro__ if id(base) in NAME_OF)
            return ["exception class", value.__module__, value.__qualname__, self.encode(base)]
        if isinstance(value, Exception):
            return ["exception", self.encode(type(value)), self.encode(value.args)]
        raise Unsavable(describe(value) if callable(value) else f"an instance of {type(value).__name__}")

    def _array(self, array: Any) -> Any:
        if id(array) not in self._encoded:
            name, dense = f"array.{len(self.arrays)}", np.asarray(array, order="C")
            is_standard = array.dtype.isnative and (array.dtype.kind in "biu" or array.dtype.char in "efd")
            self.arrays[name] = dense if is_standard else dense.reshape(-1).view(np.uint8)
            if not is_plain(order := shared_order([depths_of_real(array)])):
                self.orders[name] = order
            self._encoded[id(array)] = array, ["array", name, array.dtype.str, list(array.shape), array.flags.writeable]
        return self._encoded[id(array)][1]


class ConstantReader:
    def __init__(self, tensors: Tensors, orders: Mapping[str, Order]) -> None:
        self._tensors, self._orders = tensors, orders
        self._arrays: Tensors = {}
        self._exception_classes: dict[tuple[str, str], type] = {}

    def decode(self, data: Any) -> Any:
        return plain_data.decode(data, self._other)

    def _other(self, data: Any) -> Any:
        match data:
            case ["named", str(name)]:
                if name not in NAMED:
                    raise ValueError(f"{name} is not among the functions that a file may use")
                return NAMED[name]
            case ["array", str(name), dtype, list(shape), bool(is_writeable)]:
                if name not in self._arrays:
                    elements = self._tensors[name].reshape(-1).view(plain_data.decode_dtype(dtype))
                    array, order = elements.reshape(shape), self._orders.get(name)
                    self._arrays[name] = (
                        array.transpose(order).copy().transpose(positions(order)) if order else array.copy()
                    )
                    self._arrays[name].flags.writeable = is_writeable
                return self._arrays[name]
            case ["record class", description]:
                return record_classes.decode(description)
            case ["named tuple", ["record class", description], ["tuple", *_] as members] if description[2]:
                return assemble(record_classes.decode(description), self.decode(members))
            case ["exception class", str(module), str(name), base]:
                return self._exception_class(module, name, self.decode(base))
            case ["exception", encoded, ["tuple", *_] as args] if issubclass(cls := self.decode(encoded), Exception):
                return cls(*self.decode(args))
        raise ValueError(f"{data!r:.60} is not a constant")

    def _exception_class(self, module: str, name: str, base: type) -> type:
        """The class itself if its module is already imported, and otherwise one with the same name and base."""
        found: Any = record_classes.imported(module, name)
        if not issubclass(base, Exception):
            raise ValueError(f"{name} is not an exception")
        if not (_is_plain_exception(found) and issubclass(found, base)):
            found = type(name.rpartition(".")[2], (base,), {"__module__": module, "__qualname__": name})
        return self._exception_classes.setdefault((module, name), found)
