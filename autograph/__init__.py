"""Source-to-source transpiler from Python to graphs."""

from autograph.conversion import convert, converted_call, do_not_convert, to_code, to_graph
from autograph.runtime.dispatch import Handler, register
from autograph.runtime.errors import ConversionError, LoadError, StagingError
from autograph.runtime.run_mode import RunMode
from autograph.runtime.state import UNBOUND, State
from autograph.runtime.statements import for_stmt, if_stmt, while_stmt
from autograph.skipping import skip_modules

__all__ = [
    "UNBOUND",
    "ConversionError",
    "Handler",
    "LoadError",
    "RunMode",
    "StagingError",
    "State",
    "convert",
    "converted_call",
    "do_not_convert",
    "for_stmt",
    "if_stmt",
    "register",
    "skip_modules",
    "to_code",
    "to_graph",
    "while_stmt",
]
