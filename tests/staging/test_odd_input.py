"""Arrays that are not native, extreme indices, and a newcomer's mistakes."""

import math

import numpy as np
import pytest

import autograph as ag

X = np.arange(4.0)
LOWEST, HIGHEST = np.int64(-(2**63)), np.int64(2**63 - 1)


def summary(x):
    y = x.copy()
    y[0] = y[-1]
    y += y
    return str((y[::-1], x.sum(), np.mean(x), np.dot(x, x.T), np.clip(x, 0, 2), x.shape, len(x), x.tolist()))


@pytest.mark.parametrize(
    "array",
    [
        np.float16([1, 2, 3]),
        np.array([1, 2, 3], ">i4"),
        np.ma.array([1.0, 2, 3], mask=[0, 1, 0]),
        np.array([1, 2, 3], object),
        np.asmatrix([[1, 2], [3, 4]]),
        np.frombuffer(bytes(range(25)), np.int64, offset=1),
        np.broadcast_to(2.0, (3,)),
    ],
    ids=lambda array: f"{type(array).__name__} of {array.dtype}",
)
def test_any_array_is_right(stage, array):
    assert stage(summary)(array) == summary(array)


def test_fields_of_a_structured_array(agrees):
    agrees(lambda table: table["mass"].sum() * len(table), np.ones(2, [("mass", "f8"), ("kind", "i1")]))


@pytest.mark.parametrize(
    "program",
    [
        lambda x, n: x[n],
        lambda x, n: (x[n:], x[:n], x[n:n]),
        lambda x, n: (x[::n], x[1::n], x[2:0:n], x[::2][::n]),
        lambda x, n: x[np.array([0, n])],
        lambda x, n: (n // np.int64(-1), n % np.int64(0), abs(n), n << n),
        lambda x, n: x.reshape(n, 2),
        lambda x, n: [1, 2, 3][n:],
    ],
)
def test_extreme_integers(agrees, program):
    agrees(program, *((X, n) for n in (LOWEST, HIGHEST, np.int64(-1), np.int64(0), np.int64(2))))


def grows_a_dict_while_iterating(x):
    table = {1: 2}
    for key in table:
        table[key + 1] = 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + undefined,  # noqa: F821
        lambda x: x.summ(),
        lambda x: np.summ(x),
        lambda x: 1 if x > 0 else 2,
        lambda x: x + np.ones(3),
        lambda x: x[x[0]],
        lambda x: x[0, 1],
        lambda x: range(x[1]),
        lambda x: x @ np.ones((3, 3)),
        lambda x: x.reshape(3, 2),
        lambda x: "a" + x[0],
        lambda x: len(x[0]),
        lambda x: list(x[0]),
        lambda x: x(),
        lambda x: {x: 1},
        lambda x: x.sum(axis=2),
        lambda x: math.sqrt(x),
        lambda x: np.zeros(2, 3),
        lambda x: x.astype(np.uint8) + 300,
        lambda x: np.add(x, 0.5, out=x.astype(int)),
        lambda x: max([]),
        grows_a_dict_while_iterating,
    ],
)
def test_a_mistake_raises_what_python_does_at_the_users_line(stage, mistake):
    with pytest.raises(Exception) as plain:
        mistake(X)
    with pytest.raises(plain.type) as staged:
        stage(mistake)(X)
    here = [entry for entry in plain.traceback if entry.path == plain.traceback[0].path][-1]
    assert (staged.traceback[-1].path, staged.traceback[-1].lineno) == (here.path, here.lineno)


@pytest.mark.parametrize("program", [lambda x: locals(), lambda x: eval("x"), lambda x: x.resize(9, refcheck=False)])
def test_what_a_graph_cannot_do_is_refused_briefly(stage, program):
    with pytest.raises(ag.StagingError, match=rf"test_odd_input\.py:{program.__code__.co_firstlineno}: ") as caught:
        stage(program)(X)
    assert len(caught.traceback) < 14


def test_a_gather_is_read_before_its_array_is_written(agrees):
    def shuffle_tail(x, order):
        x[1:] = x[order][:-1]

    agrees(shuffle_tail, (np.arange(40.0), np.arange(40)[::-1].copy()))
