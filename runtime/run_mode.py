"""The ways in which a function marked with `do_not_convert` can be run."""

import enum


class RunMode(enum.Enum):
    GRAPH = enum.auto()
    """Call the function, unconverted, on whatever it is given, staged values included."""

    PY_FUNC = enum.auto()
    """Call the function on real values, each time that the graph runs."""
