"""Tensors as JAX arrays, while `jax.jit` traces with 64-bit types enabled."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax
from jax import numpy as jnp

from autograph.runtime.export import elementwise
from autograph.runtime.export.target import Branch, Operand, Size, Target, Tensor
from autograph.runtime.graph.types import ArrayType, DType


def _rounded_product(left: Any, right: Any) -> Any:
    """XLA has no option to keep a product from fusing with a sum into one rounding, but a selection between does."""
    product = lax.mul(left, right)
    return jnp.where(jnp.isnan(product), np.nan, product)


_ORDER = "equal less less_equal maximum minimum"
_BITWISE = "bitwise_and bitwise_or bitwise_xor invert"
_ARITHMETIC = "add subtract multiply negative absolute"
_INEXACT = f"""
    {_ARITHMETIC} power sqrt exp expm1 log log1p sin cos tan arcsin arccos arctan sinh cosh tanh
    arcsinh arccosh arctanh
"""
_AS_IN_NUMPY = {  # the functions of `jax.numpy` that give NumPy's results, by the kind of their operands
    "b": f"{_ORDER} {_BITWISE}",
    "i": f"{_ORDER} {_BITWISE} {_ARITHMETIC}",
    "u": f"{_ORDER} {_BITWISE} {_ARITHMETIC}",
    "f": f"{_ORDER} {_INEXACT} divide fmod floor ceil trunc rint isnan isinf signbit copysign arctan2 hypot cbrt",
    "c": f"{_INEXACT} sign real imag equal exp2 log2 log10",
}
_FUNCTIONS: dict[tuple[str, str], Callable[..., Any]] = {
    (name, kind): getattr(jnp, name) for kind, names in _AS_IN_NUMPY.items() for name in names.split()
}
_FUNCTIONS |= {
    ("multiply", "f"): _rounded_product,
    ("quotient", "i"): lax.div,
    ("quotient", "u"): lax.div,
    ("shift_up", "u"): lax.shift_left,
    ("shift_down", "u"): lax.shift_right_logical,
    ("complex", "f"): lax.complex,
    ("erf", "f"): lax.erf,
    ("erfc", "f"): lax.erfc,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "add": jnp.sum,
    "multiply": jnp.prod,
    "maximum": jnp.max,
    "minimum": jnp.min,
    "logical_and": jnp.all,
    "logical_or": jnp.any,
}


def _handles(tensors: Sequence[Tensor]) -> list[Any]:
    return [tensor.handle for tensor in tensors]


def _known(sizes: Sequence[Size]) -> list[int]:
    known = [size for size in sizes if isinstance(size, int)]
    assert len(known) == len(sizes)
    return known


class JaxTarget(Target):
    name = "JAX"
    has_dynamic_sizes = False
    stops_at_failure = False

    def __init__(self, zero: Any) -> None:
        """`zero` is an argument of the compiled function. XLA drops the sum with a constant one, which keeps a -0."""
        self._zero = zero

    def wrap(self, array: Any) -> Tensor:
        return Tensor(self, array, np.dtype(array.dtype), tuple(array.shape))

    def _wrap_all(self, arrays: Sequence[Any]) -> list[Tensor]:
        return list(map(self.wrap, arrays))

    def constant(self, array: np.ndarray[Any, Any]) -> Tensor:
        is_zero = array.dtype.kind == "f" and not array.any()
        handle = jnp.copysign(self._zero.astype(array.dtype), array) if is_zero else array
        return Tensor(self, handle, array.dtype, array.shape, None if array.ndim else array.item())

    def apply(self, name: str, *operands: Operand) -> Tensor:
        tensors = self.tensors(operands)
        if function := _FUNCTIONS.get((name, tensors[0].dtype.kind)):
            return self.wrap(function(*jnp.broadcast_arrays(*_handles(tensors))))
        return elementwise.composed(name, tensors)

    def cast(self, x: Tensor, dtype: DType) -> Tensor:
        if x.dtype.kind == "f" and dtype.kind in "iu" and dtype.itemsize < 8:
            x = x.astype(np.int64)  # XLA saturates where NumPy wraps
        return self.wrap(lax.convert_element_type(x.handle, dtype))

    def where(self, test: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
        return self.wrap(jnp.where(test.handle, if_true.handle, if_false.handle))

    def size(self, x: Tensor, axis: int) -> Tensor:
        return self.integer(x.handle.shape[axis])

    def iota(self, count: Size) -> Tensor:
        return self.wrap(lax.iota(np.int64, *_known([count])))

    def reshape(self, x: Tensor, dims: Sequence[Size]) -> Tensor:
        return self.wrap(lax.reshape(x.handle, _known(dims)))

    def broadcast(self, x: Tensor, dims: Sequence[Size]) -> Tensor:
        return self.wrap(jnp.broadcast_to(x.handle, _known(dims)))

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return self.wrap(lax.transpose(x.handle, order))

    def flip(self, x: Tensor, axis: int) -> Tensor:
        return self.wrap(lax.rev(x.handle, [axis]))

    def slice(self, x: Tensor, starts: Sequence[Size], sizes: Sequence[Size], steps: Sequence[int]) -> Tensor:
        spans = [(size - 1) * step + 1 for size, step in zip(_known(sizes), steps, strict=True)]
        part = lax.dynamic_slice(x.handle, self._starts(starts), spans, allow_negative_indices=False)
        return self.wrap(lax.slice(part, [0] * len(spans), spans, steps))

    def with_block(self, x: Tensor, starts: Sequence[Size], block: Tensor) -> Tensor:
        corner = self._starts(starts)
        return self.wrap(lax.dynamic_update_slice(x.handle, block.handle, corner, allow_negative_indices=False))

    def _starts(self, starts: Sequence[Size]) -> list[Any]:
        return [self.integer(start).handle for start in starts]

    def take(self, x: Tensor, index: Tensor) -> Tensor:
        return self.wrap(jnp.take(x.handle, index.handle, axis=0, mode="clip"))

    def put(self, x: Tensor, index: Tensor, rows: Tensor, add: bool = False) -> Tensor:
        places = jnp.asarray(x.handle).at[index.handle]
        return self.wrap((places.add if add else places.set)(rows.handle, mode="clip"))

    def reduce(self, name: str, x: Tensor, axes: Sequence[int]) -> Tensor:
        if x.dtype.kind == "c" and name not in ("add", "multiply"):
            return elementwise.composed(f"{name}.reduce", [x])
        if name.startswith("arg"):
            return self.wrap(getattr(jnp, name)(x.handle, axes[0]))
        result = self.wrap(_REDUCTIONS[name](x.handle, tuple(axes))).astype(x.dtype)
        if x.dtype.kind == "f" and name in ("maximum", "minimum"):  # XLA's vectorised loop may skip a NaN
            return self.reduce("logical_or", x.map("isnan"), axes).choose(np.nan, result)
        return result

    def matmul(self, left: Tensor, right: Tensor) -> Tensor:
        return self.wrap(jnp.matmul(left.handle, right.handle, precision=lax.Precision.HIGHEST))

    def branch(self, test: Tensor, if_true: Branch, if_false: Branch, types: Sequence[ArrayType]) -> list[Tensor]:
        return self._wrap_all(lax.cond(test.handle, lambda: _handles(if_true()), lambda: _handles(if_false())))

    def loop(
        self,
        test: Callable[[list[Tensor]], Tensor],
        body: Callable[[list[Tensor]], list[Tensor]],
        initial: list[Tensor],
        types: Sequence[ArrayType],
    ) -> list[Tensor]:
        final = lax.while_loop(
            lambda state: test(self._wrap_all(state)).handle,
            lambda state: _handles(body(self._wrap_all(state))),
            _handles(initial),
        )
        return self._wrap_all(final)
