"""Builtins that ask about objects, and the helpers of dataclasses, named tuples and `copy`."""

import collections
import copy
import dataclasses
import functools
import operator
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import as_value
from autograph.runtime.tracing import (
    attributes,
    calls,
    classes,
    constants,
    containers,
    control,
    exceptions,
    items,
    operators,
    outside_records,
)
from autograph.runtime.tracing.context import NotNative, builder, current, refuse, site
from autograph.runtime.tracing.records import Local, Record
from autograph.runtime.tracing.registry import composite, decline, for_generated_method, primitive
from autograph.runtime.tracing.values import UNBOUND, Array, Boxed, Number, class_of, is_constant, wrap

primitive(isinstance)(lambda value, cls, /: wrap(as_value(classes.is_instance(value, cls)), python=True))
primitive(super)(lambda after, receiver, /: attributes.Super(after, receiver))
primitive(object.__init__)(lambda instance, /: None)
primitive(operator.getitem)(lambda container, key, /: items.get_item(container, key))
primitive(setattr)(lambda owner, name, value, /: attributes.set_attr(owner, _attribute_name(name), value))


def _attribute_name(name: Any) -> str:
    known = constants.static(name, "the name")
    if not isinstance(known, str):
        classes.type_error("attribute name must be string, not {}", known)
    return known


@primitive(getattr)
def getattr_(owner: Any, name: Any, /, *default: Any) -> Any:
    return attributes.get_attr(owner, _attribute_name(name), *default)


@primitive(hasattr)
def hasattr_(owner: Any, name: Any, /) -> Any:
    return control.each_option(getattr_(owner, name, UNBOUND), lambda found: found is not UNBOUND)


def _refuse_frame_access(name: str, *args: Any, **kwargs: Any) -> Any:
    if len(args) > (name in ("eval", "exec")):
        raise NotNative("on a namespace")
    refuse(f"`{name}` needs the function's frame, which a graph does not have", "name the variables that it needs")


for _builtin in (locals, vars, dir, eval, exec):
    primitive(_builtin)(functools.partial(_refuse_frame_access, _builtin.__name__))
primitive(globals)(lambda: outside_records.record_of(current().calls[-1].scope.real.__globals__))


@primitive(np.ndarray.resize, np.ndarray.setflags)
def change_array_itself(array: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not isinstance(array, Array):
        raise NotNative("on a Python object")
    attributes.refuse_array_change()


@primitive(BaseException.add_note)
def add_note(exception: Any, note: Any, /) -> Any:
    exceptions.before_change(exception)
    raise NotNative("as it needs the object")


@primitive(id)
def id_(value: Any, /) -> Any:
    """An array that the graph makes gets an object only while something holds it, and then its number is reused."""
    if isinstance(value, Array) and not (value.value in current().guards.inputs or _is_unboxed(value)):
        refuse("`id` is taken of an array that the function made", "use a name or a position as the key")
    raise NotNative("as it needs the object")


def _is_unboxed(array: Array) -> bool:
    return array.value.node is not None and array.value.node.op == "unbox"


@primitive(type)
def type_(value: Any, /) -> Any:
    return control.each_class(value, lambda option: class_of(option) or Boxed(builder().emit("type", option.value)))


@primitive(callable)
def callable_(value: Any, /) -> bool:
    if isinstance(value, Boxed) and value.cls is None:
        raise NotNative("on a Python object")
    return bool(calls.is_callable(value))


def _text_of(name: str, value: Any, /, *rest: Any) -> Any:
    """A user's `__str__` is traced like any other method."""
    if (method := classes.special_method(value, name)) is None:
        raise NotNative("for a value that is known only at run time")
    return calls.call(method, rest)


primitive(str)(functools.partial(_text_of, "__str__"))
primitive(repr)(functools.partial(_text_of, "__repr__"))


@primitive(functools.partial)
def partial(function: Any, /, *args: Any, **keywords: Any) -> Any:
    members = {"func": function, "args": args, "keywords": containers.new_dict(*keywords.items())}
    return Local(functools.partial, members, frozenset([site()]))


@primitive(dataclasses.replace)
def replace(instance: Any, /, **changes: Any) -> Any:
    cls = class_of(instance)
    if cls is None or not dataclasses.is_dataclass(cls):
        raise NotNative("on this object")
    kept = [field.name for field in dataclasses.fields(cls) if field.init and field.name not in changes]
    return calls.call(cls, (), {name: attributes.get_attr(instance, name) for name in kept} | changes)


_Example = collections.namedtuple("_Example", "field")


@for_generated_method(_Example._replace)
def replace_fields(instance: Any, /, **changes: Any) -> Any:
    return constants.evaluate(instance._replace, **changes)


@for_generated_method(_Example._asdict)
def as_dict(instance: Any, /) -> Any:
    return containers.new_dict(*zip(instance._fields, instance, strict=True))


@primitive(copy.copy)
def shallow_copy(value: Any) -> Any:
    if is_constant(value) or isinstance(value, Number | tuple):
        return value
    if isinstance(value, Array):
        return calls.call(np.copy, [value])  # in its own memory order, which the method would not keep
    if class_of(value) not in (list, dict, set):
        raise NotNative("on this object")
    return calls.call_method(value, "copy")


@primitive()
def is_plain_tree(value: Any, seen: set[int] | None = None) -> bool:
    """Whether nothing occurs twice in it, so that a deep copy needs no memory of what it has copied."""
    seen = set() if seen is None else seen
    if is_constant(value) or isinstance(value, Number):
        return True
    key = id(value.value if isinstance(value, Array) else value)
    if key in seen:
        return False
    seen.add(key)
    if isinstance(value, Record) and value.cls in (list, dict):
        return all(is_plain_tree(member, seen) for member in value.values())
    return isinstance(value, Array) or (type(value) is tuple and all(is_plain_tree(each, seen) for each in value))


@composite(copy.deepcopy)
def deep_copy(value: Any) -> Any:
    if not is_plain_tree(value):
        decline("on this object")
    if isinstance(value, dict):
        return {key: deep_copy(member) for key, member in value.items()}
    if isinstance(value, list):
        return [deep_copy(member) for member in value]
    return tuple([deep_copy(member) for member in value]) if type(value) is tuple else copy.copy(value)


primitive(operator.is_)(lambda left, right, /: operators.compare("is", left, right))
