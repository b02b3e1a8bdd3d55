"""`x[key] = value` on a tensor. An index that is out of range fails when the graph runs."""

from typing import Any

import tensorflow as tf


def with_item(target: Any, key: Any, value: Any) -> Any:
    indices, shape = key if type(key) is tuple else (key,), tf.shape(target)
    if all(_is_integer(index) for index in indices):
        position = tf.stack([tf.cast(index, tf.int32) for index in indices])
        position = tf.where(position < 0, position + shape[: len(indices)], position)
        return tf.tensor_scatter_nd_update(target, [position], [tf.broadcast_to(value, shape[len(indices) :])])
    # Indexing an array of positions gives any other key the meaning that it has when reading.
    positions = tf.reshape(tf.range(tf.size(target)), shape)[key]
    updates = tf.reshape(tf.broadcast_to(value, tf.shape(positions)), [-1])
    flat = tf.tensor_scatter_nd_update(tf.reshape(target, [-1]), tf.reshape(positions, [-1, 1]), updates)
    return tf.ensure_shape(tf.reshape(flat, shape), target.shape)


def _is_integer(index: Any) -> bool:
    return type(index) is int or (tf.is_tensor(index) and index.dtype.is_integer and index.shape.rank == 0)
