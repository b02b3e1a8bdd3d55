"""Python functions as staged values, and how their converted code is entered."""

from __future__ import annotations

import builtins
import inspect
import types
import weakref
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.tracing import (
    boxing,
    callbacks,
    containers,
    exceptions,
    kinds,
    lifetimes,
    outside,
    outside_records,
)
from autograph.runtime.tracing.context import current, refuse
from autograph.runtime.tracing.guards import Path
from autograph.runtime.tracing.heap import Place, cell_value
from autograph.runtime.tracing.transients import Transient
from autograph.runtime.tracing.values import UNBOUND, Staged

_ORIGINAL_BUILTINS = dict(vars(builtins))  # a composite stands for compiled code, which sees no replacement
_VARIADIC = inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
_positional_codes: weakref.WeakKeyDictionary[types.CodeType, dict[str, types.CodeType]] = weakref.WeakKeyDictionary()


class Function:
    """A function that the tracer can enter. It is also the scope in which its code finds outer names."""

    __slots__ = ()
    code: types.CodeType

    def entry(self) -> types.FunctionType:
        """Converted code."""
        raise NotImplementedError

    def default(self, name: str, position: int | None) -> Any:
        """`position` counts back from the last positional parameter."""
        raise NotImplementedError


def _default_of(function: types.FunctionType, name: str, position: int | None) -> Any:
    if position is None:
        return (function.__kwdefaults__ or {}).get(name, UNBOUND)
    defaults = function.__defaults__ or ()
    return defaults[position] if -position <= len(defaults) else UNBOUND


class Composite(Function):
    """One of our own, whose globals never change."""

    def __init__(self, real: types.FunctionType) -> None:
        self.real = real
        self.code = real.__code__

    def entry(self) -> types.FunctionType:
        return _instantiate(self.real, self)

    def default(self, name: str, position: int | None) -> Any:
        return _default_of(self.real, name, position)

    def load(self, name: str) -> Any:
        if name in self.code.co_freevars:
            return cell_value((self.real.__closure__ or ())[self.code.co_freevars.index(name)])
        return self.real.__globals__[name] if name in self.real.__globals__ else _ORIGINAL_BUILTINS[name]


def _instantiate(real: types.FunctionType, scope: Function) -> types.FunctionType:
    entry: types.FunctionType = current().frontend.convert(real).instantiate(current().syntax, scope)
    return entry


class OutsideFunction(Function, Staged):
    """To the cache it is its code, globals, cells and defaults, so that an equal lambda needs no new trace."""

    __slots__ = ("_cells", "_defaults", "code", "path", "real", "source")

    def __init__(self, real: types.FunctionType, source: Value, path: Path) -> None:
        guards = current().guards
        self.real, self.source, self.path, self.code = real, source, path, real.__code__
        self._cells: dict[str, outside_records.Outside] = {}
        self._defaults: dict[str, Any] = {}
        guards.expect_same(self._attribute("__code__"), real.__code__, path, "is another function")
        if source.node or source in guards.graph.body.params:
            guards.expect_same(self._attribute("__globals__"), real.__globals__, path, "is another function")

    @property
    def cls(self) -> type:
        return types.FunctionType

    def _attribute(self, name: str) -> Value:
        return current().guards.emit("attribute", self.source, boxed(name))

    @property
    def is_seen_by_user(self) -> bool:
        """Not if we found it behind one of our decorators, whose attributes are not its own."""
        return not isinstance(self.source, Const)

    def own_attributes(self) -> outside_records.Outside:
        known, namespace = current().guards.known, vars(self.real)
        if not isinstance(known.get(id(namespace), [None])[-1], outside_records.Outside):
            source = self._attribute("__dict__")
            known[id(namespace)] = namespace, source, outside_records.Outside(namespace, source, self.path, True)
        record: outside_records.Outside = known[id(namespace)][2]
        return record

    def entry(self) -> types.FunctionType:
        return _instantiate(self.real, self)

    def default(self, name: str, position: int | None) -> Any:
        real, guards = _default_of(self.real, name, position), current().guards
        if name not in self._defaults and real is not UNBOUND:
            holder = self._attribute("__kwdefaults__" if position is None else "__defaults__")
            guards.expect_class(holder, dict if position is None else tuple, self.path)
            if position is None:
                source = guards.emit("lookup", holder, boxed(name))
            else:
                count = len(self.real.__defaults__ or ())
                guards.expect(guards.equal(guards.emit("length", holder), count), self.path, "has other defaults")
                source = guards.emit("item", holder, count + position)
            self._defaults[name] = outside.read(real, source, self._path_of(name))
        return self._defaults.get(name, UNBOUND)

    def _path_of(self, name: str) -> Path:
        return Path(name, root=self.path)

    def home(self, name: str) -> tuple[outside_records.Outside, str]:
        """The record that holds an outer name, and its key there."""
        if name not in self.code.co_freevars:
            return outside_records.record_of(self.real.__globals__), name
        if name not in self._cells:
            position = self.code.co_freevars.index(name)
            source = current().guards.emit("item", self._attribute("__closure__"), position)
            self._cells[name] = outside.read((self.real.__closure__ or ())[position], source, self._path_of(name))
        return self._cells[name], "cell_contents"

    def load(self, name: str) -> Any:
        record, key = self.home(name)
        value = record.get(key)
        return outside_records.record_of(builtins).get(name) if value is UNBOUND and key == name else value


