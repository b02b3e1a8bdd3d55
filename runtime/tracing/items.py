"""Reads, writes and deletes `container[key]`."""

from __future__ import annotations

import collections
import enum
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autograph.runtime.graph.builder import as_value
from autograph.runtime.graph.ir import Const, Value
from autograph.runtime.tracing import (
    attributes,
    boxing,
    calls,
    classes,
    constants,
    containers,
    control,
    counts,
    cursors,
    dynamic,
    exceptions,
    host,
    kinds,
    loops,
    outside_records,
    registry,
    unpacking,
)
from autograph.runtime.tracing.context import NotNative, builder, current, make_dynamic
from autograph.runtime.tracing.records import Record
from autograph.runtime.tracing.values import (
    UNBOUND,
    Array,
    Boxed,
    Choice,
    Number,
    Staged,
    class_of,
    is_constant,
    parts,
    python_int,
)

_LONGEST_SWITCH = 64
_LONGEST_SELECT = 8


def is_static_key(key: Any) -> bool:
    """Whether a dict can be looked up by it while tracing."""
    return outside_records.is_simple_key(key) or isinstance(key, type | enum.Enum | np.dtype)


def position_in(length: Value, key: Any, message: str) -> Value:
    """Checks an index, and makes it non-negative."""
    b, index = builder(), counts.as_index(key)
    is_empty = isinstance(length, Const) and length.value == 0
    is_inside = not is_empty and b.all(b.at_most(b.subtract(0, length), index), b.less(index, length))
    b.check(is_inside, IndexError, message, index, length)
    is_negative = b.less(index, 0)
    if isinstance(is_negative, Const):
        return b.add(index, length) if is_negative.value else index
    return b.where(is_negative, b.add(index, length), index)


