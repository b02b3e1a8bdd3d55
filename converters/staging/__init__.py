"""The converters that only `function` uses: their output leaves every operation to the tracer."""
