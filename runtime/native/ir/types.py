"""LLVM's types, each of which is its own spelling."""

from typing import Any

import numpy as np

VOID, PTR = "void", "ptr"
I1, I8, I16, I32, I64 = "i1", "i8", "i16", "i32", "i64"
F32, F64 = "float", "double"

FLOAT_BITS = {F32: 32, F64: 64}


def vector(element: str, width: int) -> str:
    """The type of `width` elements; one element is a scalar, not a vector."""
    return element if width == 1 else f"<{width} x {element}>"


def element_of(type: str) -> str:
    return type[type.index("x") + 2 : -1] if type[0] == "<" else type


def width_of(type: str) -> int:
    return int(type[1 : type.index(" ")]) if type[0] == "<" else 1


def with_element(type: str, element: str) -> str:
    """The type with as many lanes as `type`, each an `element`."""
    return vector(element, width_of(type))


def is_float(type: str) -> bool:
    return element_of(type) in FLOAT_BITS


def bits_of(type: str) -> int:
    """The size of one lane of an integer or floating-point type."""
    element = element_of(type)
    return FLOAT_BITS.get(element) or int(element[1:])


def register_type(dtype: np.dtype[Any], width: int = 1) -> str:
    """How `width` elements are held in registers: bool is `i1`, and a complex dtype gives the type of each part."""
    if dtype.kind == "b":
        return vector(I1, width)
    if dtype.kind in "iu":
        return vector(f"i{8 * dtype.itemsize}", width)
    return vector({"f": F32, "F": F32, "d": F64, "D": F64}[dtype.char], width)


def memory_type(dtype: np.dtype[Any], width: int = 1) -> str:
    """As `register_type`, but bool takes a byte."""
    return vector(I8, width) if dtype.kind == "b" else register_type(dtype, width)


def mangled(type: str) -> str:
    """How a type is spelled in the name of an overloaded intrinsic."""
    if type[0] == "<":
        return f"v{width_of(type)}{mangled(element_of(type))}"
    return {F32: "f32", F64: "f64", PTR: "p0"}.get(type, type)
