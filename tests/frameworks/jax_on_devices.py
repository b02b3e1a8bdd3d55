"""Checks converted code on four devices. `test_jax.py` runs it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, NamedSharding
from jax.sharding import PartitionSpec as P

import autograph as ag
from tests.frameworks import programs

jax.config.update("jax_num_cpu_devices", 4)

XS = np.float32([x for x, _ in programs.INPUTS])
WEIGHT = np.float32(programs.WEIGHT)


def check_each_shard_takes_its_own_path(program):
    def on_shard(function, x, w):
        return jnp.sum(jax.tree.leaves(function(jnp, x[0], w, 0))[0])[None]

    mesh = jax.make_mesh((4,), ("rows",), (AxisType.Auto,))
    converted = ag.convert(program)
    sharded = jax.shard_map(
        lambda x, w: on_shard(converted, x, w), mesh=mesh, in_specs=(P("rows"), P()), out_specs=P("rows")
    )

    def eager(xs, w):
        return jnp.concatenate([on_shard(program, x[None], w) for x in xs])

    np.testing.assert_allclose(jax.jit(sharded)(XS, WEIGHT), eager(XS, WEIGHT), rtol=1e-5)
    gradients = [jax.grad(lambda w, f=f: (f(XS, w) * 1.0).sum())(WEIGHT) for f in (jax.jit(sharded), eager)]
    np.testing.assert_allclose(*gradients, rtol=1e-5)


def bounded_while_with_a_checked_int(lib, x, w, n):
    trips, divisor = 0, 1
    while trips < 6 and x[0] < 3:
        if x[1] < 0:
            divisor *= 3
        x, trips = x + abs(w) / divisor, trips + 1
    return x


def grow_until_large(xs):
    assert xs.sum() != 0
    for _ in range(20):
        if abs(xs).sum() > 100:
            print("large")
            return xs
        xs = xs * 2
    return -xs


def check_sharded_arguments(axis_type):
    mesh = jax.make_mesh((4,), ("rows",), (axis_type,))
    xs = jax.device_put(XS, NamedSharding(mesh, P("rows")))
    with jax.set_mesh(mesh):
        result = jax.jit(ag.convert(grow_until_large))(xs)
    assert len(result.sharding.device_set) == 4
    np.testing.assert_array_equal(result, grow_until_large(XS))


for program in (programs.for_with_break, programs.for_with_continue, programs.return_from_a_loop, programs.for_else):
    check_each_shard_takes_its_own_path(program)
check_each_shard_takes_its_own_path(bounded_while_with_a_checked_int)
for axis_type in (AxisType.Auto, AxisType.Explicit):
    check_sharded_arguments(axis_type)
