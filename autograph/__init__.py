"""Source-to-source transpiler from Python to graphs."""
