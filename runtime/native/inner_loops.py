"""Where a NumPy ufunc keeps its inner loops."""

import ctypes
from functools import cache
from typing import Any

import numpy as np


class _UfuncHead(ctypes.Structure):
    """The start of `PyUFuncObject`, from NumPy's public `ufuncobject.h`."""

    _fields_ = (
        ("object", ctypes.c_char * object.__basicsize__),
        ("nin", ctypes.c_int),
        ("nout", ctypes.c_int),
        ("nargs", ctypes.c_int),
        ("identity", ctypes.c_int),
        ("functions", ctypes.POINTER(ctypes.c_void_p)),
        ("data", ctypes.POINTER(ctypes.c_void_p)),
        ("ntypes", ctypes.c_int),
    )


@cache
def inner_loop(ufunc: np.ufunc, dtype: np.dtype[Any]) -> tuple[int, int | None]:
    """The addresses of the loop whose inputs and output are all `dtype`, and of the data that it must be passed."""
    head = _UfuncHead.from_address(id(ufunc))
    assert (head.nin, head.nout, head.ntypes) == (ufunc.nin, ufunc.nout, ufunc.ntypes), "NumPy's ABI has changed"
    index = ufunc.types.index(f"{dtype.char * ufunc.nin}->{dtype.char}")
    return head.functions[index], head.data[index] if head.data else None
