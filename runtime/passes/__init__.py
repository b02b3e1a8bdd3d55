"""Graph-to-graph optimisations, and the analyses that they share. `pipeline.py` gives their order."""
