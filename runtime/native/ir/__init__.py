"""Builds LLVM IR as text.

Types are their own spelling (`"double"`, `"<8 x i64>"`), and nothing is checked until LLVM parses the module: this is
many times quicker than `llvmlite.ir`. Wherever an operand's type follows from another's, it may be a Python number.
"""

from autograph.runtime.native.ir.function import Branch, Function, Loop
from autograph.runtime.native.ir.module import Library, Module
from autograph.runtime.native.ir.types import (
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    PTR,
    VOID,
    bits_of,
    element_of,
    is_float,
    mangled,
    memory_type,
    register_type,
    vector,
    width_of,
    with_element,
)
from autograph.runtime.native.ir.values import (
    NULL,
    Operand,
    Phi,
    Value,
    constant,
    constant_vector,
    dtype_constant,
    poison,
)

__all__ = [
    "F32",
    "F64",
    "I1",
    "I8",
    "I16",
    "I32",
    "I64",
    "NULL",
    "PTR",
    "VOID",
    "Branch",
    "Function",
    "Library",
    "Loop",
    "Module",
    "Operand",
    "Phi",
    "Value",
    "bits_of",
    "constant",
    "constant_vector",
    "dtype_constant",
    "element_of",
    "is_float",
    "mangled",
    "memory_type",
    "poison",
    "register_type",
    "vector",
    "width_of",
    "with_element",
]
