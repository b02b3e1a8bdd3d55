"""The helpers that every compiled function calls: memory, boxing, errors and the GIL. They are compiled once."""

from autograph.runtime.native.ir import Library, Module
from autograph.runtime.native.support import blocks, calls, ndarrays, reshaping


def _build(module: Module) -> None:
    calls.define(module)
    blocks.define(module)
    ndarrays.define(module)
    reshaping.define(module)


SUPPORT = Library("support", _build)
