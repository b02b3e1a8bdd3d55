"""`x[key] = value` with NumPy's meaning. JAX's own `.at[key].set` drops an index that is out of range."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.bounds import Interval
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


def with_item(handler: "FrameworkHandler", target: Any, key: Any, value: Any, name: str) -> Any:
    indices = [jnp.asarray(part) if type(part) is list else part for part in (key if type(key) is tuple else [key])]
    value = jnp.asarray(value, target.dtype)
    if any(isinstance(index, jax.core.Tracer) and index.dtype == bool for index in indices):
        if len(indices) > 1 or value.ndim > target.ndim - indices[0].ndim:
            raise StagingError(
                f"{user_location()}: how many items of '{name}' this mask selects depends on the data; "
                "assign one value to all of them, or use `jnp.where`"
            )
        mask = indices[0]
        if mask.shape != target.shape[: mask.ndim]:
            raise IndexError(f"a mask of shape {mask.shape} does not match '{name}', of shape {target.shape}")
        return jnp.where(jnp.expand_dims(mask, range(mask.ndim, target.ndim)), value, target)
    for index, size in _integer_indices(indices, target.shape):
        error = IndexError(f"an index into '{name}' is out of bounds for an axis of size {size}")
        handler.check_that(_is_within(handler, index, size), error)
    return target.at[tuple(indices)].set(value)


def _integer_indices(indices: list[Any], shape: tuple[int, ...]) -> Iterator[tuple[Any, int]]:
    """Each with the size of the axis that it indexes."""
    widths = [0 if index is None or index is ... else np.ndim(index) if _is_mask(index) else 1 for index in indices]
    axis = 0
    for index, width in zip(indices, widths, strict=True):
        if index is ...:
            axis += len(shape) - sum(widths)
        elif width and axis < len(shape) and not isinstance(index, slice) and not _is_mask(index):
            yield index, shape[axis]
        axis += width


def _is_mask(index: Any) -> bool:
    return not isinstance(index, slice) and jnp.issubdtype(jnp.result_type(index), jnp.bool_)


def _is_within(handler: "FrameworkHandler", index: Any, size: int) -> Any:
    if handler.bounds_of(index).values <= Interval(-size, size - 1):
        return True
    if not isinstance(index, jax.core.Tracer):
        return bool(np.all((np.asarray(index) >= -size) & (np.asarray(index) < size)))
    index = index.astype(int)
    return jnp.all((index >= -size) & (index < size))
