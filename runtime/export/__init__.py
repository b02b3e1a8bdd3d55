"""Lowers graphs to targets whose arrays cannot change: JAX and ONNX."""
