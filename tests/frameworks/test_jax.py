"""What only JAX has: its transformations, its pytrees, and graphs that can be compared with hand-written ones."""

import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograph as ag
from tests.frameworks import programs

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax

XS, NS = (
    np.array(column, dtype) for column, dtype in zip(zip(*programs.INPUTS, strict=True), ["f4", "i4"], strict=True)
)
WEIGHT = np.float32(programs.WEIGHT)


def program_text(function, *args):
    """What XLA is given, which has no dead code, with nothing in it named after the function."""
    return re.sub(r"@jit_\w+", "", jax.jit(function).lower(*args).as_text())


def test_cond_is_the_hand_written_one():
    def plain(x):
        if x.sum() > 0:
            x = jnp.tanh(x)
        return x

    def by_hand(x):
        return lax.cond(x.sum() > 0, jnp.tanh, lambda x: x, x)

    assert program_text(ag.convert(plain), WEIGHT) == program_text(by_hand, WEIGHT)


def test_while_is_the_hand_written_one():
    def plain(x, n):
        steps = 0
        while steps < n:
            steps += 1
            x = x * 2
        return steps, x

    def by_hand(x, n):
        return lax.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] * 2), (0, x))

    assert program_text(ag.convert(plain), WEIGHT, NS[0]) == program_text(by_hand, WEIGHT, NS[0])


def counts_without_limit(x):
    steps = 2**31 - 4
    while x < 100:
        steps += 1
        x = x * 2
    return steps


def test_an_unlimited_counter_is_checked_once_after_its_loop():
    jaxpr = jax.make_jaxpr(ag.convert(counts_without_limit))(1.0)
    assert not jaxpr.effects  # which would keep every call off JAX's fast path
    assert jaxpr.eqns[-1].primitive.name == "fail_if_nonzero"
    assert str(jaxpr).count("fail_if_nonzero") == 1


@pytest.mark.parametrize("transform", [jax.vmap, lambda f: jax.jit(jax.vmap(f)), lambda f: lambda x: lax.map(f, x)])
def test_only_a_lane_that_overflows_fails(transform):
    def guarded(x):
        return counts_without_limit(x) if x > 1 else 0

    batched = transform(ag.convert(guarded))
    assert batched(jnp.array([1.0, 20.0])).tolist() == [0, 2**31 - 1]
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="OverflowError"):
        batched(jnp.array([2.0, 20.0])).tolist()


def test_an_overflow_fails_the_gradient_too():
    @ag.convert
    def scaled(x, n):
        scale = 1
        for i in range(40):
            if i < n:
                scale *= 2
                x = x + x / scale
        return x

    gradient = jax.jit(jax.grad(scaled))
    assert gradient(1.0, 2) == 1.5 * 1.25
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="OverflowError"):
        float(gradient(1.0, 35))


def test_ints_that_cannot_overflow_are_not_checked():
    @ag.convert
    def counts(xs, n):
        positive = total = hashed = last = 0
        for i, x in enumerate(xs):
            total += 2 * i + 1
            hashed = (hashed * 31 + i) % 1009
            for _ in range(3):
                if x > 0:
                    positive += 1
        for i in range(n):
            for j in range(i + 1, n):
                last = j
        return positive, total, hashed, last

    assert "fail" not in str(jax.make_jaxpr(counts)(WEIGHT, 3))
    assert jax.jit(counts)(WEIGHT, 3) == counts(WEIGHT, 3)


def test_a_weak_array_keeps_its_own_arithmetic():
    def hashed(n):
        value = jnp.array(1)
        for _ in range(n):
            value = value * 1000003
        return value, value / 0

    assert jax.jit(ag.convert(hashed))(9) == hashed(9)


def test_export_refuses_a_check_that_it_cannot_hold():
    with pytest.raises(ag.StagingError, match=r"(?s)test_jax.py:\d+: .*`jax.export` cannot hold"):
        jax.export.export(jax.jit(ag.convert(counts_without_limit)))(1.0)


