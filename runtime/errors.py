"""The errors that autograph itself raises, and the source positions that they name."""

from typing import NamedTuple


class Location(NamedTuple):
    """A line of the user's code."""

    file: str
    line: int
    function: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class ConversionError(Exception):
    """A function's source cannot be found or converted."""


class StagingError(Exception):
    """A staged function cannot do what the undecorated function does."""


class StagedOverflowError(StagingError, OverflowError):
    """A Python `int` outgrew the 64 bits that a graph gives it."""


class LoadError(Exception):
    """A file is not a saved function that this version can load."""
