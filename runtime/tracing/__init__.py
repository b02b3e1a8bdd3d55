"""Runs converted code once, on staged values, to record a graph that holds every path."""
