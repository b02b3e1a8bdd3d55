"""Control flow on JAX's tracers."""
