"""What only TensorFlow has: variables, datasets, lists of any length, changing shapes and replicas."""

import collections
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograph as ag
from tests.frameworks import programs

tf = pytest.importorskip("tensorflow")

ROWS = np.float32([x for x, _ in programs.INPUTS])


def staged(function, *signature, **options):
    return tf.function(ag.convert(function), autograph=False, input_signature=signature or None, **options)


def assert_matches_eager(function, *calls):
    graph = staged(function)
    for arguments in calls:
        arguments = [tf.constant(x) if isinstance(x, int | float | np.ndarray) else x for x in arguments]
        tf.nest.map_structure(np.testing.assert_allclose, graph(*arguments), function(*arguments))


def loop_operations(function, *args):
    (loop,) = (op for op in function.get_concrete_function(*args).graph.get_operations() if "While" in op.type)
    graphs = [loop.graph._get_function(loop.get_attr(part).name).graph for part in ("cond", "body")]
    return [collections.Counter(op.type for op in graph.get_operations()) for graph in graphs]


def test_while_is_the_hand_written_one():
    def plain(x, steps):
        while tf.reduce_sum(x) < 100:
            x, steps = x * 2, steps + 1
        return x, steps

    def by_hand(x, steps):
        return tf.while_loop(lambda x, _: tf.reduce_sum(x) < 100, lambda x, steps: (x * 2, steps + 1), (x, steps))

    args = tf.ones(3), tf.constant(0)
    assert loop_operations(staged(plain), *args) == loop_operations(tf.function(by_hand, autograph=False), *args)


def test_variables_are_tested_updated_and_differentiated():
    enabled, calls, weight = tf.Variable(True), tf.Variable(0), tf.Variable(2.0)

    @staged
    def power(n):
        y = 1.0
        if enabled:
            while calls.assign_add(1) <= n:
                y = y * weight
        return y

    with tf.GradientTape() as tape:
        y = power(tf.constant(3))
    assert (y, tape.gradient(y, weight), calls) == (8, 12, 4)
    enabled.assign(False)
    assert (power(tf.constant(9)), calls) == (1, 4)


def test_keras_layers_are_built_inside_a_loop():
    class Scale(tf.keras.layers.Layer):
        def build(self, shape):
            self.scale = self.add_weight(shape=(), initializer="ones")

        def call(self, x):
            return x * self.scale

    dense, scale = tf.keras.layers.Dense(4), Scale()

    def repeat(x, n):
        for _ in tf.range(n):
            x = scale(dense(x))
        return x

    assert_matches_eager(repeat, (ROWS, 2), (ROWS, 0))


def test_tf_range_keeps_its_dtype_and_steps():
    def total(start, stop):
        result = tf.constant(0)
        for i in tf.range(start, stop, 3):
            result += i
        for x in tf.range(0.0, 1.0, 0.25):
            result += tf.cast(x * 4, tf.int32)
        return result

    assert_matches_eager(total, (1, 11), (5, 5))


def test_a_python_counter_has_64_bits_and_goes_where_an_int_does():
    def powers(n):
        power, count = 1, 0
        for _ in range(n):
            power *= 10
            count += 1
        return power % 7, tf.zeros([count, 2]), tf.range(count), tf.constant(3.0, tf.float64) * count

    assert_matches_eager(powers, (15,), (0,))


def test_datasets():
    def totals(dataset, limit):
        total, last = 0, -1
        for last, (row, scale) in enumerate(zip(dataset, dataset.map(tf.reduce_max), strict=False)):  # noqa: B007
            total += tf.reduce_sum(row) * scale
            if total > limit:
                break
        return total, last, len(dataset)

    dataset = tf.data.Dataset.from_tensor_slices(ROWS)
    assert_matches_eager(totals, (dataset, 5.0), (dataset, 1e9), (dataset.take(0), 1.0))


def test_break_leaves_the_rest_in_an_iterator():
    @staged
    def first_above(iterator, limit):
        for value in iterator:
            if value > limit:
                return value
        return -1

    iterator = iter(tf.data.Dataset.range(10))
    assert (first_above(iterator, 3), next(iterator), first_above(iterator, 99)) == (4, 5, -1)


def test_lists_of_any_length():
    def positives(rows, limit):
        kept, positions = [rows[0]], []
        for i, row in enumerate(rows):
            if row[0] > limit:
                kept.append(row * 2)
                positions.append(i)
        if len(kept) > 2:
            kept.pop()
        total = kept[-1]
        for row in kept:
            total = total + row
        return tf.stack(kept), tf.stack(kept, axis=1), tf.concat(kept, 0), total, len(positions) if positions else -1

    assert_matches_eager(positives, (ROWS, 0.0), (ROWS, 9.0), (ROWS, -9.0))


def test_lists_of_matrices_are_concatenated_along_any_axis():
    def pieces(rows, n):
        heads, doubles = [], []
        for i in range(n):
            heads.append(rows[: i + 1])
            doubles.append(rows * 2)
        return tf.concat(heads, 0), tf.concat(doubles, axis=-1)

    assert_matches_eager(pieces, (ROWS, 3))


def test_refuses_to_grow_a_list_that_something_else_holds():
    def fill(items, n):
        for i in range(n):
            items.append(i)

    def count(n):
        items = []
        fill(items, n)
        return len(items)

    with pytest.raises(ag.StagingError, match="the length of 'items' depends on the data, and something else holds"):
        staged(count)(tf.constant(2))


