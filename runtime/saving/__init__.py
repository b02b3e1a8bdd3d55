"""Saves a concrete function as one file, and loads it. `docs/saving.md` describes the format."""
