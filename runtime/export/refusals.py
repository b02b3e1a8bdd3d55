"""What a target cannot express becomes a `StagingError` at the user's line."""

import contextlib
from collections.abc import Iterator

from autograph.runtime.errors import Location, StagingError


class Inexpressible(Exception):
    """Raised by code that knows the cause, but not the line."""

    def __init__(self, cause: str, advice: str = "use the native back end for this function") -> None:
        super().__init__(f"{cause}; {advice}")


@contextlib.contextmanager
def refusing_at(location: Location | None, target: str) -> Iterator[None]:
    try:
        yield
    except Inexpressible as refusal:
        where = f"{location}: " if location else ""
        raise StagingError(f"{where}{target} cannot express {refusal}") from None
