"""Types the results of NumPy and SciPy functions that run on the host, so that the code after them stays native.

A listed function is pure, and the dtype and rank of its result follow from those of its arguments. So one call on
small stand-ins tells us both. `eig` and `roots` are not listed: their data decides whether the result is complex.
"""

import math
import sys
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.types import ArrayType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.tracing import host_rules, kinds
from autograph.runtime.tracing.constants import NotConstant
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import Array, Number, as_number, is_constant

_SIZED_BY_SHAPES = {
    "numpy": """
        sort argsort partition argpartition lexsort searchsorted digitize isin median quantile percentile nanmedian
        nanquantile nanpercentile interp convolve correlate gradient unwrap kron cross rot90 vander polyfit polyval
        round angle sinc i0 nan_to_num cov corrcoef einsum geomspace hamming hanning blackman bartlett kaiser pad
        sum prod max min mean var std argmax argmin cumsum cumprod average dstack block
    """,
    "numpy.fft": "fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn fftshift ifftshift "
    "fftfreq rfftfreq",
    "numpy.linalg": "solve inv pinv det slogdet cholesky qr svd svdvals eigh eigvalsh norm cond matrix_rank "
    "matrix_power multi_dot",
    "scipy.fft": "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn dct idct dst idst dctn idctn",
    "scipy.linalg": "solve solve_triangular inv pinv cholesky lu_solve qr svd svdvals eigh eigvalsh expm toeplitz",
    "scipy.special": "logsumexp softmax log_softmax",
    "scipy.ndimage": "convolve correlate gaussian_filter uniform_filter median_filter laplace",
    "scipy.spatial.distance": "cdist pdist",
}
_SIZED_BY_DATA = {
    "numpy": """
        unique unique_values unique_counts unique_inverse union1d intersect1d setdiff1d setxor1d trim_zeros extract
        compress insert delete histogram histogram2d histogram_bin_edges bincount resize polyder polyint
    """,
    "numpy.linalg": "lstsq",
}
_LARGEST_STAND_IN = 64 * 64
_SHRUNK_SIZE = 3


def _is_listed(function: Any, table: dict[str, str]) -> bool:
    name = getattr(function, "__name__", None)
    return any(
        name in names.split() and getattr(sys.modules.get(module), name or "", None) is function
        for module, names in table.items()
    )


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, tuple) or (isinstance(value, Record) and value.cls is list):
        return [leaf for member in (value if isinstance(value, tuple) else value.values()) for leaf in _leaves(member)]
    return [value]


def stand_in(value: Any, largest: int | None = _SHRUNK_SIZE, python: bool = False) -> Any:
    """Matrices are positive definite, so that no factorisation fails. `python` is for a number that may be either."""
    if isinstance(value, Array):
        shape = [min(size or _SHRUNK_SIZE, largest) if largest else size or 0 for size in value.value.shape]
        ones = np.ones(shape)
        return (ones + np.eye(shape[-2], shape[-1]) if len(shape) > 1 else ones).astype(value.value.dtype)
    if isinstance(value, Number):
        one = value.value.dtype.type(1)
        return one.item() if (value.python if isinstance(value.python, bool) else python) else one
    if isinstance(value, tuple):
        return tuple(stand_in(member, largest, python) for member in value)
    if isinstance(value, Record) and value.cls is list:
        return [stand_in(member, largest, python) for member in value.values()]
    if not is_constant(value) or (callable(value) and not isinstance(value, type)):
        raise NotConstant
    return value


def _kind_of(result: Any, is_sized: bool) -> kinds.Kind:
    if isinstance(result, tuple):
        return kinds.TupleKind(type(result), tuple(_kind_of(member, is_sized) for member in result))
    if type(result) is np.ndarray and is_native_dtype(result.dtype):
        return kinds.ArrayKind(ArrayType(result.dtype, result.shape if is_sized else (None,) * result.ndim))
    return kinds.ANYTHING if as_number(result) is None else kinds.stored_kind(result)


def _probe(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any], largest: int | None, python: bool) -> Any:
    keywords = {name: stand_in(value, largest, python) for name, value in kwargs.items()}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        return function(*stand_in(tuple(args), largest, python), **keywords)


def _may_change_rank(function: Any, kwargs: Mapping[str, Any]) -> bool:
    """These squeeze their result, so that a size of 1 matters, or take a flag or an axis that is not constant."""
    is_flag = [name for name, value in kwargs.items() if isinstance(value, Number) and value.value.dtype.kind in "bi"]
    return function in (np.cov, np.corrcoef) or bool(set(is_flag) - {"n", "bins", "kth", "minlength"})


def probed_result(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> kinds.Kind | None:
    is_ufunc = isinstance(function, np.ufunc) and any(
        getattr(sys.modules.get(module), function.__name__, None) is function for module in ("numpy", "scipy.special")
    )
    by_shapes = is_ufunc or _is_listed(function, _SIZED_BY_SHAPES)
    if not (by_shapes or _is_listed(function, _SIZED_BY_DATA)):
        return None
    leaves = _leaves((*args, *kwargs.values()))
    numbers = [leaf for leaf in leaves if isinstance(leaf, Number)]
    shapes = [leaf.value.shape for leaf in leaves if isinstance(leaf, Array)]
    is_small = all(None not in shape and math.prod(filter(None, shape)) <= _LARGEST_STAND_IN for shape in shapes)
    has_counts = any(number.value.dtype.kind in "biu" for number in numbers) or any(
        isinstance(leaf, Array) and not leaf.value.shape for leaf in leaves
    )
    if (has_counts or not is_small) and _may_change_rank(function, kwargs):
        return None
    if not is_ufunc and any(number.value.dtype.kind == "b" for number in numbers):
        return None
    is_sized = by_shapes and is_small and (is_ufunc or not has_counts) and function not in (np.pad, np.polyfit)
    weakness = (False, True) if any(not isinstance(number.python, bool) for number in numbers) else (False,)
    try:
        results = [_probe(function, args, kwargs, None if is_small else _SHRUNK_SIZE, each) for each in weakness]
    except Exception:  # the stand-ins do not suit it, or the real call will fail too
        return None
    return kinds.join_all(_kind_of(result, is_sized) for result in results)


host_rules.RESULT_RULES.append(probed_result)
