"""Runs a program from `programs.py` in JAX."""

import functools

import jax
import jax.numpy as jnp
import numpy as np

import autograph as ag
from tests.frameworks.programs import INPUTS, UNBOUNDED, WEIGHT

lib = jnp
RunError = jax.errors.JaxRuntimeError
ArithmeticFailure = (RunError, ValueError)  # the second comes from JAX's fast path, after the first call
GRADIENT_INPUTS = INPUTS


def arguments(x, n):
    return jnp.array(x), jnp.array(WEIGHT), jnp.int32(n)


def with_gradients(function, differentiate):
    def loss(*args):
        results = jax.tree.leaves(function(lib, *args))
        return sum((jnp.sum(r * r) for r in results if jnp.result_type(r) == jnp.float32), 0.0), results

    return differentiate(loss, argnums=(0, 1), has_aux=True)


def eager(program, x, n):
    gradients, results = with_gradients(program, jax.grad)(*arguments(x, n))
    return results, gradients


class Staged:
    def __init__(self, program):
        converted = ag.convert(program)
        self._plain = jax.jit(functools.partial(converted, lib))
        self._differentiated = jax.jit(
            with_gradients(lambda _, *args: self._plain(*args), jax.jacfwd if program in UNBOUNDED else jax.grad)
        )

    @property
    def trace_count(self):
        return self._plain._cache_size()

    def results(self, x, n):
        results = jax.block_until_ready(jax.tree.leaves(self._plain(*arguments(x, n))))
        jax.effects_barrier()
        return results

    def gradients(self, x, n):
        return self._differentiated(*arguments(x, n))[0]


NUMBER_DTYPES = {bool: "bool", int: "int32", float: "float32"}


def stage(function, *examples):
    """Stages any converted function of NumPy values. Its results come back as NumPy values."""
    jitted = jax.jit(function)
    return lambda *args: jax.tree.map(np.asarray, jitted(*args))
