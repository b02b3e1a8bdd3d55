"""PyTorch's types and operations, as the shared handler needs them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np
import torch
from torch._subclasses.fake_tensor import is_fake
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import register_pytree_node, tree_flatten

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.arithmetic import fitted
from autograph.runtime.frameworks.array_type import NUMBER_KINDS, ArrayType, Shape, relaxed_shape
from autograph.runtime.frameworks.bounds import NOT_NEGATIVE, Interval
from autograph.runtime.frameworks.containers import Parts, pytree_parts
from autograph.runtime.frameworks.framework import Arrays
from autograph.runtime.frameworks.handler import FrameworkHandler
from autograph.runtime.frameworks.messages import Message, StagedText, text_refusal
from autograph.runtime.frameworks.torch import operators
from autograph.runtime.frameworks.torch.captures import Captures
from autograph.runtime.frameworks.torch.numbers import Number, as_number
from autograph.runtime.frameworks.torch.printing import Field, as_format
from autograph.runtime.state import user_location

_NUMBER_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}
_SYMBOLS = {torch.SymBool: bool, torch.SymInt: int, torch.SymFloat: float}
_SYMBOLIC_BUILTINS: dict[tuple[str, int], Callable[..., Any]] = {
    ("max", 2): torch.sym_max,
    ("min", 2): torch.sym_min,
    ("int", 1): torch.sym_int,
    ("float", 1): torch.sym_float,
}
_MODULE_STORES = ("_buffers", "_parameters", "_modules")


@dataclass(frozen=True)
class _Size:
    """A size that is an input of the program. Comparing a `SymInt` itself would make the program assume the answer."""

    text: str
    symbol: Any = field(compare=False)

    def __str__(self) -> str:
        return self.text


class TorchHandler(FrameworkHandler):
    name = "PyTorch"
    array_classes = (torch.Tensor, *_SYMBOLS)
    outside_state_advice = ", or change a buffer in place"
    has_mutable_arrays = True
    can_repeat_tests = False

    def is_staged(self, value: Any) -> bool:
        """Eager tensors have values, and Dynamo breaks its graph at a test on a tensor, as it does unconverted."""
        if torch.compiler.is_dynamo_compiling() or not torch.compiler.is_exporting():
            return False
        return not isinstance(value, torch.Tensor) or is_fake(value)

    def array_type(self, value: Any) -> ArrayType | None:
        if type(value) in _SYMBOLS:
            return self.number_type(_SYMBOLS[type(value)])
        if not isinstance(value, torch.Tensor):
            return None
        with torch._C.DisableTorchFunction():  # a look at the other branch's result must not count as a use of it
            dtype, shape = value.dtype, value.shape
        return ArrayType(dtype, tuple(map(_static_size, shape)), self.kind_of(dtype), weak=isinstance(value, Number))

    def dtype_for(self, source: type | np.dtype[Any]) -> Any:
        return _NUMBER_DTYPES[source] if isinstance(source, type) else getattr(torch, source.name)

    def kind_of(self, dtype: Any) -> type | None:
        return (
            bool if dtype == torch.bool else float if dtype.is_floating_point else complex if dtype.is_complex else int
        )

    def integer_range(self, dtype: Any) -> Interval:
        return Interval(torch.iinfo(dtype).min, torch.iinfo(dtype).max)

    def join_shapes(self, first: ArrayType, second: ArrayType, in_loop: bool) -> Shape:
        shape = relaxed_shape(first.shape, second.shape)
        if shape is None or (in_loop and first.shape != second.shape):
            raise ValueError("only the sizes of a branch's results may differ")
        return shape

    def convert(self, value: Any, target: ArrayType) -> Any:
        if type(value) in _SYMBOLS:
            return torch.scalar_tensor(value, dtype=target.dtype)
        if type(value) in NUMBER_KINDS:
            return torch.full((), value, dtype=target.dtype)
        if not isinstance(value, torch.Tensor):
            return torch.tensor(value.tolist(), dtype=target.dtype)
        if value.dtype != target.dtype:
            return value.to(target.dtype)
        return torch.clone(value) if isinstance(value, Number) else value

    def placeholder(self, target: ArrayType) -> Any:
        sizes = [size.symbol if isinstance(size, _Size) else 1 if size is None else size for size in target.shape or ()]
        return torch.zeros(sizes, dtype=target.dtype)

    def wrap(self, array: Any, source: ArrayType) -> Any:
        return as_number(array) if source.weak else array

    def promote(self, number: Any, other: ArrayType) -> Any:
        source = self.array_type(number)
        assert source is not None
        if other.holds_kind_of(source):
            return fitted(self, number, ArrayType(other.dtype, (), other.kind))
        dtype = torch.get_default_dtype() if source.kind is float else source.dtype
        return self.convert(number, ArrayType(dtype, (), source.kind))

    def real_value(self, array: Any, kind: type | None) -> Any:
        if isinstance(array, Field):
            array.is_number = kind is not None
        return array

    def parts_of(self, value: Any) -> Parts | None:
        if isinstance(value, StagedText):
            return None
        return super().parts_of(value) or pytree_parts(value, tree_flatten)

    def attribute_of(self, owner: Any, name: str) -> Any:
        if isinstance(owner, torch.nn.Module):
            for store in (vars(owner).get(store, {}) for store in _MODULE_STORES):
                if name in store:
                    return store[name]
        return super().attribute_of(owner, name)

    def cond(self, predicate: Any, body: Callable[[], Arrays], orelse: Callable[[], Arrays]) -> Arrays:
        return operators.cond(predicate, body, orelse, Captures())

    def loop(
        self,
        test: Callable[[Arrays], Any],
        step: Callable[[Arrays], Arrays],
        initial: Arrays,
        types: list[ArrayType],
        bound: Callable[[], int | None],
    ) -> Arrays:
        return operators.while_loop(test, step, initial, Captures())

    def check(self, test: Any, message: Message) -> None:
        torch._assert_async(self.predicate(test), message.without_values())

    def format_text(self, compute: Callable[..., Any], operands: Sequence[Any]) -> Any:
        text = super().format_text(compute, operands)
        text.arrays = [torch.clone(tensor) for tensor in text.arrays]  # they may change before the text is printed
        return text

    def print_when_run(self, arrays: Arrays, fill: Callable[[Sequence[Any]], Any], kwargs: Mapping[str, Any]) -> None:
        separator, end = (" " if kwargs.get("sep") is None else kwargs["sep"]), kwargs.get("end")
        if kwargs.get("file") not in (None, sys.stdout) or not (end is None or end.endswith("\n")):
            raise StagingError(f"{user_location()}: PyTorch prints only whole lines, and only to standard output")
        ending = (end or "").removesuffix("\n")
        template, arguments = as_format(lambda real: separator.join(map(str, fill(real))) + ending, arrays)
        torch.ops.higher_order.print(template, *arguments)
        if mode := get_proxy_mode():  # the operator leaves its node without the value that export's verifier asks for
            next(iter(reversed(mode.tracer.graph.nodes))).meta["val"] = None

    def call_builtin(self, builtin: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        """A result that is computed from sizes stays symbolic, so that it can be a size in turn."""
        if builtin is len and isinstance(args[0], torch.Tensor) and args[0].ndim:
            return args[0].shape[0]
        symbolic = _SYMBOLIC_BUILTINS.get((builtin.__name__, len(args)))
        if symbolic and not kwargs and all(type(argument) in (int, torch.SymInt) for argument in args):
            return symbolic(*args)
        return super().call_builtin(builtin, args, kwargs)

    def where(self, predicate: Any, first: Any, second: Any) -> Any:
        if self.array_type(first) == self.array_type(second):
            return torch.where(predicate, first, second)
        return self.cond(predicate, lambda: [first], lambda: [second])[0]  # `torch.where` would broadcast them

    def reshape_to_scalar(self, array: Any) -> Any:
        return array.reshape(())

    def round(self, array: Any) -> Any:
        return torch.round(array)

    def length(self, array: Any) -> Any:
        size = array.shape[0]
        return size if type(size) is int else self.as_number(size, int, NOT_NEGATIVE)

    def row(self, array: Any, position: Any) -> Any:
        return array[position]

    def reverse(self, array: Any) -> Any:
        return array.flip(0)


def _static_size(size: Any) -> Any:
    if type(size) is int:
        return size
    if free_unbacked_symbols(size):
        return None  # each trace of a block would give it a new name
    return int(size) if size.node.expr.is_number else _Size(str(size), size)


def _refuse_as_output(text: Any, *_: Any) -> NoReturn:
    raise StagingError(text_refusal(text.location))


HANDLER = Number.handler = TorchHandler()
# Export asks nothing of an output, except to flatten it.
register_pytree_node(HANDLER.text_type, _refuse_as_output, _refuse_as_output)
