"""A cache by code object that keeps no code alive."""

import weakref
from types import CodeType
from typing import Generic, TypeVar

T = TypeVar("T")


class CodeCache(Generic[T]):
    """Goes by identity: code objects from different files can be equal, and hashing one takes long."""

    def __init__(self) -> None:
        self.by_id: dict[int, T] = {}
        self._references: dict[int, weakref.ref[CodeType]] = {}

    def get(self, code: CodeType) -> T | None:
        return self.by_id.get(id(code))

    def put(self, code: CodeType, value: T) -> T:
        """Remembers `value`, which must not refer to `code`, until `code` is gone."""
        key = id(code)

        def forget(_: object) -> None:
            self.by_id.pop(key, None)
            self._references.pop(key, None)

        self._references[key] = weakref.ref(code, forget)
        self.by_id[key] = value
        return value
