"""Control flow on the values of JAX, PyTorch and TensorFlow. Only the subpackage of a framework imports it."""
