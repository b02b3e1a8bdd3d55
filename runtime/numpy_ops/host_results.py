"""Types the results of NumPy and SciPy functions that run on the host, so that the code after them stays native.

A listed function is pure, and the dtype and rank of its result follow from those of its arguments. So one call on
small stand-ins tells us both. `eig` and `roots` are not listed: their data decides whether the result is complex.
"""

import contextlib
import math
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autograph.runtime.graph.ir import Value
from autograph.runtime.graph.types import ArrayType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops import real_sequences
from autograph.runtime.tracing import host_rules, kinds
from autograph.runtime.tracing.constants import NotConstant
from autograph.runtime.tracing.context import NotNative
from autograph.runtime.tracing.values import Array, Boxed, Number, as_number, is_constant

_SIZED_BY_SHAPES = {
    "numpy": """
        sort argsort partition argpartition lexsort searchsorted digitize isin median quantile percentile nanmedian
        nanquantile nanpercentile interp convolve correlate gradient unwrap kron cross rot90 vander polyval
        round angle sinc i0 nan_to_num cov corrcoef einsum geomspace hamming hanning blackman bartlett kaiser
        sum prod max min mean var std argmax argmin cumsum cumprod average dstack block
    """,
    "numpy.fft": "fft ifft rfft irfft hfft ihfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn fftshift ifftshift "
    "fftfreq rfftfreq",
    "numpy.linalg": "solve inv pinv det slogdet cholesky qr svd svdvals eigh eigvalsh norm cond matrix_rank multi_dot",
    "scipy.fft": "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2 fftn ifftn rfftn irfftn dct idct dst idst dctn idctn",
    "scipy.linalg": "solve solve_triangular inv pinv cholesky lu_solve qr svd svdvals eigh eigvalsh expm toeplitz",
    "scipy.special": "logsumexp softmax log_softmax",
    "scipy.ndimage": "convolve correlate gaussian_filter uniform_filter median_filter laplace",
    "scipy.spatial.distance": "cdist pdist",
}
_SIZED_BY_DATA = {
    "numpy": """
        unique unique_values unique_counts unique_inverse union1d intersect1d setdiff1d setxor1d extract
        compress insert delete histogram histogram2d histogram_bin_edges bincount resize pad polyfit polyder polyint
    """,
    "numpy.linalg": "lstsq",
}
_SIZED_AS_OPERANDS = {  # given only arrays, each size of the result is one of theirs
    "numpy": "sort argsort searchsorted isin",
    "numpy.fft": "fft ifft fft2 ifft2 fftn ifftn fftshift ifftshift",
    "numpy.linalg": "solve inv pinv det slogdet cholesky qr svd svdvals eigh eigvalsh",
}
_TABLES = (_SIZED_BY_SHAPES, _SIZED_BY_DATA)
_LARGEST_STAND_IN = 64 * 64
_SHRUNK_SIZE = 3

Scaling = tuple[Callable[[Any], int], Callable[[int], int | None]]


def _is_listed(function: Any, table: dict[str, str]) -> bool:
    name = getattr(function, "__name__", None)
    return any(
        name in names.split() and getattr(sys.modules.get(module), name or "", None) is function
        for module, names in table.items()
    )


def _leaves(value: Any) -> list[Any]:
    members = ops.listed(value)
    return [value] if members is None else [leaf for member in members for leaf in _leaves(member)]


def _shrunk(size: int | None) -> int:
    return min(size or _SHRUNK_SIZE, _SHRUNK_SIZE)


def stand_in(value: Any, resize: Callable[[Any], int] = _shrunk, python: bool = False) -> Any:
    """Matrices are positive definite, so that no factorisation fails. `python` is for a number that may be either."""
    if isinstance(value, Array):
        shape = list(map(resize, value.value.shape))
        ones = np.ones(shape)
        return (ones + np.eye(shape[-2], shape[-1]) if len(shape) > 1 else ones).astype(value.value.dtype)
    if isinstance(value, Number):
        one = value.value.dtype.type(1)
        return one.item() if (value.python if isinstance(value.python, bool) else python) else one
    if (members := ops.listed(value)) is not None:
        return (tuple if isinstance(value, tuple) else list)(stand_in(member, resize, python) for member in members)
    if not is_constant(value) or (callable(value) and not isinstance(value, type)):
        raise NotConstant
    return value


def _kind_of(result: Any, restore: Callable[[int], int | None]) -> kinds.Kind:
    if isinstance(result, tuple):
        return kinds.TupleKind(type(result), tuple(_kind_of(member, restore) for member in result))
    if type(result) is np.ndarray and is_native_dtype(result.dtype):
        return kinds.ArrayKind(ArrayType(result.dtype, tuple(map(restore, result.shape))))
    return kinds.ANYTHING if as_number(result) is None else kinds.stored_kind(result)


def _unknown(size: int) -> None:
    return None


def _is_library_ufunc(function: Any) -> bool:
    """One from `np.frompyfunc` or another package may run anything."""
    return isinstance(function, np.ufunc) and _is_listed(
        function, dict.fromkeys(("numpy", "scipy.special"), function.__name__)
    )


def _scaling(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Scaling | None:
    """The stand-ins' sizes in terms of the arguments', and the real result's sizes in terms of the probe's."""
    leaves, is_ufunc = _leaves((*args, *kwargs.values())), isinstance(function, np.ufunc)
    shapes = [leaf.value.shape for leaf in leaves if isinstance(leaf, Array)]
    scalars = {leaf.value.dtype.kind for leaf in leaves if isinstance(leaf, Array | Number) and not leaf.value.shape}
    if "b" in scalars and not is_ufunc:  # a flag may change the result's structure
        return None
    is_static = all(None not in shape for shape in shapes)
    if is_static and all(math.prod(filter(None, shape)) <= _LARGEST_STAND_IN for shape in shapes):
        is_sized = is_ufunc or (_is_listed(function, _SIZED_BY_SHAPES) and not scalars & {"i", "u"})
        return int, int if is_sized else _unknown
    if function in (np.cov, np.corrcoef) and not is_static:  # they squeeze their result
        return None
    has_only_arrays = all(isinstance(each, Array) for each in args) and kwargs.keys() <= {"full_matrices", "kind"}
    if is_static and (is_ufunc or (has_only_arrays and _is_listed(function, _SIZED_AS_OPERANDS))):
        sizes = sorted({0, 1, *(size or 0 for shape in shapes for size in shape)})
        return sizes.index, sizes.__getitem__
    return _shrunk, _unknown


def _list_as_array(value: Any) -> Any:
    if isinstance(value, Boxed):
        with contextlib.suppress(NotNative):
            if isinstance(kind := real_sequences.array_kind(value), kinds.ArrayKind):
                return Array(Value(kind.type))
    return value


def probed_result(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> kinds.Kind | None:
    if not (_is_library_ufunc(function) or any(_is_listed(function, table) for table in _TABLES)):
        return None
    args = list(map(_list_as_array, args))
    if (scaling := _scaling(function, args, kwargs)) is None:
        return None
    resize, restore = scaling

    def probe(python: bool) -> kinds.Kind:
        keywords = {name: stand_in(value, resize, python) for name, value in kwargs.items()}
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return _kind_of(function(*stand_in(tuple(args), resize, python), **keywords), restore)

    is_mixed = any(isinstance(leaf, Number) and leaf.cls is None for leaf in _leaves((*args, *kwargs.values())))
    try:
        return kinds.join(probe(False), probe(True)) if is_mixed else probe(False)
    except Exception:  # the stand-ins do not suit it, or the real call will fail too
        return None


host_rules.RESULT_RULES.append(probed_result)
