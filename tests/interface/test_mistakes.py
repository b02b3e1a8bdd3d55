"""A newcomer's mistake gets plain Python's own error, or one that gives the cause and a way out."""

import math
import traceback

import numpy as np
import pytest

import autograph as ag

V, M = np.arange(4.0), np.arange(6.0).reshape(2, 3)


def energy(x):
    return (x * x).sum()


def add_to_integers(x):
    counts = np.zeros(4, int)
    counts += x


def set_on_one_path(x):
    if x[0] > 5:
        y = 1
    return y


def defines_a_class(x):
    class Inner:
        pass


def factorial(n):
    total = 1
    for i in range(1, n):
        total *= i
    return total


class Model:
    scale = 2

    @ag.function
    @staticmethod
    def double(x):
        return x * 2

    @ag.function
    @classmethod
    def scaled(cls, x):
        return x * cls.scale

    @ag.function
    @property
    def half(self):
        return self.scale / 2


AS_IN_PYTHON = {
    "shapes differ": lambda x: x + M,
    "product": lambda x: M @ x,
    "reshape": lambda x: x.reshape(3, 2),
    "index": lambda x: x[5],
    "float index": lambda x: x[len(x) / 2],
    "in-place cast": add_to_integers,
    "misspelt name": lambda x: x + offest,  # noqa: F821
    "unset variable": set_on_one_path,
    "truth of an array": lambda x: 1 if x > 0 else 0,
    "misspelt attribute": lambda x: x.lenght,
    "misspelt keyword": lambda x: np.sum(x, axes=0),
    "shape without parentheses": lambda x: np.zeros(2, 3),
    "arrays without a list": lambda x: np.concatenate(x, x),
    "concatenate": lambda x: np.concatenate([M, x[None]]),
    "stack": lambda x: np.stack([x, x[1:]]),
    "range of a float": lambda x: range(x[1]),
    "math on an array": lambda x: math.sqrt(x),
    "maximum of nothing": lambda x: x[x > 9].max(),
    "missing argument": lambda x: energy(),
}


def failure(function, *args):
    """The exception, and the places in its traceback after this frame."""
    with pytest.raises(Exception) as caught:
        function(*args)
    return caught.value, [(frame.filename, frame.lineno) for frame in traceback.extract_tb(caught.tb)[1:]]


@pytest.mark.parametrize("name", AS_IN_PYTHON)
def test_the_error_is_plain_pythons_at_the_users_line(name):
    want, plain_places = failure(AS_IN_PYTHON[name], V)
    got, places = failure(ag.function(AS_IN_PYTHON[name], backend="numpy"), V)
    assert (type(got), str(got).strip()) == (type(want), str(want).strip())
    assert places[0] == plain_places[0]


@pytest.mark.parametrize(
    ("function", "offset", "message"),
    [(defines_a_class, 1, "`class` statement.*move it out"), (factorial, 3, "outgrew 64 bits; use a float")],
)
def test_a_refusal_shows_only_the_users_line(function, offset, message):
    line = function.__code__.co_firstlineno + offset
    with pytest.raises(ag.StagingError, match=f"test_mistakes.py:{line}: .*{message}"):
        ag.function(function).get_concrete_function(ag.ScalarSpec(int))(30)
    assert failure(ag.function(function), 30)[1] == [(__file__, line)]


def declared(spec):
    return ag.function(energy, "numpy", [spec])


MISUSES = [
    (lambda: ag.function(energy(V)), TypeError, "pass the function itself"),
    (lambda: ag.function("numpy"), TypeError, "write backend='numpy'"),
    (lambda: ag.function(backend="cuda"), ValueError, "one of 'native', 'numpy', 'jax', not 'cuda'"),
    (lambda: ag.function(Model), TypeError, "class Model; put @ag.function on its methods"),
    (lambda: ag.function(eval("lambda x: x"))(V), ag.ConversionError, "no source.*Define it in a file"),
    (lambda: ag.function(energy).explain(), AttributeError, r"use get_concrete_function\(...\).explain"),
    (lambda: ag.function(energy)(ag.ArraySpec((3,))), TypeError, "pass specs to its get_concrete_function"),
    (lambda: ag.function(energy).get_concrete_function(V).graph.value("y"), KeyError, "it has: x"),
    (lambda: ag.ArraySpec(3), TypeError, r"not 3; write, for example, ArraySpec\(\(None, 3\)"),
    (lambda: ag.ArraySpec(np.float32, (3,)), TypeError, "shape is a tuple of ints"),
    (lambda: ag.function(energy, input_signature=[float, float]), TypeError, "give one spec for each"),
    (lambda: declared((None, 3))(M), TypeError, "argument x .*describe an array as ag.ArraySpec"),
    (lambda: declared(ag.ArraySpec((4,), np.float32))(V), TypeError, r"argument x .*astype\(np.float32\)"),
    (lambda: declared(ag.ArraySpec((3,)))(V), TypeError, "argument x .*put None in the shape"),
    (lambda: ag.to_onnx(ag.function(energy)), TypeError, "get_concrete_function"),
    (lambda: ag.save(energy, "unused.ag"), TypeError, "get_concrete_function"),
    (lambda: ag.load(__file__), ag.LoadError, "not a saved function"),
    (lambda: ag.convert(len), ag.ConversionError, "no Python source.*call it as it is"),
    (lambda: ag.to_graph(ag.function(energy)), ag.ConversionError, "pass its python_function"),
    (lambda: ag.to_code(energy, arg_types=[int]), TypeError, "arg_types is a dict"),
    (lambda: ag.to_code(energy, indentation=2), ValueError, "spaces or tabs, not 2"),
    (lambda: ag.do_not_convert(return_dtypes=float), ValueError, "pass run_as=RunMode.PY_FUNC"),
    (lambda: ag.do_not_convert()(3), TypeError, "decorates functions, not 3"),
]


@pytest.mark.parametrize(("misuse", "error", "message"), MISUSES)
def test_misuse_of_a_public_name_says_what_to_do(misuse, error, message):
    with pytest.raises(error, match=message):
        misuse()


def test_the_decorator_may_go_above_a_method_decorator():
    assert (Model().double(3), Model().scaled(3), Model.scaled(4), Model().half) == (6, 6, 8, 1)


def test_a_staged_function_has_code_to_show():
    assert ag.to_code(ag.function(energy)) == ag.to_code(energy)
