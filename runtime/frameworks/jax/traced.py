"""A function that has been traced once, and can be staged again without running the user's code."""

from collections.abc import Callable
from typing import Any

import jax
import jax.extend.core


class Traced:
    """`captured` are the values that it closed over. Passing others in their place is what a derivative rule needs."""

    def __init__(self, function: Callable[..., list[Any]], *arguments: Any) -> None:
        # JAX caches traces by the function's identity, and ours read variables that have changed since.
        closed = jax.make_jaxpr(lambda *arrays: function(*arrays))(*arguments)
        self.jaxpr, self.captured = closed.jaxpr, list(closed.consts)

    def __call__(self, *arguments: Any) -> list[Any]:
        return self.call_with(self.captured, *arguments)

    def call_with(self, captured: list[Any], *arguments: Any) -> list[Any]:
        return list(jax.core.eval_jaxpr(self.jaxpr, captured, *arguments))

    @property
    def is_scalar_logic(self) -> bool:
        """Whether it gives only booleans, at so little cost that computing them needlessly beats a branch."""
        if self.jaxpr.effects or any(v.aval.shape or v.aval.dtype != bool for v in self.jaxpr.outvars):
            return False
        return all(
            not any(getattr(v.aval, "shape", True) for v in (*equation.invars, *equation.outvars))
            and not any(jax.extend.core.jaxprs_in_params(equation.params))
            for equation in self.jaxpr.eqns
        )
