"""Emits an optimised graph as IR, node by node. `control.py` drives it, and a `Frame` holds one function's state."""
