import dataclasses

import fuzz
import pytest

from autograph.runtime.graph import affine, ops
from autograph.runtime.passes import recurrences


@pytest.mark.parametrize("seed", range(25))
def test_a_random_program_agrees_with_python(seed):
    assert fuzz.report(seed) is None


@pytest.mark.parametrize("seed", range(8))
def test_a_random_program_leaves_outside_state_as_python_does(seed):
    assert fuzz.report(seed, {"numpy": fuzz.SUBJECTS["numpy"]}, fuzz.FAMILIES["outside"]) is None


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("family", ["nests", "containers"])
def test_what_the_loop_passes_rewrite_agrees_with_python(family, seed):
    assert fuzz.report(seed, {"native": fuzz.SUBJECTS["native"]}, fuzz.FAMILIES[family]) is None


def test_a_fault_planted_in_a_pass_is_found(monkeypatch):
    monkeypatch.setattr(recurrences._Search, "_meets", lambda self, loop, store, load, trips_later: trips_later == 1)
    assert any(fuzz.report(seed, {"native": fuzz.SUBJECTS["native"]}, fuzz.FAMILIES["nests"]) for seed in range(30))


def _loses_a_bounds_check(monkeypatch):
    real = affine.interval
    monkeypatch.setattr(affine, "interval", lambda block, total: tuple(end + 1 for end in real(block, total)))


def _ignores_overlap(monkeypatch):
    def assign(array, source):
        for index in ops.np.ndindex(array.shape):
            array[index] = source[index] if source.ndim else source

    monkeypatch.setitem(ops.OPS, "assign", dataclasses.replace(ops.OPS["assign"], run=assign))


def _drops_a_write(monkeypatch):
    monkeypatch.setitem(ops.OPS, "store", dataclasses.replace(ops.OPS["store"], effect=ops.Effect.READS))


@pytest.mark.parametrize("plant", [_loses_a_bounds_check, _ignores_overlap, _drops_a_write])
def test_a_planted_fault_is_found_and_shrunk(monkeypatch, plant):
    plant(monkeypatch)
    reports = (fuzz.report(seed, {"numpy": fuzz.SUBJECTS["numpy"]}) for seed in range(100))
    assert len(next(filter(None, reports)).splitlines()) < 22
