"""Types the results of the random draws that run on the host."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.random import Generator, RandomState

from autograph.runtime.graph.types import FLOAT, INT, ArrayType, DType
from autograph.runtime.graph.ufunc_loops import is_native_dtype
from autograph.runtime.numpy_ops import operands as ops
from autograph.runtime.numpy_ops.host_results import stand_in
from autograph.runtime.tracing import host_rules, kinds
from autograph.runtime.tracing.constants import NotConstant
from autograph.runtime.tracing.values import Array, Boxed, as_number

Shape = tuple[int | None, ...]

_REAL = """
    beta chisquare exponential f gamma gumbel laplace logistic lognormal noncentral_chisquare noncentral_f normal pareto
    power random random_sample rayleigh standard_cauchy standard_exponential standard_gamma standard_normal standard_t
    triangular uniform vonmises wald weibull
""".split()
_WHOLE = "binomial geometric hypergeometric integers logseries negative_binomial poisson randint zipf".split()
_OF_VECTORS = {"dirichlet": "alpha", "multinomial": "pvals", "multivariate_normal": "mean"}
_SETTINGS = ("self", "size", "dtype", "method", "endpoint")


def _type_of(value: Any) -> ArrayType:
    if isinstance(value, Array):
        return ArrayType(value.value.dtype, value.value.shape)
    example = np.asarray(stand_in(value))
    return ArrayType(example.dtype, (None,) * example.ndim)


def _shape_of(size: Any) -> Shape:
    members = ops.listed(size) if as_number(size) is None else [size]
    if members is None:
        raise NotConstant
    return tuple(each if type(each) is int and each >= 0 else None for each in members)


def _kind(dtype: DType, shape: Shape | None, python: bool) -> kinds.Kind | None:
    if not is_native_dtype(dtype):
        return None
    return kinds.NumberKind(dtype, python) if shape is None else kinds.ArrayKind(ArrayType(dtype, shape))


def _of_distribution(name: str, given: Mapping[str, Any], shape: Shape | None, whole: DType) -> kinds.Kind | None:
    rank = max((len(_type_of(value).shape) for key, value in given.items() if key not in _SETTINGS), default=0)
    shape = (None,) * rank if shape is None and rank else shape
    asked = stand_in(given.get("dtype", float if name in _REAL else np.int64 if name == "integers" else int))
    if shape is not None:
        return _kind(whole if asked is int and name != "integers" else np.dtype(asked), shape, False)
    if name in _REAL:
        return kinds.NumberKind(FLOAT.dtype, True)
    return _kind(np.dtype(asked), None, asked is int or asked is bool)


def _of_draw(name: str, given: Mapping[str, Any], whole: DType) -> kinds.Kind | None:
    shape = None if given.get("size") is None else _shape_of(given["size"])
    if name in _REAL or name in _WHOLE:
        return None if "out" in given else _of_distribution(name, given, shape, whole)
    if name in _OF_VECTORS:
        vector = _type_of(given[_OF_VECTORS[name]]).shape
        if len(vector) != 1 or _type_of(given.get("n", 0)).shape:
            return None
        return _kind(whole if name == "multinomial" else FLOAT.dtype, (*(shape or ()), *vector), False)
    if name == "permutation":
        source = _type_of(given["x"])
        return _kind(source.dtype if source.shape else INT.dtype, source.shape or (None,), False)
    if name == "choice" and shape != () and "axis" not in given:
        source = _type_of(given["a"])
        if not source.shape:
            return _kind(INT.dtype if shape is None else whole, shape, True)
        return _kind(source.dtype, (*(shape or ()), *source.shape[1:]) or None, False)
    return kinds.NONE if name in ("shuffle", "seed") else None


def drawn_result(function: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> kinds.Kind | None:
    if function is np.random.default_rng:  # it returns any generator that it is given, even of a subclass
        return (
            None if any(isinstance(each, Boxed) and each.cls is None for each in args) else kinds.BoxedKind(Generator)
        )
    if function is RandomState or function is Generator:
        return kinds.BoxedKind(function)
    name = getattr(function, "__name__", "")
    owner = next((cls for cls in (Generator, RandomState) if getattr(cls, name, None) is function), None)
    if owner is None:
        return None
    try:
        given = inspect.signature(function).bind(*args, **kwargs).arguments
        return _of_draw(name, given, INT.dtype if owner is Generator else np.dtype(np.long))
    except (NotConstant, TypeError, ValueError):
        return None


host_rules.RESULT_RULES.append(drawn_result)
