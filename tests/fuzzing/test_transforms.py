import itertools

import fuzz_transforms
import programs
import pytest

from autograph.runtime.export import indexing
from autograph.runtime.gradients import operations
from autograph.runtime.saving import graphs

_NEEDS = {"jax": "jax", "onnx": "onnxruntime", "onnx_gradient": "onnxruntime"}


def _examined(name, lengths):
    """Only short programs, and not on the native back end, to be quick."""
    pytest.importorskip(_NEEDS.get(name, "numpy"))
    family = fuzz_transforms.SUBJECTS[name][0] if name != "saved" else programs.Generator
    for seed in range(2000):
        if seed % 3 and len(list(programs.render(family(seed).program()))) in lengths:
            yield fuzz_transforms.examine(name, seed)


@pytest.mark.parametrize(
    ("name", "count"), [("gradient", 5), ("second", 2), ("onnx_gradient", 2), ("jax", 3), ("onnx", 6), ("saved", 3)]
)
def test_random_programs_agree_with_python(name, count):
    verdicts = dict(itertools.islice(_examined(name, range(7, 14)), count))
    assert "agree" in verdicts and "differ" not in verdicts, verdicts


def _keeps_the_gradient_of_what_is_overwritten(monkeypatch):
    def store(step, shadow):
        step.give(step.node.inputs[1], step.b.emit("load", shadow, *step.operands(2)))

    monkeypatch.setitem(operations.OF_WRITES, "store", store)


def _drops_writes_through_views(monkeypatch):
    monkeypatch.setattr(indexing.View, "write", lambda view, x, new: x)


def _saves_products_as_differences(monkeypatch):
    real = graphs.GraphWriter._attribute

    def attribute(writer, name, value, enclosing):
        return real(writer, name, "subtract" if (name, value) == ("name", "multiply") else value, enclosing)

    monkeypatch.setattr(graphs.GraphWriter, "_attribute", attribute)


@pytest.mark.parametrize(
    ("name", "plant"),
    [
        ("gradient", _keeps_the_gradient_of_what_is_overwritten),
        ("onnx", _drops_writes_through_views),
        ("saved", _saves_products_as_differences),
    ],
)
def test_a_planted_fault_is_found_and_shrunk(monkeypatch, name, plant):
    plant(monkeypatch)
    found = next(text for verdict, text in _examined(name, range(5)) if verdict == "differ")
    assert len(found.splitlines()) < 6
