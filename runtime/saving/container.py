"""The file: safetensors, holding a version, a checksum, the program as JSON, and its arrays."""

import hashlib
import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from autograph.runtime.errors import LoadError

VERSION = 1
LARGEST_PROGRAM = 2**26

Tensors = dict[str, np.ndarray[Any, Any]]


def _checksum(tensors: Mapping[str, Any]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(tensors.keys() - {"checksum"}):
        tensor = np.asarray(tensors[name], tensors[name].dtype.newbyteorder("<"), order="C")
        digest.update(f"{name} {tensor.dtype.name} {list(tensor.shape)}\n".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.digest()


def pack(program: Any, arrays: Tensors) -> bytes:
    text = json.dumps(program, separators=(",", ":"), allow_nan=False).encode()
    if len(text) > LARGEST_PROGRAM:
        raise ValueError(f"the graph takes {len(text)} bytes, and a file allows {LARGEST_PROGRAM}")
    tensors = {**arrays, "autograph": np.array(VERSION, np.int64), "program": np.frombuffer(text, np.uint8)}
    return safetensors.numpy.save({**tensors, "checksum": np.frombuffer(_checksum(tensors), np.uint8)})


def unpack(tensors: Tensors) -> Any:
    """The program, once the tensors are known to be those that were saved."""
    if "autograph" not in tensors or tensors["autograph"].shape:
        raise LoadError("it holds tensors, but not a function that autograph saved")
    if (version := tensors["autograph"].item()) != VERSION:
        advice = "it is newer, so upgrade autograph" if version > VERSION else "it is damaged"
        raise LoadError(f"its format has version {version}, and this autograph reads version {VERSION}; {advice}")
    if not {"checksum", "program"} <= tensors.keys() or tensors["checksum"].tobytes() != _checksum(tensors):
        raise LoadError("it is damaged, as its checksum does not match its contents")
    if tensors["program"].nbytes > LARGEST_PROGRAM:
        raise LoadError(f"it is too large, as its graph takes more than {LARGEST_PROGRAM} bytes")
    return json.loads(tensors["program"].tobytes())


def read(path: Path, max_bytes: int) -> Tensors:
    if (size := path.stat().st_size) > max_bytes:
        raise LoadError(f"it is too large: {size} bytes, with max_bytes={max_bytes}")
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise LoadError(f"it is truncated or damaged, or is not a saved function ({error})") from None


def write(path: Path, data: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one, and never a part."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # the user never named `partial`
    finally:
        partial.unlink(missing_ok=True)
