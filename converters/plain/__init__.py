"""The converters that only `convert` uses: their output behaves as the original does on plain values."""
