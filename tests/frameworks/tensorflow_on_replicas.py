"""Checks converted code on two replicas. `test_tensorflow.py` runs it."""

import numpy as np
import pytest
import tensorflow as tf

import autograph as ag

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    limit = tf.Variable(10.0)
    total = tf.Variable(0.0, aggregation=tf.VariableAggregation.SUM)


@ag.convert
def step(batch):
    x, doublings = tf.reduce_sum(batch), 0.0
    while x < limit:
        x, doublings = x * 2, doublings + 1
    total.assign_add(x)
    return tf.convert_to_tensor(doublings)


@tf.function(autograph=False)
@ag.convert
def epoch(dataset):
    doublings = 0.0
    for batch in dataset:
        doublings += strategy.reduce("SUM", strategy.run(step, (batch,)), axis=None)
    return doublings


batches = tf.data.Dataset.from_tensor_slices([1.0, 3.0, 20.0, 6.0]).batch(2)
assert epoch(strategy.experimental_distribute_dataset(batches)) == 4 + 2 + 0 + 1
assert total.numpy() == 16 + 12 + 20 + 12


def trained(prepare, source=iter):
    """Each replica leaves its own loop early, and so does the loop over the batches."""
    with strategy.scope():
        weights = tf.Variable([0.5, -0.5], aggregation=tf.VariableAggregation.MEAN)

    @ag.convert
    def descend(x):
        with tf.GradientTape() as tape:
            hidden, layers = x * weights, 0
            for _ in range(6):
                if tf.reduce_max(abs(hidden)) < 0.3:
                    break
                hidden, layers = hidden * 0.6, layers + 1
            loss = tf.reduce_sum((hidden - 1) ** 2) / max(layers, 1)
        weights.assign_sub(0.05 * tf.distribute.get_replica_context().all_reduce("SUM", tape.gradient(loss, weights)))
        return loss, layers

    def train(dataset):
        steps, best, total = 0, 1e9, 0
        for batch in dataset:
            loss, layers = strategy.run(descend, (batch,))
            best = min(best, strategy.reduce("SUM", loss, axis=None))
            steps, total = steps + 1, total + sum(strategy.experimental_local_results(layers))
            if steps >= 3:
                break
        return steps, best, total, weights[0], weights[1]

    rows = tf.data.Dataset.from_tensor_slices(np.random.default_rng(0).normal(0, 2, (10, 2)).astype("f4"))
    return prepare(train)(source(strategy.experimental_distribute_dataset(rows.batch(2))))


staged = trained(lambda train: tf.function(ag.convert(train), autograph=False))
np.testing.assert_allclose(staged, trained(lambda train: train), rtol=1e-5)
with pytest.raises(ag.StagingError, match="`iter` on the dataset"):
    trained(lambda train: tf.function(ag.convert(train), autograph=False), source=lambda dataset: dataset)
