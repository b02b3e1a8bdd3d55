"""Staged implementations of Python's builtins and of the standard library. Importing this registers them."""

from autograph.runtime.python_ops import container_methods, iterables, numbers, objects

__all__ = ["container_methods", "iterables", "numbers", "objects"]
