"""A staged Python number. TensorFlow promotes no dtypes, so a plain tensor would not do: `total / count` would fail."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from autograph.runtime.frameworks.arithmetic import fitted
from autograph.runtime.frameworks.array_type import ArrayType, widest_kind
from autograph.runtime.frameworks.numbers import StagedNumber

_DEFAULT_DTYPES = {bool: tf.bool, int: tf.int32, float: tf.float32, complex: tf.complex128}


def kind_of(dtype: Any) -> type | None:
    kinds = {bool: dtype.is_bool, int: dtype.is_integer, float: dtype.is_floating, complex: dtype.is_complex}
    return next((kind for kind, holds in kinds.items() if holds), None)


def is_compiled() -> bool:
    return tf.__internal__.get_enclosing_xla_context() is not None


# This base makes TensorFlow convert one that it finds in a list, as in `tf.zeros([count, 3])`.
class Number(StagedNumber, tf.__internal__.types.Tensor):
    """Holds 64 bits, and converts to the dtype that TensorFlow would give the Python number."""

    shape = tf.TensorShape(())

    def __init__(self, tensor: Any, kind: type) -> None:
        self.tensor, self.kind = tensor, kind
        self.conversions: dict[tuple[Any, Any], Any] = {}  # by graph and dtype: `x[i]` asks twice, and each may check

    @property
    def dtype(self) -> Any:
        if self.kind is int and is_compiled() and not self.bounds.values <= self.handler.integer_range(tf.int32):
            return tf.int64  # XLA could not check that it fits
        return _DEFAULT_DTYPES[self.kind]

    def known_truth(self) -> bool:
        return bool(self.tensor)

    def __index__(self) -> int:
        return int(self.tensor.__index__())

    def __repr__(self) -> str:
        return f"<staged {self.kind.__name__}>"


def _to_tensor(number: Number, dtype: Any = None, name: str | None = None, as_ref: bool = False) -> Any:
    dtype = dtype or number.dtype
    if (kind := kind_of(dtype)) is None or widest_kind(kind, number.kind) is not kind:
        raise TypeError(f"cannot convert a Python {number.kind.__name__} to {dtype.name}")
    if (key := (tf.compat.v1.get_default_graph(), dtype)) not in number.conversions:
        number.conversions[key] = fitted(number.handler, number, ArrayType(dtype, (), kind))
    return number.conversions[key]


tf.register_tensor_conversion_function(Number, _to_tensor)


def _float_floordiv(dividend: Any, divisor: Any) -> Any:
    """TensorFlow rounds the quotient before it floors it, and so finds that `1 // 0.1` is 10."""
    remainder = tf.truncatemod(dividend, divisor)
    quotient = tf.round((dividend - remainder) / divisor)
    return tf.where((remainder != 0) & ((remainder < 0) != (divisor < 0)), quotient - 1, quotient)


OPERATORS: dict[tuple[str, type | None], Callable[..., Any]] = {
    ("lshift", int): tf.bitwise.left_shift,
    ("rshift", int): tf.bitwise.right_shift,
    ("floordiv", float): _float_floordiv,
}
"""Those that a tensor lacks, or that differ from Python's."""
