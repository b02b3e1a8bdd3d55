"""The loops whose rule is the same for every real dtype."""

import operator

from autograph.runtime.native.elementwise.casts import truth
from autograph.runtime.native.elementwise.expression import Lanes, Rule, where

# These hold for complex dtypes too.
LOGIC_RULES: dict[str, Rule] = {
    "logical_and": lambda a, b: truth(a) & truth(b),
    "logical_or": lambda a, b: truth(a) | truth(b),
    "logical_xor": lambda a, b: truth(a) ^ truth(b),
    "logical_not": lambda x: ~truth(x),
}

REAL_RULES: dict[str, Rule] = {
    **LOGIC_RULES,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "absolute": abs,
    "square": lambda x: x * x,
    **dict.fromkeys(["positive", "conjugate", "real"], lambda x: x),
    "imag": lambda x: x.like(0),
    "equal": Lanes.equals,
    "not_equal": Lanes.differs,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "where": where,
}
