"""What the decorators leave for editors and debuggers."""

import inspect
import typing

import pytest

import autograph as ag

DECORATORS = [ag.function, ag.function(backend="numpy"), ag.convert, ag.convert(), ag.do_not_convert]


def scale(x: float, /, by: int = 2, *, label: str = "") -> float:
    """Scales."""
    return x * by


@pytest.mark.parametrize("decorate", DECORATORS)
def test_the_signature_is_kept(decorate):
    decorated = decorate(scale)
    for inspection in (inspect.signature, inspect.getdoc, inspect.getsource, typing.get_type_hints):
        assert inspection(decorated) == inspection(scale)


@pytest.mark.parametrize("value", ["1", "true"])
@pytest.mark.parametrize("decorate", DECORATORS)
def test_disabling_leaves_the_function_undecorated(decorate, value, monkeypatch):
    monkeypatch.setenv("AUTOGRAPH_DISABLE", value)
    assert decorate(scale) is scale


def test_every_public_name_is_offered_for_completion():
    assert set(ag.__all__) <= set(dir(ag))
