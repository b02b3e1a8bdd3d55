"""Rewrites the syntax of a function into functional statements."""
