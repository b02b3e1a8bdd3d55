"""Reverse-mode differentiation of the mutable graph. `sweep.py` gives the order of the steps."""
