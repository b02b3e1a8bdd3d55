"""Checks what a `RunMode.PY_FUNC` function returns against its `return_dtypes`."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.messages import split_staged
from autograph.runtime.state import user_location

if TYPE_CHECKING:
    from autograph.runtime.frameworks.handler import FrameworkHandler


class ResultType(NamedTuple):
    shape: tuple[int | None, ...]
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, declared: Any) -> "ResultType":
        """From an `ArraySpec`, or from a dtype of NumPy's or of a framework's, which means a scalar."""
        is_spec = isinstance(getattr(declared, "shape", None), tuple) and not isinstance(declared, np.dtype)
        dtype = declared.dtype if is_spec else declared
        return cls(declared.shape if is_spec else (), np.dtype(getattr(dtype, "as_numpy_dtype", dtype)))

    def accepts(self, array: np.ndarray[Any, Any]) -> bool:
        if array.ndim != len(self.shape) or not np.can_cast(array.dtype, self.dtype, "same_kind"):
            return False
        return all(size in (None, actual) for size, actual in zip(self.shape, array.shape, strict=True))


def stage_py_func(
    handler: "FrameworkHandler",
    function: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    return_dtypes: Any,
) -> Any:
    arrays, fill = split_staged(handler, (tuple(args), dict(kwargs)))
    location, name = user_location(), getattr(function, "__name__", "the function")

    def call(real: Sequence[Any]) -> Any:
        real_args, real_kwargs = fill([np.asarray(array)[()] for array in real])
        return function(*real_args, **real_kwargs)

    if return_dtypes is None:
        return handler.call_for_effect(call, arrays)
    has_several = isinstance(return_dtypes, list | tuple)
    types = [ResultType.of(declared) for declared in (return_dtypes if has_several else [return_dtypes])]

    def checked_call(real: Sequence[Any]) -> list[Any]:
        returned = call(real)
        parts = returned if has_several and isinstance(returned, list | tuple) else [returned]
        results = [np.asarray(part) for part in parts]
        if len(results) != len(types) or not all(map(ResultType.accepts, types, results)):
            raise StagingError(
                f"{location}: '{name}' returned {_describe(results)}, but its return_dtypes say {_describe(types)}"
            )
        return [result.astype(declared.dtype) for result, declared in zip(results, types, strict=True)]

    results = handler.call_for_results(checked_call, arrays, types)
    return tuple(results) if has_several else results[0]


def _describe(arrays: Sequence[Any]) -> str:
    return ", ".join(f"{array.dtype}{list(array.shape)}" for array in arrays)
