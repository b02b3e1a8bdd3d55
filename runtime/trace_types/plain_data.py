"""Constants as JSON, exactly: `None`, bools, ints and strings are themselves, and the rest is `[tag, *parts]`."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

_COLLECTIONS: dict[str, type] = {cls.__name__: cls for cls in (tuple, list, set, frozenset)}
_BOUNDED: dict[str, type] = {"slice": slice, "range": range}


def _refuse(value: Any) -> NoReturn:
    raise TypeError(f"{value!r:.60} has no JSON form")


def decode_dtype(text: Any) -> np.dtype[Any]:
    dtype = np.dtype(str(text))
    if dtype.kind not in "biufcSUmM":
        raise ValueError(f"{dtype} is not a plain dtype")
    return dtype


def encode(value: Any, otherwise: Callable[[Any], Any] = _refuse) -> Any:
    cls = type(value)
    if value is None or cls in (bool, int, str):
        return value
    if cls is float:
        return ["float", value.hex()]
    if cls is complex:
        return ["complex", value.real.hex(), value.imag.hex()]
    if cls is bytes:
        return ["bytes", value.hex()]
    if value is ...:
        return ["ellipsis"]
    if cls in _COLLECTIONS.values():
        return [cls.__name__, *(encode(member, otherwise) for member in value)]
    if cls in _BOUNDED.values():
        return [cls.__name__, *(encode(bound, otherwise) for bound in (value.start, value.stop, value.step))]
    if cls is dict:
        return ["dict", *(encode(item, otherwise) for item in value.items())]
    if isinstance(value, np.dtype) and value.kind not in "OVT":
        return ["dtype", value.str]
    if isinstance(value, np.generic) and value.dtype.kind in "biufcmM":
        return ["number", value.dtype.str, value.tobytes().hex()]
    if cls is type and issubclass(value, np.bool_ | np.number) and value.__name__ in np.sctypeDict:
        return ["number class", np.dtype(value).char]
    return otherwise(value)


def decode(data: Any, otherwise: Callable[[Any], Any] = _refuse) -> Any:
    if data is None or type(data) in (bool, int, str):
        return data
    match data:
        case ["float", str(text)]:
            return float.fromhex(text)
        case ["complex", str(real), str(imag)]:
            return complex(float.fromhex(real), float.fromhex(imag))
        case ["bytes", str(text)]:
            return bytes.fromhex(text)
        case ["ellipsis"]:
            return ...
        case ["dict", *items]:
            return dict(decode(item, otherwise) for item in items)
        case ["dtype", text]:
            return decode_dtype(text)
        case ["number", dtype, str(text)]:
            return np.frombuffer(bytes.fromhex(text), decode_dtype(dtype))[0]
        case ["number class", dtype]:
            return decode_dtype(dtype).type
        case [str(tag), *members] if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](decode(member, otherwise) for member in members)
        case [str(tag), *bounds] if tag in _BOUNDED:
            return _BOUNDED[tag](*(decode(bound, otherwise) for bound in bounds))
    return otherwise(data)
