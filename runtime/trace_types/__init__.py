"""Trace types: what a concrete function, an `input_signature` or a saved file expects of each argument."""
