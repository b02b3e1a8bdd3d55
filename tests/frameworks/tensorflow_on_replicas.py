"""Checks converted code on two replicas. `test_tensorflow.py` runs it."""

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
