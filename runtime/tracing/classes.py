"""Classes: finding their attributes, testing for them, and making their instances."""

from __future__ import annotations

import dataclasses
import functools
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from autograph.runtime.graph.builder import Operand, boxed
from autograph.runtime.graph.ops import Missing
from autograph.runtime.graph.types import BOOL
from autograph.runtime.tracing import (
    attributes,
    boxing,
    calls,
    constants,
    control,
    exceptions,
    host,
    host_rules,
    kinds,
    outside,
    outside_records,
)
from autograph.runtime.tracing.context import builder, current, site
from autograph.runtime.tracing.records import Local
from autograph.runtime.tracing.values import UNBOUND, Boxed, as_number, class_of, is_constant, is_named_tuple

_IS_HEAP_TYPE = 1 << 9
_IS_IMMUTABLE_TYPE = 1 << 8
_TRANSPARENT_MODULES = ("abc", "typing", "argparse")  # their classes add nothing to an instance but plain attributes


def is_users(cls: type) -> bool:
    if not cls.__flags__ & _IS_HEAP_TYPE or cls.__flags__ & _IS_IMMUTABLE_TYPE:
        return False
    return dataclasses.is_dataclass(cls) or not current().frontend.is_skipped(cls)


def has_plain_instances(cls: type) -> bool:
    """Whether an instance is no more than its attributes."""
    if cls in (types.CellType, types.SimpleNamespace, object):
        return True
    bases = cls.__mro__[:-1]
    is_ordinary = all(is_users(base) or base.__module__ in _TRANSPARENT_MODULES for base in bases)
    return is_ordinary and not any("__getattribute__" in vars(base) for base in bases)


def is_traceable(cls: Any) -> bool:
    """Whether `construct` can stand for calling the class."""
    if is_named_tuple(cls):
        return getattr(owner_of(cls, "__new__"), "__bases__", None) == (tuple,)
    is_ordinary = type(cls).__call__ is type.__call__ and cls.__new__ in (object.__new__, types.SimpleNamespace.__new__)
    is_complete = not getattr(cls, "__abstractmethods__", None) and not hasattr(cls, "__del__")
    return cls is not object and is_ordinary and is_complete and has_plain_instances(cls)


def blank_instance(cls: type) -> Any:
    return types.SimpleNamespace() if cls is types.SimpleNamespace else object.__new__(cls)


def store_attribute(cls: type) -> Callable[[Any, str, Any], None]:
    """Goes round a user's `__setattr__`, which was traced."""
    return object.__setattr__ if is_users(cls) else setattr


def is_stored_in_slot(cls: type, name: str) -> bool:
    return isinstance(static_attribute(cls, name), types.MemberDescriptorType | types.GetSetDescriptorType)


def own_attribute(cls: type, name: str) -> Any:
    return vars(cls).get(name, Missing)


def static_attribute(cls: type, name: str, after: type | None = None) -> Any:
    """The real attribute, without binding it."""
    owner = owner_of(cls, name, after)
    return Missing if owner is None else vars(owner)[name]


def owner_of(cls: type, name: str, after: type | None = None) -> type | None:
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    return next((base for base in bases if name in vars(base)), None)


def class_attribute(cls: type, name: str, receiver: Any = UNBOUND, after: type | None = None) -> Any:
    """What `name` gives through the class, bound to `receiver` if there is one; else `UNBOUND`."""
    owner = owner_of(cls, name, after)
    for base in cls.__mro__[cls.__mro__.index(after) + 1 if after else 0 :]:
        if is_users(base) and not name.startswith("__"):
            record = outside_records.record_of(base, base.__name__)
            if record.has_written(name):
                found = functools.partial(_written_or_inherited, cls, name, receiver, base)
                return control.each_option(record.get(name), found)
            if base is not owner:
                record.get(name)  # guards against its appearing
        if base is owner:
            break
    if owner is None:
        return UNBOUND
    real = vars(owner)[name]
    if isinstance(real, staticmethod | classmethod | property) and is_users(owner):
        if isinstance(real, property) and receiver is UNBOUND:
            return real
        function = function_in(owner, name, "fget" if isinstance(real, property) else "__func__")
        if isinstance(real, property):
            return calls.call(function, [receiver])
        return function if isinstance(real, staticmethod) else types.MethodType(function, cls)
    if isinstance(real, types.ClassMethodDescriptorType | classmethod | staticmethod):
        return getattr(cls, name)
    value = outside_records.record_of(owner, owner.__name__).get(name) if is_users(owner) else real
    if receiver is UNBOUND or not hasattr(type(real), "__get__"):
        return value
    if isinstance(real, types.FunctionType | types.MethodDescriptorType | types.WrapperDescriptorType):
        return types.MethodType(value, receiver)
    if callable(real) and (not is_users(type(real))):
        return types.MethodType(value, receiver)
    if (getter := special_method(value, "__get__")) is not None:
        return calls.call(getter, [receiver, cls])
    return host_rules.call_unknown(getattr, [receiver, name], {}, f"{name!r} is a descriptor of a library")


