"""The functions and classes that a saved graph may name. None of them opens a file, imports or evaluates text."""

import builtins
import cmath
import collections
import copy
import heapq
import math
import operator
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from autograph.runtime import errors
from autograph.runtime.graph.ops import Missing
from autograph.runtime.numpy_ops import composing
from autograph.runtime.python_ops import container_methods
from autograph.runtime.tracing import boxing, classes, exceptions, guards, host, outside, outside_records, values

_BUILTINS = """
    abs all any ascii bin bool bytes chr complex dict divmod enumerate float format frozenset hex int isinstance iter
    len list max min next oct ord pow print range repr reversed round set slice sorted str sum tuple zip
    getattr setattr delattr
"""
_NUMPY_CONSTRUCTORS = """
    arange array asarray ascontiguousarray asfortranarray empty eye full identity indices ndarray ones tri zeros
    triu_indices tril_indices diag_indices bartlett blackman hamming hanning kaiser
"""
ARRAY_ATTRIBUTES = frozenset(
    """
    T all any argmax argmin argpartition argsort astype choose clip compress conj conjugate copy cumprod cumsum
    diagonal dot dtype fill flatten imag item itemsize mT max mean min nbytes ndim nonzero partition prod put ravel
    real repeat reshape round searchsorted shape size sort squeeze std sum swapaxes take tolist trace transpose var
    """.split()
)
_CONTAINERS = (list, tuple, dict, set, frozenset, str, collections.deque)


def _members(prefix: str, owner: Any, names: Iterable[str]) -> dict[str, Any]:
    return {f"{prefix}.{name}": getattr(owner, name) for name in names if callable(getattr(owner, name, None))}


def _public(owner: Any) -> list[str]:
    return [name for name in vars(owner) if not name.startswith("_")]


def _array_functions(module: Any) -> list[str]:
    """Ufuncs, and the functions that dispatch on arrays. Of those, only the ones named `save...` touch files."""
    return [n for n in _public(module) if isinstance(vars(module)[n], (np.ufunc, type(np.sum))) and "save" not in n]


def _exceptions(module: Any) -> list[str]:
    return [name for name, cls in vars(module).items() if isinstance(cls, type) and issubclass(cls, Exception)]


NAMED: dict[str, Any] = {
    **_members("numpy", np, [*_array_functions(np), *_NUMPY_CONSTRUCTORS.split()]),
    **_members("numpy.linalg", np.linalg, [*_array_functions(np.linalg), "LinAlgError"]),
    **_members("numpy.fft", np.fft, [*_array_functions(np.fft), "fftfreq", "rfftfreq"]),
    **_members("numpy.exceptions", np.exceptions, _exceptions(np.exceptions)),
    **_members("numpy.ndarray", np.ndarray, sorted(ARRAY_ATTRIBUTES)),
    **_members("numpy.ufunc", np.ufunc, ["accumulate", "at", "outer", "reduce", "reduceat"]),
    **_members("math", math, _public(math)),
    **_members("cmath", cmath, _public(cmath)),
    **_members("heapq", heapq, ["heapify", "heappop", "heappush", "heappushpop", "heapreplace"]),
    **_members("operator", operator, sorted({*operator.__all__} - {"attrgetter", "methodcaller", "call"})),
    **_members("builtins", builtins, [*_BUILTINS.split(), *_exceptions(builtins)]),
    **{k: v for cls in _CONTAINERS for k, v in _members(cls.__name__, cls, _public(cls)).items()},
    **{f"{cls.__name__}.__eq__": cls.__eq__ for cls in (str, bytes, int)},
    **_members("autograph", errors, ["StagingError", "StagedOverflowError"]),
    "object.__setattr__": object.__setattr__,
    "collections.deque": collections.deque,
    "copy.copy": copy.copy,
    "types.NoneType": types.NoneType,
    "types.SimpleNamespace": types.SimpleNamespace,
    # Files depend on these names, so they stay when a helper is renamed.
    "autograph.GuardMiss": guards.GuardMiss,
    "autograph.Missing": Missing,
    "autograph.are_distinct": outside_records._are_distinct,
    "autograph.assemble": values.assemble,
    "autograph.blank_instance": classes.blank_instance,
    "autograph.chained": exceptions._chained,
    "autograph.exception_instance": exceptions._instance,
    "autograph.has_dtype": outside._has_dtype,
    "autograph.has_key": outside._has_key,
    "autograph.has_keys": outside_records._has_keys,
    "autograph.make_record": boxing.make_record,
    "autograph.numpys_answer": composing.numpys_answer,
    "autograph.quietly": host._quietly,
    "autograph.sort_by": container_methods._sort_by,
}
NAME_OF = {id(value): name for name, value in reversed(NAMED.items())}

CALL_THEIR_FIRST_ARGUMENT = (host._quietly, composing.numpys_answer)
TAKE_AN_ATTRIBUTE_NAME = (getattr, setattr, delattr, object.__setattr__)


def is_allowed_attribute(name: object) -> bool:
    """An array's own attributes include some that write files or expose memory."""
    if not isinstance(name, str) or name.startswith("_"):
        return False
    return name in ARRAY_ATTRIBUTES or not hasattr(np.ndarray, name)