class Closure(Function, Transient):
    """A function that converted code defined."""

    __slots__ = ("_attributes", "_is_copied", "code", "converted", "scope")

    def __init__(self, converted: types.FunctionType) -> None:
        super().__init__()
        self.converted = converted
        self.code = converted.__code__
        self.scope = current().calls[-1].scope
        self._attributes: dict[str, Place] = {}
        self._is_copied = False

    @property
    def cls(self) -> type:
        return types.FunctionType

    @property
    def identity(self) -> Hashable:
        defaults = [*(self.converted.__defaults__ or ()), *(self.converted.__kwdefaults__ or {}).values()]
        return id(self.code), *map(id, self.converted.__closure__ or ()), *map(kinds.identity, defaults)

    def __repr__(self) -> str:
        return f"the function {self.code.co_name!r}"

    @property
    def held(self) -> Sequence[Any]:
        defaults = [*(self.converted.__defaults__ or ()), *(self.converted.__kwdefaults__ or {}).values()]
        return [*lifetimes.keepers_of(current().heap.variables(self.converted)), *defaults]

    def is_made_of_older(self, since: int) -> bool:
        variables = current().heap.variables(self.converted)
        held = [*(variable.read() for variable in variables if variable.born > since), *self.held]
        return not self._attributes and all(value is self or kinds.is_older(value, since) for value in held)

    def entry(self) -> types.FunctionType:
        return self.converted

    def default(self, name: str, position: int | None) -> Any:
        return _default_of(self.converted, name, position)

    def get(self, name: str) -> Any:
        """One of the attributes that the user set, or `UNBOUND`."""
        return self._attributes[name].read() if name in self._attributes else UNBOUND

    def set(self, name: str, value: Any) -> None:
        current().heap.write(self._attributes.setdefault(name, Place(name, born=self.born)), value)
        self._check_copy()

    def _check_copy(self) -> None:
        if self._is_copied and self._attributes:
            refuse(f"{self!r} has attributes, and is run or kept by Python", "keep the values in variables")

    def boxed(self, use: boxing.Use) -> Value:
        self._is_copied = True
        self._check_copy()
        original = current().frontend.convert(self.scope.real).originals[self.code]
        return callbacks.rebuilt(self.converted, original, self.scope, self, is_kept=use is not boxing.Use.READ)


def positional_entry(function: Function) -> types.FunctionType:
    """Converted code that takes every parameter, `*args` and `**kwargs` too, by position, as `bind` gives them."""
    entry = function.entry()
    code = entry.__code__
    if not (code.co_flags & _VARIADIC or code.co_kwonlyargcount):
        return entry
    by_file = _positional_codes.setdefault(code, {})  # code objects of different files can be equal
    if code.co_filename not in by_file:
        count = code.co_argcount + code.co_kwonlyargcount + (code.co_flags & _VARIADIC).bit_count()
        flags = code.co_flags & ~_VARIADIC
        by_file[code.co_filename] = code.replace(co_argcount=count, co_kwonlyargcount=0, co_flags=flags)
    return types.FunctionType(by_file[code.co_filename], entry.__globals__, closure=entry.__closure__)


def bind(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any] | str:
    """The value of each parameter, or why the call is wrong."""
    code = function.code
    count = code.co_argcount
    names = code.co_varnames[: count + code.co_kwonlyargcount]
    if len(args) > count and not code.co_flags & inspect.CO_VARARGS:
        return f"takes {count} positional argument{'s' * (count != 1)} but {len(args)} were given"
    given, extra = dict(zip(names[:count], args, strict=False)), {}
    for name, value in kwargs.items():
        if name not in names[code.co_posonlyargcount :]:
            extra[name] = value
        elif name in given:
            return f"got multiple values for argument {name!r}"
        else:
            given[name] = value
    if extra and not code.co_flags & inspect.CO_VARKEYWORDS:
        return f"got an unexpected keyword argument {next(iter(extra))!r}"
    values = []
    for position, name in enumerate(names):
        is_positional = position < count
        value = given[name] if name in given else function.default(name, position - count if is_positional else None)
        if value is UNBOUND:
            return f"missing 1 required {'positional' if is_positional else 'keyword-only'} argument: {name!r}"
        values.append(value)
    if code.co_flags & inspect.CO_VARARGS:
        values.append(tuple(args[count:]))
    if code.co_flags & inspect.CO_VARKEYWORDS:
        values.append(containers.new_dict(*extra.items()))
    return values


def bound_or_fail(function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    values = bind(function, args, kwargs)
    if isinstance(values, str):
        exceptions.fail(TypeError(f"{function.code.co_name}() {values}"))
    return values
