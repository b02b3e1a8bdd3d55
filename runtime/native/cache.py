"""Object code kept on disk, so that a later process need not compile the same IR again.

The cache is only ever a shortcut: whatever goes wrong in it, the caller sees a miss. Its files are run as code, so
one is read only if nobody but this user can have written it.
"""

import hashlib
import logging
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

MAX_BYTES = 256 << 20

# Each shard is bounded by itself, so that a store lists one small folder and not the whole cache.
_SHARDS = 64
_SHARD_BYTES = MAX_BYTES // _SHARDS
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SUFFIX = ".code"

_logger = logging.getLogger("autograph")


class Summary(NamedTuple):
    directory: Path
    entries: int
    size: int
    """In bytes, like `limit`."""
    limit: int


def directory() -> Path:
    return Path(os.environ.get("AUTOGRAPH_CACHE_DIR") or platformdirs.user_cache_dir("autograph", appauthor=False))


def make_key(*inputs: str) -> bytes:
    """The key of the code that is determined by `inputs`."""
    return hashlib.sha256("\0".join(inputs).encode()).digest()


def fetch(key: bytes) -> bytes | None:
    path = _path(key)
    try:
        with path.open("rb") as file:
            if not _is_private(os.fstat(file.fileno())):
                return None
            checksum, code = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(key, code):
        _logger.debug("ignoring the damaged cache entry %s", path)
        return None
    with suppress(OSError):
        os.utime(path)  # the least recently used are evicted first
    return code


def store(key: bytes, code: bytes) -> None:
    content, path = _checksum(key, code) + code, _path(key)
    if len(content) > _SHARD_BYTES:
        return
    # Readers see the whole entry or none. A draft that a killed process leaves is evicted like any entry.
    draft = path.with_name(f"draft-{os.urandom(8).hex()}{_SUFFIX}")
    try:
        for folder in (directory(), path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _make_room(path.parent, len(content))
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
        draft.replace(path)
    except OSError as error:
        _logger.debug("cannot cache compiled code: %s", error)
        _remove(draft)


def describe() -> Summary:
    sizes = [status.st_size for shard in _shards() for _, status in _entries(shard)]
    return Summary(directory(), len(sizes), sum(sizes), MAX_BYTES)


def clear() -> None:
    """Remove every entry, and nothing else that is in the directory."""
    for shard in _shards():
        for path, _ in _entries(shard):
            _remove(path)


def _shard(index: int) -> Path:
    return directory() / "native" / f"{index:02}"


def _shards() -> list[Path]:
    return [_shard(index) for index in range(_SHARDS)]


def _path(key: bytes) -> Path:
    return _shard(key[0] % _SHARDS) / (key.hex() + _SUFFIX)


def _checksum(key: bytes, code: bytes) -> bytes:
    return hashlib.sha256(key + code).digest()


def _is_private(status: os.stat_result) -> bool:
    if not hasattr(os, "geteuid"):
        return True  # Windows has no such mode bits; a user's profile is private to begin with
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _entries(shard: Path) -> list[tuple[str, os.stat_result]]:
    entries = []
    with suppress(OSError), os.scandir(shard) as listing:
        for entry in listing:
            if entry.name.endswith(_SUFFIX):
                with suppress(OSError):  # another process has just evicted it
                    entries.append((entry.path, entry.stat()))
    return entries


def _make_room(shard: Path, needed: int) -> None:
    for path, status in sorted(_entries(shard), key=lambda entry: entry[1].st_mtime_ns, reverse=True):
        needed += status.st_size
        if needed > _SHARD_BYTES:
            _remove(path)


def _remove(path: Path | str) -> None:
    with suppress(OSError):
        os.unlink(path)