def test_for_is_the_hand_written_scan():
    def plain(h, xs):
        for x in xs:
            h = jnp.tanh(h + x)
        return h

    def by_hand(h, xs):
        return lax.scan(lambda h, x: (jnp.tanh(h + x), None), h, xs)[0]

    assert program_text(ag.convert(plain), WEIGHT, XS) == program_text(by_hand, WEIGHT, XS)


def test_appending_makes_one_scan():
    jaxpr = jax.make_jaxpr(lambda x: ag.convert(programs.list_appended_once_a_trip)(jnp, x, WEIGHT, 0))(jnp.ones(50))
    assert (str(jaxpr).count("scan["), str(jaxpr).count("tanh")) == (1, 1)


def test_a_loop_with_break_stops_early_unless_it_is_differentiated():
    @ag.convert
    def grow(x, limit):
        for _ in range(limit):
            x = x * 2
            if x > 100:
                break
        return x

    assert jax.jit(lambda x: grow(x, 2**31 - 1))(1.0) == 128  # all the trips would take far too long
    assert "scan" not in str(jax.make_jaxpr(lambda x: grow(x, 20))(1.0))
    assert jax.grad(jax.jit(lambda x: grow(x, 20)))(1.0) == 128
    assert jax.jit(jax.hessian(lambda x: grow(x, 20) ** 2))(1.0) == 2 * 128**2


@pytest.mark.parametrize(
    "program",
    [
        programs.early_returns,
        programs.set_and_read_under_one_condition,
        programs.while_with_continue,
        programs.return_from_nested_loops,
        programs.python_range_with_break,
        programs.passing_asserts,
    ],
)
def test_vmap_matches_each_lane(program):
    batched = jax.jit(jax.vmap(lambda x, n: ag.convert(program)(jnp, x, jnp.array(WEIGHT), n)))(XS, NS)
    for lane, (x, n) in enumerate(zip(XS, NS, strict=True)):
        expected = jax.tree.leaves(program(np, x, WEIGHT, n))
        for results, result in zip(jax.tree.leaves(batched), expected, strict=True):
            np.testing.assert_allclose(results[lane], result, rtol=1e-5)


def test_gradients_under_vmap_and_without_jit():
    def loss(program):
        return jax.grad(lambda w, x: program(jnp, x, w, 0) ** 2)

    batched = jax.vmap(loss(ag.convert(programs.for_with_break)), (None, 0))(WEIGHT, XS)
    np.testing.assert_allclose(batched, [loss(programs.for_with_break)(WEIGHT, x) for x in XS], rtol=1e-5)


def test_grad_alone_keeps_reverse_mode_for_any_while():
    @ag.convert
    def count_down(x):
        total = x
        while x:
            total, x = total * x, x - 1
        return total

    assert jax.grad(count_down)(2.0) == 8


def test_lanes_that_are_not_running_have_no_effects_and_cannot_hang(capsys):
    @ag.convert
    def count_down(n):
        if n >= 0:
            while n != 0:
                assert n > 0
                print(n)
                n -= 2
        return n

    np.testing.assert_array_equal(jax.jit(jax.vmap(count_down))(jnp.array([4, -1, 2])), [0, -1, 0])
    jax.effects_barrier()
    assert capsys.readouterr().out.split() == ["4", "2", "2"]


def test_registered_pytrees_and_random_keys_as_state():
    @jax.tree_util.register_pytree_node_class
    class Walker:
        def __init__(self, key, position):
            self.key, self.position = key, position

        def tree_flatten(self):
            return (self.key, self.position), None

        @classmethod
        def tree_unflatten(cls, _, children):
            return cls(*children)

    def walk(key, n):
        walker, scales = Walker(key, 0.0), {"z": 1.0, "a": 2.0}
        for _ in range(n):
            key, step_key = jax.random.split(walker.key)
            walker = Walker(key, walker.position + jax.random.normal(step_key) * scales["z"])
            scales = jax.tree.map(lambda scale: scale / 2, scales)
        return walker.position

    key = jax.random.key(0)
    np.testing.assert_allclose(jax.jit(ag.convert(walk))(key, 5), walk(key, 5), rtol=1e-5)


