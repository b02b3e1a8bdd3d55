"""Results follow the memory order of arguments and outside arrays, as NumPy's do, from one trace."""

import numpy as np
import pytest

import autograph as ag
from tests.numpy.staging import assert_same, function_of

LINES = """\
~m + n, m * 2, -t, m + n.copy(), m.T + n.T, m.T + n.copy().T, m[None] + t, m[:, :1] + m, np.where(m > 0, m, 0)
~t.sum(1), t.mean(0), t.max(2, keepdims=True), t.sum(), t.argmax(0), m @ n.T
np.zeros_like(t), np.full_like(m, 2), np.copy(t), m.copy(), m.astype(int), np.float32(m), np.array(t)
np.concatenate([m, n]), np.stack([m, n]), np.roll(m, 1, 0), np.cumsum(t > 0, 1), np.sort(m, 0), np.diff(t)
j = (m > 0) * 1; m[0][j], t[j], t[:, [0, 2]], m[:, [0, 2]], np.take(m[0], j), np.select([m > 0], [n])
np.ascontiguousarray(m * 2), np.asfortranarray(m * 2), (m * 2).ravel("K"), (t * 2).flatten("A")
(m * 2).flags.f_contiguous, (t + 1).strides
a = m * 2; a.ravel()[1] = 7; a.reshape(-1)[2] = 8; a.T.reshape(-1)[3] = 9; a
a = np.empty_like(t); a[...] = t; a[1:] += a[:-1]; np.ascontiguousarray(a)[0] = 0; a
""".splitlines()

LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "reversed Fortran": lambda a: np.asfortranarray(a)[::-1],
    "swapped": lambda a: a.swapaxes(0, 1).copy().swapaxes(0, 1),
    "C with gaps": lambda a: np.repeat(a, 2, -1)[..., ::2],
}


def arguments(layout):
    rng = np.random.default_rng(0)
    return [layout(rng.normal(size=shape)) for shape in [(3, 4), (3, 4), (2, 3, 4)]]


def strides(results):
    if isinstance(results, tuple):
        return list(map(strides, results))
    return (
        [step for size, step in zip(results.shape, results.strides, strict=True) if size > 1] if np.ndim(results) else 0
    )


@pytest.mark.parametrize(("backend", "size"), [("numpy", 3), ("numpy", None), ("native", 3)])
def test_one_trace_serves_every_order(backend, size, tmp_path):
    plain = function_of(LINES, "mnt", tmp_path)
    specs = [ag.ArraySpec(shape) for shape in [(size, 4), (size, 4), (2, size, 4)]]
    staged = ag.function(plain, backend=backend, input_signature=specs)
    for name in LAYOUTS if backend == "numpy" else ["Fortran"]:
        inputs = arguments(LAYOUTS[name])
        got, want = staged(*inputs), plain(*inputs)
        assert_same(LINES, got, want, inputs, name)
        assert strides(got) == strides(want), name
    assert staged.trace_count == 1


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_order_passes_through_loops_branches_and_outside_arrays(backend):
    def relax(u, steps):
        for step in range(steps):
            u = u * 0.5 + source if step % 2 else u - 1
        u.ravel()[0] = 99
        return u, np.pad(u, 1), u.reshape(3, 2, 2) + 1

    staged = ag.function(relax, backend=backend)
    for name in ["Fortran", "C", "C with gaps", "Fortran"]:
        start, source, _ = arguments(LAYOUTS[name])
        got, want = staged(start, np.int64(3)), relax(start, 3)
        assert strides(got) == strides(want) and all(map(np.array_equal, got, want)), name
    assert staged.trace_count == 1


def test_entries_that_assume_least_still_follow_the_order():
    def add(a, b):
        return a + b

    staged = ag.function(add, backend="numpy")
    for first in LAYOUTS.values():
        for second in LAYOUTS.values():
            a, b = arguments(first)[2], arguments(second)[2]
            assert staged(a, b).strides == add(a, b).strides


def test_assignment_between_fortran_arrays():
    def copy_into(target, source):
        target[...] = source[::-1]

    target, source, _ = arguments(np.asfortranarray)
    ag.function(copy_into)(target, source)
    assert np.array_equal(target, source[::-1])


def test_a_frozen_function_follows_its_arguments():
    m = arguments(np.asfortranarray)[0]
    assert ag.function(lambda x: x * 2 + 1).get_concrete_function(m).freeze()(m).strides == m.strides
