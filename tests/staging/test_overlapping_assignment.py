"""NumPy does not copy first between vectors whose strides differ and have the same sign."""

import itertools

import numpy as np


def test_every_pair_of_strides_and_starts(stage):
    def assign(target, source):
        target[:] = source

    staged = stage(assign)
    for start, step, other_start, other_step in itertools.product((12, 13, 16), (-3, -1, 1, 2), repeat=2):
        want, got = np.arange(30.0), np.arange(30.0)
        for function, x in ((assign, want), (staged, got)):
            function(x[start::step][:5], x[other_start::other_step][:5])
        np.testing.assert_array_equal(got, want)


def test_views_that_the_function_makes(agrees):
    def shuffle(m, x):
        for i in range(len(m)):
            m[i] = m[:, 3 - i]
        m[:, 1] = m[2]
        x[::2] = x[:4]
        x[1:5] = x[::2]
        x[:3] = x[2::-1]

    arguments = np.arange(16.0).reshape(4, 4), np.arange(8)
    assert agrees(shuffle, arguments).get_concrete_function(*arguments).explain() == ""
