"""Runs a program from `programs.py` in TensorFlow."""

import functools
import types

import tensorflow as tf

import autograph as ag
from tests.frameworks.programs import INPUTS, WEIGHT

lib = types.SimpleNamespace(sum=tf.reduce_sum, tanh=tf.tanh, stack=tf.stack, zeros=tf.zeros)
RunError = ArithmeticFailure = tf.errors.InvalidArgumentError
GRADIENT_INPUTS = INPUTS


def run(function, x, n):
    x, w = tf.constant(x), tf.constant(WEIGHT)
    with tf.GradientTape() as tape:
        tape.watch([x, w])
        results = tf.nest.flatten(function(x, w, tf.constant(n)))
        floats = [r for r in results if tf.is_tensor(r) and r.dtype == tf.float32]
        loss = sum((tf.reduce_sum(r * r) for r in floats), tf.zeros(()))
    gradients = tape.gradient(loss, [x, w], unconnected_gradients="zero")
    return results, [tf.convert_to_tensor(gradient) for gradient in gradients]


def eager(program, x, n):
    return run(functools.partial(program, lib), x, n)


class Staged:
    def __init__(self, program):
        converted = ag.convert(program)
        self._function = tf.function(lambda *args: converted(lib, *args), autograph=False)

    @property
    def trace_count(self):
        return self._function.experimental_get_tracing_count()

    def results(self, x, n):
        return tf.nest.flatten(self._function(tf.constant(x), tf.constant(WEIGHT), tf.constant(n)))

    def gradients(self, x, n):
        return run(self._function, x, n)[1]


NUMBER_DTYPES = {bool: "bool", int: "int64", float: "float64"}


def stage(function, *examples):
    """Stages any converted function of NumPy values. Its results come back as NumPy values."""

    def with_all_bits(*args):
        return tf.nest.map_structure(lambda result: getattr(result, "tensor", result), function(*args))

    concrete = tf.function(with_all_bits, autograph=False).get_concrete_function(*map(tf.constant, examples))
    return lambda *args: tf.nest.map_structure(lambda result: result.numpy(), concrete(*map(tf.constant, args)))
