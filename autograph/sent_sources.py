"""The source of functions that are pickled whole. `cloudpickle` drops even the name of their file."""

import linecache
from collections.abc import Hashable, Iterator
from types import CodeType, FunctionType
from typing import Any

from autograph.runtime.state import read_cell
from autograph.source import nested_codes


class Sources:
    """The files of a function, and of those within its reach that a receiver cannot import."""

    def __init__(self, function: Any) -> None:
        self.files = {_label(each.__code__): each.__code__.co_filename for each in _sent_whole(function, set())}
        self.lines = {file: linecache.getlines(file) for file in self.files.values()}

    def restore(self, received: Any) -> None:
        for function in _sent_whole(received, set()):
            file = self.files.get(_label(function.__code__))
            if file and self.lines[file]:
                if linecache.getlines(file) != self.lines[file]:
                    # An entry without a date is never read again from the disk.
                    linecache.cache[file] = sum(map(len, self.lines[file])), None, self.lines[file], file
                if function.__code__.co_filename != file:
                    function.__code__ = _in_file(function.__code__, file)


def _label(code: CodeType) -> Hashable:
    return code.co_qualname, code.co_firstlineno, code.co_names, code.co_code


def _in_file(code: CodeType, file: str) -> CodeType:
    constants = tuple(_in_file(each, file) if type(each) is CodeType else each for each in code.co_consts)
    return code.replace(co_filename=file, co_consts=constants)


def _sent_whole(value: Any, seen: set[int]) -> Iterator[FunctionType]:
    if id(value) in seen:
        return
    seen.add(id(value))
    reached = [getattr(value, name, None) for name in ("__wrapped__", "__func__", "func") if callable(value)]
    if isinstance(value, FunctionType | type) and (value.__module__ == "__main__" or "<" in value.__qualname__):
        if isinstance(value, type):
            reached += [getattr(each, "fget", each) for each in (*vars(value).values(), *value.__bases__)]
        else:
            yield value
            codes = [value.__code__, *(code for _, code in nested_codes(value.__code__))]
            reached += [value.__globals__.get(name) for code in codes for name in code.co_names]
            reached += map(read_cell, value.__closure__ or ())
    for each in (*reached, type(value)):
        yield from _sent_whole(each, seen)
