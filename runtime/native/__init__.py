"""Compiles a graph to machine code through LLVM."""
