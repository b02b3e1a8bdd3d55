import itertools

import numpy as np
import pytest

import autograph as ag

i64 = np.int64
GRID = np.arange(20.0).reshape(4, 5)

VIEWS = {
    "block": lambda a, i: a[1:3, 2:],
    "row": lambda a, i: a[i],
    "column": lambda a, i: a[:, i],
    "strided": lambda a, i: a[::2, 1::3],
    "reversed": lambda a, i: a[::-1, 3::-2],
    "transposed": lambda a, i: a.T[1:4],
    "new axis": lambda a, i: a[None, i, :, None],
    "empty": lambda a, i: a[3:1],
    "reshaped": lambda a, i: a.reshape(2, 10)[1, ::3],
    "reshaped rows": lambda a, i: a[1:3].reshape(5, 2).T,
    "ravelled": lambda a, i: a.ravel()[3:9],
    "copied by ravel": lambda a, i: a.T.ravel(),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_write_through_a_view_reaches_its_base(target, view):
    def write(a, i):
        part = view(a, i)
        before = part.copy()
        part *= part + 1
        return before, part + 0, a.sum()

    target.check(write, (GRID, i64(1)), (GRID, i64(-2)))


def test_a_view_sees_later_writes(target):
    def shift(a):
        diagonal, wide = np.diagonal(a), np.broadcast_to(a[0], (2, 5))
        a[1:] = a[:-1]
        a[0, 0] = -1
        return diagonal * 1, wide * 1

    target.check(shift, (GRID,))


def test_buffers_swapped_in_a_loop(target):
    def diffuse(u, steps):
        v = u.copy()
        for _ in range(steps):
            for i in range(1, len(u) - 1):
                v[i] = 0.5 * (u[i - 1] + u[i + 1])
            u, v = v, u
        return u, v

    target.check(diffuse, *[(np.arange(6.0) ** 2, i64(steps)) for steps in range(4)])


def test_a_write_to_an_array_that_a_branch_chose(target):
    def bump(a, b, which):
        local = np.zeros(3)
        chosen = a if which == 0 else b if which == 1 else local
        chosen += 1
        a[0] = 7
        return chosen, local

    target.check(bump, *[(np.ones(3), np.full(3, 2.0), i64(which)) for which in range(3)])


def test_arrays_of_different_trips_stay_apart(target):
    def best_of(x, n):
        best = current = np.zeros(2)
        for i in range(n):
            current = current + x[i]
            if x[i] > 0:
                best = current
        current[0] = 100
        return best, current

    target.check(best_of, *[(np.array([1.0, -1, 2]), i64(n)) for n in range(4)])


@pytest.mark.parametrize("dtype", ["int16", "float32", "complex128"])
def test_indexing_by_arrays(target, dtype):
    def shuffle(a, rows, columns):
        picked = a[rows, columns]
        a[rows] = a[rows[::-1]] * 2
        np.add.at(a, (rows, columns), picked)
        np.multiply.at(a[0], columns, a[1, 1])
        a[rows, columns] += 1
        return picked, a[:, columns]

    a = GRID.astype(dtype)
    target.check(shuffle, (a, np.array([0, 2, 0, -1]), np.array([1, 4, 1, 0])))


def test_an_array_of_indices_is_checked(target):
    def pick(a, rows):
        return a[rows]

    target.check(pick, (GRID, np.array([0, -4])), (GRID, np.array([0, 4])))


def test_masks_and_joins(target):
    def clip(a):
        a[a > 12] = 0
        a[a < 3] += 1
        return a[a > 5].sum(), np.concatenate([a, a[:1]]), np.stack([a[0], a[1]], axis=1)

    target.check(clip, (GRID,))


def test_the_parts_of_a_complex_array(target):
    def twist(z):
        z.imag[1:] = z.real[:-1]
        z[0, ::-1] *= 1j
        return z.T @ z, z.sum(axis=0), z[1].prod(), z[2, 2]

    target.check(twist, (GRID + 1j,))


@pytest.mark.parametrize(("step", "other_step"), [(2, 1), (1, 2), (-1, -3), (-2, -1), (2, -1)])
def test_an_overlapping_assignment_reads_what_numpy_has_overwritten(target, step, other_step):
    def assign(x, start, other_start):
        x[start::step][:5] = x[other_start::other_step][:5]

    def shuffle(m, x, c):
        for i in range(len(m)):
            m[i] = m[:, 3 - i]
        y = x if c else x + 1
        y[::step][:3] = x[::other_step][:3]
        return y

    if target.name == "onnx":  # XLA would compile for each start
        starts = map(np.int64, (12, 13, 16))
        target.check(assign, *((np.arange(30.0), *pair) for pair in itertools.product(starts, repeat=2)))
    target.check(shuffle, *((np.arange(16.0).reshape(4, 4), np.arange(8), c) for c in (np.True_, np.False_)))


def test_an_assignment_that_may_overlap_by_the_path_is_refused(target):
    def assign(x, c):
        part = x[:4] if c else x[4:]
        x[4::2] = part[:2]

    with pytest.raises(ag.StagingError, match=f":{assign.__code__.co_firstlineno + 2}: .*overlap.*copy its source"):
        target.run(assign, np.arange(8.0), np.True_)
