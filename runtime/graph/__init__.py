"""The typed graph: NumPy's semantics, written down."""
