"""The elementwise operators that onnxruntime has exact CPU kernels for, by NumPy's name and dtype."""

import numpy as np

from autograph.runtime.graph.types import DType

_FLOATS = "float32 float64"
_SIGNED = "int32 int64"
_INTEGERS = f"{_SIGNED} uint64"

_OPERATORS = {
    f"{_FLOATS} {_INTEGERS}": "add=Add subtract=Sub multiply=Mul less=Less less_equal=LessOrEqual",
    f"{_FLOATS} {_SIGNED} uint64 bool": "equal=Equal",
    _INTEGERS: "quotient=Div bitwise_and=BitwiseAnd bitwise_or=BitwiseOr bitwise_xor=BitwiseXor invert=BitwiseNot",
    "uint64": "shift_up=BitShift shift_down=BitShift",
    "bool": "bitwise_and=And bitwise_or=Or bitwise_xor=Xor invert=Not",
    _FLOATS: """
        divide=Div negative=Neg absolute=Abs power=Pow fmod=Mod maximum=Max minimum=Min floor=Floor ceil=Ceil
        rint=Round isnan=IsNaN isinf=IsInf sqrt=Sqrt
    """,
    "float64": "exp=Exp log=Log sin=Sin cos=Cos tanh=Tanh",
    "float32": "exp=Exp log=Log tanh=Tanh arctan=Atan erf=Erf",
}

OPERATORS: dict[tuple[str, DType], str] = {
    (name, np.dtype(dtype)): operator
    for dtypes, pairs in _OPERATORS.items()
    for dtype in dtypes.split()
    for name, operator in (pair.split("=") for pair in pairs.split())
}
ATTRIBUTES: dict[str, dict[str, int | str]] = {
    "fmod": {"fmod": 1},
    "shift_up": {"direction": "LEFT"},
    "shift_down": {"direction": "RIGHT"},
}
PREDICATES = frozenset({"equal", "less", "less_equal", "isnan", "isinf"})

# In float32 these would lose digits to the steps that they are composed of.
NEED_FLOAT64 = frozenset(
    "sin cos tan sinh cosh arcsin arccos arctan2 arcsinh arccosh arctanh expm1 log1p log2 log10 cbrt hypot "
    "logaddexp logaddexp2".split()
)


def working_dtype(dtype: DType) -> DType:
    """One that has kernels for arithmetic and selection, and from which a cast back wraps as NumPy's loop does."""
    return dtype if dtype.kind in "fc" or dtype.name in _SIGNED.split() else np.dtype(np.int64)
