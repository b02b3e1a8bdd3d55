"""What converted code calls, and the tracer, graph and back ends behind it."""
