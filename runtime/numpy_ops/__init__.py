"""Staged implementations of NumPy. Importing this registers them; any other function is a host call."""

from autograph.runtime.numpy_ops import creation, indexing, joining, products, reductions, shapes, ufuncs

__all__ = ["creation", "indexing", "joining", "products", "reductions", "shapes", "ufuncs"]