def _with_plain_key(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function gets no choice as its container, its key, or a part of its key."""

    @functools.wraps(function)
    def dispatching(container: Any, key: Any, *rest: Any) -> Any:
        def decided(option: Any, *members: Any) -> Any:
            return function(option, type(key)(*members) if type(key) is slice else members, *rest)

        if type(key) in (tuple, slice) and any(isinstance(member, Choice) for member in parts(key) or ()):
            return control.on_options(decided)(container, *(parts(key) or ()))
        return control.on_options(lambda option, plain_key: function(option, plain_key, *rest))(container, key)

    return dispatching


def _on_host(function: Any, container: Any, *rest: Any) -> Any:
    """NumPy keeps neither a key nor a value, while any other object might."""
    is_array = isinstance(container, Array | Number) or class_of(container) is np.ndarray
    is_write = function is not operator.getitem
    current().changes_unknown_object |= is_write and class_of(container) is None
    use = boxing.Use.READ if is_array else boxing.Use.KEEP if is_write else boxing.Use.SHARE
    result = kinds.BoxedKind(str) if class_of(container) is str and not is_write else None
    reason = "NumPy does this kind of indexing" if is_array else "a Python object is indexed"
    return host.call(function, (container, *rest), use=use, reason=reason, result=result)


@_with_plain_key
def get_item(container: Any, key: Any) -> Any:
    cls = class_of(container)
    if (method := classes.special_method(container, "__getitem__")) is not None:
        return calls.call(method, [key])
    staged_form = np.ndarray.__getitem__ if isinstance(container, Array) else getattr(cls, "__getitem__", None)
    if registry.is_implemented(staged_form) and (isinstance(container, Array) or cls is not np.ndarray):
        try:
            return calls.call_implementation(staged_form, [container, key])
        except NotNative:
            return _on_host(operator.getitem, container, key)
    if isinstance(container, tuple) or (isinstance(container, Record) and cls is list):
        return _of_static_sequence(container, key)
    if isinstance(container, Record) and cls is dict:
        if not is_static_key(key):
            loops.demand_constant(key, may_pin=False)
            make_dynamic(*container.sites)
        found = container.get(key)
        return exceptions.fail(KeyError(key)) if found is UNBOUND else found
    if is_constant(container) and is_constant(key):
        return constants.adopt(constants.evaluate(operator.getitem, container, key))
    if cls is range and not isinstance(key, slice):
        source, b = cursors.cursor(container), builder()
        return source.fetch(
            position_in(source.limit or b.product(), key, "range object index out of range"), lambda test: None
        )
    if isinstance(container, Boxed) and cls in (*dynamic.SEQUENCES, *dynamic.MAPPINGS):
        return _of_real(container, key)
    if container is None or (isinstance(container, Staged) and cls and not hasattr(cls, "__getitem__")):
        classes.type_error("{} object is not subscriptable", container)
    return _on_host(operator.getitem, container, key)


def _static_slice(sequence: Any, key: slice) -> Any:
    try:
        return constants.static(key, "a slice", may_pin=False)
    except NotNative:
        return make_dynamic(*sequence.sites) if isinstance(sequence, Record) else None


def _of_static_sequence(sequence: Any, key: Any) -> Any:
    is_list = isinstance(sequence, Record)
    count = len(sequence.keys() if is_list else sequence)
    get = sequence.get if is_list else functools.partial(tuple.__getitem__, sequence)
    if isinstance(key, slice):
        if (bounds := _static_slice(sequence, key)) is None:
            return _of_real(containers.real_tuple(tuple(sequence)), key)
        members = [get(index) for index in constants.evaluate(operator.getitem, range(count), bounds)]
        return containers.new_list(*members) if is_list else tuple(members)
    _require_integer(sequence, key)
    index = position_in(as_value(count), key, f"{'list' if is_list else 'tuple'} index out of range")
    if isinstance(index, Const):
        return get(index.value)
    members = [get(position) for position in range(count)]
    is_numeric = containers.is_uniform(members) and not isinstance(members[0], Array)
    if not is_numeric:
        loops.demand_constant(key, may_pin=False)
    if count <= (_LONGEST_SELECT if is_numeric else _LONGEST_SWITCH):
        return control.switch(index, [(position, functools.partial(get, position)) for position in range(count)])
    return make_dynamic(*sequence.sites) if is_list else _of_real(containers.real_tuple(tuple(members)), key)


def _require_integer(sequence: Any, key: Any) -> None:
    if class_of(key) and not hasattr(class_of(key), "__index__"):
        classes.type_error(f"{classes.name_of(sequence)} indices must be integers or slices, not {{}}", key)


def _of_real(container: Boxed, key: Any) -> Any:
    b, cls = builder(), container.cls
    assert cls is not None
    if cls in (list, tuple) and not isinstance(key, slice):
        _require_integer(container, key)
        index = position_in(b.emit("length", container.value), key, f"{cls.__name__} index out of range")
        return dynamic.take(container, b.emit("item", container.value, index))
    inserts = cls is collections.defaultdict
    real_key = dynamic.put(container, key, "key") if inserts else boxing.box(key, boxing.Use.READ)
    real = b.host(operator.getitem, container.value, real_key)
    return containers.real_copy(container, cls, real) if isinstance(key, slice) else dynamic.take(container, real)


@_with_plain_key
def set_item(container: Any, key: Any, value: Any) -> None:
    """`UNBOUND` deletes."""
    cls, rest = class_of(container), () if value is UNBOUND else (value,)
    function, hook = (operator.setitem, "__setitem__") if rest else (operator.delitem, "__delitem__")
    if (method := classes.special_method(container, hook)) is not None:
        calls.call(method, [key, *rest])
    elif isinstance(container, Array) and rest:
        control.each_option(value, lambda option: _set_in_array(container, key, option))
    elif isinstance(container, Record) and cls is list:
        _set_in_static_list(container, key, value)
    elif isinstance(container, Record) and cls is dict:
        if not is_static_key(key):
            make_dynamic(*container.sites)
        if not rest:
            get_item(container, key)
        container.set(key, value)
    elif isinstance(container, Boxed) and cls in (list, collections.deque, *dynamic.MAPPINGS):
        real_key = dynamic.put(container, key, "key") if cls in dynamic.MAPPINGS else boxing.box(key, boxing.Use.READ)
        if isinstance(key, slice) and rest:
            incoming = containers.new_real(list)
            containers.extend(incoming, value)
            dynamic.inherit(container, incoming)
            builder().host(function, container.value, real_key, incoming.value)
        else:
            builder().host(function, container.value, real_key, *(dynamic.put(container, each) for each in rest))
    elif cls is attributes.ARRAY_FLAGS:
        attributes.refuse_array_change()
    elif cls and not hasattr(cls, hook):
        classes.type_error(f"{{}} object does not support item {'assignment' if rest else 'deletion'}", container)
    else:
        _on_host(function, container, key, *rest)


def _set_in_array(array: Array, key: Any, value: Any) -> None:
    try:
        calls.call_implementation(np.ndarray.__setitem__, [array, key, value])
    except NotNative:
        _on_host(operator.setitem, array, key, value)


def _set_in_static_list(sequence: Record, key: Any, value: Any) -> None:
    if isinstance(key, slice):
        bounds, members = _static_slice(sequence, key), sequence.restructure()
        if value is UNBOUND:
            del members[bounds]
        elif (incoming := unpacking.known_members(value)) is None:
            make_dynamic(*sequence.sites)
        else:
            constants.evaluate(operator.setitem, sequence.restructure(*incoming), bounds, incoming)
        return
    _require_integer(sequence, key)
    index = position_in(as_value(len(sequence.keys())), key, "list assignment index out of range")
    if not isinstance(index, Const):
        if isinstance(value, Array) or not containers.is_uniform([value]):
            loops.demand_constant(python_int(index), may_pin=False)
        make_dynamic(*sequence.sites)
    sequence.set(index.value, value)


def del_item(container: Any, key: Any) -> None:
    set_item(container, key, UNBOUND)
