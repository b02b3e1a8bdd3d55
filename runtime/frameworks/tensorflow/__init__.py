"""Control flow on TensorFlow's tensors, variables and datasets, inside `tf.function`."""
