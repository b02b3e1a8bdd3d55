"""Reads, writes and deletes attributes."""

from __future__ import annotations

import dataclasses
import enum
import types
from typing import Any, NoReturn

import numpy as np

from autograph.runtime.graph.builder import boxed
from autograph.runtime.graph.ops import Missing
from autograph.runtime.tracing import (
    boxing,
    calls,
    classes,
    constants,
    control,
    dynamic,
    exceptions,
    functions,
    host,
    host_rules,
    outside,
    outside_records,
    registry,
)
from autograph.runtime.tracing.context import NotNative, builder, make_dynamic, refuse
from autograph.runtime.tracing.guards import Path
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import (
    UNBOUND,
    Array,
    Boxed,
    Number,
    Range,
    Staged,
    class_of,
    is_constant,
    is_named_tuple,
)

ARRAY_FLAGS = type(np.empty(0).flags)
_REQUIRED = object()
_UNCHANGING_PACKAGES = ("numpy", "math", "cmath", "operator", "autograph")
_COMPILED_METHODS = (types.MethodDescriptorType, types.WrapperDescriptorType)


@dataclasses.dataclass(frozen=True)
class Super:
    after: type
    receiver: Any


def get_attr(owner: Any, name: str, default: Any = _REQUIRED) -> Any:
    def found_or_default(found: Any, option: Any) -> Any:
        if found is not UNBOUND:
            return found
        if (fallback := classes.special_method(option, "__getattr__")) is not None:
            return calls.call(fallback, [name])
        if default is _REQUIRED:
            exceptions.fail(AttributeError(f"{_describe(option)} has no attribute {name!r}"))
        return default

    def get(option: Any) -> Any:
        if isinstance(option, Boxed) and option.cls is None and default is _REQUIRED:
            return _on_host(option, name)
        if default is not _REQUIRED and _may_raise(option, name):
            return calls.call(_attribute_or_default, [option, name, (default,)])
        return control.each_option(_find(option, name), lambda found: found_or_default(found, option))

    return control.each_class(owner, get)


def _may_raise(owner: Any, name: str) -> bool:
    """Whether code that the lookup runs may be what finds that there is no such attribute."""
    cls = class_of(owner)
    if cls is None or isinstance(owner, Number | Array):
        return False
    static = classes.static_attribute(cls, name)
    if isinstance(owner, Boxed) and not callable(static):
        return True
    is_computed = isinstance(static, property) or (classes.is_users(type(static)) and hasattr(static, "__get__"))
    return is_computed or classes.special_method(owner, "__getattr__") is not None


def _attribute_or_default(owner: Any, name: str, default: tuple[Any]) -> Any:
    """The default is in a tuple because it may be `UNBOUND`."""
    try:
        return getattr(owner, name)
    except AttributeError:
        return default[0]


def _describe(owner: Any) -> str:
    if isinstance(owner, type | types.ModuleType):
        return f"{'type object' if isinstance(owner, type) else 'module'} {owner.__name__!r}"
    return f"{classes.name_of(owner)!r} object"


def _on_host(owner: Any, name: str, *default: Any) -> Any:
    reason = f"the attribute {name!r} is of an object that is known only when the graph runs"
    return host.call(getattr, (owner, name, *default), use=boxing.Use.KEEP, reason=reason)


def _find(owner: Any, name: str) -> Any:
    """`UNBOUND` where there is none."""
    cls = class_of(owner)
    if isinstance(owner, Array):
        builder().note_use(owner.value)
    if isinstance(owner, Super):
        start = owner.receiver if isinstance(owner.receiver, type) else class_of(owner.receiver)
        assert start is not None
        if owner.after not in start.__mro__:  # also on a path that cannot be taken, after a choice of bound methods
            exceptions.fail(TypeError("super(type, obj): obj must be an instance or subtype of type"))
        return classes.class_attribute(start, name, UNBOUND if start is owner.receiver else owner.receiver, owner.after)
    if isinstance(owner, types.ModuleType):
        return _of_module(owner, name)
    if isinstance(owner, type):
        if classes.is_users(owner) and not isinstance(owner, enum.EnumType) and not name.startswith("__"):
            return classes.class_attribute(owner, name)
        if name == "__init__" and classes.is_users(owner):
            return classes.class_attribute(owner, name)
        return getattr(owner, name, UNBOUND)
    if name == "__class__" and cls:
        return cls
    if isinstance(owner, functions.OutsideFunction):
        if not hasattr(types.FunctionType, name):
            return owner.own_attributes().get(name)
        return outside.attribute(owner.real, owner.source, owner.path, name)
    if isinstance(owner, functions.Closure) and name in ("__name__", "__doc__"):
        return getattr(owner.converted, name)
    if isinstance(owner, functions.Closure) and not hasattr(types.FunctionType, name):
        return owner.get(name)
    if isinstance(owner, Range) and name in ("start", "stop", "step"):
        return owner.bounds[("start", "stop", "step").index(name)]
    if cls is None:
        found = _on_host(owner, name, Missing)
        return control.branch(builder().emit("is", found.value, boxed(Missing)), lambda: UNBOUND, lambda: found)
    if isinstance(owner, Staged):
        return _of_staged(owner, cls, name)
    return _of_constant(owner, cls, name)


