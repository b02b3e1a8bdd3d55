"""F-strings."""

from __future__ import annotations

from typing import Any

from autograph.runtime.tracing import boxing, calls, host, kinds

_CONVERSIONS = {"s": str, "r": repr, "a": ascii}


def format_value(value: Any, conversion: str | None, spec: Any) -> Any:
    if conversion:
        value = calls.call(_CONVERSIONS[conversion], [value])
    return calls.call(format, [value, spec or ""] if isinstance(spec, str | None) else [value, spec])


def join_text(*pieces: Any) -> Any:
    if all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if len(pieces) == 1:
        return pieces[0]
    return host.call(str.join, ("", pieces), use=boxing.Use.READ, reason=None, result=kinds.BoxedKind(str))
