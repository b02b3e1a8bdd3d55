"""Whether `ravel` and `reshape` view or copy depends on memory order, which shows once one side is written."""

import numpy as np
import pytest

import autograph as ag

C = np.arange(6.0).reshape(2, 3)
FORTRAN = np.asfortranarray(C)


def mixed(x, n):
    y = (x if n else C) + 1
    y.ravel()[0] = -1
    return y


def carried(x, n):
    for _ in range(n):
        x = x * 2 if n < 9 else x + C
    flat = x.reshape(-1)
    x[0, 0] = -1
    return flat


def from_host(x, n):
    rows = [x]
    for _ in range(n):
        rows.append(x)
    y = rows[-1] * 2
    y.reshape(-1)[0] = -1
    return y


def recursive(x, n):
    if n:
        return recursive(x, n - 1)
    y = x + 1
    y.ravel()[0] = -1
    return y


def made_contiguous(x, n):
    y = np.ascontiguousarray(x if n else C) + 1
    y.ravel()[0] = -1
    return y


def only_read(x, n):
    y = (x if n else C) + 1
    y[0, 0] = -1
    return y.ravel()[::-1] * 2


@pytest.mark.parametrize("program", [mixed, carried, from_host, recursive])
def test_a_guess_that_would_show_is_refused(agrees, program):
    staged = agrees(program, (C, np.int64(0)), (C, np.int64(2)))
    with pytest.raises(ag.StagingError, match=r"orders\.py:\d+: the memory order"):
        staged(FORTRAN, np.int64(2))


@pytest.mark.parametrize("program", [made_contiguous, only_read])
def test_a_guess_that_cannot_show_is_allowed(agrees, program):
    agrees(program, (C, np.int64(1)), (FORTRAN, np.int64(1)), (FORTRAN, np.int64(0)))


def test_a_frozen_array_keeps_its_order(stage):
    def program(scale):
        results = FORTRAN * scale, FORTRAN + 1, FORTRAN.T + 1, C.T * 2
        for each in results:
            each.ravel()[0] = -1
        return results

    frozen = stage(program).get_concrete_function(np.float64(2)).freeze()
    for got, want in zip(frozen(np.float64(3)), program(np.float64(3)), strict=True):
        assert (got.tolist(), got.strides) == (want.tolist(), want.strides)
