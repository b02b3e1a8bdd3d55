"""Makes a computation fail, at almost no cost while it does not.

A callback in a loop slows every trip, and one with an effect slows every call. So the first failure in a block is
noted as a number, which leaves the block as one more result. It is looked at once, after the outermost statement.
"""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import jax
import jax.extend.core
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import batching, mlir, partial_eval

from autograph.runtime.errors import StagingError
from autograph.runtime.frameworks.jax import lanes
from autograph.runtime.frameworks.jax.traced import Traced
from autograph.runtime.frameworks.statement import setting

NONE = np.int32(0)
"""The code for no failure. Any other is a position in `FailingBlock.texts`, counted from 1."""


class FailingBlock:
    """A block that has been traced. If it `may_fail`, the last result of `traced` is the code of its failure.

    The blocks of one nest of statements share their `texts`.
    """

    def __init__(self, function: Callable[..., list[Any]], *arguments: Any, texts: list[str]) -> None:
        self.texts = texts
        self.code: Any = NONE
        self.trace: Any = None

        def noting_failures(*arrays: Any) -> list[Any]:
            self.trace = jax.extend.core.get_opaque_trace_state()
            with setting(_innermost, self), lanes.only_where(lambda: self.code is NONE or self.code == NONE):
                results = function(*arrays)
            return results if self.code is NONE else [*results, self.code]

        self.traced = Traced(noting_failures, *arguments)
        self.may_fail, self.code = self.code is not NONE, NONE

    def __call__(self, *arguments: Any) -> tuple[list[Any], Any]:
        return self.split(self.traced(*arguments))

    def like(self, other: "FailingBlock") -> tuple[list[Any], Any]:
        """Calls one branch of a `cond`, and gives its code the type of the other's."""
        results, code = self()
        return results, varying_like(code, other)

    @property
    def is_scalar_logic(self) -> bool:
        """Whether it gives only booleans, at so little cost that computing them needlessly beats a branch."""
        jaxpr = self.traced.jaxpr
        if jaxpr.effects or any(v.aval.shape or v.aval.dtype != bool for v in self.split(jaxpr.outvars)[0]):
            return False
        return all(
            not any(getattr(v.aval, "shape", True) for v in (*equation.invars, *equation.outvars))
            and not any(jax.extend.core.jaxprs_in_params(equation.params))
            for equation in jaxpr.eqns
        )

    def split(self, results: list[Any]) -> tuple[list[Any], Any]:
        """The function's own results, and the code."""
        return (results[:-1], results[-1]) if self.may_fail else (results, NONE)


_innermost: ContextVar[FailingBlock | None] = ContextVar("innermost_block", default=None)


def _current_block() -> FailingBlock | None:
    """None also within a transformation that the user applies in a block, which a code could not leave."""
    block = _innermost.get()
    return block if block and block.trace == jax.extend.core.get_opaque_trace_state() else None


def current_texts() -> list[str]:
    return block.texts if (block := _current_block()) else []


def varying_like(code: Any, block: FailingBlock) -> Any:
    """In `shard_map`, two codes have one type only if they differ between the same devices."""
    wanted = block.traced.jaxpr.outvars[-1].aval.manual_axis_type.varying if block.may_fail else frozenset()
    missing = wanted - jax.typeof(code).manual_axis_type.varying
    return lax.pcast(code, tuple(missing), to="varying") if missing else code


def first_of(earlier: Any, later: Any) -> Any:
    return later if earlier is NONE else earlier if later is NONE else jnp.where(earlier == NONE, later, earlier)


def require(test: Any, text: str) -> None:
    if text not in (texts := current_texts()):
        texts.append(text)
    report(jnp.where(test, NONE, np.int32(texts.index(text) + 1)), texts)


def report(code: Any, texts: list[str]) -> None:
    if code is NONE:
        return
    if block := _current_block():
        block.code = first_of(block.code, code)
    else:
        is_reached = lanes.is_reached()
        _fail_p.bind(code if is_reached is True else jnp.where(is_reached, code, NONE), texts=tuple(texts))


def _fail_now(code: Any, *, texts: tuple[str, ...]) -> list[Any]:
    if code:
        raise jax.errors.JaxRuntimeError(texts[int(code) - 1])
    return []


def _fail_when_run(code: Any, *, texts: tuple[str, ...]) -> list[Any]:
    lax.cond(code == NONE, lambda: None, lambda: jax.debug.callback(functools.partial(_fail_now, texts=texts), code))
    return []


def _lower(context: Any, code: Any, *, texts: tuple[str, ...]) -> Any:
    if context.module_context.lowering_parameters.for_export:
        raise StagingError(
            f"{texts[0]}\nThat would need a check, which `jax.export` cannot hold; "
            "make the number an array, such as `jnp.int32(0)`, which has JAX's own arithmetic"
        )
    return mlir.lower_fun(functools.partial(_fail_when_run, texts=texts))(context, code)


_fail_p = jax.extend.core.Primitive("fail_if_nonzero")
_fail_p.multiple_results = True
_fail_p.def_impl(_fail_now)
_fail_p.def_abstract_eval(lambda code, *, texts: [])
mlir.register_lowering(_fail_p, _lower)
batching.primitive_batchers[_fail_p] = lambda codes, _, *, texts: (_fail_p.bind(codes[0].max(), texts=texts), [])
partial_eval.dce_rules[_fail_p] = lambda _, equation: ([True], equation)