def test_tensor_arrays_and_ragged_tensors_as_state():
    def squares(ragged, n):
        array = tf.TensorArray(tf.float32, size=0, dynamic_size=True, element_shape=())
        for i, row in enumerate(ragged):
            if i < n:
                array = array.write(i, tf.reduce_sum(row))
        for _ in range(n):
            ragged = ragged * ragged
        return array.stack(), ragged.flat_values

    ragged = tf.ragged.constant([[1.0, 2.0], [], [3.0]])
    assert_matches_eager(squares, (ragged, 2), (ragged, 0))


def test_shapes_change():
    def grow(x, n):
        for _ in range(n):
            x = tf.concat([x, x[-1:] + 1], 0)
        return x if n > 1 else x[:1]

    assert_matches_eager(grow, (ROWS, 3), (ROWS, 0))
    assert staged(grow).get_concrete_function(ROWS, tf.constant(1)).output_shapes.as_list() == [None, 4]


def test_one_trace_serves_every_length():
    function = staged(lambda xs: (sum(xs), max(xs), len(xs)), tf.TensorSpec([None]))
    assert [function(xs) for xs in ([1.0, 5.0, 2.0], [3.0])] == [(8, 5, 3), (3, 3, 1)]


def test_xla_and_saved_model(tmp_path):
    def total(x):
        return programs.for_with_break(None, x, [2.0], 0)

    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = total(x)
        return tf.convert_to_tensor(tape.gradient(y, x))

    np.testing.assert_array_equal(staged(gradient, jit_compile=True)(ROWS[0]), [2, 0, 0, 0])
    module = tf.Module()
    module.total = staged(total, tf.TensorSpec([None]))
    tf.saved_model.save(module, str(tmp_path))
    assert tf.saved_model.load(str(tmp_path)).total(ROWS[2]) == total(ROWS[2])


def asserts(x):
    assert x > 0, f"{x} is not positive"
    return x


def raises(x):
    if x < 0:
        raise ValueError("negative")
    return x


def halvings(x):
    steps = 0
    while x > 1:
        x, steps = x / 2, steps + 1
    return steps


def multiplies(x):
    power = 1
    while x > 1:
        x, power = x - 1, power * 3
    return power


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        (asserts, r"AssertionError: \? is not positive"),
        (raises, "ValueError: negative"),
        (multiplies, "OverflowError"),
        (lambda x: 1 / halvings(x), "ZeroDivisionError"),
    ],
)
def test_a_check_that_xla_would_drop_is_refused(program, cause):
    with pytest.raises(ag.StagingError, match=rf"test_tensorflow.py:\d+: {cause}.*\n.*XLA drops"):
        staged(program, jit_compile=True)(tf.constant(9.0))


def test_xla_does_not_run_on_past_a_refusal_that_is_caught():
    def program(x):
        try:
            return raises(x)
        except Exception:
            return -x

    with pytest.raises(tf.errors.InvalidArgumentError, match="StagingError_was_caught"):
        staged(program, jit_compile=True)(tf.constant(9.0))


def test_counters_need_no_check_under_xla():
    def program(x):
        steps, table, total = 0, tf.range(100.0), 0.0
        while x > 1:
            y = x
            while y > 1:
                y, steps = y / 2, steps + 2
            x -= 1
        for i in range(halvings(x + 8)):
            total += table[i]
        return steps, table[steps] / max(steps, 1), 1 / max(halvings(x), 1), total, x * steps

    x = tf.constant(5.0)
    np.testing.assert_allclose(staged(program, jit_compile=True)(x), program(x))


def test_eager_tensors_behave_as_unconverted():
    result = ag.convert(programs.while_counter)(tf, tf.ones(2), tf.ones(2), tf.constant(2))
    assert type(result[1]) is int


def test_replicas():
    """In a process of its own, because the devices are fixed when TensorFlow starts."""
    command = [sys.executable, "-m", "tests.frameworks.tensorflow_on_replicas"]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=300)


def test_a_divisor_that_cannot_be_zero_is_not_checked():
    @tf.function(autograph=False)
    @ag.convert
    def harmonic(n):
        total = 0.0
        for i in range(1, n):
            total += 1 / i + 1 / (2 * i + 1) + i % 3
        return total

    assert "Assert" not in str(harmonic.get_concrete_function(tf.constant(3)).graph.as_graph_def())
    assert float(harmonic(tf.constant(3))) == pytest.approx(1.5 + 1 / 3 + 1 / 5 + 3)


def test_a_counter_under_a_limit_and_a_decay_are_not_checked():
    @tf.function(autograph=False)
    @ag.convert
    def weighted(x, n):
        i, total = 0, 0.0
        while i < n:
            total += x[i] * 0.5**i
            i += 1
        return total, i

    arguments = tf.constant([1.0, 2.0, 4.0]), tf.constant(3)
    assert "Assert" not in str(weighted.get_concrete_function(*arguments).graph.as_graph_def())
    assert [float(result) for result in weighted(*arguments)] == [3, 3]


def test_an_int_does_not_wrap_when_tensorflow_narrows_it():
    shifted = tf.function(ag.convert(lambda n: 1 << int(n)), autograph=False)
    assert int(shifted(tf.constant(30))) == 2**30
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"test_tensorflow.py:\d+: .*does not fit the int32"):
        shifted(tf.constant(31))