def _of_module(module: types.ModuleType, name: str) -> Any:
    if module.__name__.partition(".")[0] in _UNCHANGING_PACKAGES:
        found = getattr(module, name, UNBOUND)
        if isinstance(found, types.MethodType | types.BuiltinMethodType | np.ndarray | list | dict):
            return outside.read(found, boxed(found), Path(f"{module.__name__}.{name}"))
        return found
    getattr(module, name, None)  # a lazily imported submodule is in the namespace only after this
    return outside_records.record_of(module).get(name)


def _of_constant(owner: Any, cls: type, name: str) -> Any:
    static = classes.static_attribute(cls, name)
    defining = classes.owner_of(cls, name)
    if isinstance(static, _COMPILED_METHODS) or (is_named_tuple(cls) and name in ("_replace", "_asdict")):
        return types.MethodType(static, owner)
    is_field = is_named_tuple(cls) and name in cls._fields  # type: ignore[attr-defined]
    if defining and classes.is_users(defining) and not is_field and not isinstance(static, enum.Enum | enum.property):
        return classes.class_attribute(cls, name, owner)
    found = constants.evaluate(getattr, owner, name, UNBOUND)
    return constants.adopt(found) if is_constant(owner) else found


def _of_staged(owner: Staged, cls: type, name: str) -> Any:
    static = classes.static_attribute(cls, name)
    if isinstance(owner, Number | Array):
        return _of_numeric(owner, name, static)
    if isinstance(static, property) and classes.is_users(classes.owner_of(cls, name) or cls):
        return classes.class_attribute(cls, name, owner)
    if isinstance(owner, Record) and cls not in (list, dict, set):
        if name == "__dict__":
            return _on_host(owner, name) if isinstance(owner, outside_records.Outside) else make_dynamic(*owner.sites)
        own = owner.get(name)
    elif isinstance(owner, Boxed) and owner.sites and classes.has_plain_instances(cls):
        own = _of_dynamic_instance(owner, name, static)
    elif callable(static) and hasattr(type(static), "__get__"):
        own = UNBOUND
    elif isinstance(owner, Boxed):
        return host_rules.attribute_of(owner, name)
    else:
        return UNBOUND if static is Missing else _on_host(owner, name)

    def own_or_inherited(option: Any) -> Any:
        is_final = option is not UNBOUND or classes.is_stored_in_slot(cls, name)
        return option if is_final else classes.class_attribute(cls, name, owner)

    return control.each_option(own, own_or_inherited)


def _of_numeric(owner: Number | Array, name: str, static: Any) -> Any:
    """A NumPy scalar's attributes and methods are those of a 0-d array."""
    if static is Missing:
        return UNBOUND
    if name == "flags":
        return Boxed(_on_host(owner, name).value, ARRAY_FLAGS)
    of_arrays = getattr(np.ndarray, name, None)
    if registry.is_implemented(of_arrays) and (isinstance(owner, Array) or not registry.is_implemented(static)):
        if callable(of_arrays):
            if isinstance(owner, Array) or not owner.python:
                return types.MethodType(of_arrays, owner)
        else:
            try:
                return calls.call_implementation(of_arrays, [owner])
            except NotNative:
                pass
    return types.MethodType(static, owner) if callable(static) else _on_host(owner, name)


