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
