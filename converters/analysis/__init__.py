"""Facts about a function that converters need. The analyses leave the tree alone."""
