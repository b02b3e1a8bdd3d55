"""`ag.register`, and how a value finds its handler."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import autograph as ag

ROOT = Path(__file__).parents[2]


class Naming(ag.Handler):
    def __init__(self, name):
        self.name = name

    def if_exp(self, test, body, orelse, state):
        return self.name

    def call_builtin(self, builtin, args, kwargs):
        return self.name


@ag.convert
def choose(value):
    return "true" if value else "false"


@ag.convert
def largest(*values):
    return max(*values)


def registered(name, *bases):
    cls = type(name, bases, {})
    ag.register(cls, Naming(name))
    return cls


def test_lookup_follows_the_method_resolution_order():
    base, other = registered("base"), registered("other")
    child = registered("child", base)
    assert choose(type("Grandchild", (child,), {})()) == "child"
    assert choose(type("Mixed", (other, child), {})()) == "other"
    assert choose(object()) == "true"


def test_several_operands_take_the_most_specific_registration():
    base = registered("base")
    child = registered("child", base)
    assert largest(base(), 1, child()) == largest(child(), base()) == "child"


def test_unrelated_operands_are_an_error():
    with pytest.raises(ag.StagingError, match=r"test_register.py:\d+: the operands are left and right"):
        largest(registered("left")(), registered("right")())


def test_what_a_handler_leaves_out_is_refused():
    @ag.convert
    def spin(value):
        while value:
            pass

    with pytest.raises(ag.StagingError, match=r"test_register.py:\d+: Naming cannot stage a `while` loop"):
        spin(registered("value")())


@pytest.mark.parametrize(
    ("value_type", "handler"), [(int, Naming("")), (object, Naming("")), (1, Naming("")), (Naming, Naming)]
)
def test_bad_registrations(value_type, handler):
    with pytest.raises(TypeError, match="register"):
        ag.register(value_type, handler)


def test_no_framework_is_imported_by_us():
    code = (
        "import sys, numpy, autograph; from tests.frameworks import programs;"
        "autograph.convert(programs.for_else)(numpy, numpy.ones(4), numpy.ones(4), 1);"
        "assert not {'jax', 'torch', 'tensorflow', 'autograph.runtime.frameworks'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("example", "library", "output"),
    [
        ("third_party_type", "numpy", "[ 0  1  7  2  5  8 16  3 19]"),
        ("jax_greedy_decoding", "jax", "5 -> ["),
        ("tensorflow_training_loop", "tensorflow", "reached the target in epoch"),
        ("torch_dynamic_rnn", "torch", "tensor([["),
    ],
)
def test_example(example, library, output, capsys):
    pytest.importorskip(library)
    runpy.run_path(str(ROOT / "examples" / f"{example}.py"), run_name="__main__")
    assert output in capsys.readouterr().out
