"""A loop tries its middle-sized kernels both shared and alone, which must not show in its results."""

import ctypes
import time

import numpy as np

import autograph as ag
from autograph.runtime.native import engine
from autograph.runtime.native.ir import I1, Module
from autograph.runtime.native.threads import Pacer
from autograph.runtime.native.threads.pacing import define_trial


def sums(x, trips):
    totals = np.empty(trips)
    for trip in range(trips):
        x[0] = -x[0]
        totals[trip] = np.sin(x * x).sum()
    return totals


def test_a_sum_is_the_same_on_every_trip():
    x = np.random.default_rng(0).normal(size=4000)
    totals = ag.function(sums)(x, 2000)
    assert len(set(totals)) == 1
    np.testing.assert_allclose(totals, sums(x, 1)[0], rtol=1e-13)


def test_a_trial_tries_both_ways_and_then_keeps_to_one():
    module = Module()
    define_trial(module)
    fn = module.function("trip", I1, [])
    pacer = Pacer(fn)
    was_alone = pacer.is_alone()
    pacer.end_trip()
    fn.ret(was_alone)
    trip = engine.load(module).function("trip", ctypes.c_uint8)
    ways = ""
    for _ in range(100):
        time.sleep(1e-4)  # at least, so that each part has the fewest trips
        ways += "sa"[trip() & 1]
    assert ways[1:19] == 6 * "s" + 6 * "a" + 6 * "s" and len(set(ways[19:])) == 1