def test_a_python_number_takes_a_narrow_dtype():
    @ag.convert
    def scaled(x):
        scale = 0.5 if x[0] > 0 else 2
        return x * scale, x[0] if x[0] > 0 else 0.0

    assert [result.dtype for result in jax.jit(scaled)(jnp.ones(2, jnp.float16))] == [jnp.float16] * 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, n: x if n else x[:2], r"float32\[4\] if the test holds and float32\[2\] otherwise"),
        (lambda x, n: n.astype("uint8") if n else 300, "300 is out of range for uint8"),
    ],
)
def test_refuses_branches_that_differ(function, message):
    with pytest.raises(ag.StagingError, match=message):
        jax.jit(ag.convert(function))(WEIGHT, 1)


def test_refuses_a_list_whose_length_depends_on_the_data():
    @ag.convert
    def positives(xs):
        kept = []
        for x in xs:
            if x > 0:
                kept.append(x)
        return kept

    with pytest.raises(ag.StagingError, match=r"'kept' is a list of length 1 if the test holds.*fill an array"):
        jax.jit(positives)(WEIGHT)


def test_a_variable_that_every_exit_assigns_is_not_checked():
    assert not jax.make_jaxpr(lambda x: ag.convert(programs.for_else)(jnp, x, WEIGHT, 0))(WEIGHT).effects


def test_an_index_that_is_known_to_be_in_range_is_not_checked():
    @ag.convert
    def doubled(xs):
        out = jnp.zeros(4)
        for i, x in enumerate(xs):
            out[i] = 2 * x
        return out

    assert not jax.make_jaxpr(doubled)(WEIGHT).effects
    np.testing.assert_array_equal(jax.jit(doubled)(WEIGHT), 2 * WEIGHT)


def test_nested_branches_are_not_traced_exponentially_often(tmp_path):
    tests = "".join(f"    if n == {k}:\n        return {'x' if k % 2 else k}\n" for k in range(10))
    path = tmp_path / "chain.py"
    path.write_text(f"def chain(x, n):\n{tests}    return next(visits) * 0\n")
    namespace = {"visits": itertools.count()}
    exec(compile(path.read_text(), str(path), "exec"), namespace)
    assert jax.jit(ag.convert(namespace["chain"]))(0.5, 3) == 0.5
    assert next(namespace["visits"]) < 20


def test_several_devices():
    """In a process of its own, because the number of devices is fixed when JAX starts."""
    subprocess.run([sys.executable, "-m", "tests.frameworks.jax_on_devices"], cwd=Path(__file__).parents[2], check=True)


def counts_halvings(x):
    steps = 0
    while x > 1:
        x, steps = x / 2, steps + 1
    return steps


def counts_in_a_nest(x):
    steps = 0
    while x > 1:
        y = x
        while y > 1:
            y, steps = y / 2, steps + 2
        x, steps = x - 1, steps - 1
    return steps + 1


def counts_up_to_a_limit(x):
    steps = 0
    while steps < 50 and x > 1:
        x, steps = x / 2, steps + 1
    return steps


@pytest.mark.parametrize("has_64_bits", [False, True])
@pytest.mark.parametrize("program", [counts_halvings, counts_in_a_nest, counts_up_to_a_limit])
def test_a_counter_is_exported_unless_it_may_overflow(program, has_64_bits):
    with jax.enable_x64(has_64_bits):
        jitted, x = jax.jit(ag.convert(program)), np.float32(9)
        assert jitted(x) == program(x)
        if has_64_bits or "limit" in program.__name__:
            assert jax.export.export(jitted)(x).call(x) == program(x)
        else:
            with pytest.raises(ag.StagingError, match=r"test_jax.py:\d+: OverflowError"):
                jax.export.export(jitted)(x)
