"""The derivative of each elementwise operation.

An entry has one rule for each operand: from the result's cotangent `g`, the result `y` and the operands, it gives
that operand's cotangent. `None` stands where the derivative is zero wherever it exists. Only the values that a
rule mentions are kept from the forward pass.

The cotangent of a complex number holds the derivatives by its real and its imaginary part.
"""

import math
from collections.abc import Callable

import numpy as np

from autograph.runtime.gradients.terms import Term, apply, where
from autograph.runtime.graph.ir import Const, Node

Rule = Callable[..., Term]

_LN2, _LN10, _ERF_SCALE = math.log(2), math.log(10), 2 / math.sqrt(math.pi)


def _unchanged(g: Term, *others: Term) -> Term:
    return g


def _share(g: Term, wins: Term, a: Term, b: Term) -> Term:
    """A tie splits evenly."""
    return where(wins, g, where(a.equals(b), g * 0.5, 0))


def _if_picked(g: Term, y: Term, a: Term, other: Term) -> Term:
    return where(y.equals(a), where(y.equals(other), g * 0.5, g), 0)


def _power_by_base(g: Term, y: Term, a: Term, b: Term) -> Term:
    if isinstance(b.value, Const) and not b.value.is_array:
        return g * b * apply("power", a, b - 1) if b.value.value else g * b
    return g * b * apply("power", a, where(b.equals(0) & a.equals(0), 1, b - 1))


def _root_of_one_minus_square(a: Term) -> Term:
    return apply("sqrt", (1 - a) * (a + 1))


def _nonzero(a: Term) -> Term:
    return where(a.equals(0), 1, a)