def _of_dynamic_instance(owner: Boxed, name: str, static: Any) -> Any:
    b = builder()
    if dynamic.held_kind(owner, name) is None or isinstance(static, types.FunctionType | staticmethod | classmethod):
        return UNBOUND
    if static is Missing or isinstance(static, types.MemberDescriptorType):
        real = b.emit("attribute", owner.value, boxed(name))
    else:
        real = b.emit("lookup", b.emit("attribute", owner.value, boxed("__dict__")), boxed(name))
    return control.branch(b.emit("is", real, boxed(Missing)), lambda: UNBOUND, lambda: dynamic.take(owner, real, name))


def set_attr(owner: Any, name: str, value: Any) -> None:
    """`UNBOUND` deletes."""

    def assign(option: Any) -> None:
        exceptions.before_change(option)
        hook = "__delattr__" if value is UNBOUND else "__setattr__"
        cls = class_of(option)
        if cls and dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen:  # type: ignore[attr-defined]
            exceptions.fail(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
        if (method := classes.special_method(option, hook)) is not None:
            calls.call(method, [name] if value is UNBOUND else [name, value])
        else:
            store(option, name, value)

    control.each_option(owner, assign)


def del_attr(owner: Any, name: str) -> None:
    get_attr(owner, name)
    set_attr(owner, name, UNBOUND)


@registry.primitive(object.__setattr__)
def store(owner: Any, name: str, value: Any) -> None:
    cls, name = class_of(owner), constants.static(name, "the name")
    static = classes.static_attribute(cls, name) if cls else Missing
    defining = cls and classes.owner_of(cls, name)
    if name in ("__class__", "__dict__", "__bases__"):
        refuse(f"an object's {name!r} is assigned", "make a new object, or do this outside the staged function")
    if isinstance(owner, types.ModuleType) or (isinstance(owner, type) and classes.is_users(owner)):
        outside_records.record_of(owner, owner.__name__).set(name, value)
    elif isinstance(static, property) and defining and classes.is_users(defining):
        setter = classes.function_in(defining, name, "fdel" if value is UNBOUND else "fset")
        if setter is None:
            exceptions.fail(AttributeError(f"property {name!r} of {_describe(owner)} has no setter"))
        calls.call(setter, [owner] if value is UNBOUND else [owner, value])
    elif cls and defining and classes.is_users(type(static)) and hasattr(type(static), "__set__"):
        descriptor = outside_records.record_of(defining, defining.__name__).get(name)
        calls.call(classes.special_method(descriptor, "__set__"), [owner, value])
    elif cls and classes.has_plain_instances(cls) and (isinstance(owner, Record) or owner.sites):
        if not cls.__dictoffset__ and not classes.is_stored_in_slot(cls, name):
            exceptions.fail(AttributeError(f"{_describe(owner)} has no attribute {name!r}"))
        if isinstance(owner, Record):
            owner.set(name, value)
        elif value is UNBOUND:
            builder().host(delattr, owner.value, boxed(name))
        else:
            builder().host(classes.store_attribute(cls), owner.value, boxed(name), dynamic.put(owner, value, name))
    elif isinstance(owner, Array):
        if name != "shape":
            refuse(f"an array's {name!r} is assigned", "assign to a slice, or make a new array")
        _reshape_in_place(owner, value)
    elif cls is ARRAY_FLAGS:
        refuse_array_change()
    elif isinstance(owner, functions.OutsideFunction) and owner.is_seen_by_user and static is Missing:
        owner.own_attributes().set(name, value)
    elif isinstance(owner, functions.Closure) and static is Missing:
        owner.set(name, value)
    elif isinstance(owner, functions.Function):
        refuse(f"the attribute {name!r} of a function is assigned", "keep the value in a variable or an object")
    else:
        outside_records.note_unknown_write(name)
        function, rest = (delattr, ()) if value is UNBOUND else (setattr, (value,))
        host.call(function, (owner, name, *rest), use=boxing.Use.KEEP, reason=f"{name!r} is set on a Python object")


def refuse_array_change() -> NoReturn:
    refuse("an array's size or flags are changed in place", "make a new array, or do this outside the staged function")


def _reshape_in_place(array: Array, shape: Any) -> None:
    """Only one staged value stands for an array made in this block, so changing that value changes the array."""
    b, made_by = builder(), array.value.node
    if made_by is None or made_by.blocks or made_by.op == "unbox" or made_by not in b.block.nodes:
        refuse("`shape` is assigned on an array that was made elsewhere", "write `array = array.reshape(shape)`")
    reshaped = calls.call_method(array, "reshape", shape)
    array.value = reshaped.value