def _written_or_inherited(cls: type, name: str, receiver: Any, base: type, written: Any) -> Any:
    """`written` is what the function itself has left on `base`, on one path."""
    if written is UNBOUND:
        return class_attribute(cls, name, receiver, base)
    if receiver is not UNBOUND and isinstance(written, Boxed) and written.cls is None:
        return host_rules.call_unknown(getattr, [receiver, name], {}, f"{name!r} may be a method")
    is_method = receiver is not UNBOUND and class_of(written) is types.FunctionType
    return types.MethodType(written, receiver) if is_method else written


def function_in(owner: type, name: str, part: str) -> Any:
    """A function inside a property, a static method or a class method."""
    record, guards, real = outside_records.record_of(owner, owner.__name__), current().guards, vars(owner)[name]
    path = record.path.then(f".{name}")
    guards.expect_same(record.fetch(guards, record.source, name)[1], real, path)
    return outside.read(getattr(real, part), boxed(getattr(real, part)), path.then(f".{part}"))


def special_method(value: Any, name: str) -> Any:
    """The bound method, if a user's class defines it; else `None`."""
    cls = class_of(value)
    owner = cls and owner_of(cls, name)
    if cls and owner and is_users(owner) and vars(owner)[name] is not None and not is_generated(cls, name):
        return class_attribute(cls, name, value)
    return None


def is_generated(cls: type, name: str) -> bool:
    """Whether a method was made by `dataclass` or `namedtuple`."""
    method = static_attribute(cls, name)
    code = getattr(getattr(method, "__wrapped__", method), "__code__", None)
    if isinstance(method, types.FunctionType) and is_named_tuple(cls) and current().frontend.is_skipped(method):
        return True
    return code is not None and code.co_filename == "<string>" and dataclasses.is_dataclass(cls)


def name_of(value: Any) -> str:
    cls = class_of(value)
    return "number" if cls is None else f"{'numpy.' * (cls.__module__ == 'numpy')}{cls.__name__}"


def type_error(template: str, *values: Any) -> NoReturn:
    exceptions.fail(TypeError(template.format(*(repr(name_of(value)) for value in values))))


def is_instance(value: Any, classes: Any) -> Operand:
    def test(option: Any) -> Any:
        if is_constant(option) and is_constant(classes):
            return constants.evaluate(isinstance, option, classes)
        if (cls := class_of(option)) is not None and is_constant(classes):
            return constants.evaluate(issubclass, cls, classes)
        result = kinds.NumberKind(BOOL.dtype, True)
        return host.call(isinstance, (option, classes), use=boxing.Use.READ, reason=None, result=result)

    outcome = as_number(control.each_class(value, test))
    assert outcome is not None
    return outcome.value


def new_instance(cls: type) -> Any:
    sites = frozenset([site()])
    if sites <= current().lessons.dynamic:
        return Boxed(builder().host(blank_instance, boxed(cls)), cls, sites)
    return Local(cls, {}, sites)


def construct(cls: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    if is_named_tuple(cls):
        return constants.evaluate(cls, *args, **kwargs)  # it only stores its arguments
    instance = new_instance(cls)
    if cls is types.SimpleNamespace:
        for name, value in kwargs.items():
            attributes.store(instance, name, value)
    elif is_generated(cls, "__init__"):
        _initialise_dataclass(instance, cls, args, kwargs)
    elif (initialise := special_method(instance, "__init__")) is not None:
        calls.call(initialise, args, kwargs)
    elif args or kwargs:
        exceptions.fail(TypeError(f"{cls.__name__}() takes no arguments"))
    return instance


def _initialise_dataclass(instance: Any, cls: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
    """Does what the generated `__init__`, which has no source, does."""

    def known(real: Any, name: str) -> Any:
        return outside.read(real, boxed(real), outside_records.record_of(cls, cls.__name__).path.then(f".{name}"))

    given = constants.evaluate(calls.signature(cls.__init__).bind, instance, *args, **kwargs).arguments
    stored = dataclasses.fields(cls)
    passed_on: list[Any] = []
    assign = attributes.store if cls.__dataclass_params__.frozen else attributes.set_attr
    for name, field in cls.__dataclass_fields__.items():
        if field not in stored and name not in calls.signature(cls.__init__).parameters:
            continue
        if name in given:
            value = given[name]
        elif field.default_factory is not dataclasses.MISSING:
            value = calls.call(known(field.default_factory, name))
        elif field.default is not dataclasses.MISSING:
            value = known(field.default, name)
        else:
            continue
        (functools.partial(assign, instance, name) if field in stored else passed_on.append)(value)
    if (finish := special_method(instance, "__post_init__")) is not None:
        calls.call(finish, passed_on)