DERIVATIVES: dict[str, tuple[Rule | None, ...]] = {
    "cast": (_unchanged,),
    "positive": (_unchanged,),
    "negative": (lambda g, y, a: -g,),
    "add": (_unchanged, _unchanged),
    "subtract": (_unchanged, lambda g, y, a, b: -g),
    "multiply": (lambda g, y, a, b: g * b, lambda g, y, a, b: g * a),
    "divide": (lambda g, y, a, b: g / b, lambda g, y, a, b: -(g / b) * y),
    "reciprocal": (lambda g, y, a: -g * y * y,),
    "square": (lambda g, y, a: g * (a + a),),
    "sqrt": (lambda g, y, a: g / (y + y),),
    "cbrt": (lambda g, y, a: g / (y * y * 3),),
    "power": (_power_by_base, lambda g, y, a, b: g * y * apply("log", _nonzero(a))),
    "exp": (lambda g, y, a: g * y,),
    "exp2": (lambda g, y, a: g * y * _LN2,),
    "expm1": (lambda g, y, a: g * apply("exp", a),),
    "log": (lambda g, y, a: g / a,),
    "log2": (lambda g, y, a: g / (a * _LN2),),
    "log10": (lambda g, y, a: g / (a * _LN10),),
    "log1p": (lambda g, y, a: g / (a + 1),),
    "logaddexp": (lambda g, y, a, b: g * apply("exp", a - y), lambda g, y, a, b: g * apply("exp", b - y)),
    "logaddexp2": (lambda g, y, a, b: g * apply("exp2", a - y), lambda g, y, a, b: g * apply("exp2", b - y)),
    "sin": (lambda g, y, a: g * apply("cos", a),),
    "cos": (lambda g, y, a: -g * apply("sin", a),),
    "tan": (lambda g, y, a: g * (y * y + 1),),
    "arcsin": (lambda g, y, a: g / _root_of_one_minus_square(a),),
    "arccos": (lambda g, y, a: -g / _root_of_one_minus_square(a),),
    "arctan": (lambda g, y, a: g / (a * a + 1),),
    "arctan2": (lambda g, y, a, b: g * b / (a * a + b * b), lambda g, y, a, b: -g * a / (a * a + b * b)),
    "hypot": (lambda g, y, a, b: g * a / _nonzero(y), lambda g, y, a, b: g * b / _nonzero(y)),
    "sinh": (lambda g, y, a: g * apply("cosh", a),),
    "cosh": (lambda g, y, a: g * apply("sinh", a),),
    "tanh": (lambda g, y, a: g * (1 - y * y),),
    "arcsinh": (lambda g, y, a: g / apply("cosh", y),),
    "arccosh": (lambda g, y, a: g / apply("sinh", y),),
    "arctanh": (lambda g, y, a: g / ((1 - a) * (a + 1)),),
    "erf": (lambda g, y, a: g * apply("exp", -(a * a)) * _ERF_SCALE,),
    "erfc": (lambda g, y, a: g * apply("exp", -(a * a)) * -_ERF_SCALE,),
    "remainder": (_unchanged, lambda g, y, a, b: -g * apply("floor_divide", a, b)),
    "fmod": (_unchanged, lambda g, y, a, b: -g * apply("rint", (a - y) / b)),
    "copysign": (lambda g, y, a, b: g * apply("sign", a) * apply("sign", y), None),
    "heaviside": (None, lambda g, y, a, b: where(a.equals(0), g, 0)),
    "where": (None, lambda g, y, test, a, b: where(test, g, 0), lambda g, y, test, a, b: where(test, 0, g)),
    "maximum": (lambda g, y, a, b: _share(g, a > b, a, b), lambda g, y, a, b: _share(g, b > a, a, b)),
    "minimum": (lambda g, y, a, b: _share(g, b > a, a, b), lambda g, y, a, b: _share(g, a > b, a, b)),
    **dict.fromkeys(("fmax", "fmin"), (_if_picked, lambda g, y, a, b: _if_picked(g, y, b, a))),
    **dict.fromkeys(("real", "conjugate"), (_unchanged,)),
    "imag": (None,),
    "complex": (_unchanged, lambda g, y, a, b: apply("imag", g, dtype=np.finfo(g.value.dtype).dtype)),
    **dict.fromkeys(("absolute", "fabs"), (lambda g, y, a: g * apply("sign", a),)),
    **dict.fromkeys(("deg2rad", "radians"), (lambda g, y, a: g * (math.pi / 180),)),
    **dict.fromkeys(("rad2deg", "degrees"), (lambda g, y, a: g * (180 / math.pi),)),
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "sign"), (None,)),
    "floor_divide": (None, None),
}

SELECTIONS = frozenset({"where", "maximum", "minimum", "fmax", "fmin"})
"""They give an exact zero to the operand that they pass over."""

WITHOUT_PRODUCTS = SELECTIONS | {"cast", "positive", "negative", "add", "subtract"}


def _conjugate(a: Term) -> Term:
    return apply("conjugate", a)


def _sign_of_complex(g: Term, y: Term, a: Term) -> Term:
    size = apply("absolute", a, dtype=np.finfo(a.value.dtype).dtype).cast_like(a)
    return (g - _conjugate(g) * y * y) / _nonzero(size + size)


_NOT_HOLOMORPHIC: dict[str, Rule] = {
    "conjugate": lambda g, y, a: _conjugate(g),
    "absolute": lambda g, y, a: g.cast_like(a) * apply("sign", a),
    "imag": lambda g, y, a: apply("complex", 0, g, dtype=a.value.dtype),
    "sign": _sign_of_complex,
}


def rule_for(node: Node, position: int) -> Rule | None:
    """Of a `map` with a floating-point or complex result. The caller casts what it gives to the operand's dtype."""
    name = node.attrs["name"]
    is_complex = node.inputs[position].dtype.kind == "c"
    if is_complex and name in _NOT_HOLOMORPHIC:
        return _NOT_HOLOMORPHIC[name]
    rule = DERIVATIVES[name][position]
    if rule is None or not is_complex or name in WITHOUT_PRODUCTS or rule is _unchanged:
        return rule
    return lambda g, *values: _conjugate(rule(_conjugate(g), *values))
