"""Where a NumPy ufunc keeps its inner loops."""

import ctypes


class UfuncHead(ctypes.Structure):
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
