"""A whole training run as one TensorFlow graph: epochs, batches, a history of losses and early stopping."""

import tensorflow as tf

import autograph as ag


@tf.function(autograph=False)
@ag.convert
def train(model, optimizer, dataset, max_epochs, target_loss):
    history = []
    for epoch in range(max_epochs):
        total, batches = 0.0, 0
        for inputs, targets in dataset:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((model(inputs) - targets) ** 2)
            optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
            total += loss
            batches += 1
        history.append(total / batches)
        if history[-1] < target_loss:
            print("reached the target in epoch", epoch)
            break
    return tf.stack(history)


if __name__ == "__main__":
    tf.keras.utils.set_random_seed(0)
    inputs = tf.random.normal([256, 3])
    dataset = tf.data.Dataset.from_tensor_slices((inputs, inputs @ [[1.0], [-2.0], [0.5]] + 3)).batch(32)
    model = tf.keras.Sequential([tf.keras.Input([3]), tf.keras.layers.Dense(1)])
    optimizer = tf.keras.optimizers.SGD(0.05)
    optimizer.build(model.trainable_variables)
    history = train(model, optimizer, dataset, tf.constant(100), tf.constant(1e-4))
    assert history[-1] < 1e-4 < history[-2]
    print("losses:", history.numpy())
